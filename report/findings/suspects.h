/* Between the detection of findings and their wording. */
#ifndef GPUHEAP_REPORT_FINDINGS_SUSPECTS_H
#define GPUHEAP_REPORT_FINDINGS_SUSPECTS_H

#include "report/model/analysis.h"

/* All the evidence of one kind against one site, over stacks, devices and traces. */
struct suspect {
    struct finding finding; /* first, so that a suspect can be freed as its finding */
    enum memory_class class;
    enum event_reason reason;
    const struct stack *owner; /* forgotten lock: where the block was allocated */
    uint64_t ns;               /* churn: lifetimes; free wait: waiting */
    uint64_t span_ns;          /* of the processes concerned, summed */
    uint64_t hits;             /* churn: served from the cache */
    uint64_t weight;           /* of the worst piece, whose evidence the finding holds */
    unsigned processes;
    const struct trace *latest; /* to count those */
};

/* Fills in the finding's text and advice. */
void wording_describe(const struct analysis *analysis, struct suspect *suspect);

char *wording_peak(const struct analysis *analysis);
char *wording_verdict(const struct analysis *analysis);

#endif
