/* What is wrong, where, and what a fix would save.
 *
 * Each kind of finding is one file, which defines a struct finding_kind, and one row in kinds.c. */
#ifndef GPUHEAP_REPORT_FINDINGS_FINDINGS_H
#define GPUHEAP_REPORT_FINDINGS_FINDINGS_H

#include "report/model/analysis.h"

/* Findings are shown in this order, and within a rank by what they would save. */
enum finding_rank {
    RANK_FAILURE,
    RANK_MISUSE,
    RANK_INCOMPLETE, /* the trace itself */
    RANK_MEMORY,
    RANK_RECOVERED,
    RANK_COPYING,
    RANK_TIME,
};

/* All the evidence of one kind against one site, over stacks, devices and traces. A kind's
 * examine() hands in pieces of it, in the same struct. */
struct finding {
    /* Taken from the piece with the highest weight. */
    uint64_t weight;
    const struct trace *trace;
    const struct space *space;     /* or NULL */
    const struct stack *stack;     /* its site is the source line; or NULL */
    const struct stack *other;     /* a second stack that the words name, or NULL */
    const struct autopsy *autopsy; /* or NULL */
    const void *evidence;          /* the kind's own, or NULL */
    uint64_t first_ns;             /* on that trace's clock */
    uint64_t last_ns;
    uint64_t bytes_per_iteration;
    uint8_t variant; /* pieces merge only if this is the same, and so is their class of memory */

    /* Summed over the pieces. Each is 0 where it does not apply. */
    uint64_t count; /* of blocks or events */
    uint64_t bytes;
    uint64_t saves_bytes;
    uint64_t saves_ns;
    uint64_t bytes_per_hour;
    uint64_t ns; /* these two are the kind's own */
    uint64_t hits;

    /* Set by findings.c. */
    const struct finding_kind *kind;
    const struct analysis *analysis;
    enum finding_rank rank;
    unsigned processes;
    uint64_t span_ns;           /* the time ranges of those processes, summed */
    const struct trace *latest; /* to count them */
    char *text;                 /* plain sentences, which name the site */
    char *advice;               /* what to do, and what that would save */
};

struct findings;

struct finding_kind {
    const char *name; /* public: it is in the JSON */
    enum finding_rank rank;
    unsigned shown;    /* at most; 0 for the usual three */
    bool saves_work;   /* it is shown even if it would save neither bytes nor a known time */
    bool of_whole_job; /* its words say which process it is about */

    /* Calls findings_add() for each piece of evidence in one trace. */
    void (*examine)(struct findings *findings, const struct trace *trace);
    /* Whether the merged evidence is worth anyone's time; it may also correct the figures or the
     * rank. NULL keeps all. A finding about waste that would save nothing is dropped anyway. */
    bool (*matters)(struct finding *finding);
    void (*describe)(const struct finding *finding, GString *text, GString *advice);
};

/* Ends with NULL. */
extern const struct finding_kind *const finding_kinds[];

void findings_add(struct findings *findings, struct finding piece);
const struct analysis *findings_analysis(const struct findings *findings);

/* Pieces with their place, times and figures filled in. */
struct finding finding_about_usage(const struct usage *usage, struct amount amount);
struct finding finding_about_tally(const struct tally *tally);

/* Whether it happened `least` times in each process, and `per_second` times a second. */
bool finding_is_frequent(const struct finding *finding, uint64_t least, uint64_t per_second);

static inline uint64_t trace_span(const struct trace *trace)
{
    return trace->until_ns - trace->since_ns;
}

/* Of an analysis that has run: struct finding, the worst first. `omitted` gets the count of lesser
 * ones of the same kinds. Caller frees the array, which owns them. */
GPtrArray *findings_make(const struct analysis *analysis, unsigned *omitted);

#endif
