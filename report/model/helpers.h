/* Finds a function that makes most of the memory for several callers, and blames those instead. */
#ifndef GPUHEAP_REPORT_MODEL_HELPERS_H
#define GPUHEAP_REPORT_MODEL_HELPERS_H

#include "report/model/analysis.h"

/* Call after the scans, and before the sites are summed. It changes the sites of stacks, and adds
 * the sites that it empties to the analysis's helpers. */
void helpers_split(struct analysis *analysis);

#endif
