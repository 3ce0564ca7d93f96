#include "store/reader.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/message.h"
#include "store/binaries.h"
#include "store/db.h"
#include "store/recover.h"
#include "store/rows.h"
#include "store/schema.h"
#include "store/stacks.h"
#include "store/write_lock.h"
#include "store/writer.h"

/* How long a change to the trace waits for other readers. */
#define NOTE_PATIENCE_MS 2000
#define MIGRATION_PATIENCE_MS 100
#define MAX_CONNECTED 64

struct reader {
    struct db *db;
    GHashTable *meta;
    uint64_t spool_position;
    uint64_t last_id;
    uint64_t damaged;
    struct reader_fold fold;
    bool holds_off_writer; /* it has a lock on a trace that has a spool */
    bool must_stay;        /* connected */
};

/* The readers that are connected, the latest used first. A job may have more traces than a process
 * has descriptors, so the others disconnect until they are used again. */
static GQueue connected;

static bool descriptors_are_scarce(void)
{
    struct rlimit limit = {MAX_CONNECTED, MAX_CONNECTED};

    getrlimit(RLIMIT_NOFILE, &limit);
    return connected.length >= MIN(limit.rlim_cur / 4, MAX_CONNECTED);
}

static void make_room(void)
{
    if (!descriptors_are_scarce())
        return;
    for (GList *link = connected.tail; link; link = link->prev) {
        struct reader *idle = link->data;

        if (!idle->must_stay && db_disconnect(idle->db)) {
            g_queue_delete_link(&connected, link);
            return;
        }
    }
}

static void reconnect(struct reader *reader)
{
    struct db *db = reader->db;
    const char *start = reader_meta(reader, "start_unix_ns");

    make_room();
    db_connect(db);
    db_script(db, "BEGIN");
    if ((uint64_t)db_run(db, "last_id", "") != reader->last_id ||
        db_run(db, "property", "s", "start_unix_ns") !=
            g_ascii_strtoll(start ? start : "", NULL, 10))
        db_fail(db, STORE_ERROR_FAILED, "the trace was replaced while it was being read");
}

/* The write lock's descriptors can go when no reader has a lock that closing them would drop. */
static void release_descriptors(void)
{
    for (GList *link = connected.head; link; link = link->next)
        if (((struct reader *)link->data)->holds_off_writer)
            return;
    write_lock_close_descriptors();
}

static void load(struct reader *reader)
{
    struct db *db = reader->db;
    sqlite3_stmt *row;

    for (row = db_query(db, "properties", ""); db_next(db, row);)
        g_hash_table_insert(reader->meta, g_strdup(db_column_text(row, 0)),
                            g_strdup(db_column_text(row, 1)));
    for (row = db_query(db, "progress", ""); db_next(db, row);) {
        reader->spool_position = db_column(row, 0);
        reader->last_id = db_column(row, 1);
        reader->damaged = db_column(row, 7);
    }
    for (row = db_query(db, "fold_progress", ""); db_next(db, row);)
        reader->fold = (struct reader_fold){db_column(row, 0), db_column(row, 1)};
}

static void set_meta(struct reader *reader, const char *key, char *value)
{
    g_hash_table_insert(reader->meta, g_strdup(key), value);
}

/* What the spool holds and the trace could not be given counts as lost, and so never as a leak. */
static void add_unstored(struct reader *reader, const struct recovery *recovery)
{
    struct spool *spool = recovery->spool;

    if (recovery->error)
        message("%s; the trace lacks its latest events", recovery->error->message);
    if (!spool) {
        if (g_strcmp0(reader_meta(reader, "ended"), "running") != 0)
            return;
        if (recovery->error)
            set_meta(reader, "gap_open", g_strdup("1"));
        else
            MESSAGE_ONCE("%s" SPOOL_SUFFIX " is not here, so the trace may lack its latest events, "
                         "and its program may have ended",
                         reader->db->path);
        return;
    }
    uint64_t missing = reader->damaged;
    if (recovery->error || !recovery->live)
        missing += spool_count_events(spool, reader->spool_position);
    set_meta(reader, "lost_events", g_strdup_printf("%" PRIu64, spool->shared->lost + missing));
    if (missing || spool->shared->gap_open)
        set_meta(reader, "gap_open", g_strdup("1"));
    if (!recovery->live)
        set_meta(reader, "ended", spool_ending(spool));
}

static void check_readable(struct db *db, const struct recovery *recovery)
{
    /* Without locks, SQLite would take the writer's journal for a dead one's, and roll it back. */
    if (recovery->has_writer && !db->has_locks)
        db_fail(db, STORE_ERROR_BUSY,
                "its file system has no locks, so it can be read only once it is complete");
    if (recovery->unguarded)
        db_fail(db, STORE_ERROR_BUSY,
                "another host may still be writing it, and no lock shows here: read it there, or "
                "once it has not changed for two minutes");
}

/* A failure leaves the file as it was, and a copy is migrated in its place. */
static void try_to_migrate(struct db *db)
{
    int patience_ms = db->patience_ms;

    if (db->error || db_is_empty(db) || db->error)
        return;
    db->patience_ms = MIGRATION_PATIENCE_MS;
    schema_migrate(db);
    db_check(db, NULL);
    db->patience_ms = patience_ms;
}

/* A copy with what the spool of an ended program still holds: the trace is read-only, its disk is
 * full, or another reader keeps the writer out. Our lock on the trace keeps the spool as it is. */
static struct db *completed_copy(struct db *db, struct recovery *recovery)
{
    struct db *copy = db_copy(db, descriptors_are_scarce(), NULL);

    if (copy && writer_copy(recovery->spool, copy, NULL)) {
        g_clear_error(&recovery->error);
        return copy;
    }
    db_close(copy);
    return NULL;
}

/* The private copy to read, or NULL to read the file itself. Call it within a transaction. */
static struct db *copy_if_needed(struct db *db, struct recovery *recovery, bool brief)
{
    bool empty = db_is_empty(db);
    bool old = !empty && schema_is_old(db);
    struct db *copy = NULL;

    /* A brief look checks only the pages that it reads. */
    if (!empty && !brief)
        db_verify(db);
    if (db->error)
        return NULL;
    if (recovery->spool && !recovery->live && (copy = completed_copy(db, recovery)))
        return copy;
    if (empty && recovery->error)
        db->error = g_error_copy(recovery->error);
    else if (empty)
        db_fail(db, STORE_ERROR_FAILED,
                recovery->spool ? "nothing has been written to the trace yet"
                                : "not a gpuheap trace: the file is empty");
    else if (old && (copy = db_copy(db, descriptors_are_scarce(), &db->error)))
        schema_migrate(copy);
    else if (!old && recovery->live && !brief)
        copy = db_copy(db, descriptors_are_scarce(),
                       NULL); /* without room for it, the writer has to wait for us */
    return copy;
}

static struct reader *open_trace(const char *path, bool brief, GError **error)
{
    make_room();
    struct db *db = db_open(path, error);
    if (!db)
        return NULL;
    struct reader *reader = g_new0(struct reader, 1);
    struct recovery recovery = recover(path);

    release_descriptors();
    check_readable(db, &recovery);
    /* A writer of an older release may still be at work on a trace that has a spool. */
    if (!recovery.spool)
        try_to_migrate(db);
    db_script(db, "BEGIN");
    struct db *copy = copy_if_needed(db, &recovery, brief);
    if (copy) {
        db_close(db);
        db = copy;
        db_script(db, "BEGIN");
    }
    reader->db = db;
    reader->holds_off_writer = recovery.spool && !copy;
    reader->must_stay = recovery.spool || copy;
    g_queue_push_head(&connected, reader);
    reader->meta = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    load(reader);
    if (db_check(db, error))
        add_unstored(reader, &recovery);
    else
        g_clear_pointer(&reader, reader_close);
    recovery_clear(&recovery);
    return reader;
}

struct reader *reader_open(const char *path, GError **error)
{
    return open_trace(path, false, error);
}

struct reader *reader_look(const char *path, GError **error)
{
    return open_trace(path, true, error);
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    g_queue_remove(&connected, reader);
    db_close(reader->db);
    g_hash_table_unref(reader->meta);
    g_free(reader);
}

struct db *reader_sql(struct reader *reader)
{
    if (connected.head && connected.head->data == reader)
        return reader->db;
    if (!g_queue_remove(&connected, reader))
        reconnect(reader);
    g_queue_push_head(&connected, reader);
    return reader->db;
}

void reader_release_memory(struct reader *reader)
{
    if (reader->db->sqlite)
        sqlite3_db_release_memory(reader->db->sqlite);
}

const char *reader_meta(struct reader *reader, const char *key)
{
    return g_hash_table_lookup(reader->meta, key);
}

uint64_t reader_last_id(struct reader *reader)
{
    return reader->last_id;
}

bool reader_scan(struct reader *reader, uint64_t after_id,
                 bool (*visit)(const struct event *event, void *data), void *data, GError **error)
{
    rows_scan(reader_sql(reader), after_id, UINT64_MAX, visit, data);
    return db_check(reader->db, error);
}

struct reader_fold reader_fold(struct reader *reader)
{
    return reader->fold;
}

bool reader_folded_totals(struct reader *reader,
                          void (*visit)(const struct folded_total *total, void *data), void *data,
                          GError **error)
{
    for (sqlite3_stmt *row = db_query(reader_sql(reader), "fold_totals", "");
         db_next(reader->db, row);) {
        struct event like = {.kind = (uint8_t)db_column(row, 2)};

        rows_set_traits(&like, db_column(row, 3));
        struct folded_total total = {
            .start_ns = db_column(row, 0),
            .end_ns = db_column(row, 1),
            .kind = like.kind,
            .memory = like.memory,
            .reason = like.reason,
            .flags = like.flags,
            .device = (int32_t)db_column(row, 4),
            .stack = (uint32_t)db_column(row, 5),
            .count = db_column(row, 6),
            .bytes = db_column(row, 7),
            .detail = db_column(row, 8),
            .lifetime_ns = db_column(row, 9),
            .largest = db_column(row, 10),
        };
        if (rows_expect_known(reader->db, &like))
            visit(&total, data);
    }
    return db_check(reader->db, error);
}

bool reader_folded_levels(struct reader *reader,
                          void (*visit)(const struct folded_level *level, void *data), void *data,
                          GError **error)
{
    for (sqlite3_stmt *row = db_query(reader_sql(reader), "fold_levels", "");
         db_next(reader->db, row);) {
        struct folded_level level = {
            .start_ns = db_column(row, 0),
            .end_ns = db_column(row, 1),
            .device = (int32_t)db_column(row, 2),
            .memory = (uint8_t)db_column(row, 3),
            .live_min = db_column(row, 4),
            .live_max = db_column(row, 5),
            .live_end = db_column(row, 6),
            .reserved_max = db_column(row, 7),
            .reserved_end = db_column(row, 8),
            .used_max = db_column(row, 9),
            .tensor_min = db_column(row, 10),
            .tensor_max = db_column(row, 11),
            .tensor_end = db_column(row, 12),
        };
        if (level.memory <= MEMORY_MANAGED)
            visit(&level, data);
    }
    return db_check(reader->db, error);
}

bool reader_note_ending(const char *path, const char *ending, GError **error)
{
    struct db *db = db_open(path, error);

    if (!db)
        return false;
    db->patience_ms = NOTE_PATIENCE_MS;
    db_run(db, "note_ending", "s", ending);
    bool done = db_check(db, error);
    db_close(db);
    return done;
}

bool reader_add_symbols(const char *path, const char *debug_dir, GError **error)
{
    g_autoptr(GHashTable) files = binaries_in_folder(debug_dir, error);
    struct reader *reader = files ? reader_look(path, error) : NULL;

    if (!reader)
        return false;
    struct stacks *stacks = stacks_new(reader->db);
    if (reader->db->is_copy)
        db_fail(reader->db, STORE_ERROR_FAILED,
                "symbols are stored in the trace, which cannot be written now");
    db_script(reader->db, "COMMIT; BEGIN IMMEDIATE");
    unsigned matched = stacks_resolve_again(stacks, files);
    db_script(reader->db, "COMMIT");
    bool done = db_check(reader->db, error);
    if (done && !matched)
        message("%s: no file in %s has the build id of one of its modules", path, debug_dir);
    stacks_free(stacks);
    reader_close(reader);
    return done;
}
