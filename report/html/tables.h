/* What the analysis found in one trace, as the rows of the page's tables. Each keeps the weightiest
 * that fit in `share` of the page's room, and counts the others in `omitted`. */
#ifndef GPUHEAP_REPORT_HTML_TABLES_H
#define GPUHEAP_REPORT_HTML_TABLES_H

#include "report/html/catalog.h"

json_t *tables_tallies(const struct trace *trace, double share, struct catalog *catalog,
                       json_t *omitted);
json_t *tables_phases(const struct trace *trace, double share, json_t *omitted);
json_t *tables_autopsies(const struct trace *trace, double share, struct catalog *catalog);

#endif
