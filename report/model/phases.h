/* Follows which NVTX ranges are open, and gives each change and block its phase. */
#ifndef GPUHEAP_REPORT_MODEL_PHASES_H
#define GPUHEAP_REPORT_MODEL_PHASES_H

#include "report/model/pass.h"

/* All NVTX ranges of one name. A block belongs to the latest range that covered its allocation. */
struct phase {
    const char *name;
    uint32_t index; /* in trace_phases() */
    uint64_t ranges;
    uint64_t time_ns;        /* with any of them open */
    uint64_t peak_live;      /* on any one device, with any of them open */
    uint64_t peak_tensors;   /* likewise */
    struct amount tensors;   /* made in it */
    struct amount allocated; /* device memory, as are the next */
    struct amount unfreed;
    struct amount leaked;

    /* The pass's own. */
    uint64_t open;
    uint64_t opened_ns;
};

/* Of struct phase. */
const GPtrArray *trace_phases(const struct trace *trace);

#endif
