#include "report/model/trace.h"

#include "report/model/pass.h"
#include "report/model/table.h"
#include "report/model/text.h"

static const char queries[] = {
#include "report/model/queries.sql.inc"
};

bool trace_each_row(const struct trace *trace, const char *query,
                    void (*visit)(sqlite3_stmt *row, void *data), void *data, GError **error)
{
    struct db *db = reader_sql(trace->reader);
    sqlite3_stmt *row = db_select(db, queries, query, "iii", MIN(trace->since_ns, INT64_MAX),
                                  MIN(trace->until_ns, INT64_MAX), trace->end_ns);

    while (db_next(db, row))
        visit(row, data);
    return db_check(db, error);
}

const struct stack *trace_stack(struct trace *trace, uint32_t id)
{
    struct stack *stack = map_get(&trace->stacks, id);
    g_autoptr(GPtrArray) frames = NULL;

    if (stack)
        return stack;
    frames = g_ptr_array_new();
    struct db *db = reader_sql(trace->reader);
    for (sqlite3_stmt *row = db_select(db, queries, "frames", "i", (int64_t)id);
         db_next(db, row);) {
        struct frame raw = {.function = (const char *)sqlite3_column_text(row, 0),
                            .file = (const char *)sqlite3_column_text(row, 1),
                            .line = (uint32_t)db_column(row, 2),
                            .module = db_column_text(row, 3),
                            .address = db_column(row, 4)};

        g_ptr_array_add(frames, (gpointer)symbols_frame(trace->symbols, raw));
    }
    stack = symbols_stack(trace->symbols, id, (const struct frame **)frames->pdata, frames->len);
    table_put(&trace->stacks, id, stack);
    return stack;
}

static void read_meta(struct trace *trace)
{
    trace->process = process_read(trace->reader, trace->symbols);
    trace->gap_open = process_number(trace->reader, "gap_open");
    trace->lost_events = process_number(trace->reader, "lost_events");
    trace->folded_ns = reader_fold(trace->reader).until_ns;
    trace->until_ns = trace->end_ns = process_number(trace->reader, "end_ns");
}

static void read_device(sqlite3_stmt *row, void *data)
{
    struct trace *trace = data;
    struct space *space = trace_space(trace, MEMORY_DEVICE, sqlite3_column_int(row, 0));

    space->name = symbols_text(trace->symbols, db_column_text(row, 1));
    space->uuid = symbols_text(trace->symbols, db_column_text(row, 2));
    space->capacity = db_column(row, 3);
}

/* Takes over a reader, which is NULL if it could not be opened. */
static bool read_from(struct trace *trace, struct reader *reader, GError **error)
{
    trace->reader = reader;
    if (!reader)
        return false;
    read_meta(trace);
    return trace_each_row(trace, "devices", read_device, trace, error);
}

bool trace_resume(struct trace *trace, GError **error)
{
    return read_from(trace, reader_look(trace->path, error), error);
}

void trace_pause(struct trace *trace)
{
    g_clear_pointer(&trace->reader, reader_close);
}

struct trace *trace_open(const char *path, char **debug_dirs, struct symbols *symbols,
                         GError **error)
{
    struct trace *trace;

    for (char **dir = debug_dirs; dir && *dir; dir++)
        if (!reader_add_symbols(path, *dir, error))
            return NULL;
    trace = g_new(struct trace, 1);
    *trace = (struct trace){
        .path = g_strdup(path),
        .symbols = symbols,
        .spaces = g_ptr_array_new_with_free_func(space_free),
        .device = ALL_DEVICES,
        .pass_states = pass_states_new(),
    };
    if (read_from(trace, reader_open(path, error), error))
        return trace;
    trace_free(trace);
    return NULL;
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    trace_pause(trace);
    pass_states_free(trace->pass_states);
    g_ptr_array_unref(trace->spaces);
    g_slist_free(trace->caches_seen);
    table_free_values(&trace->stacks);
    g_free(trace->path);
    g_free(trace);
}

struct range_visit {
    void (*visit)(const char *name, uint64_t start_ns, uint64_t end_ns, uint32_t thread,
                  void *data);
    void *data;
};

static void visit_range(sqlite3_stmt *row, void *data)
{
    const struct range_visit *each = data;
    g_autofree char *name = text_clean(db_column_text(row, 0));
    uint64_t start_ns = db_column(row, 1);

    each->visit(name, start_ns, MAX(start_ns, db_column(row, 2)), (uint32_t)db_column(row, 3),
                each->data);
}

bool trace_each_range(struct trace *trace,
                      void (*visit)(const char *name, uint64_t start_ns, uint64_t end_ns,
                                    uint32_t thread, void *data),
                      void *data, GError **error)
{
    return trace_each_row(trace, "ranges", visit_range, &(struct range_visit){visit, data}, error);
}
