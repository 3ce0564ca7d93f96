#include "report/model/regrowths.h"

#include "report/model/table.h"

struct regrowths {
    GPtrArray *all;
    struct map of_pool;
};

extern const struct pass regrowths_pass;

const GPtrArray *trace_regrowths(const struct trace *trace)
{
    return ((struct regrowths *)trace_pass_state(trace, &regrowths_pass))->all;
}

static void count_regrowth(struct regrowth *pool, const struct change *change)
{
    const struct event *event = change->event;
    uint64_t bytes = MIN(event->bytes, pool->highest) - pool->reserve;

    if (!pool->count++)
        pool->first_ns = event->time_ns;
    pool->last_ns = event->time_ns;
    pool->bytes += bytes;
    pool->ns += event->detail;
    pool->threshold = event->ref;
    if (bytes > pool->largest) {
        pool->largest = bytes;
        pool->stack = trace_stack(change->trace, event->stack);
    }
}

static void on_event(struct change *change, void *state)
{
    const struct event *event = change->event;
    struct regrowths *regrowths = state;

    if (event->kind != EVENT_RESERVE || event->memory != MEMORY_ASYNC)
        return;

    struct regrowth *pool = map_get(&regrowths->of_pool, event->address);
    if (!pool) {
        pool = g_new0(struct regrowth, 1);
        pool->space = change->space;
        table_put(&regrowths->of_pool, event->address, pool);
        g_ptr_array_add(regrowths->all, pool);
    }
    /* With a threshold above all that it ever held, something else made it shrink. */
    if (event->bytes > pool->reserve && pool->reserve < pool->highest && event->ref < pool->highest)
        count_regrowth(pool, change);
    pool->reserve = event->bytes;
    pool->highest = MAX(pool->highest, event->bytes);
}

static bool open_regrowths(G_GNUC_UNUSED struct trace *trace, void *regrowths,
                           G_GNUC_UNUSED GError **error)
{
    ((struct regrowths *)regrowths)->all = g_ptr_array_new_with_free_func(g_free);
    return true;
}

static void clear(void *state)
{
    struct regrowths *regrowths = state;

    g_clear_pointer(&regrowths->all, g_ptr_array_unref);
    map_clear(&regrowths->of_pool);
}

const struct pass regrowths_pass = {
    .size = sizeof(struct regrowths), .open = open_regrowths, .event = on_event, .clear = clear};
