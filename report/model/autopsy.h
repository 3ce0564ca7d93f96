/* The allocations that failed, what memory looked like then, and whether the program recovered. */
#ifndef GPUHEAP_REPORT_MODEL_AUTOPSY_H
#define GPUHEAP_REPORT_MODEL_AUTOPSY_H

#include "report/model/pass.h"

struct holder {
    const struct stack *stack; /* the site's largest */
    struct amount amount;      /* the whole site's */
    bool locked;               /* let go but locked, and `stack` is the lock's */
    bool tensors;              /* those of `stack` are */
};

/* The failed allocations of one stack in one space, with the state at the latest of them. */
struct autopsy {
    struct space *space; /* never one of tensors */
    const struct stack *stack;
    const struct phase *phase; /* or NULL */
    struct event event;        /* the driver's refusal; zeroed if a framework did not ask it */
    uint64_t id;               /* of the event that told the program */
    uint64_t time_ns;
    uint64_t failures;
    uint64_t request;
    uint64_t capacity;    /* or 0 */
    uint64_t free;        /* on the device, after the gc */
    uint64_t moving;      /* what other threads were getting or releasing just then */
    uint64_t collected;   /* by that gc */
    struct levels levels; /* `others` is as of the failure */
    uint64_t unseen;      /* of levels.live, the segments whose tensors are not in the trace */
    const struct framework *cache; /* that asked, or NULL */
    bool of_tensor;                /* `request` is a tensor's, and not a segment's */
    bool recovered;                /* known after the scan */

    /* The pass's own. */
    GArray *shares; /* struct holder, one for each stack */
    uint64_t later_allocations;
    bool site_succeeded;
};

struct failures {
    GPtrArray *autopsies; /* struct autopsy, by time: the first few, and the last */
    uint64_t count;       /* that the program was told of */
    /* Refusals that a framework's cache got over by itself, by giving back what it held idle. */
    uint64_t retries;
    const struct framework *retrier;
    bool retried_segments; /* some were for segments of a fixed size */

    /* The pass's own. */
    struct map unresolved; /* struct autopsy, by thread */
    struct event last_gc;
};

const struct failures *trace_failures(const struct trace *trace);

/* After the scan: the last failure, if the program did not recover from it; else NULL. */
const struct autopsy *trace_fatal_failure(const struct trace *trace);

/* Its part of failures.count. While the program runs, that leaves out the refusals which a retry or
 * a spill may yet get over, so that the count never falls. */
uint64_t space_failures(const struct space *space);

/* Call the first for each folded total, and then the second. */
void failures_add_folded(struct trace *trace, const struct folded_total *total);
void failures_end_folded(struct trace *trace);

/* What the process held and what it asked for: the least with which it would have gone on. */
uint64_t autopsy_need(const struct autopsy *autopsy);

/* By how much the request exceeded what was free. */
static inline uint64_t autopsy_shortfall(const struct autopsy *autopsy)
{
    return saturating_sub(autopsy->request, autopsy->free);
}

/* A struct holder for each of the largest sites, in falling order. Where tensors are seen, they
 * stand in place of their segments. Caller frees. */
GArray *autopsy_holders(const struct autopsy *autopsy);

#endif
