/* A trace's events are read once, by a scan, which keeps its blocks and levels. All else is worked
 * out by passes, which the scan tells of each event in turn.
 *
 * To add one that every analysis needs, give it a row in passes.c. One that only a command needs is
 * an argument of analysis_run(), and comes after all those. */
#ifndef GPUHEAP_REPORT_MODEL_PASS_H
#define GPUHEAP_REPORT_MODEL_PASS_H

#include "report/model/trace.h"

/* An event, which the scan has applied. */
struct change {
    struct trace *trace;
    const struct event *event;
    struct space *space; /* never NULL; that of the tensors, for an event of tensors */
    /* What the event opened or closed, or whose lock it did; else NULL. A block that is now neither
     * held nor locked is gone once all passes have seen it. */
    struct block *block;
    bool allocated;      /* the event made that block, an allocation or a tensor */
    bool freed;          /* its owner let go of it */
    struct phase *phase; /* the innermost NVTX range around the event, or NULL */
    bool in_range;
};

/* Any function may be NULL. */
struct pass {
    size_t size; /* of its state, which starts zeroed and lasts as long as the trace */
    bool early;  /* event() also gets the events before the time range */

    bool (*open)(struct trace *trace, void *state, GError **error);
    /* With memory as it is at since_ns. */
    void (*begin)(struct trace *trace, void *state);
    void (*event)(struct change *change, void *state);
    /* For each event after the time range, which the scan does not apply. */
    void (*later)(struct trace *trace, const struct event *event, void *state);
    /* With memory as it is at until_ns, and the results of the passes before it complete. */
    bool (*end)(struct trace *trace, void *state, GError **error);
    /* Also called if open() never was. */
    void (*clear)(void *state);
};

/* In the order in which they run. Ends with NULL. */
extern const struct pass *const passes[];

/* The pass must have a row in passes.c. */
void *trace_pass_state(const struct trace *trace, const struct pass *pass);

/* The states of all passes, for trace.pass_states. */
void **pass_states_new(void);
void pass_states_free(void **states);

#endif
