/* Noticing launches that pass the hooks by, since any block might be used by those. CUPTI counts
 * the kernels that ran, and they must not be more than the hooks saw. */
#ifndef GPUHEAP_HOOKS_USE_MISSED_H
#define GPUHEAP_HOOKS_USE_MISSED_H

#include "hooks/work.h"

void missed_start(void);

/* Counts a launch of a kernel or a graph before the driver has it, so that CUPTI is never ahead. */
void missed_count(const struct work *launch);

/* Gives up on all findings if some work has gone unseen. Hold no lock. */
void missed_check(void);

#endif
