#include "store/schema.h"

#include "format/spool.h"
#include "store/checksums.h"
#include "store/sites.h"

static const char tables[] = {
#include "store/schema.sql.inc"
};

static const char views[] = {
#include "store/views.sql.inc"
};

static const char to_format_2[] = {
#include "store/migrations/002.sql.inc"
};

/* By the format that each makes of the one before. */
static const char *const steps[DB_FORMAT + 1] = {[2] = to_format_2};

static void name_numbers(struct db *db)
{
    for (int64_t number = 0; number <= UINT8_MAX; number++) {
        const struct event_kind_info *kind = &event_kinds[number];
        int64_t opens = kind->effect == EFFECT_OPENS ? kind->level : LEVEL_NONE;

        if (kind->name)
            db_run(db, "add_kind", "isii", number, kind->name, opens, (int64_t)kind->ref);
    }
#define X(symbol, number, name) db_run(db, statement, "is", (int64_t)(number), name);
    const char *statement = "add_memory";
    EVENT_MEMORIES(X)
    statement = "add_reason";
    EVENT_REASONS(X)
    statement = "add_framework";
    EVENT_FRAMEWORKS(X)
    statement = "add_activity_kind";
    SPOOL_ACTIVITY_KINDS(X)
#undef X
}

static void add_what_is_missing(struct db *db)
{
    g_autofree char *identity = g_strdup_printf(
        "PRAGMA application_id = %d; PRAGMA user_version = %d", DB_APPLICATION_ID, DB_FORMAT);

    db_script(db, identity);
    db_script(db, tables);
    db_script(db, views);
    name_numbers(db);
}

void schema_create(struct db *db)
{
    if (!db->is_copy)
        checksums_start(db->sqlite);
    /* In this order the file is empty or a trace at every moment, and never a blank database. */
    db_script(db, "BEGIN; PRAGMA auto_vacuum = INCREMENTAL");
    add_what_is_missing(db);
    db_run(db, "set_property", "ss", "ended", "running");
    db_script(db, "COMMIT");
}

bool schema_is_old(struct db *db)
{
    return db_run(db, "format", "") < DB_FORMAT;
}

/* Views that a user added stay. */
static void drop_our_views(struct db *db)
{
    g_autofree char *script = NULL;

    for (sqlite3_stmt *row = db_query(db, "drop_views", "s", views); db_next(db, row);)
        script = g_strdup(db_column_text(row, 0));
    db_script(db, script);
}

void schema_migrate(struct db *db)
{
    if (!schema_is_old(db))
        return;
    db_script(db, "BEGIN IMMEDIATE");
    /* Asked again under the lock: another process may have been quicker. */
    int64_t format = db_run(db, "format", "");
    if (format > 0 && format < DB_FORMAT) {
        db_verify(db);
        drop_our_views(db);
        for (int64_t next = format + 1; next <= DB_FORMAT; next++)
            db_script(db, steps[next]);
        add_what_is_missing(db);
        sites_store_all(db);
        db_set_number(db, "migrated_from", (uint64_t)format);
    }
    db_script(db, "COMMIT");
}
