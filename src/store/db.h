/* A connection to a trace, and the one way to run SQL on it.
 *
 * Statements live in .sql files, each from a line "-- name: NAME" to its semicolon.
 *
 * The first failure is remembered and makes later calls do nothing, so that a run of statements
 * needs one check, db_check(), at its end. */
#ifndef GPUHEAP_STORE_DB_H
#define GPUHEAP_STORE_DB_H

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#define DB_APPLICATION_ID 0x67707568 /* "gpuh" */
#define DB_FORMAT 2

#define STORE_ERROR g_quark_from_static_string("gpuheap-store")

enum store_error {
    STORE_ERROR_FAILED,
    STORE_ERROR_BUSY,      /* another process holds the trace: worth trying again */
    STORE_ERROR_OTHER_RUN, /* the spool does not belong to the trace */
};

struct db {
    sqlite3 *sqlite;
    char *path;
    GHashTable *statements; /* by the text of their file, then by name */
    GError *error;
    bool is_copy;
    bool has_locks;  /* false on a file system without them */
    int patience_ms; /* how long to wait for another process's lock */
};

/* Opens an existing file that is empty or a trace of a format that we know. Any other is refused
 * before SQLite can touch it. Errors here and from db_check() name the file. */
struct db *db_open(const char *path, GError **error);
void db_close(struct db *db);

/* A writable copy that only this process sees, and that is gone once it is closed. On disk, it
 * takes a descriptor. */
struct db *db_copy(struct db *db, bool in_memory, GError **error);

/* Gives up the descriptor, the locks and the cache, unless a statement is under way, and takes them
 * up again. Not for a copy. */
bool db_disconnect(struct db *db);
void db_connect(struct db *db);

/* Reads the whole file, and fails the db if it is damaged: by its checksums or, where it has none,
 * as far as its structure shows. Call it within a transaction, after db_is_empty(). */
void db_verify(struct db *db);

/* Whether the file has no bytes. Within a transaction, also fails the db if it was cut short. */
bool db_is_empty(struct db *db);

/* False after a failure, which moves to `error`. The open transaction is then rolled back. */
bool db_check(struct db *db, GError **error);

/* Remembers a failure. */
void db_fail(struct db *db, enum store_error code, const char *why);

/* Remembers the failure that a result code of SQLite stands for. True if there is none so far. */
bool db_result(struct db *db, int code);

void db_script(struct db *db, const char *sql);

/* The text of a statement of statements.sql, without its semicolon. */
char *db_text(const char *name);

/* A statement from `source`, the text of an embedded .sql file, with an int64_t bound for each 'i'
 * in `types` and a string for each 's'. Step it with db_next() until that is false, or
 * sqlite3_reset() it; then forget it, as it belongs to the db. NULL after a failure. */
sqlite3_stmt *db_select(struct db *db, const char *source, const char *name, const char *types,
                        ...);
bool db_next(struct db *db, sqlite3_stmt *statement);

/* The same for the store's own statements.sql, as are the functions below. */
sqlite3_stmt *db_query(struct db *db, const char *name, const char *types, ...);

/* Runs a named statement. Returns the first column of its first row, or 0. */
int64_t db_run(struct db *db, const char *name, const char *types, ...);

/* The same for any number of integers, which need no casts. */
#define DB_RUN(db, name, ...)                                 \
    db_run_integers(db, name, (const int64_t[]){__VA_ARGS__}, \
                    sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
int64_t db_run_integers(struct db *db, const char *name, const int64_t *values, size_t count);

/* The first column of all of a statement's rows, as int64_t. */
GArray *db_first_column(struct db *db, sqlite3_stmt *row);

/* The id of a text in the table of names, where it is added if new. 0 for NULL and "". */
int64_t db_name(struct db *db, const char *text);

void db_set_number(struct db *db, const char *key, uint64_t value);

/* Binds the first argument of the SQL function copy_integers(), which stores its other arguments
 * there at each step. For many wide rows, that is much faster than db_column(). */
void db_bind_integers(sqlite3_stmt *statement, int parameter, uint64_t *integers);

static inline uint64_t db_column(sqlite3_stmt *statement, int column)
{
    return (uint64_t)sqlite3_column_int64(statement, column);
}

/* Never NULL. */
static inline const char *db_column_text(sqlite3_stmt *statement, int column)
{
    const unsigned char *text = sqlite3_column_text(statement, column);

    return text ? (const char *)text : "";
}

#endif
