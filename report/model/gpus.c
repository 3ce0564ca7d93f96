#include "report/model/gpus.h"

#include <string.h>

#include "report/model/table.h"

struct point {
    uint64_t time_ns;
    uint64_t live;
    uint64_t reserved;
};

/* A space's levels over time. Each point is stored as three differences from the one before, in
 * seven bits a byte. */
struct level_log {
    GString *bytes;
    struct point last;
};

struct cursor {
    const GString *bytes;
    const char *at;
    struct point now;
    struct point next;
};

static void put_difference(GString *bytes, uint64_t from, uint64_t to)
{
    uint64_t value = to >= from ? (to - from) << 1 : (from - to) << 1 | 1;

    for (; value >= 0x80; value >>= 7)
        g_string_append_c(bytes, (char)(value | 0x80));
    g_string_append_c(bytes, (char)value);
}

static void add_difference(const char **at, uint64_t *number)
{
    uint64_t value = 0;
    unsigned char byte;
    int shift = 0;

    do {
        byte = (unsigned char)*(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    *number += value & 1 ? -(value >> 1) : value >> 1;
}

static void level_log_add(struct level_log *log, uint64_t time_ns, const struct levels *levels)
{
    if (levels->live == log->last.live && levels->reserved == log->last.reserved)
        return;
    put_difference(log->bytes, log->last.time_ns, time_ns);
    put_difference(log->bytes, log->last.live, levels->live);
    put_difference(log->bytes, log->last.reserved, levels->reserved);
    log->last = (struct point){time_ns, levels->live, levels->reserved};
}

static void log_levels(struct map *logs, const struct space *space, uint64_t time_ns)
{
    struct level_log *log = map_get(logs, space->index);

    if (log)
        level_log_add(log, time_ns, &space->now);
}

static void log_start(struct trace *trace, void *logs)
{
    TABLE_EACH (struct space, space, trace->spaces)
        log_levels(logs, space, trace->since_ns);
}

static void log_change(struct change *change, void *logs)
{
    log_levels(logs, change->space, change->event->time_ns);
}

static void clear_logs(void *logs)
{
    struct level_log *log;

    for (size_t cursor = 0; (log = map_next(logs, &cursor));)
        g_string_free(log->bytes, TRUE);
    table_free_values(logs);
}

const struct pass level_log_pass = {
    .size = sizeof(struct map), .begin = log_start, .event = log_change, .clear = clear_logs};

/* struct level_log, by the index of its space. */
static struct map *logs_of(const struct trace *trace)
{
    return trace_pass_state(trace, &level_log_pass);
}

void gpu_free(void *gpu)
{
    g_ptr_array_unref(((struct gpu *)gpu)->spaces);
    g_free(gpu);
}

static bool is_used(const struct space *space)
{
    return space->peak_reserved || space->totals.allocated.blocks;
}

/* A device without a UUID cannot be told to be another trace's. */
static GPtrArray *group_spaces(const struct analysis *analysis, bool only_used)
{
    GPtrArray *gpus = g_ptr_array_new_with_free_func(gpu_free);
    g_autoptr(GHashTable) by_uuid = g_hash_table_new(g_str_hash, g_str_equal);

    TABLE_EACH (struct trace, trace, analysis->traces) {
        TABLE_EACH (struct space, space, trace->spaces) {
            struct gpu *gpu = g_hash_table_lookup(by_uuid, space->uuid);

            if (space->class != CLASS_DEVICE || (only_used && !is_used(space)))
                continue;
            if (!gpu) {
                gpu = g_new0(struct gpu, 1);
                gpu->spaces = g_ptr_array_new();
                g_ptr_array_add(gpus, gpu);
                if (strpbrk(space->uuid, "123456789abcdef"))
                    g_hash_table_insert(by_uuid, (gpointer)space->uuid, gpu);
            }
            g_ptr_array_add(gpu->spaces, space);
        }
    }
    return gpus;
}

void gpus_prepare(struct analysis *analysis)
{
    g_autoptr(GPtrArray) gpus = group_spaces(analysis, false);

    TABLE_EACH (struct gpu, gpu, gpus) {
        if (gpu->spaces->len < 2)
            continue;
        TABLE_EACH (struct space, space, gpu->spaces) {
            struct level_log *log = g_new0(struct level_log, 1);

            log->bytes = g_string_new(NULL);
            table_put(logs_of(space->trace), space->index, log);
        }
    }
}

static bool cursor_step(struct cursor *cursor)
{
    if (cursor->at == cursor->bytes->str + cursor->bytes->len)
        return false;
    add_difference(&cursor->at, &cursor->next.time_ns);
    add_difference(&cursor->at, &cursor->next.live);
    add_difference(&cursor->at, &cursor->next.reserved);
    return true;
}

/* Restores a heap with the earliest cursor on top, after the one at `at` has moved on. */
static void sift_down(struct cursor *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        struct cursor parent = heap[at];

        child += child + 1 < count && heap[child + 1].next.time_ns < heap[child].next.time_ns;
        if (parent.next.time_ns <= heap[child].next.time_ns)
            return;
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void merge_logs(struct gpu *gpu)
{
    g_autofree struct cursor *heap = g_new(struct cursor, gpu->spaces->len);
    struct point sum = {0};
    size_t count = 0;

    TABLE_EACH (struct space, space, gpu->spaces) {
        struct level_log *log = map_get(logs_of(space->trace), space->index);

        /* Whatever a process still holds goes back to the driver when it ends. */
        if (!space->trace->process.running)
            level_log_add(log, space->trace->until_ns + 1, &(struct levels){0});
        heap[count] = (struct cursor){
            .bytes = log->bytes, .at = log->bytes->str, .next.time_ns = space->trace->offset_ns};
        count += cursor_step(&heap[count]);
    }
    for (size_t i = count; i-- > 0;)
        sift_down(heap, count, i);
    while (count) {
        sum.live += heap->next.live - heap->now.live;
        sum.reserved += heap->next.reserved - heap->now.reserved;
        heap->now = heap->next;
        if (sum.live > gpu->peak_live) {
            gpu->peak_live = sum.live;
            gpu->peak_ns = heap->now.time_ns;
        }
        gpu->peak_reserved = MAX(gpu->peak_reserved, sum.reserved);
        if (!cursor_step(heap))
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
}

void gpus_combine(struct analysis *analysis)
{
    analysis->gpus = group_spaces(analysis, true);
    TABLE_EACH (struct gpu, gpu, analysis->gpus) {
        const struct space *first = gpu->spaces->pdata[0];

        if (gpu->spaces->len > 1) {
            merge_logs(gpu);
        } else {
            gpu->peak_live = first->at_peak.live;
            gpu->peak_reserved = first->peak_reserved;
            gpu->peak_ns = first->trace->offset_ns + first->peak_ns;
        }
        analysis->peak_live = MAX(analysis->peak_live, gpu->peak_live);
        analysis->peak_reserved = MAX(analysis->peak_reserved, gpu->peak_reserved);
    }
    TABLE_EACH (struct trace, trace, analysis->traces)
        clear_logs(logs_of(trace));
}
