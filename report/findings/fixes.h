/* The words for a change that would lower the peak, which findings and the plan share. */
#ifndef GPUHEAP_REPORT_FINDINGS_FIXES_H
#define GPUHEAP_REPORT_FINDINGS_FIXES_H

#include "report/model/analysis.h"
#include "report/model/plan.h"

/* That of its kind of finding, such as "late_free". */
const char *fix_kind_name(enum fix_kind kind);

/* Each gives text that the caller frees. */

/* A step in a few words: "free the 2.00 GiB from main at a.cu:7 after its last use at ...". */
char *fix_instruction(const struct fix *fix);

/* Sentences on what the whole plan would do, and what it had to leave alone. */
char *plan_outcome(const struct plan *plan);

/* Why there is no plan, or that --track-use would give one where it is needed. Or NULL. */
char *plan_absence(const struct analysis *analysis);

/* Whether a plan is worth showing beside the others of its trace. */
bool plan_is_shown(const struct plan *plan);

/* The highest achievable peak of any space of the main class, or NEVER if any is not known. */
uint64_t analysis_achievable(const struct analysis *analysis);

/* Whether the run had --track-use, and yet most of a peak could not be judged. */
bool analysis_use_is_unjudged(const struct analysis *analysis);

#endif
