#ifndef GPUHEAP_REPORT_HTML_SOURCE_H
#define GPUHEAP_REPORT_HTML_SOURCE_H

#include "report/html/data.h"

/* The lines around a frame, or NULL. A trace may come from anyone and a page may go to anyone, so
 * only a regular file whose real name is that of source code is read. `run_unix_ns` is when the
 * program started, or 0: the excerpt says whether the file has been written since. */
json_t *source_excerpt(const struct frame *frame, uint64_t run_unix_ns);

#endif
