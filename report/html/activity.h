/* What a process did besides allocating: kernels, copies, NVTX ranges, and gaps in its trace. */
#ifndef GPUHEAP_REPORT_HTML_ACTIVITY_H
#define GPUHEAP_REPORT_HTML_ACTIVITY_H

#include "report/html/process.h"

void activity_init(struct process_views *views);
void activity_clear(struct process_views *views);

/* Reads it all from the trace. Kernels and copies go to the lanes of their device. */
bool activity_gather(struct process_views *views, GError **error);

json_t *activity_kernels(const struct process_views *views, json_t *omitted);
json_t *activity_lanes(struct process_views *views, json_t *omitted);

#endif
