#include "report/html/lifetimes.h"

#include "report/model/uses.h"

/* A block counts as living for at least a pixel, so that a large, brief one is kept. */
#define PIXELS 1000

struct band {
    double area;
    uint64_t id;
    uint64_t alloc_ns;
    uint64_t free_ns;
    uint64_t last_id; /* it was alive at the events from `id` to this one, where that matters */
    uint64_t bytes;
    uint64_t address;
    const struct usage *usage;
    uint8_t memory;
    uint8_t kind; /* of a tensor */
};

struct lifetimes {
    const struct space *space;
    /* The ids of the events whose blocks are all kept. Until the scan ends a later one may take
     * their place, and then those blocks compete like any others. */
    uint64_t peak, failure;
    GArray *bands;
    size_t limit;
    uint64_t seen;
    double least_area; /* below this, a block would be dropped anyway */
};

struct lifetimes *lifetimes_new(const struct space *space, size_t limit)
{
    struct lifetimes *lifetimes = g_new0(struct lifetimes, 1);

    lifetimes->space = space;
    lifetimes->bands = g_array_new(FALSE, FALSE, sizeof(struct band));
    lifetimes->limit = limit;
    return lifetimes;
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    g_array_unref(lifetimes->bands);
    g_free(lifetimes);
}

static bool is_pinned(const struct lifetimes *lifetimes, const struct band *band)
{
    return (band->id <= lifetimes->peak && lifetimes->peak <= band->last_id) ||
           (band->id <= lifetimes->failure && lifetimes->failure <= band->last_id);
}

static int by_priority(const void *left, const void *right, void *lifetimes)
{
    const struct band *a = left, *b = right;
    int order = FALLING(is_pinned(lifetimes, a), is_pinned(lifetimes, b));

    return order ? order : FALLING(a->area, b->area);
}

static int by_age(const void *a, const void *b)
{
    return FALLING(((const struct band *)b)->id, ((const struct band *)a)->id);
}

void lifetimes_shrink(struct lifetimes *lifetimes, size_t limit)
{
    if (lifetimes->bands->len <= limit)
        return;
    g_array_sort_with_data(lifetimes->bands, by_priority, lifetimes);
    const struct band *dropped = &g_array_index(lifetimes->bands, struct band, limit);
    if (!is_pinned(lifetimes, dropped))
        lifetimes->least_area = dropped->area;
    g_array_set_size(lifetimes->bands, (guint)limit);
}

void lifetimes_add(struct lifetimes *lifetimes, const struct block *block, uint64_t free_ns)
{
    const struct trace *trace = lifetimes->space->trace;
    double from = (double)MAX(block->alloc_ns, trace->since_ns);
    double pixel = (double)(trace->until_ns - trace->since_ns) / PIXELS;
    double life = MAX((double)MIN(free_ns, trace->until_ns) - from, pixel);
    /* The golden ratio breaks ties evenly over time, so equal blocks thin out and do not stop. */
    double jitter = 1 + (double)(block->id * UINT64_C(0x9e3779b97f4a7c15) >> 40) * 0x1p-44;
    struct band band = {.area = life * (double)block->bytes * jitter,
                        .id = block->id,
                        .alloc_ns = block->alloc_ns,
                        .free_ns = free_ns,
                        .bytes = block->bytes,
                        .address = block->address,
                        .usage = block->usage,
                        .memory = block->memory,
                        .kind = block->kind};

    if (space_has_layout(lifetimes->space))
        lifetimes->peak = lifetimes->space->peak_event;
    band.last_id = MAX(lifetimes->peak, lifetimes->failure);
    lifetimes->seen++;
    if (band.area < lifetimes->least_area && !is_pinned(lifetimes, &band))
        return;
    g_array_append_val(lifetimes->bands, band);
    if (lifetimes->bands->len >= 2 * lifetimes->limit)
        lifetimes_shrink(lifetimes, lifetimes->limit);
}

void lifetimes_note_failure(struct lifetimes *lifetimes, const struct event *event)
{
    if (space_has_layout(lifetimes->space))
        lifetimes->failure = event->id;
}

/* The times of its first and last use, after its allocation; -1 for none, and -2 if not known. */
static void add_use(json_t *list, const struct uses *uses, const struct band *band)
{
    const struct block_history *history = uses_history(uses, band->id);

    if (history && history->knowledge == KNOWN_USED) {
        DATA_APPEND(list, saturating_sub(place_ns(history->first.place), band->alloc_ns),
                    saturating_sub(place_ns(history->last.place), band->alloc_ns));
    } else {
        int mark = history && history->knowledge == KNOWN_UNUSED ? -1 : -2;

        DATA_APPEND(list, mark, mark);
    }
}

json_t *lifetimes_json(struct lifetimes *lifetimes, struct catalog *catalog)
{
    const struct space *space = lifetimes->space;
    const struct uses *uses = trace_uses(space->trace);
    json_t *start = json_array(), *length = json_array(), *bytes = json_array();
    json_t *stack = json_array(), *address = json_array(), *kind = json_array();
    json_t *used = json_array();
    const struct data_field fields[] = {
        {"start", start},     {"length", length},
        {"bytes", bytes},     {"stack", stack},
        {"address", address}, {"kind", kind},
        {"used", used},       {"omitted", data_number(lifetimes->seen - lifetimes->bands->len)},
    };

    g_array_sort(lifetimes->bands, by_age);
    for (guint i = 0; i < lifetimes->bands->len; i++) {
        const struct band *band = &g_array_index(lifetimes->bands, struct band, i);
        /* Virtual memory is known by its handle, which is no address. */
        bool is_segment = band->usage->has_tensors && band->memory != MEMORY_VIRTUAL;
        bool in_arena = space->has_arena && !space->tensors && band->memory == MEMORY_DEVICE;

        DATA_APPEND(start, band->alloc_ns - (i ? band[-1].alloc_ns : 0));
        DATA_APPEND(length, band->free_ns == NEVER ? NEVER : band->free_ns - band->alloc_ns);
        DATA_APPEND(bytes, band->bytes);
        DATA_APPEND(stack, catalog_stack(catalog, band->usage->stack));
        if (space_has_layout(space) || space->tensors)
            DATA_APPEND(address, space->parent || is_segment || in_arena ? band->address : 0);
        if (space->parent)
            DATA_APPEND(kind, band->kind);
        if (uses->histories)
            add_use(used, uses, band);
    }
    return DATA_OBJECT(fields);
}
