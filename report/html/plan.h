/* What --track-use adds to a space on the page: its plan, and the curve of memory that was in use.
 */
#ifndef GPUHEAP_REPORT_HTML_PLAN_H
#define GPUHEAP_REPORT_HTML_PLAN_H

#include "report/html/catalog.h"

/* null if the space has no plan. The curve has about `points` points at most. */
json_t *plan_page_json(const struct space *space, size_t points, struct catalog *catalog);

#endif
