/* A row of spans or marks under the timeline. When there are too many, those that start within a
 * step of time become one, named after the longest. */
#ifndef GPUHEAP_REPORT_HTML_LANE_H
#define GPUHEAP_REPORT_HTML_LANE_H

#include "report/html/data.h"

struct lane {
    const char *kind; /* as report/html/web/timeline.js knows it */
    size_t limit;
    unsigned shift; /* a step is 1 << shift nanoseconds */
    struct map span_of_step;
};

/* In any order. `name` must outlive the lane. */
void lane_add(struct lane *lane, uint64_t start_ns, uint64_t end_ns, uint64_t bytes,
              const char *name);

/* Appends the lane, with at most `limit` spans, to `lanes`, unless it is empty. */
void lane_describe(struct lane *lane, size_t limit, json_t *lanes);

void lane_clear(struct lane *lane);

#endif
