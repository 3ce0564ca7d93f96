#include "report/html/lane.h"

#include "report/model/table.h"

#define LONGEST_NAME 120

/* Spans beyond so many distinct names go unnamed. */
#define SPANS_PER_NAME 4

struct span {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t count;
    uint64_t bytes;
    uint64_t longest_ns;
    const char *name;
};

static void place(struct lane *lane, const struct span *part)
{
    struct span *span = map_get(&lane->span_of_step, part->start_ns >> lane->shift);

    if (!span) {
        span = g_new(struct span, 1);
        *span = *part;
        table_put(&lane->span_of_step, part->start_ns >> lane->shift, span);
        return;
    }
    span->start_ns = MIN(span->start_ns, part->start_ns);
    span->end_ns = MAX(span->end_ns, part->end_ns);
    span->count += part->count;
    span->bytes += part->bytes;
    if (part->longest_ns > span->longest_ns) {
        span->longest_ns = part->longest_ns;
        span->name = part->name;
    }
}

static void shrink(struct lane *lane, size_t limit)
{
    while (lane->span_of_step.count > MAX(limit, 2)) {
        struct map finer = lane->span_of_step;
        const struct span *span;

        lane->span_of_step = (struct map){0};
        lane->shift++;
        for (size_t cursor = 0; (span = map_next(&finer, &cursor));)
            place(lane, span);
        table_free_values(&finer);
    }
}

void lane_add(struct lane *lane, uint64_t start_ns, uint64_t end_ns, uint64_t bytes,
              const char *name)
{
    end_ns = MAX(start_ns, end_ns);
    place(lane, &(struct span){start_ns, end_ns, 1, bytes, end_ns - start_ns, name});
    shrink(lane, lane->limit);
}

static int by_start(const void *a, const void *b)
{
    return FALLING(((const struct span *)b)->start_ns, ((const struct span *)a)->start_ns);
}

static json_t *describe(const struct lane *lane, const GArray *sorted, size_t most_names)
{
    g_autoptr(GHashTable) index_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *names = json_pack("[s]", ""), *spans = json_array();
    const struct data_field fields[] = {
        {"kind", json_string(lane->kind)},
        {"names", names},
        {"spans", spans},
    };

    for (guint i = 0; i < sorted->len; i++) {
        const struct span *span = &g_array_index(sorted, struct span, i);
        size_t name = GPOINTER_TO_SIZE(g_hash_table_lookup(index_of_name, span->name));

        if (!name && json_array_size(names) <= most_names) {
            name = json_array_size(names);
            json_array_append_new(names, data_clipped(span->name, LONGEST_NAME));
            g_hash_table_insert(index_of_name, (char *)span->name, GSIZE_TO_POINTER(name));
        }
        DATA_ROW(spans, span->start_ns, span->end_ns - span->start_ns, span->count, span->bytes,
                 name);
    }
    return DATA_OBJECT(fields);
}

void lane_describe(struct lane *lane, size_t limit, json_t *lanes)
{
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(struct span));
    const struct span *span;

    shrink(lane, limit);
    for (size_t cursor = 0; (span = map_next(&lane->span_of_step, &cursor));)
        g_array_append_vals(sorted, span, 1);
    g_array_sort(sorted, by_start);
    if (sorted->len)
        json_array_append_new(lanes, describe(lane, sorted, limit / SPANS_PER_NAME));
}

void lane_clear(struct lane *lane)
{
    table_free_values(&lane->span_of_step);
}
