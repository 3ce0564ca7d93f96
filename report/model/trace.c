#include "report/model/trace.h"

#include "report/model/pass.h"
#include "report/model/queries.h"
#include "report/model/table.h"
#include "report/model/text.h"

const struct stack *trace_stack(struct trace *trace, uint32_t id)
{
    struct stack *stack = map_get(&trace->stacks, id);
    sqlite3_stmt *row = trace->stack_query;
    g_autoptr(GPtrArray) frames = NULL;

    if (stack)
        return stack;
    frames = g_ptr_array_new();
    sqlite3_bind_int64(row, 1, id);
    while (sqlite3_step(row) == SQLITE_ROW) {
        struct frame raw = {.function = query_text(row, 0),
                            .file = query_text(row, 1),
                            .line = (uint32_t)query_number(row, 2),
                            .module = query_text(row, 3),
                            .address = query_number(row, 4)};

        g_ptr_array_add(frames, (gpointer)symbols_frame(trace->symbols, raw));
    }
    sqlite3_reset(row);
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

    space->name = symbols_text(trace->symbols, query_text(row, 1));
    space->uuid = symbols_text(trace->symbols, query_text(row, 2));
    space->capacity = query_number(row, 3);
}

bool trace_resume(struct trace *trace, GError **error)
{
    trace->reader = reader_open(trace->path, error);
    if (!trace->reader)
        return false;
    read_meta(trace);
    trace->stack_query = query_prepare(trace, QUERY_FRAMES, error);
    return trace->stack_query && query_each(trace, QUERY_DEVICES, read_device, trace, error);
}

void trace_pause(struct trace *trace)
{
    sqlite3_finalize(g_steal_pointer(&trace->stack_query));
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
    if (trace_resume(trace, error))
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
    g_autofree char *name = text_clean(query_text(row, 0));
    uint64_t start_ns = query_number(row, 1);

    each->visit(name, start_ns, MAX(start_ns, query_number(row, 2)), (uint32_t)query_number(row, 3),
                each->data);
}

bool trace_each_range(struct trace *trace,
                      void (*visit)(const char *name, uint64_t start_ns, uint64_t end_ns,
                                    uint32_t thread, void *data),
                      void *data, GError **error)
{
    return query_each(trace, QUERY_RANGES, visit_range, &(struct range_visit){visit, data}, error);
}
