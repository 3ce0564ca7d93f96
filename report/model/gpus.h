/* Joins the processes that share a GPU. */
#ifndef GPUHEAP_REPORT_MODEL_GPUS_H
#define GPUHEAP_REPORT_MODEL_GPUS_H

#include "report/model/analysis.h"

/* Before the scans: starts a log of the levels of each space whose GPU other traces use too. */
void gpus_prepare(struct analysis *analysis);

/* After them: fills in the analysis's GPUs and its peaks. */
void gpus_combine(struct analysis *analysis);
void gpu_free(void *gpu);

#endif
