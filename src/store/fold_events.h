/* For folding: sorts old events into those that stay in the trace and those that become totals, as
 * enum event_fold says for each kind. */
#ifndef GPUHEAP_STORE_FOLD_EVENTS_H
#define GPUHEAP_STORE_FOLD_EVENTS_H

#include "store/fold_levels.h"

struct fold_plan {
    uint64_t until_id;
    uint64_t last_alloc_id;     /* of the whole trace */
    uint64_t width_ns;          /* of a period of totals */
    struct fold_levels *levels; /* brought up to until_id */
};

/* Folds the events up to `until_id`. Returns how many of them stay. */
uint64_t fold_events(struct db *db, const struct fold_plan *plan);

#endif
