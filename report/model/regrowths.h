/* The times that a stream-ordered pool took memory again which it had given back at a wait, because
 * its release threshold was too low. */
#ifndef GPUHEAP_REPORT_MODEL_REGROWTHS_H
#define GPUHEAP_REPORT_MODEL_REGROWTHS_H

#include "report/model/pass.h"

/* Those of one pool. */
struct regrowth {
    const struct space *space;
    const struct stack *stack; /* of the call that regrew it most at once */
    uint64_t count;
    uint64_t bytes;
    uint64_t ns; /* in those calls */
    uint64_t first_ns, last_ns;
    uint64_t threshold; /* at the last of them */
    uint64_t highest;   /* reserve */

    /* The pass's own. */
    uint64_t reserve, largest;
};

/* Of struct regrowth. Some have a count of 0. */
const GPtrArray *trace_regrowths(const struct trace *trace);

#endif
