#include "report/model/spills.h"

#include "report/model/table.h"

struct spills {
    GPtrArray *all;
    struct map of_usage;
};

extern const struct pass spills_pass;

const GPtrArray *trace_spills(const struct trace *trace)
{
    return ((struct spills *)trace_pass_state(trace, &spills_pass))->all;
}

static void on_event(struct change *change, void *state)
{
    const struct block *block = change->block;
    struct spills *spills = state;

    if (!block || block->memory != MEMORY_SPILLED || change->space->class != CLASS_DEVICE ||
        (!change->allocated && !change->freed))
        return;

    struct spill *spill = map_get(&spills->of_usage, (uintptr_t)block->usage);
    if (!spill) {
        spill = g_new(struct spill, 1);
        *spill = (struct spill){block->usage, .first_ns = change->event->time_ns};
        table_put(&spills->of_usage, (uintptr_t)block->usage, spill);
        g_ptr_array_add(spills->all, spill);
    }
    if (change->allocated) {
        spill->blocks++;
        spill->now += block->bytes;
        spill->last_ns = change->event->time_ns;
    } else {
        spill->blocks -= !change->in_range;
        spill->now -= block->bytes;
    }
    spill->peak = change->in_range ? MAX(spill->peak, spill->now) : spill->now;
}

static bool open_spills(G_GNUC_UNUSED struct trace *trace, void *spills,
                        G_GNUC_UNUSED GError **error)
{
    ((struct spills *)spills)->all = g_ptr_array_new_with_free_func(g_free);
    return true;
}

static void clear(void *state)
{
    struct spills *spills = state;

    g_clear_pointer(&spills->all, g_ptr_array_unref);
    map_clear(&spills->of_usage);
}

const struct pass spills_pass = {.size = sizeof(struct spills),
                                 .early = true,
                                 .open = open_spills,
                                 .event = on_event,
                                 .clear = clear};
