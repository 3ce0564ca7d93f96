#include "cli/remote_traces.h"

#include <glob.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/output.h"
#include "store/db.h"

/* A file server's clock may be behind ours. */
#define CLOCK_SLACK_SECONDS 60
#define PATIENCE_MS 1000

static char *glob_of(const char *pattern)
{
    GString *wanted = g_string_new(NULL);
    const char *extension = output_extension(pattern);

    for (const char *at = pattern; *at; at++) {
        if (at == extension) /* where a name that was taken gets its number */
            g_string_append_c(wanted, '*');
        if (*at == '%' && *++at != '%') {
            at += *at == 'q' ? strcspn(at, "}") : 0;
            g_string_append_c(wanted, '*');
        } else {
            g_string_append_printf(wanted, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        }
    }
    return g_string_free(g_string_append(wanted, *extension ? "" : "*"), FALSE);
}

/* Not through the reader, which would set about completing the traces of other runs. */
static bool belongs_to(const char *path, const char *run)
{
    struct db *db = db_open(path, NULL);

    if (!db)
        return false;
    db->patience_ms = PATIENCE_MS;
    sqlite3_stmt *row = db_query(db, "property", "s", "run");
    bool belongs = db_next(db, row) && !strcmp(db_column_text(row, 0), run);
    db_close(db);
    return belongs;
}

void remote_traces_find(const char *pattern, const char *run, time_t started, GPtrArray *traces)
{
    g_autofree char *wanted = glob_of(pattern);
    glob_t found;

    if (glob(wanted, 0, NULL, &found))
        return;
    for (char **path = found.gl_pathv; *path; path++) {
        struct stat file;

        if (!g_ptr_array_find_with_equal_func(traces, *path, g_str_equal, NULL) &&
            !stat(*path, &file) && S_ISREG(file.st_mode) &&
            file.st_mtime >= started - CLOCK_SLACK_SECONDS && belongs_to(*path, run))
            g_ptr_array_add(traces, g_strdup(*path));
    }
    globfree(&found);
}
