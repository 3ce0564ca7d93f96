/* Events to and from the table event_rows, where an allocation and its free can share a row. */
#ifndef GPUHEAP_STORE_ROWS_H
#define GPUHEAP_STORE_ROWS_H

#include "format/event.h"
#include "store/db.h"

struct row_batch;

struct row_batch *row_batch_new(struct db *db);
void row_batch_free(struct row_batch *batch);

/* Ids must rise from one flush to the next. */
void row_batch_add(struct row_batch *batch, const struct event *event);
void row_batch_flush(struct row_batch *batch);

/* Visits the events above `after_id` in order, until `visit` returns false. Of the events above
 * `last_row_id`, only those that share an earlier row are visited. */
void rows_scan(struct db *db, uint64_t after_id, uint64_t last_row_id,
               bool (*visit)(const struct event *event, void *data), void *data);

/* Fails the db, and returns false, unless event_is_known(). Figures without it could be wrong. */
bool rows_expect_known(struct db *db, const struct event *event);

static inline uint32_t rows_traits(const struct event *event)
{
    return event->flags | (uint32_t)event->memory << 8 | (uint32_t)event->reason << 16;
}

static inline void rows_set_traits(struct event *event, uint64_t traits)
{
    event->flags = (uint8_t)traits;
    event->memory = (uint8_t)(traits >> 8);
    event->reason = (uint8_t)(traits >> 16);
}

#endif
