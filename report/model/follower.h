/* Follows one growing trace, for `top` and for metrics. The first look reads the whole trace, and
 * each later one only the events that are new. Its memory does not grow with the run. */
#ifndef GPUHEAP_REPORT_MODEL_FOLLOWER_H
#define GPUHEAP_REPORT_MODEL_FOLLOWER_H

#include "report/model/analysis.h"

/* A device, or all pinned or all managed memory. */
struct look_space {
    const struct space *space;
    uint64_t peak;
    uint64_t allocations; /* these three count from the start of the run */
    uint64_t cache_hits;
    uint64_t failures;
};

/* What one site holds on one device. Where tensors are seen, they stand in for their segments. */
struct look_site {
    const struct site *site;
    const struct space *device;
    bool tensors;
    struct amount live;
    uint64_t allocations;
    double growth; /* bytes a second; see floors.h */

    bool has_before; /* false at the first look */
    uint64_t bytes_before;
    double rate; /* allocations a second, or NAN until some of the run's time has passed */
};

struct look {
    const struct analysis *analysis;
    const struct trace *trace;
    uint64_t count;  /* of looks, with this one */
    uint64_t events; /* that this one read */
    GArray *spaces;  /* struct look_space */
    GArray *sites;   /* struct look_site, the largest first */
};

struct follower;

/* `input` must outlive it. */
struct follower *follower_new(const struct input *input);
void follower_free(struct follower *follower);

/* Catches up with the trace, and lets its writer go on. The result lasts until the next look. */
const struct look *follower_look(struct follower *follower, GError **error);

#endif
