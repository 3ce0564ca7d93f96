/* Pieces of the page's data, whose shape is in report/html/web/types.d.ts. */
#ifndef GPUHEAP_REPORT_HTML_DATA_H
#define GPUHEAP_REPORT_HTML_DATA_H

#include "report/html/layers.h"
#include "report/text/data.h"

json_t *data_layers(const struct layers *layers);
json_t *data_totals(const struct totals *totals);

/* Adds to the count of what a page leaves out, under a plural noun. */
void data_omit(json_t *omitted, const char *noun, uint64_t count);

/* For sorting: negative when the first is the greater. */
#define FALLING(first, second) (((first) < (second)) - ((first) > (second)))

#endif
