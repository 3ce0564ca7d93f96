/* How long each stack's tensors lived, and what ended them. Ages are counted in events, which do
 * not depend on the machine's load. */
#ifndef GPUHEAP_REPORT_MODEL_LIVES_H
#define GPUHEAP_REPORT_MODEL_LIVES_H

#include "report/model/pass.h"

struct life {
    uint64_t born, died; /* the ids of events; NEVER if it did not die */
    uint64_t bytes;
    bool by_graph;    /* an autograd graph held it to the last */
    bool by_backward; /* a backward pass used it up */
};

/* Tensors that went at once, with none made in between. */
struct burst {
    struct amount amount;
    uint64_t oldest, newest; /* by birth */
    uint64_t id;             /* of the first free */
};

/* The tensors that were freed in one way. */
struct deaths {
    uint64_t count;
    uint64_t bursts;
    struct burst largest;
    uint64_t first_id;

    /* The pass's own. */
    struct burst current;
    uint64_t tensors_made;
};

struct lives {
    const struct usage *usage;
    GArray *survivors;    /* struct life: those that outlived the stack's last allocation */
    uint64_t longest;     /* the age of any other */
    uint64_t backwarded;  /* the tensors that lived through the start of a backward pass */
    bool grad_mode;       /* of any */
    struct deaths cycles; /* by Python's cycle collector */
    struct deaths graphs; /* with an autograd graph that no backward pass had used */

    /* Whether each was larger than the one before, as when torch.cat() extends a result. */
    bool ever_larger;
    uint64_t first_bytes, last_bytes;
    uint64_t first_id;
    uint64_t largest, largest_id; /* the first tensor to be that large */
};

/* After the scan: struct lives, for each usage of tensors. */
const GPtrArray *trace_lives(const struct trace *trace);

#endif
