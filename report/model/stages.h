/* What a training program is doing when it makes or drops a tensor, as its stack shows. */
#ifndef GPUHEAP_REPORT_MODEL_STAGES_H
#define GPUHEAP_REPORT_MODEL_STAGES_H

#include "report/model/pass.h"

enum stage {
    STAGE_NONE,
    STAGE_FORWARD, /* inside a call of an nn.Module */
    STAGE_BACKWARD,
    STAGE_OPTIMIZER,
};

struct stack_traits {
    enum stage stage;
    bool builds_model;  /* it constructs, moves or loads a module */
    bool starts_state;  /* an optimizer sets up what it keeps for a parameter */
    bool workspace;     /* for cuBLAS or the like */
    bool concatenates;  /* torch.cat */
    bool drops_graph;   /* an autograd node is being destroyed */
    bool in_sequential; /* the outermost module is an nn.Sequential */
    /* The depth of the user's line that called the outermost module, or else of the site. */
    uint32_t caller_depth;
    uint32_t python_depth; /* the number of Python frames */
};

/* Where the scan is. A stretch is a run of allocations of one stage. */
struct stages {
    enum stage stage;
    uint32_t stretch;
    uint32_t backward_passes; /* that have begun */

    /* The pass's own. */
    uint32_t thread; /* the main one */
    struct map traits;
};

const struct stages *trace_stages(const struct trace *trace);
const struct stack_traits *trace_traits(struct trace *trace, uint32_t stack);

static inline const struct stack_traits *usage_traits(const struct usage *usage)
{
    return trace_traits(usage->space->trace, usage->stack->id);
}

static inline bool change_is_tensor(const struct change *change)
{
    return change->block && change->space->class == CLASS_TENSOR;
}

#endif
