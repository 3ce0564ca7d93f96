#include "store/rows.h"

#include <string.h>

/* A free shares its allocation's row only within this many ids. That bounds the memory of a scan,
 * and how far back one must start. It is part of the format. */
#define PAIR_WINDOW 65536
#define BATCH_ROWS 32768
/* Old versions of SQLite bind at most 999 values. */
#define ROWS_PER_INSERT 48

enum column {
    ID,
    KIND,
    TRAITS,
    TIME,
    ADDRESS,
    BYTES,
    REF,
    DETAIL,
    CORRELATION,
    THREAD,
    STACK,
    DEVICE,
    END_ID,
    END_TRAITS,
    END_TIME,
    END_DETAIL,
    END_CORRELATION,
    END_THREAD,
    END_STACK,
    COLUMNS
};

struct row {
    uint64_t values[COLUMNS];
};

struct row_batch {
    struct db *db;
    sqlite3_stmt *insert_many;
    size_t count;
    uint32_t row_of_id[PAIR_WINDOW]; /* a hint: the row that it names may be another's */
    struct row rows[BATCH_ROWS];
};

struct row_batch *row_batch_new(struct db *db)
{
    struct row_batch *batch = g_new0(struct row_batch, 1);

    batch->db = db;
    return batch;
}

void row_batch_free(struct row_batch *batch)
{
    sqlite3_finalize(batch->insert_many);
    g_free(batch);
}

static sqlite3_stmt *insert_many(struct row_batch *batch)
{
    if (!batch->insert_many) {
        g_autofree char *one = db_text("add_rows");
        g_autoptr(GString) many = g_string_new(one);

        for (int i = 1; i < ROWS_PER_INSERT; i++)
            g_string_append_printf(many, ",%s", strchr(one, '('));
        db_result(batch->db,
                  sqlite3_prepare_v2(batch->db->sqlite, many->str, -1, &batch->insert_many, NULL));
    }
    return batch->insert_many;
}

static void insert(struct db *db, sqlite3_stmt *statement, const struct row *rows, int count)
{
    if (db->error)
        return;
    sqlite3_clear_bindings(statement);
    for (int r = 0; r < count; r++) {
        const uint64_t *values = rows[r].values;
        int used = values[END_ID] ? COLUMNS : END_ID;

        for (int c = 0; c < used; c++)
            if (values[c] || (c != CORRELATION && c != END_CORRELATION))
                sqlite3_bind_int64(statement, r * COLUMNS + c + 1, (int64_t)values[c]);
    }
    db_next(db, statement);
}

void row_batch_flush(struct row_batch *batch)
{
    size_t done = 0;

    for (; done + ROWS_PER_INSERT <= batch->count; done += ROWS_PER_INSERT)
        insert(batch->db, insert_many(batch), batch->rows + done, ROWS_PER_INSERT);
    for (; done < batch->count; done++)
        insert(batch->db, db_query(batch->db, "add_rows", ""), batch->rows + done, 1);
    batch->count = 0;
}

/* Puts an event that closes a block into the row of the one that opened it, if that loses nothing.
 */
static bool share_row(struct row_batch *batch, const struct event *event)
{
    if (event_kinds[event->kind].effect != EFFECT_CLOSES || event->id - event->ref >= PAIR_WINDOW)
        return false;
    size_t index = batch->row_of_id[event->ref % PAIR_WINDOW];
    uint64_t *values = batch->rows[index].values;
    if (index >= batch->count || values[ID] != event->ref || values[KIND] + 1 != event->kind ||
        values[END_ID] || values[ADDRESS] != event->address || values[BYTES] != event->bytes ||
        values[DEVICE] != (uint64_t)event->device)
        return false;
    values[END_ID] = event->id - values[ID];
    values[END_TRAITS] = rows_traits(event);
    values[END_TIME] = event->time_ns - values[TIME];
    values[END_DETAIL] = event->detail;
    values[END_CORRELATION] = event->correlation;
    values[END_THREAD] = event->thread - values[THREAD];
    values[END_STACK] = event->stack;
    return true;
}

void row_batch_add(struct row_batch *batch, const struct event *event)
{
    if (share_row(batch, event))
        return;
    if (batch->count == BATCH_ROWS)
        row_batch_flush(batch);
    batch->row_of_id[event->id % PAIR_WINDOW] = (uint32_t)batch->count;
    batch->rows[batch->count++] = (struct row){{
        [ID] = event->id,
        [KIND] = event->kind,
        [TRAITS] = rows_traits(event),
        [TIME] = event->time_ns,
        [ADDRESS] = event->address,
        [BYTES] = event->bytes,
        [REF] = event->ref,
        [DETAIL] = event->detail,
        [CORRELATION] = event->correlation,
        [THREAD] = event->thread,
        [STACK] = event->stack,
        [DEVICE] = (uint64_t)event->device,
    }};
}

bool rows_expect_known(struct db *db, const struct event *event)
{
    if (event_is_known(event))
        return true;
    g_autofree char *why = g_strdup_printf(
        "the trace has an event that this gpuheap does not know (kind %u, memory %u, reason %u): "
        "it is from a newer gpuheap, or damaged",
        event->kind, event->memory, event->reason);
    db_fail(db, STORE_ERROR_FAILED, why);
    return false;
}

struct scan {
    struct db *db;
    uint64_t after_id;
    bool (*visit)(const struct event *event, void *data);
    void *data;
    uint64_t next_id; /* no waiting free has a lower id */
    size_t waiting;
    struct event frees[PAIR_WINDOW]; /* by id; those read with their allocations, not yet due */
};

static bool deliver(struct scan *scan, const struct event *event)
{
    return event->id <= scan->after_id ||
           (rows_expect_known(scan->db, event) && scan->visit(event, scan->data));
}

static bool deliver_frees_below(struct scan *scan, uint64_t id)
{
    for (; scan->waiting && scan->next_id < id; scan->next_id++) {
        struct event *due = &scan->frees[scan->next_id % PAIR_WINDOW];

        if (!due->id)
            continue;
        if (!deliver(scan, due))
            return false;
        due->id = 0;
        scan->waiting--;
    }
    scan->next_id = id;
    return true;
}

static void hold_free(struct scan *scan, const uint64_t *row, const struct event *alloc)
{
    uint64_t distance = row[END_ID];
    struct event *end = &scan->frees[(alloc->id + distance) % PAIR_WINDOW];

    if (!distance || distance >= PAIR_WINDOW || end->id)
        return;
    *end = *alloc;
    end->id += distance;
    end->kind++;
    end->ref = alloc->id;
    end->time_ns += row[END_TIME];
    end->detail = row[END_DETAIL];
    end->correlation = row[END_CORRELATION];
    end->thread += (uint32_t)row[END_THREAD];
    end->stack = (uint32_t)row[END_STACK];
    rows_set_traits(end, row[END_TRAITS]);
    scan->waiting++;
}

void rows_scan(struct db *db, uint64_t after_id, uint64_t last_row_id,
               bool (*visit)(const struct event *event, void *data), void *data)
{
    struct scan *scan = g_new0(struct scan, 1);
    uint64_t start = after_id > PAIR_WINDOW ? MIN(after_id - PAIR_WINDOW, INT64_MAX) : 0;
    sqlite3_stmt *rows = db_query(db, "rows_after", "i", (int64_t)start);
    uint64_t row[COLUMNS] = {0};
    bool wanted = true;

    scan->db = db;
    scan->after_id = after_id;
    scan->visit = visit;
    scan->data = data;
    db_bind_integers(rows, 2, row);
    while (wanted && db_next(db, rows) && row[ID] <= last_row_id) {
        struct event event = {
            .id = row[ID],
            .kind = (uint8_t)row[KIND],
            .time_ns = row[TIME],
            .address = row[ADDRESS],
            .bytes = row[BYTES],
            .ref = row[REF],
            .detail = row[DETAIL],
            .correlation = row[CORRELATION],
            .thread = (uint32_t)row[THREAD],
            .stack = (uint32_t)row[STACK],
            .device = (int32_t)row[DEVICE],
        };

        rows_set_traits(&event, row[TRAITS]);
        wanted = deliver_frees_below(scan, event.id) && deliver(scan, &event);
        hold_free(scan, row, &event);
    }
    sqlite3_reset(rows);
    db_bind_integers(rows, 2, NULL);
    if (wanted && !db->error)
        deliver_frees_below(scan, UINT64_MAX);
    g_free(scan);
}
