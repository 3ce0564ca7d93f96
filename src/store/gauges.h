/* For folding: follows the live and reserved bytes of each device through the events that are about
 * to go, stores their course, and knows the moments whose owners must stay. */
#ifndef GPUHEAP_STORE_GAUGES_H
#define GPUHEAP_STORE_GAUGES_H

#include "format/event.h"
#include "store/db.h"

struct gauges;

/* Picks up where the last fold stopped. Levels are stored for periods of `width_ns`. */
struct gauges *gauges_load(struct db *db, uint64_t width_ns);
void gauges_save(struct gauges *gauges);
void gauges_free(struct gauges *gauges);

void gauges_apply(struct gauges *gauges, const struct event *event);

/* Whether a peak or the last oom of the event's device is in the ids from its own to `end_id` - 1.
 */
bool gauges_mark_within(struct gauges *gauges, const struct event *event, uint64_t end_id);

#endif
