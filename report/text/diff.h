/* What changed between two runs, on stdout. */
#ifndef GPUHEAP_REPORT_TEXT_DIFF_H
#define GPUHEAP_REPORT_TEXT_DIFF_H

#include "report/model/diff.h"

void diff_print(const struct diff *diff);
void diff_print_json(const struct diff *diff);

#endif
