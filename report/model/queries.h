/* The statements of queries.sql. */
#ifndef GPUHEAP_REPORT_MODEL_QUERIES_H
#define GPUHEAP_REPORT_MODEL_QUERIES_H

#include "report/model/trace.h"

enum query {
    QUERY_FRAMES,
    QUERY_DEVICES,
    QUERY_RANGES,
    QUERY_DEVICE_WORK,
    QUERY_SEGMENT_STACKS,
};

sqlite3_stmt *query_prepare(const struct trace *trace, enum query query, GError **error);

/* Calls `visit` with each row. A statement's parameters are the trace's since_ns, until_ns and
 * end_ns. */
bool query_each(const struct trace *trace, enum query query,
                void (*visit)(sqlite3_stmt *row, void *data), void *data, GError **error);

static inline const char *query_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static inline uint64_t query_number(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

#endif
