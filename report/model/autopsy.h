/* Why an allocation failed. */
#ifndef GPUHEAP_REPORT_MODEL_AUTOPSY_H
#define GPUHEAP_REPORT_MODEL_AUTOPSY_H

#include "report/model/trace.h"

/* Records an oom event in its trace, from the state that the replay has reached. */
void autopsy_perform(struct space *space, const struct event *event, uint64_t recovered,
                     const struct phase *phase);
void autopsy_free(void *autopsy);

#endif
