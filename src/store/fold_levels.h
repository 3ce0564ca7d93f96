/* For folding: follows the levels of each device through the events that are about to go, stores
 * their course, and finds the marks that enum event_fold describes. */
#ifndef GPUHEAP_STORE_FOLD_LEVELS_H
#define GPUHEAP_STORE_FOLD_LEVELS_H

#include "format/event.h"
#include "store/db.h"

struct fold_levels;

/* Picks up where the last fold stopped. Levels are stored for periods of `width_ns`. */
struct fold_levels *fold_levels_load(struct db *db, uint64_t width_ns);
void fold_levels_save(struct fold_levels *levels);
void fold_levels_free(struct fold_levels *levels);

void fold_levels_apply(struct fold_levels *levels, const struct event *event);

/* Whether the event's device has a mark among the ids from the event's own to `end_id` - 1. */
bool fold_levels_has_mark(struct fold_levels *levels, const struct event *event, uint64_t end_id);

#endif
