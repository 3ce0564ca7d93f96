/* What a reader must know to read the figures rightly, though nothing is wrong. */
#ifndef GPUHEAP_REPORT_FINDINGS_NOTICES_H
#define GPUHEAP_REPORT_FINDINGS_NOTICES_H

#include "report/model/analysis.h"

/* Sentences. The analysis may still be under way. Caller frees the array, which owns them. */
GPtrArray *notices_make(const struct analysis *analysis);

/* Those that have files of their own. */
void notice_missing_lines(const struct analysis *analysis, GPtrArray *notices);

#endif
