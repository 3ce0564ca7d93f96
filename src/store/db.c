#include "store/db.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "store/checksums.h"
#include "store/file_header.h"

#define INTEGERS "integers" /* the type of pointer that db_bind_integers() binds */
#define DEFAULT_PATIENCE_MS 30000

static const char statements[] = {
#include "store/statements.sql.inc"
};

void db_fail(struct db *db, enum store_error code, const char *why)
{
    if (!db->error)
        db->error = g_error_new(STORE_ERROR, code, "%s: %s", db->path, why);
}

/* Through SQLite's own descriptor: closing a second one would drop this process's locks. */
static int64_t read_header(struct db *db, uint8_t header[HEADER_BYTES])
{
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;

    memset(header, 0, HEADER_BYTES);
    if (db_result(db, sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_FILE_POINTER, &file)) &&
        db_result(db, file->pMethods->xFileSize(file, &size)) && size)
        db_result(db, file->pMethods->xRead(file, header, (int)MIN(size, HEADER_BYTES), 0));
    return size;
}

static void check_identity(struct db *db)
{
    uint8_t header[HEADER_BYTES];
    int64_t size = read_header(db, header);
    bool is_sqlite = !memcmp(header, HEADER_MAGIC, sizeof(HEADER_MAGIC));
    uint32_t format = file_number(header + HEADER_USER_VERSION);

    if (!size)
        return;
    if (is_sqlite && size < HEADER_BYTES) {
        db_fail(db, STORE_ERROR_FAILED, "the trace is truncated");
    } else if (!is_sqlite || file_number(header + HEADER_APPLICATION_ID) != DB_APPLICATION_ID ||
               !format) {
        db_fail(db, STORE_ERROR_FAILED, "not a gpuheap trace");
    } else if (format > DB_FORMAT) {
        char why[128];
        snprintf(why, sizeof(why),
                 "the trace has format %" PRIu32 ", from a newer gpuheap; this one reads format %d",
                 format, DB_FORMAT);
        db_fail(db, STORE_ERROR_FAILED, why);
    }
}

static bool is_truncated(const uint8_t header[HEADER_BYTES], int64_t size)
{
    int64_t page_size = file_number(header + HEADER_PAGE_SIZE) >> 16;

    return size < (page_size == 1 ? 65536 : page_size) * file_number(header + HEADER_PAGE_COUNT);
}

bool db_is_empty(struct db *db)
{
    uint8_t header[HEADER_BYTES];

    if (db->error)
        return false;
    if (db->is_copy)
        return !db_run(db, "format", "");
    /* Takes the read lock, and undoes what a writer that died had half written. */
    int code = sqlite3_exec(db->sqlite, "PRAGMA schema_version", NULL, NULL, NULL);
    if (code != SQLITE_CORRUPT && !db_result(db, code))
        return false;
    int64_t size = read_header(db, header);
    if (is_truncated(header, size))
        db_fail(db, STORE_ERROR_FAILED, "the trace is truncated");
    return db_result(db, code) && !size;
}

/* Short naps, unlike SQLite's own: a busy writer leaves only brief openings. */
static int wait_for_lock(void *data, int attempts)
{
    const struct db *db = data;

    if (attempts >= db->patience_ms)
        return 0;
    g_usleep(1000);
    return 1;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void free_table(void *table)
{
    g_hash_table_unref(table);
}

static struct db *db_new(const char *path)
{
    struct db *db = g_new0(struct db, 1);

    db->path = g_strdup(path);
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, free_table);
    db->patience_ms = DEFAULT_PATIENCE_MS;
    return db;
}

static void copy_integers(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    uint64_t *to = count ? sqlite3_value_pointer(arguments[0], INTEGERS) : NULL;

    (void)call;
    for (int i = 1; to && i < count; i++)
        to[i - 1] = (uint64_t)sqlite3_value_int64(arguments[i]);
}

void db_bind_integers(sqlite3_stmt *statement, int parameter, uint64_t *integers)
{
    sqlite3_bind_pointer(statement, parameter, integers, INTEGERS, NULL);
}

static void add_functions(struct db *db)
{
    db_result(db, sqlite3_create_function(db->sqlite, "copy_integers", -1, SQLITE_UTF8, NULL,
                                          copy_integers, NULL, NULL));
}

static void connect_to(struct db *db, const char *vfs)
{
    /* With a folder in front, no name reads as a URI or as ":memory:". */
    g_autofree char *name = g_strconcat(db->path[0] == '/' ? "" : "./", db->path, NULL);

    if (db_result(db, sqlite3_open_v2(name, &db->sqlite,
                                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs))) {
        sqlite3_busy_handler(db->sqlite, wait_for_lock, db);
        checksums_attach(db->sqlite);
        add_functions(db);
    }
}

/* Some cluster file systems are mounted without locks, and there every lock is an error. */
static void do_without_missing_locks(struct db *db)
{
    sqlite3_file *file = NULL;
    int reserved;

    sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    db->has_locks = file->pMethods->xCheckReservedLock(file, &reserved) == SQLITE_OK;
    if (!db->has_locks) {
        sqlite3_close(db->sqlite);
        connect_to(db, "unix-none");
    }
}

void db_connect(struct db *db)
{
    struct stat info;

    if (stat(db->path, &info))
        db_fail(db, STORE_ERROR_FAILED, g_strerror(errno));
    else if (!S_ISREG(info.st_mode))
        db_fail(db, STORE_ERROR_FAILED, "not a gpuheap trace");
    else
        connect_to(db, NULL);
    if (!db->error)
        check_identity(db);
    if (!db->error)
        do_without_missing_locks(db);
}

bool db_disconnect(struct db *db)
{
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(db->sqlite, each));)
        if (sqlite3_stmt_busy(each))
            return false;
    g_hash_table_remove_all(db->statements);
    sqlite3_close_v2(g_steal_pointer(&db->sqlite));
    return true;
}

void db_verify(struct db *db)
{
    if (db->error || db->is_copy)
        return;
    if (checksums_apply(db->sqlite))
        db_result(db, checksums_check_all(db->sqlite));
    else if (db_run(db, "structural_faults", ""))
        db_result(db, SQLITE_CORRUPT);
}

struct db *db_open(const char *path, GError **error)
{
    struct db *db = db_new(path);

    db_connect(db);
    if (db_check(db, error))
        return db;
    db_close(db);
    return NULL;
}

struct db *db_copy(struct db *db, bool in_memory, GError **error)
{
    struct db *copy = db_new(db->path);

    copy->is_copy = true;
    /* SQLite makes a nameless database a temporary file, which it unlinks at once. */
    if (db_result(copy, sqlite3_open(in_memory ? ":memory:" : "", &copy->sqlite))) {
        add_functions(copy);
        sqlite3_backup *backup = sqlite3_backup_init(copy->sqlite, "main", db->sqlite, "main");

        if (backup)
            sqlite3_backup_step(backup, -1);
        db_result(copy, backup ? sqlite3_backup_finish(backup) : sqlite3_errcode(copy->sqlite));
    }
    if (db_check(copy, error))
        return copy;
    db_close(copy);
    return NULL;
}

void db_close(struct db *db)
{
    if (!db)
        return;
    g_hash_table_unref(db->statements);
    sqlite3_close_v2(db->sqlite);
    g_clear_error(&db->error);
    g_free(db->path);
    g_free(db);
}

bool db_check(struct db *db, GError **error)
{
    if (!db->error)
        return true;
    if (db->sqlite && !sqlite3_get_autocommit(db->sqlite))
        sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
    g_propagate_error(error, g_steal_pointer(&db->error));
    return false;
}

static const char *describe_failure(sqlite3 *sqlite)
{
    switch (sqlite3_extended_errcode(sqlite)) {
    case SQLITE_READONLY_DBMOVED:
        return "the file was moved or removed";
    case SQLITE_READONLY_ROLLBACK:
        return "its writer died during a commit, which cannot be undone here: copy the trace, with "
               "its -journal and .spool files, to a folder that can be written";
    default:
        return sqlite3_errmsg(sqlite);
    }
}

bool db_result(struct db *db, int code)
{
    int system_error;

    switch (code & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        break;
    case SQLITE_BUSY:
        db_fail(db, STORE_ERROR_BUSY, "another process keeps the trace locked");
        break;
    case SQLITE_NOMEM:
        db_fail(db, STORE_ERROR_FAILED, "out of memory");
        break;
    case SQLITE_FULL:
        db_fail(db, STORE_ERROR_FAILED, g_strerror(ENOSPC));
        break;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        db_fail(db, STORE_ERROR_FAILED, "the trace is damaged");
        break;
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
        system_error = sqlite3_system_errno(db->sqlite);
        db_fail(db, STORE_ERROR_FAILED,
                system_error ? g_strerror(system_error) : sqlite3_errstr(code));
        break;
    default:
        db_fail(db, STORE_ERROR_FAILED, describe_failure(db->sqlite));
    }
    return !db->error;
}

void db_script(struct db *db, const char *sql)
{
    if (!db->error)
        db_result(db, sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL));
}

static char *text_in(const char *source, const char *name)
{
    g_autofree char *label = g_strdup_printf("-- name: %s\n", name);
    const char *start = strstr(source, label);

    g_assert(start);
    start += strlen(label);
    return g_strndup(start, strcspn(start, ";"));
}

char *db_text(const char *name)
{
    return text_in(statements, name);
}

static sqlite3_stmt *prepared(struct db *db, const char *source, const char *name)
{
    if (db->error)
        return NULL;
    GHashTable *by_name = g_hash_table_lookup(db->statements, source);
    if (!by_name) {
        by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, finalize);
        g_hash_table_insert(db->statements, (char *)source, by_name);
    }
    sqlite3_stmt *statement = g_hash_table_lookup(by_name, name);
    if (statement) {
        sqlite3_reset(statement);
        return statement;
    }
    g_autofree char *text = text_in(source, name);
    if (db_result(db, sqlite3_prepare_v2(db->sqlite, text, -1, &statement, NULL)))
        g_hash_table_insert(by_name, (char *)name, statement);
    return statement;
}

static sqlite3_stmt *bound(sqlite3_stmt *statement, const char *types, va_list values)
{
    for (int i = 0; statement && types[i]; i++) {
        if (types[i] == 'i')
            sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
        else
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_TRANSIENT);
    }
    return statement;
}

sqlite3_stmt *db_select(struct db *db, const char *source, const char *name, const char *types, ...)
{
    va_list values;

    va_start(values, types);
    sqlite3_stmt *statement = bound(prepared(db, source, name), types, values);
    va_end(values);
    return statement;
}

sqlite3_stmt *db_query(struct db *db, const char *name, const char *types, ...)
{
    va_list values;

    va_start(values, types);
    sqlite3_stmt *statement = bound(prepared(db, statements, name), types, values);
    va_end(values);
    return statement;
}

bool db_next(struct db *db, sqlite3_stmt *statement)
{
    if (!db->error) {
        int code = sqlite3_step(statement);
        if (code == SQLITE_ROW)
            return true;
        db_result(db, code);
    }
    sqlite3_reset(statement);
    return false;
}

static int64_t first_value(struct db *db, sqlite3_stmt *statement)
{
    if (!db_next(db, statement))
        return 0;
    int64_t value = sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return value;
}

int64_t db_run(struct db *db, const char *name, const char *types, ...)
{
    va_list values;

    va_start(values, types);
    sqlite3_stmt *statement = bound(prepared(db, statements, name), types, values);
    va_end(values);
    return first_value(db, statement);
}

int64_t db_run_integers(struct db *db, const char *name, const int64_t *values, size_t count)
{
    sqlite3_stmt *statement = prepared(db, statements, name);

    for (size_t i = 0; statement && i < count; i++)
        sqlite3_bind_int64(statement, (int)i + 1, values[i]);
    return first_value(db, statement);
}

GArray *db_first_column(struct db *db, sqlite3_stmt *row)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(int64_t));

    while (db_next(db, row)) {
        int64_t value = sqlite3_column_int64(row, 0);
        g_array_append_val(values, value);
    }
    return values;
}

int64_t db_name(struct db *db, const char *text)
{
    if (!text || !*text)
        return 0;
    int64_t hash = g_str_hash(text);
    int64_t id = db_run(db, "find_name", "is", hash, text);
    if (id)
        return id;
    db_run(db, "add_name", "is", hash, text);
    return sqlite3_last_insert_rowid(db->sqlite);
}

void db_set_number(struct db *db, const char *key, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, value);
    db_run(db, "set_property", "ss", key, text);
}
