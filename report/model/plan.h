/* The few changes that would lower a peak the most, in the order to make them. They interact, since
 * lowering one peak uncovers the next, so each is weighed with those before it already made. */
#ifndef GPUHEAP_REPORT_MODEL_PLAN_H
#define GPUHEAP_REPORT_MODEL_PLAN_H

#include "report/model/autopsy.h"
#include "report/model/uses.h"

/* The easiest first. */
enum fix_kind {
    FIX_UNUSED,
    FIX_LATE_FREE,
    FIX_EARLY_ALLOC,
    FIX_DEAD_WRITE,
    FIX_IDLE,
};

/* One change to the program: it covers all blocks of one line that have the same lines of use. */
struct fix {
    enum fix_kind kind;
    const struct plan *plan;
    const struct usage *usage; /* of its largest block */
    /* The last use before the time that the change frees, and the first after it; or NULL. Where
     * the block's first write is to be dropped or put off, they are that write and the next use. */
    const struct stack *before, *after;
    const struct stack *overwrite; /* of a dead write */
    uint64_t blocks, bytes;        /* all that it covers */
    uint64_t largest;
    uint64_t blocks_of_line; /* all that the line allocated */
    uint64_t written;        /* by dead writes */
    uint64_t first_ns;
    bool provisional; /* the run was cut short, and one of its blocks might have been used yet */
    bool repeats;     /* the line of a late free was seen to use one block more than once */
    bool waits_for_backward; /* idle tensors that autograd has saved */

    /* For a step of the plan; else 0. */
    unsigned step;
    uint64_t peak_after;
    uint64_t saves;     /* may be 0, where it takes this step and a later one to lower the peak */
    uint64_t worth;     /* how much higher the plan's last peak would be without it */
    uint64_t summit_ns; /* the peak that it was chosen for */
    uint64_t blocks_at_summit; /* those that it takes off that peak */

    /* The pass's own. */
    GArray *stretches;
    GArray *lesser; /* those of a simpler change that may do as well, or NULL */
    uint64_t latest_block;
    bool spans_allocation;
    bool is_state; /* of tensors that their line keeps for its own next turn */
};

struct plan_point {
    uint64_t ns, bytes;
};

/* For one space: a device's allocations, or its tensors. */
struct plan {
    const struct space *space;
    uint64_t peak;                 /* with the request of `failure` */
    uint64_t peak_after;           /* all the steps */
    uint64_t achievable;           /* if every block lived only from its first use to its last */
    GPtrArray *steps;              /* struct fix */
    GPtrArray *writes;             /* struct fix: large dead writes that are no step */
    uint64_t unjudged[KNOWLEDGES]; /* bytes at the peak, by why */

    const struct autopsy *failure; /* that ended the program, or NULL */
    uint64_t room;                 /* the level at which that request would have fitted */
    uint64_t left_at_failure;      /* the level then, with the request, after all the steps */

    GArray *curve;    /* struct plan_point: the levels of which `achievable` is the highest */
    GPtrArray *fixes; /* the pass's own */
};

/* struct plan, for each space that held anything. Empty unless use was tracked. */
const GPtrArray *trace_plans(const struct trace *trace);

/* NULL if it has none. */
const struct plan *space_plan(const struct space *space);

/* Whether the steps make room for the request of `failure`. */
static inline bool plan_is_enough(const struct plan *plan)
{
    return plan->steps->len && plan->left_at_failure <= plan->room;
}

/* The bytes at the peak about which nothing could be said. */
uint64_t plan_unjudged(const struct plan *plan);

#endif
