#ifndef GPUHEAP_REPORT_TEXT_CHECK_H
#define GPUHEAP_REPORT_TEXT_CHECK_H

#include "report/findings/budget.h"

/* Prints the judgements on stdout, and what keeps a trace from passing on stderr. */
void check_print(const struct budget_report *report, const struct analysis *analysis);

#endif
