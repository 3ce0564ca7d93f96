/* The verdicts on an analysis. The summary, `run` and the page only show it. */
#ifndef GPUHEAP_REPORT_FINDINGS_VERDICT_H
#define GPUHEAP_REPORT_FINDINGS_VERDICT_H

#include "report/findings/findings.h"

struct verdict {
    const struct analysis *analysis;
    GPtrArray *findings; /* struct finding, the worst first; empty for a healthy run */
    bool healthy;        /* there is no finding, and no doubt about that */
    unsigned omitted;    /* lesser ones of the same kinds */
    GPtrArray *notices;  /* of text: what the figures do not show */
    char *text;          /* a sentence that counts the findings, or says that all is well */
    char *peak_text;     /* sentences on the peak and its owners */
};

/* The analysis must have run, and must outlive the result. */
struct verdict *verdict_new(const struct analysis *analysis);
void verdict_free(struct verdict *verdict);

/* A sentence on the peak of one space and its largest owners. Caller frees. */
char *verdict_describe_peak(const struct analysis *analysis, const struct space *space);

/* The first trace whose program failed, or NULL. */
const struct trace *verdict_failed_trace(const struct analysis *analysis);

#endif
