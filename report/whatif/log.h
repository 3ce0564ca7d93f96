/* Reads the CSV of RMM's logging adaptor. docs/commands.md lists the forms that it takes. */
#ifndef GPUHEAP_REPORT_WHATIF_LOG_H
#define GPUHEAP_REPORT_WHATIF_LOG_H

#include <glib.h>

#include "report/whatif/step.h"

/* Visits each row in turn, in memory that follows the number of live blocks. What it passes over,
 * it mentions on stderr. An error names the file and the line. */
bool log_read(const char *path, step_visitor *visit, void *data, GError **error);

#endif
