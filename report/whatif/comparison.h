/* One workload through every pool at once, and what came of it as text or JSON. */
#ifndef GPUHEAP_REPORT_WHATIF_COMPARISON_H
#define GPUHEAP_REPORT_WHATIF_COMPARISON_H

#include "report/model/analysis.h"
#include "report/whatif/trial.h"

struct comparison {
    char **names; /* by enum pool_mode, as are the trials */
    struct trial **trials;
    unsigned count;
    uint64_t capacity;   /* for every device, or 0 for its own */
    uint64_t smallest;   /* of the capacities in use */
    struct map live;     /* uint64_t, by device */
    uint64_t operations; /* the program's allocations and frees */
    uint64_t allocations;
    uint64_t peak_live;
    uint64_t live_at_end;
    struct amount failed; /* when they were recorded */
    struct step last_failure;
    bool allocated_since;
    /* What was live at the last failure plus its request. Once finished, 0 if the program
     * recovered. */
    uint64_t needed;
    struct amount unmatched;
    /* The first allocation that has room only if the driver's own pools give up what they held
     * idle, with the bytes that were live then; else zeroed. */
    struct step crowded;
    uint64_t live_when_crowded;
    /* Once finished: the peak of a framework's tensors, if they fit and its segments do not. */
    uint64_t tensors_that_fit;
};

/* The entry of the option table that names the pools. */
const struct option_spec *comparison_pool_option(void);

void comparison_init(struct comparison *comparison, uint64_t capacity);
void comparison_clear(struct comparison *comparison);

/* A step_visitor. */
void comparison_step(const struct step *step, void *comparison);

/* Call after the last step. `analysis` is NULL for a log, whose last failure is taken for fatal
 * unless an allocation follows it. */
void comparison_finish(struct comparison *comparison, const struct analysis *analysis);

/* `only` is a pool to show beside POOL_OFF, or -1 for all. */
void comparison_print(const struct comparison *comparison, const struct analysis *analysis,
                      int only);

/* The top level describes the pool `chosen`. */
void comparison_print_json(const struct comparison *comparison, const struct analysis *analysis,
                           int chosen);

#endif
