#include "report/html/lifetimes.h"

/* A block counts as living for at least a pixel, so that a large, brief one is kept. */
#define PIXELS 1000

struct band {
    double area;
    uint64_t id;
    uint64_t alloc_ns;
    uint64_t free_ns;
    uint64_t bytes;
    const struct stack *stack;
};

struct lifetimes {
    const struct trace *trace;
    GArray *bands;
    size_t limit;
    uint64_t seen;
    double least_area; /* below this, a block would be dropped anyway */
};

struct lifetimes *lifetimes_new(const struct trace *trace, size_t limit)
{
    struct lifetimes *lifetimes = g_new0(struct lifetimes, 1);

    lifetimes->trace = trace;
    lifetimes->bands = g_array_new(FALSE, FALSE, sizeof(struct band));
    lifetimes->limit = limit;
    return lifetimes;
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    g_array_unref(lifetimes->bands);
    g_free(lifetimes);
}

static int by_area(const void *a, const void *b)
{
    return FALLING(((const struct band *)a)->area, ((const struct band *)b)->area);
}

static int by_age(const void *a, const void *b)
{
    return FALLING(((const struct band *)b)->id, ((const struct band *)a)->id);
}

void lifetimes_shrink(struct lifetimes *lifetimes, size_t limit)
{
    if (lifetimes->bands->len <= limit)
        return;
    g_array_sort(lifetimes->bands, by_area);
    lifetimes->least_area = g_array_index(lifetimes->bands, struct band, limit).area;
    g_array_set_size(lifetimes->bands, (guint)limit);
}

void lifetimes_add(struct lifetimes *lifetimes, const struct block *block, uint64_t free_ns)
{
    const struct trace *trace = lifetimes->trace;
    double from = (double)MAX(block->alloc_ns, trace->since_ns);
    double pixel = (double)(trace->until_ns - trace->since_ns) / PIXELS;
    double life = MAX((double)MIN(free_ns, trace->until_ns) - from, pixel);
    /* The golden ratio breaks ties evenly over time, so equal blocks thin out and do not stop. */
    double jitter = 1 + (double)(block->id * UINT64_C(0x9e3779b97f4a7c15) >> 40) * 0x1p-44;
    struct band band = {life * (double)block->bytes * jitter,
                        block->id,
                        block->alloc_ns,
                        free_ns,
                        block->bytes,
                        block->usage->stack};

    lifetimes->seen++;
    if (band.area < lifetimes->least_area)
        return;
    g_array_append_val(lifetimes->bands, band);
    if (lifetimes->bands->len >= 2 * lifetimes->limit)
        lifetimes_shrink(lifetimes, lifetimes->limit);
}

json_t *lifetimes_json(struct lifetimes *lifetimes, struct catalog *catalog)
{
    json_t *start = json_array(), *length = json_array(), *bytes = json_array();
    json_t *stack = json_array();
    const struct data_field fields[] = {
        {"start", start},
        {"length", length},
        {"bytes", bytes},
        {"stack", stack},
        {"omitted", data_number(lifetimes->seen - lifetimes->bands->len)},
    };

    g_array_sort(lifetimes->bands, by_age);
    for (guint i = 0; i < lifetimes->bands->len; i++) {
        const struct band *band = &g_array_index(lifetimes->bands, struct band, i);

        DATA_APPEND(start, band->alloc_ns - (i ? band[-1].alloc_ns : 0));
        DATA_APPEND(length, band->free_ns == NEVER ? NEVER : band->free_ns - band->alloc_ns);
        DATA_APPEND(bytes, band->bytes);
        DATA_APPEND(stack, catalog_stack(catalog, band->stack));
    }
    return DATA_OBJECT(fields);
}
