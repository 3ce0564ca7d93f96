#ifndef GPUHEAP_RUNTIME_FAILURE_H
#define GPUHEAP_RUNTIME_FAILURE_H

#include "record/record.h"

/* Records the calling thread's oom, after what its autopsy needs: the driver's reserves as they are
 * now, and a reading of NVML. Returns the event's id. */
uint64_t failure_record(const struct record_call *call, struct event oom);

#endif
