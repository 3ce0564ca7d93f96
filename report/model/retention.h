/* Tensors that stay longer than the program needs them, gathered by cause and by common caller.
 * retention_rules.c judges each stack, and retention.c gathers them. */
#ifndef GPUHEAP_REPORT_MODEL_RETENTION_H
#define GPUHEAP_REPORT_MODEL_RETENTION_H

#include "report/model/lives.h"
#include "report/model/steps.h"

enum retention_cause {
    RETAINED_NOT,
    RETAINED_TENSORS,      /* more are kept in step after step */
    RETAINED_EXTENDED,     /* one is replaced by a longer one, step after step */
    RETAINED_GRAPH,        /* autograd graphs are kept, with all that they saved */
    RETAINED_CYCLE,        /* they wait for Python's cycle collector */
    RETAINED_UNUSED_GRAPH, /* they are saved for a backward pass that never comes */
};

/* One stack's part in it. */
struct retained {
    const struct lives *lives;
    enum retention_cause cause;
    const struct steps *steps; /* the loop in which it grows; NULL if it does not */
    struct amount amount;      /* gained over that loop, or else the most at one time */
    uint64_t bytes_per_step;
    uint32_t first_step, last_step;
    uint32_t interval; /* the steps from one gain to the next */
    bool by_graph;     /* some of them were seen to be held by a graph */
    bool freed;        /* some of them were freed, so that what held them was seen */
};

struct retention {
    enum retention_cause cause;
    const struct usage *usage; /* the largest part */
    struct stack *caller;      /* from the line that all parts, or else the largest, came through */
    GArray *parts;             /* struct retained, the largest first */
    struct retained sum;       /* its steps are those of the largest part */
    /* Its loop was so brief, and freed so little, that it may only have loaded data. */
    bool doubtful;
};

/* After the scan: of struct retention. */
const GPtrArray *trace_retentions(const struct trace *trace);

struct retained retention_judge(const struct trace *trace, const struct lives *lives);

#endif
