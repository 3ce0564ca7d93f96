/* The stacks whose leaks and growth `gpuheap check` ignores. */
#ifndef GPUHEAP_REPORT_FINDINGS_SUPPRESSIONS_H
#define GPUHEAP_REPORT_FINDINGS_SUPPRESSIONS_H

#include "report/model/stacks.h"

/* An empty list, for g_ptr_array_unref(). */
GPtrArray *suppressions_new(void);

/* A pattern for frame_matches(), or "leak:" and one of LeakSanitizer's. */
void suppressions_add(GPtrArray *suppressions, const char *text);

/* A file of those, one a line. Files of other tools are refused by name. */
bool suppressions_read(GPtrArray *suppressions, const char *path, GError **error);

/* Also notes which of them have matched. */
bool suppressions_match(GPtrArray *suppressions, const struct stack *stack);

/* A sentence about those that have matched nothing, or NULL. Caller frees. */
char *suppressions_describe_unused(const GPtrArray *suppressions);

#endif
