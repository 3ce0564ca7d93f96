/* What a reader must know to read the figures rightly, though nothing is wrong. */
#ifndef GPUHEAP_REPORT_MODEL_NOTICES_H
#define GPUHEAP_REPORT_MODEL_NOTICES_H

#include "report/model/analysis.h"

/* Whether the memory is segments of a framework's cache, and not single buffers. */
bool notices_is_framework_cache(const struct usage *usage);

/* Fills in the analysis's notices. */
void notices_make(struct analysis *analysis);

#endif
