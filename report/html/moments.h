/* The moments at which the page can show every block of a space.
 *
 * Blocks are counted in groups of one stack, state and size class, and a moment holds only what
 * changed since the one before. Each change is a moment until there are too many; then each step of
 * time keeps the one at which live memory was highest. So the peak is always among them. */
#ifndef GPUHEAP_REPORT_HTML_MOMENTS_H
#define GPUHEAP_REPORT_HTML_MOMENTS_H

#include "report/html/catalog.h"

struct moments;

struct moments *moments_new(const struct space *space, size_t limit);
void moments_free(struct moments *moments);

/* Takes the parts of a change. */
void moments_event(struct moments *moments, const struct event *event, const struct block *block);

/* Makes the present a moment that is never dropped. It takes time in proportion to the blocks. */
void moments_pin(struct moments *moments, uint64_t time_ns);

/* A tensor's kind is known only once it is freed, or at the end. Call this for those that are left
 * then, after the last moments_pin(). */
void moments_add_kind(struct moments *moments, const struct block *tensor);

/* Cuts the moments down to about `limit`, and their changes in proportion. Call it after the last
 * moments_pin(). */
void moments_shrink(struct moments *moments, size_t limit);

/* Sets "moments", "groups", "peak" and "momentsThinned" in a space's object. */
void moments_describe(const struct moments *moments, struct catalog *catalog, json_t *object);

#endif
