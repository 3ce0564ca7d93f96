/* All that the page shows of one space, gathered while its trace is scanned. */
#ifndef GPUHEAP_REPORT_HTML_SPACE_H
#define GPUHEAP_REPORT_HTML_SPACE_H

#include "report/html/catalog.h"
#include "report/html/lane.h"
#include "report/html/lifetimes.h"
#include "report/html/moments.h"
#include "report/html/sizes.h"
#include "report/html/timeline.h"

enum space_lane {
    LANE_KERNEL,
    LANE_COPY,
    LANE_EVAL,
    LANE_GC,
    LANE_BAD_FREE,
    LANE_OOM,
    SPACE_LANES
};

struct space_views {
    const struct space *space;
    double share; /* of the page's room */
    struct timeline *timeline;
    struct moments *moments;
    struct lifetimes *lifetimes;
    struct sizes sizes;
    struct map failed; /* the stacks whose first failure has been made a moment */
    struct lane lanes[SPACE_LANES];
};

/* A share of a limit, but never so little that a view is of no use. */
size_t share_of(size_t limit, double share);

struct space_views *space_views_new(const struct space *space, double share);
void space_views_free(void *views);

/* Follows only the levels, which an event of another space may change. */
void space_views_follow(struct space_views *views, const struct event *event,
                        const struct block *block);

/* Takes the parts of a change in this space. */
void space_views_event(struct space_views *views, const struct event *event,
                       const struct block *block);

/* Ends the gathering, and cuts it down to a smaller share. */
void space_views_finish(struct space_views *views, double share);

json_t *space_views_json(struct space_views *views, struct catalog *catalog);

/* The name of an event's reason, or "". */
const char *reason_name(enum event_reason reason);

#endif
