/* The blocks of a space that cover the most of a picture of bytes over time. Where blocks are drawn
 * by address, all those of the peak and of the last failure are kept too, since a missing block
 * would look like a gap. */
#ifndef GPUHEAP_REPORT_HTML_LIFETIMES_H
#define GPUHEAP_REPORT_HTML_LIFETIMES_H

#include "report/html/catalog.h"

struct lifetimes;

struct lifetimes *lifetimes_new(const struct space *space, size_t limit);
void lifetimes_free(struct lifetimes *lifetimes);

/* `free_ns` is NEVER for a block that outlives the time range. */
void lifetimes_add(struct lifetimes *lifetimes, const struct block *block, uint64_t free_ns);

void lifetimes_note_failure(struct lifetimes *lifetimes, const struct event *event);

void lifetimes_shrink(struct lifetimes *lifetimes, size_t limit);
json_t *lifetimes_json(struct lifetimes *lifetimes, struct catalog *catalog);

/* Whether its blocks share reservations, so that their addresses tell something. */
static inline bool space_has_layout(const struct space *space)
{
    return space->parent || space->has_arena;
}

#endif
