#include "report/model/queries.h"

#include <string.h>

#include "report/model/text.h"

static const char statements[] = {
#include "report/model/queries.sql.inc"
};

static void fail(const struct trace *trace, GError **error)
{
    g_set_error(error, REPORT_ERROR, 0, "%s: %s", trace->path,
                sqlite3_errmsg(reader_db(trace->reader)));
}

sqlite3_stmt *query_prepare(const struct trace *trace, enum query query, GError **error)
{
    const char *sql = statements;
    sqlite3_stmt *statement;

    for (unsigned i = 0; i < query; i++)
        sql = strchr(sql, ';') + 1;
    if (sqlite3_prepare_v2(reader_db(trace->reader), sql, -1, &statement, NULL) != SQLITE_OK)
        fail(trace, error);
    return statement;
}

bool query_each(const struct trace *trace, enum query query,
                void (*visit)(sqlite3_stmt *row, void *data), void *data, GError **error)
{
    const uint64_t times[] = {trace->since_ns, trace->until_ns, trace->end_ns};
    sqlite3_stmt *statement = query_prepare(trace, query, error);
    int status;

    if (!statement)
        return false;
    for (int i = 0; i < (int)G_N_ELEMENTS(times) && i < sqlite3_bind_parameter_count(statement);
         i++)
        sqlite3_bind_int64(statement, i + 1, (sqlite3_int64)times[i]);
    while ((status = sqlite3_step(statement)) == SQLITE_ROW)
        visit(statement, data);
    if (status != SQLITE_DONE)
        fail(trace, error);
    sqlite3_finalize(statement);
    return status == SQLITE_DONE;
}
