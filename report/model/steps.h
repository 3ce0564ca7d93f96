/* The steps of a program's main loop. They come from the first of these that the trace has:
 *
 *   the program's own marks;
 *   the calls of an optimizer, if they allocate;
 *   backward passes;
 *   the allocations of the outermost line that keeps making tensors. */
#ifndef GPUHEAP_REPORT_MODEL_STEPS_H
#define GPUHEAP_REPORT_MODEL_STEPS_H

#include "report/model/pass.h"

enum step_source {
    STEPS_NONE,
    STEPS_MARKED,
    STEPS_OPTIMIZER,
    STEPS_BACKWARD,
    STEPS_REPEATED,
};

struct step_edge {
    uint64_t id; /* of an event */
    uint64_t time_ns;
};

/* Within the time range, and after any part that was folded. */
struct steps {
    enum step_source source;
    uint32_t count;
    struct step_edge *edges;   /* count + 1: step i has the ids from edges[i] up to edges[i + 1] */
    const struct stack *stack; /* that marks each, or NULL */
};

/* After the scan. Never NULL. */
const struct steps *trace_steps(const struct trace *trace);

/* The same for another loop that follows the main one, such as a last evaluation. */
const struct steps *trace_later_steps(const struct trace *trace);

/* The step of an event: -1 before the first, and `count` after the last. There must be steps. */
int64_t steps_find(const struct steps *steps, uint64_t id);

/* "marks", "optimizer", "backward" or "repeated". */
const char *step_source_name(enum step_source source);

#endif
