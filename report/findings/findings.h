/* What is wrong, where, and what a fix would save. */
#ifndef GPUHEAP_REPORT_FINDINGS_FINDINGS_H
#define GPUHEAP_REPORT_FINDINGS_FINDINGS_H

#include "report/model/trace.h"

#define FINDING_KINDS(X)                \
    X(OUT_OF_MEMORY, "out_of_memory")   \
    X(BAD_FREE, "bad_free")             \
    X(LOST_EVENTS, "lost_events")       \
    X(LEAK, "leak")                     \
    X(GROWTH, "growth")                 \
    X(FORGOTTEN_LOCK, "forgotten_lock") \
    X(OUTLIER, "outlier")               \
    X(HIDDEN_COPY, "hidden_copy")       \
    X(CHURN, "churn")                   \
    X(GC_STORM, "gc_storm")             \
    X(FREE_WAIT, "free_wait")

enum finding_kind {
#define X(symbol, name) FINDING_##symbol,
    FINDING_KINDS(X)
#undef X
};

struct finding {
    enum finding_kind kind;
    char *text;   /* plain sentences, which name the site */
    char *advice; /* what to do, and what that would save */

    /* The evidence. Where several traces or stacks share the fault, these are of the worst. */
    const struct trace *trace;
    const struct space *space;     /* or NULL */
    const struct stack *stack;     /* its site is the source line; NULL for lost events */
    const struct autopsy *autopsy; /* or NULL */
    uint64_t first_ns;             /* on that trace's clock */
    uint64_t last_ns;

    uint64_t count; /* of blocks or events */
    uint64_t bytes;
    uint64_t saves_bytes; /* 0 where it does not apply, as are the rest */
    uint64_t saves_ns;
    uint64_t bytes_per_hour;
    uint64_t bytes_per_iteration;
};

struct analysis;

/* Fills in the analysis's findings, findings_omitted, verdict and peak_text. */
void findings_make(struct analysis *analysis);
void finding_free(void *finding);

const char *finding_kind_name(enum finding_kind kind);

#endif
