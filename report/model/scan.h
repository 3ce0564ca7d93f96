/* Applies a trace's events to its spaces and blocks, and tells the passes of each. */
#ifndef GPUHEAP_REPORT_MODEL_SCAN_H
#define GPUHEAP_REPORT_MODEL_SCAN_H

#include "report/model/pass.h"
#include "report/model/progress.h"

struct scan;

/* `extra` runs after the passes of passes.c, with `state` as its state, and is never cleared. It
 * and `progress` may be NULL. A trace is scanned only once. */
struct scan *scan_new(struct trace *trace, const struct pass *extra, void *state,
                      struct progress *progress);

/* Applies the events that it has not met yet. Call it again after trace_resume(). */
bool scan_advance(struct scan *scan, GError **error);

/* Ends the passes. Nothing can be applied afterwards. */
bool scan_finish(struct scan *scan, GError **error);

/* Also frees the trace's blocks and reservations. */
void scan_free(struct scan *scan);

#endif
