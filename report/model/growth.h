/* Finds the sites whose memory keeps rising until the end of the range.
 *
 * Two kinds of evidence count. Survivors are blocks that have outlived every block which their
 * stack ever freed: if they were born steadily, that is a slow leak, however large the start-up and
 * however noisy the traffic, and also in a folded trace. Floors are the least that a stack held
 * over each stretch of its allocations: if they rise, it grows, even if it frees everything at
 * exit. Tensors are judged step by step instead: see retention.h. */
#ifndef GPUHEAP_REPORT_MODEL_GROWTH_H
#define GPUHEAP_REPORT_MODEL_GROWTH_H

#include "report/model/pass.h"

struct growth {
    const struct usage *usage; /* of the site's stacks, the one that grew most */
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t bytes;               /* gained between those times */
    uint64_t bytes_per_iteration; /* each time that the stack allocates; 0 if unknown */
    uint64_t bytes_per_hour;
    /* It rose up to the last allocation of a run so brief that this may have been its start-up.
     * That makes no finding, but counts against a budget. */
    bool doubtful;
    bool by_steps; /* of tensors: retention.h found it, and `bytes_per_iteration` is for a step */
};

/* After the scan: of struct growth. Segments are left to their tensors, where those are seen. */
GArray *trace_growths(const struct trace *trace);

#endif
