/* Applies a trace's events to its spaces, blocks and tallies. */
#ifndef GPUHEAP_REPORT_MODEL_SCAN_H
#define GPUHEAP_REPORT_MODEL_SCAN_H

#include "report/model/progress.h"
#include "report/model/trace.h"

struct replay;

/* `observer` and `progress` may be NULL. */
struct replay *replay_new(struct trace *trace, const struct observer *observer,
                          struct progress *progress);

/* Applies the events that it has not met yet. Call it again after trace_resume(). */
bool replay_advance(struct replay *replay, GError **error);

/* Completes the trace's totals, peaks, leaks and growth. Nothing can be applied afterwards. */
bool replay_finish(struct replay *replay, GError **error);

/* Also frees the trace's blocks and reservations. */
void replay_free(struct replay *replay);

#endif
