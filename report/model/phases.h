/* Follows which NVTX ranges are open as a replay goes on. */
#ifndef GPUHEAP_REPORT_MODEL_PHASES_H
#define GPUHEAP_REPORT_MODEL_PHASES_H

#include "report/model/trace.h"

struct phases;

/* Fills in trace.phases. */
struct phases *phases_load(struct trace *trace, GError **error);
void phases_free(struct phases *phases);

/* Whether a range opens or closes by then. */
bool phases_due(const struct phases *phases, uint64_t time_ns);

/* `live` is what the fullest device has held since the last event. */
void phases_advance(struct phases *phases, uint64_t time_ns, uint64_t live);
void phases_finish(struct phases *phases, uint64_t live);

void phases_note_live(struct phases *phases, uint64_t live);

/* The latest open range that covers the thread, or NULL. */
struct phase *phases_at(struct phases *phases, uint32_t thread);

#endif
