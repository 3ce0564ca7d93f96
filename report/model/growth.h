/* Finds the sites whose memory keeps rising until the end of the range.
 *
 * Two kinds of evidence count. Survivors are blocks that have outlived every block which their
 * stack ever freed: if they were born steadily, that is a slow leak, however large the start-up and
 * however noisy the traffic, and also in a folded trace. Floors are the least that a stack held
 * over each stretch of its allocations: if they rise, it grows, even if it frees everything at
 * exit. */
#ifndef GPUHEAP_REPORT_MODEL_GROWTH_H
#define GPUHEAP_REPORT_MODEL_GROWTH_H

#include "report/model/trace.h"

/* How far the whole process has come. */
struct pace {
    uint64_t time_ns;
    uint64_t allocs;
    uint64_t frees;
};

struct growth {
    const struct usage *usage; /* of the site's stacks, the one that grew most */
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t bytes;               /* gained between those times */
    uint64_t bytes_per_iteration; /* each time that the stack allocates; 0 if unknown */
    uint64_t bytes_per_hour;
};

/* Call after each allocation has been counted in its usage. */
void growth_note(struct usage *usage, const struct pace *pace);

/* Fills in trace.growths, while the trace still has its blocks. */
void growth_find(struct trace *trace, const struct pace *end);

#endif
