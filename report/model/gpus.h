/* Joins the processes that share a GPU. */
#ifndef GPUHEAP_REPORT_MODEL_GPUS_H
#define GPUHEAP_REPORT_MODEL_GPUS_H

#include "report/model/analysis.h"

/* A space's live and reserved bytes over time, in a few bytes for each change. */
struct level_log;

void level_log_add(struct level_log *log, uint64_t time_ns, const struct levels *levels);
void level_log_free(struct level_log *log);

/* Before the replays: gives a log to each space whose GPU other traces use too. */
void gpus_prepare(struct analysis *analysis);

/* After them: fills in the analysis's GPUs and its peaks. */
void gpus_combine(struct analysis *analysis);
void gpu_free(void *gpu);

#endif
