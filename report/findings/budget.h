/* Judges an analysis against budgets, for `gpuheap check`. */
#ifndef GPUHEAP_REPORT_FINDINGS_BUDGET_H
#define GPUHEAP_REPORT_FINDINGS_BUDGET_H

#include "report/model/analysis.h"

enum budget_kind {
    BUDGET_PEAK,
    BUDGET_LEAKED,
    BUDGET_GROWTH,
    BUDGET_PINNED,
    BUDGET_MANAGED,
    BUDGET_KINDS
};

/* With none set, nothing may leak. */
struct budgets {
    bool set[BUDGET_KINDS];
    uint64_t bytes[BUDGET_KINDS];
    GPtrArray *suppressions; /* from suppressions_new() */
};

/* From the best to the worst. */
enum budget_outcome {
    BUDGET_WITHIN,
    BUDGET_UNKNOWN,
    BUDGET_OVER,
};

struct culprit {
    const struct site *site;
    struct amount amount;
    const char *noun; /* of what `amount` counts: "block" or "tensor"; NULL where it counts none */
};

struct judgement {
    enum budget_outcome outcome;
    char *text;       /* what was measured, against what, and any doubt */
    GArray *culprits; /* struct culprit, the largest first */
};

struct budget_report {
    enum budget_outcome outcome; /* the worst */
    GPtrArray *judgements;       /* struct judgement */
    GPtrArray *remarks;          /* of text: what was suppressed, or has no budget */
    GPtrArray *defects;          /* of text: why a trace cannot pass, whatever its figures */
};

struct budget_report budgets_judge(const struct budgets *budgets, const struct analysis *analysis);
void budget_report_clear(struct budget_report *report);

#endif
