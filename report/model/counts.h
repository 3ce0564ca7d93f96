/* The totals pass: what each usage, space and trace allocated and held, and the peaks. It leaves
 * most of its results in those structs. */
#ifndef GPUHEAP_REPORT_MODEL_COUNTS_H
#define GPUHEAP_REPORT_MODEL_COUNTS_H

#include "report/model/pass.h"

/* Within the time range. */
struct counts {
    uint64_t events;
    uint64_t of_kind[UINT8_MAX + 1];
    uint64_t first_alloc_ns; /* or NEVER */
    uint64_t last_call_ns;   /* of an allocation or a free */
};

extern const struct pass totals_pass;

static inline struct counts *trace_counts(const struct trace *trace)
{
    return trace_pass_state(trace, &totals_pass);
}

/* Adds what a trace's size limit has folded away within the range to the passes' results. */
bool trace_add_folded(struct trace *trace, GError **error);

/* The space that a period of the folded part describes, or NULL if its device is not read. */
struct space *trace_folded_space(struct trace *trace, const struct folded_level *level);

#endif
