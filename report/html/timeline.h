/* The levels of a space over time, in a bounded number of points. Each change has a point of its
 * own until there are too many; then the changes within a step of time share one, which keeps the
 * highest of every layer and the lowest of live memory. */
#ifndef GPUHEAP_REPORT_HTML_TIMELINE_H
#define GPUHEAP_REPORT_HTML_TIMELINE_H

#include "report/html/data.h"

struct timeline;

struct timeline *timeline_new(size_t limit);
void timeline_free(struct timeline *timeline);

/* Times must not fall from one call to the next. */
void timeline_add(struct timeline *timeline, uint64_t time_ns, const struct levels *levels);
void timeline_add_folded(struct timeline *timeline, const struct folded_level *period);

void timeline_shrink(struct timeline *timeline, size_t limit);
json_t *timeline_json(const struct timeline *timeline);

#endif
