/* Tells the memory that a library keeps for itself from the program's own. */
#ifndef GPUHEAP_REPORT_MODEL_CACHES_H
#define GPUHEAP_REPORT_MODEL_CACHES_H

#include "base/frameworks.h"
#include "report/model/trace.h"

/* The framework whose cache asks for a segment of device memory with this stack, or NULL. */
const struct framework *cache_behind(const struct trace *trace, const struct stack *stack);

/* The framework that an event of tensors names in its `detail`. Never NULL. */
const struct framework *cache_of_event(const struct event *event);

/* Whether the scan has met a tensor of that cache, which may be NULL. */
bool cache_shows_tensors(const struct trace *trace, const struct framework *cache);

/* Tells the scan's spaces of an event of tensors. `segment` is the allocation that the event
 * names, or NULL. From then on that cache's allocations count as segments. */
void cache_note_tensor(struct trace *trace, const struct event *event, const struct block *segment);

/* The name of the library that keeps these blocks to the end by design, or NULL. */
const char *cache_keeper(const struct usage *usage);

#endif
