/* The blocks of a space that cover the most of a picture of bytes over time. */
#ifndef GPUHEAP_REPORT_HTML_LIFETIMES_H
#define GPUHEAP_REPORT_HTML_LIFETIMES_H

#include "report/html/catalog.h"

struct lifetimes;

struct lifetimes *lifetimes_new(const struct trace *trace, size_t limit);
void lifetimes_free(struct lifetimes *lifetimes);

/* `free_ns` is NEVER for a block that outlives the time range. */
void lifetimes_add(struct lifetimes *lifetimes, const struct block *block, uint64_t free_ns);

void lifetimes_shrink(struct lifetimes *lifetimes, size_t limit);
json_t *lifetimes_json(struct lifetimes *lifetimes, struct catalog *catalog);

#endif
