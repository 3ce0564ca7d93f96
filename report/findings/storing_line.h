/* A line such as `kept.append(out)` allocates nothing, so no trace has it. This looks for it in the
 * Python source, by following the names that the allocating line assigns. It is only a hint. */
#ifndef GPUHEAP_REPORT_FINDINGS_STORING_LINE_H
#define GPUHEAP_REPORT_FINDINGS_STORING_LINE_H

#include "report/model/stacks.h"

struct storing_line {
    const char *file;
    uint32_t line;
    char *code; /* safe to print; the caller frees it */
};

/* Looks from the stack's site outwards. With `graph`, whatever is computed from a name holds it
 * too. False unless exactly one line is found, or if the source has changed since the run began. */
bool storing_line_find(const struct stack *stack, bool graph, uint64_t run_unix_ns,
                       struct storing_line *found);

#endif
