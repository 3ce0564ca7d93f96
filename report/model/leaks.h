/* The one definition of a leak, which every command takes from `totals.leaked`.
 *
 * A block is *unfreed* if it was allocated in the time range and the program never freed it; a
 * context's destruction after the last allocation does not count as a free. An unfreed block is
 * *leaked* unless
 *
 *   - it is a tensor, or a library keeps it by design,
 *   - the program failed or was replaced by exec, and so never came to its clean-up, or
 *   - its free may be among the lost events.
 *
 * Until a program has exited, what is leaked may yet be freed, and is called "not freed yet". */
#ifndef GPUHEAP_REPORT_MODEL_LEAKS_H
#define GPUHEAP_REPORT_MODEL_LEAKS_H

#include "report/model/pass.h"

/* Whether what the trace counts as leaked will never be freed. */
static inline bool trace_leaks_certain(const struct trace *trace)
{
    return trace->process.ending == ENDING_SUCCESS && !trace->gap_open;
}

/* Whether the trace counts anything as leaked. */
static inline bool trace_shows_leaks(const struct trace *trace)
{
    enum ending ending = trace->process.ending;

    return ending != ENDING_FAILURE && ending != ENDING_REPLACED && !trace->gap_open;
}

#endif
