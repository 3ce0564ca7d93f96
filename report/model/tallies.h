/* Counts the events that make no block, by kind, stack and reason, and follows the locks. */
#ifndef GPUHEAP_REPORT_MODEL_TALLIES_H
#define GPUHEAP_REPORT_MODEL_TALLIES_H

#include "report/model/pass.h"

/* The events of one kind, stack and reason: lock, gc, eval, copy, bad_free and free. */
struct tally {
    struct trace *trace;
    const struct stack *stack;
    enum event_kind kind;
    enum event_reason reason;
    uint64_t count;
    uint64_t bytes;
    uint64_t detail;   /* summed: blocks for gc, nodes for eval, nanoseconds waited for free */
    uint64_t compiled; /* eval */
    uint64_t waits;    /* free: how many of them waited for a time that can be measured */
    uint64_t first_ns;
    uint64_t last_ns;

    /* Locks only. */
    uint64_t unlocks;
    uint64_t longest_ns;
    struct amount forgotten;   /* never unlocked, though the owner let go */
    const struct stack *owner; /* where one of those was allocated */
};

/* Of struct tally. */
const GPtrArray *trace_tallies(const struct trace *trace);

void tallies_add_folded(struct trace *trace, const struct folded_total *total);

#endif
