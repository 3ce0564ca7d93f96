/* A workload's steps, run through one real pool over model devices. */
#ifndef GPUHEAP_REPORT_WHATIF_TRIAL_H
#define GPUHEAP_REPORT_WHATIF_TRIAL_H

#include "base/options.h"
#include "report/whatif/model.h"
#include "report/whatif/step.h"

struct trial;

struct outcome {
    struct model_counts counts;
    uint64_t failures; /* allocations that did not fit; the trial goes on without them */
    struct step first_failure;
    uint64_t reserved_at_failure;
};

struct trial *trial_new(const struct options *options);
void trial_free(struct trial *trial);

/* A device gets the capacity of the first step that names it. */
void trial_step(struct trial *trial, const struct step *step);

/* Counts the last STEP_FAILURE as an allocation, beside the blocks that were in use then. */
void trial_count_last_failure(struct trial *trial);

const struct outcome *trial_outcome(const struct trial *trial);

#endif
