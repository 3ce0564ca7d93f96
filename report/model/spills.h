/* What each stack spilled to host memory. */
#ifndef GPUHEAP_REPORT_MODEL_SPILLS_H
#define GPUHEAP_REPORT_MODEL_SPILLS_H

#include "report/model/pass.h"

struct spill {
    const struct usage *usage;
    uint64_t blocks; /* in the time range, with those that were there at its start */
    uint64_t now, peak;
    uint64_t first_ns, last_ns;
};

/* Of struct spill. */
const GPtrArray *trace_spills(const struct trace *trace);

#endif
