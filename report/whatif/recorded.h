/* The steps of a trace's device memory. */
#ifndef GPUHEAP_REPORT_WHATIF_RECORDED_H
#define GPUHEAP_REPORT_WHATIF_RECORDED_H

#include "report/model/analysis.h"
#include "report/whatif/step.h"

/* Runs an open analysis of one trace. The blocks that were in use when its range began come first.
 */
bool recorded_read(struct analysis *analysis, step_visitor *visit, void *data, GError **error);

#endif
