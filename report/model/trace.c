#include "report/model/trace.h"

#include <inttypes.h>
#include <string.h>

#include "report/model/autopsy.h"
#include "report/model/gpus.h"
#include "report/model/growth.h"
#include "report/model/queries.h"
#include "report/model/table.h"
#include "report/model/text.h"

static void usage_free(void *data)
{
    struct usage *usage = data;

    g_clear_pointer(&usage->floors, g_array_unref);
    g_free(usage);
}

static void space_free(void *data)
{
    struct space *space = data;

    g_ptr_array_unref(space->usages);
    map_clear(&space->usage_of_stack);
    level_log_free(space->log);
    g_free(space);
}

struct space *trace_space(struct trace *trace, enum event_memory memory, int32_t device)
{
    enum memory_class class = event_memory_on_device(memory) ? CLASS_DEVICE
                              : memory == MEMORY_PINNED      ? CLASS_PINNED
                                                             : CLASS_MANAGED;
    struct space *space;

    TABLE_EACH (struct space, known, trace->spaces)
        if (known->class == class && (class != CLASS_DEVICE || known->device == device))
            return known;
    space = g_new(struct space, 1);
    *space = (struct space){
        .trace = trace,
        .index = trace->spaces->len,
        .class = class,
        .device = class == CLASS_DEVICE ? device : -1,
        .name = "",
        .uuid = "",
        .usages = g_ptr_array_new_with_free_func(usage_free),
    };
    g_ptr_array_add(trace->spaces, space);
    return space;
}

struct usage *space_usage(struct space *space, uint32_t stack)
{
    struct usage *usage = map_get(&space->usage_of_stack, stack);

    if (usage)
        return usage;
    usage = g_new0(struct usage, 1);
    usage->space = space;
    usage->stack = trace_stack(space->trace, stack);
    usage->index = space->usages->len;
    g_ptr_array_add(space->usages, usage);
    table_put(&space->usage_of_stack, stack, usage);
    return usage;
}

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

static const char *meta_text(struct trace *trace, const char *key)
{
    return symbols_text(trace->symbols, reader_meta(trace->reader, key));
}

static uint64_t meta_number(struct trace *trace, const char *key)
{
    return (uint64_t)MAX(g_ascii_strtoll(meta_text(trace, key), NULL, 10), 0);
}

static void read_meta(struct trace *trace)
{
    g_autofree char *label = NULL;

    trace->program = meta_text(trace, "program");
    trace->command = meta_text(trace, "command");
    trace->host = meta_text(trace, "host");
    trace->rank = meta_text(trace, "rank");
    trace->ended = meta_text(trace, "ended");
    trace->uncached_frameworks = meta_text(trace, "uncached_frameworks");
    trace->unread_python = meta_number(trace, "python_frames") ? "" : meta_text(trace, "python");
    trace->pid = meta_number(trace, "pid");
    trace->simulated = reader_meta(trace->reader, "simulated");
    trace->running = strcmp(trace->ended, "running") == 0;
    trace->gap_open = meta_number(trace, "gap_open");
    trace->leaks_certain = g_str_has_prefix(trace->ended, "exit") && !trace->gap_open;
    trace->lost_events = meta_number(trace, "lost_events");
    trace->folded_ns = reader_fold(trace->reader).until_ns;
    trace->start_unix_ns = meta_number(trace, "start_unix_ns");
    trace->until_ns = trace->end_ns = meta_number(trace, "end_ns");
    label = *trace->rank
                ? g_strdup_printf("rank %s", trace->rank)
                : g_strdup_printf("%s (pid %" PRIu64 ")",
                                  *trace->program ? trace->program : "program", trace->pid);
    trace->label = symbols_text(trace->symbols, label);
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
        .tallies = g_ptr_array_new_with_free_func(g_free),
        .phases = g_ptr_array_new_with_free_func(g_free),
        .autopsies = g_ptr_array_new_with_free_func(autopsy_free),
        .growths = g_array_new(FALSE, FALSE, sizeof(struct growth)),
        .first_alloc_ns = NEVER,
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
    g_ptr_array_unref(trace->spaces);
    g_ptr_array_unref(trace->tallies);
    g_ptr_array_unref(trace->phases);
    g_ptr_array_unref(trace->autopsies);
    g_array_unref(trace->growths);
    table_free_values(&trace->stacks);
    map_clear(&trace->tally_of_key);
    g_free(trace->path);
    g_free(trace);
}

struct tally *trace_tally(struct trace *trace, enum event_kind kind, enum event_reason reason,
                          uint32_t stack)
{
    uint64_t key = (uint64_t)stack << 16 | (uint64_t)kind << 8 | reason;
    struct tally *tally = map_get(&trace->tally_of_key, key);

    if (tally)
        return tally;
    tally = g_new(struct tally, 1);
    *tally = (struct tally){
        .trace = trace, .stack = trace_stack(trace, stack), .kind = kind, .reason = reason};
    table_put(&trace->tally_of_key, key, tally);
    g_ptr_array_add(trace->tallies, tally);
    return tally;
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
