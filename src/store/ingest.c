#include "store/ingest.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/fold.h"
#include "store/ingest_state.h"
#include "store/schema.h"

/* A commit waits this long for readers. The writer has better things to do than to wait longer. */
#define COMMIT_PATIENCE_MS 100
/* Shorter, because new readers are kept out while we wait. */
#define PROBE_PATIENCE_MS 2

static void load_progress(struct ingest *ingest)
{
    sqlite3_stmt *row = db_query(ingest->db, "progress", "");

    while (db_next(ingest->db, row))
        ingest->now = ingest->committed = (struct progress){
            sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
            sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
            sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5),
            sqlite3_column_int64(row, 6), sqlite3_column_int64(row, 7),
        };
}

struct ingest *ingest_attach(struct db *db, uint64_t max_bytes, GError **error)
{
    struct ingest *ingest = g_new0(struct ingest, 1);

    ingest->db = db;
    ingest->batch = row_batch_new(db);
    ingest->stacks = stacks_new(db);
    ingest->max_bytes = max_bytes;

    bool is_new = db_is_empty(db);
    /* The rollback journal, since a WAL needs shared memory that cluster file systems lack. It
     * protects against the death of any process without a sync. */
    db_script(db, "PRAGMA synchronous = OFF; PRAGMA cache_size = -32768; "
                  "PRAGMA temp_store = MEMORY");
    if (is_new)
        schema_create(db);
    else
        schema_migrate(db);
    load_progress(ingest);
    ingest->start_unix_ns = (uint64_t)db_run(db, "property", "s", "start_unix_ns");
    db->patience_ms = COMMIT_PATIENCE_MS;
    if (db_check(db, error))
        return ingest;
    ingest_close(ingest);
    return NULL;
}

struct ingest *ingest_open(const char *path, uint64_t max_bytes, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd >= 0)
        close(fd);
    struct db *db = db_open(path, error);
    struct ingest *ingest = db ? ingest_attach(db, max_bytes, error) : NULL;

    if (ingest)
        ingest->owns_db = true;
    else
        db_close(db);
    return ingest;
}

void ingest_close(struct ingest *ingest)
{
    if (!ingest)
        return;
    g_free(ingest->simulator_settings);
    stacks_free(ingest->stacks);
    row_batch_free(ingest->batch);
    if (ingest->owns_db)
        db_close(ingest->db);
    g_free(ingest);
}

bool ingest_finish(struct ingest *ingest, GError **error)
{
    bool done = ingest_commit(ingest, ingest_position(ingest), error);

    ingest_close(ingest);
    return done;
}

bool ingest_commit(struct ingest *ingest, uint64_t position, GError **error)
{
    struct db *db = writing(ingest);
    struct progress *now = &ingest->now;

    now->position = (int64_t)position;
    row_batch_flush(ingest->batch);
    stacks_flush(ingest->stacks);
    DB_RUN(db, "set_progress", now->position, now->last_id, now->last_alloc_id, now->last_event_ns,
           now->last_cupti_id, now->end_ns, now->lost, now->damaged);
    db_set_number(db, "end_ns", (uint64_t)now->end_ns);
    db_set_number(db, "lost_events", (uint64_t)now->lost + (uint64_t)now->damaged);
    /* No checkpoint follows a damaged record, so that gap never closes. */
    db_set_number(db, "gap_open", ingest->gap_open || now->damaged);
    if (ingest->max_bytes)
        fold_to_limit(db, ingest->max_bytes);
    db_script(db, "COMMIT");
    ingest->writing = false;

    bool done = db_check(db, error);
    if (done)
        ingest->committed = *now;
    else
        *now = ingest->committed;
    return done;
}

struct db *ingest_db(struct ingest *ingest)
{
    return writing(ingest);
}

uint64_t ingest_position(const struct ingest *ingest)
{
    return (uint64_t)ingest->committed.position;
}

bool ingest_can_commit(struct ingest *ingest)
{
    g_autoptr(GError) error = NULL;

    ingest->db->patience_ms = PROBE_PATIENCE_MS;
    db_script(ingest->db, "BEGIN EXCLUSIVE");
    ingest->db->patience_ms = COMMIT_PATIENCE_MS;
    ingest->writing = db_check(ingest->db, &error);
    return !g_error_matches(error, STORE_ERROR, STORE_ERROR_BUSY);
}

void ingest_time(struct ingest *ingest, uint64_t time_ns)
{
    if (time_ns < MAX_NUMBER)
        ingest->now.end_ns = MAX(ingest->now.end_ns, (int64_t)time_ns);
}

void ingest_losses(struct ingest *ingest, uint64_t lost, bool gap_open)
{
    ingest->now.lost = (int64_t)MIN(lost, MAX_NUMBER);
    ingest->gap_open = gap_open;
}

void ingest_sync_commits(struct ingest *ingest)
{
    db_script(ingest->db, "PRAGMA synchronous = NORMAL");
}

bool ingest_is_run(struct ingest *ingest, uint64_t start_unix_ns)
{
    return ingest->start_unix_ns ? ingest->start_unix_ns == start_unix_ns : !ingest->now.last_id;
}

void ingest_set_program(struct ingest *ingest, const char *spool, uint64_t pid)
{
    stacks_set_program(ingest->stacks, spool, pid);
}

void ingest_number(struct ingest *ingest, const char *key, uint64_t value)
{
    db_set_number(writing(ingest), key, value);
}

void ingest_meta(struct ingest *ingest, const char *key, const char *value)
{
    db_run(writing(ingest), "set_property", "ss", key, value);
}

void ingest_stack(struct ingest *ingest, uint32_t id, const struct ingest_frame *frames,
                  size_t depth)
{
    writing(ingest);
    stacks_add_resolved(ingest->stacks, id, frames, depth);
}
