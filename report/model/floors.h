/* How fast each stack's memory has grown lately, kept up to date event by event.
 *
 * The run is cut into periods, and a stack's *floor* is the least that it held in one. Temporaries
 * do not raise a floor, so growth is the rise from the lowest of four floors to the lowest of the
 * next four. Periods lengthen with the run up to 69 s, so those eight cover the latter half of a
 * short run, and the last nine minutes of a long one. */
#ifndef GPUHEAP_REPORT_MODEL_FLOORS_H
#define GPUHEAP_REPORT_MODEL_FLOORS_H

#include "report/model/pass.h"

/* It starts zeroed. */
struct floors {
    struct map of_usage;
};

/* Call it for each event, after the totals pass. */
void floors_note(struct floors *floors, const struct change *change);

/* In bytes a second, and 0 if it has not grown. Of events up to `folded_ns`, the scan has met only
 * the blocks that were then live. */
double floors_growth(struct floors *floors, const struct usage *usage, uint64_t now_ns,
                     uint64_t folded_ns);

void floors_clear(struct floors *floors);

#endif
