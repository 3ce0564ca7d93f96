/* The HTML pages. */
#ifndef GPUHEAP_REPORT_HTML_PAGE_H
#define GPUHEAP_REPORT_HTML_PAGE_H

#include "report/model/diff.h"

/* Runs an analysis that has been opened and not yet run, and writes it as one HTML file. */
bool report_write_page(struct analysis *analysis, const char *path, GError **error);

bool diff_write_page(const struct diff *diff, const char *path, GError **error);

#endif
