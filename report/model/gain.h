/* What the cache saved: each hit is priced by the run's own driver calls of about the same size. */
#ifndef GPUHEAP_REPORT_MODEL_GAIN_H
#define GPUHEAP_REPORT_MODEL_GAIN_H

#include "report/model/trace.h"

struct gain {
    uint64_t requests; /* allocations of the families that are cached */
    uint64_t hits;
    uint64_t saved_ns;
    uint64_t priced_by;   /* how many measured allocations that rests on; 0 if there is no price */
    bool frees_unpriced;  /* some hits are priced without the free that they also spared */
    uint64_t waited_ns;   /* in frees, for the device */
    uint64_t frees;       /* of those families */
    uint64_t needless;    /* frees in which `--free auto` did not wait, or would not have */
    uint64_t needless_ns; /* waited in those */
};

void gain_add_folded(struct trace *trace, const struct folded_total *total);

/* Adds a trace's to `sum`, after its scan. */
void gain_add(struct gain *sum, const struct trace *trace);

#endif
