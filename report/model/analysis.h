/* One or more traces, replayed once each and merged. */
#ifndef GPUHEAP_REPORT_MODEL_ANALYSIS_H
#define GPUHEAP_REPORT_MODEL_ANALYSIS_H

#include "report/findings/findings.h"
#include "report/model/input.h"
#include "report/model/trace.h"

/* A physical device, known by its UUID, with all the processes that used it. */
struct gpu {
    GPtrArray *spaces;  /* struct space; the first gives the name, UUID, host and capacity */
    uint64_t peak_live; /* of their sum at one moment of wall-clock time */
    uint64_t peak_reserved;
    uint64_t peak_ns; /* after the earliest trace's start */
};

struct analysis {
    /* Known once it is open. */
    GPtrArray *traces; /* struct trace, by rank, and otherwise in the order given */
    struct symbols symbols;
    uint64_t since_ns; /* the range, after the earliest trace's start */
    uint64_t until_ns;
    bool partial;   /* --since or --until was given */
    bool simulated; /* any trace is */

    /* Known once it has run. */
    bool begun;
    bool done;
    struct totals totals[MEMORY_CLASSES];
    struct space *peak[MEMORY_CLASSES]; /* the highest peak of any one process, or NULL */
    GPtrArray *gpus;                    /* struct gpu */
    uint64_t peak_live;                 /* the highest of any GPU */
    uint64_t peak_reserved;
    uint64_t driver_calls; /* for device memory */
    uint64_t lost_events;
    bool leaks_certain;          /* in every trace */
    const struct trace *outlier; /* the process whose peak stands out, or NULL */
    const struct trace *median;  /* what that was measured against */
    GPtrArray *findings;         /* struct finding, the worst first; empty for a healthy run */
    unsigned findings_omitted;   /* lesser ones of the same kinds */
    GPtrArray *notices;          /* of text: what the figures do not show */
    char *verdict;               /* a sentence that counts the findings, or says that all is well */
    char *peak_text;             /* a sentence on the peak and its owners */
};

struct analysis *analysis_open(const struct input *input, GError **error);

/* Replays each trace, showing progress if stderr is a terminal. `observer` may be NULL. Once an
 * analysis is done, this does nothing. */
bool analysis_run(struct analysis *analysis, const struct observer *observer, GError **error);

/* Opens and runs. */
struct analysis *analysis_load(const struct input *input, GError **error);

void analysis_free(struct analysis *analysis);

/* The sites that have bytes in one amount of their totals, the largest first. `field` is such as
 * offsetof(struct totals, at_peak). Caller frees the array. */
GPtrArray *analysis_rank_sites(const struct analysis *analysis, enum memory_class class,
                               size_t field);

#endif
