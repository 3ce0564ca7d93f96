/* What `gpuheap run` needs from the report. The traces are read once for both outputs:
 *
 *     struct analysis *analysis = analysis_open(&(struct input){.paths = paths}, &error);
 *     report_write_page(analysis, "app.html", &error);
 *     report_print_brief(analysis, &error);
 *     if (!report_saw_allocation(analysis)) ...
 *     analysis_free(analysis);
 */
#ifndef GPUHEAP_REPORT_TEXT_REPORT_H
#define GPUHEAP_REPORT_TEXT_REPORT_H

#include "report/model/analysis.h"

/* Runs an analysis that has been opened and not yet run, and writes it as one HTML file. */
bool report_write_page(struct analysis *analysis, const char *path, GError **error);

/* A few lines on stderr: the peak, cache hits, leaks with their top sites, and other problems.
 * Runs the analysis if that is still to do. Prints nothing when no allocation was even tried. */
bool report_print_brief(struct analysis *analysis, GError **error);

/* Whether an analysis that has run met an allocation of any kind of memory, even a failed one. */
bool report_saw_allocation(const struct analysis *analysis);

#endif
