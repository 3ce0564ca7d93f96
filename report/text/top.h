/* One look at a running program, as a screen and as JSON. */
#ifndef GPUHEAP_REPORT_TEXT_TOP_H
#define GPUHEAP_REPORT_TEXT_TOP_H

#include <stdio.h>

#include "report/model/follower.h"
#include "report/text/data.h"

/* `height` is the terminal's, in lines, or 0. */
void top_print(const struct look *look, unsigned height, FILE *out);

/* Every key is public, and is described in docs/production.md. */
json_t *top_json(const struct look *look);

#endif
