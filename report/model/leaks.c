#include "report/model/leaks.h"

#include "report/model/caches.h"
#include "report/model/phases.h"
#include "report/model/table.h"

/* What is remembered of a block that was never freed. */
struct remnant {
    struct usage *usage;
    struct phase *phase;
    uint64_t bytes;
};

struct leaks {
    GArray *remnants; /* of the blocks that went with their context since the last allocation */
};

static bool open_leaks(G_GNUC_UNUSED struct trace *trace, void *leaks, G_GNUC_UNUSED GError **error)
{
    ((struct leaks *)leaks)->remnants = g_array_new(FALSE, FALSE, sizeof(struct remnant));
    return true;
}

static void clear(void *leaks)
{
    g_clear_pointer(&((struct leaks *)leaks)->remnants, g_array_unref);
}

static void remember(struct leaks *leaks, const struct block *block)
{
    struct remnant remnant = {block->usage, block->phase, block->bytes};

    if (block->alloc_ns >= block->usage->space->trace->since_ns)
        g_array_append_val(leaks->remnants, remnant);
}

/* `freed` is the block that the event frees, or NULL. */
static void follow(struct leaks *leaks, const struct event *event, const struct block *freed)
{
    if (event->kind == EVENT_ALLOC && leaks->remnants->len)
        g_array_set_size(leaks->remnants, 0);
    else if (freed && event->reason == REASON_CONTEXT)
        remember(leaks, freed);
}

static void on_event(struct change *change, void *leaks)
{
    follow(leaks, change->event, change->freed ? change->block : NULL);
}

/* Past the range, all that matters is whether what it left behind is ever given back. */
static void later(struct trace *trace, const struct event *event, void *leaks)
{
    bool frees = event->kind == EVENT_FREE || event->kind == EVENT_SUBFREE;
    struct block *block = frees ? map_get(&trace->blocks, event->ref) : NULL;

    if (block && (!block->held || block->freed_later))
        return;
    if (block)
        block->freed_later = true;
    follow(leaks, event, block);
}

static void charge_phase(const struct remnant *remnant)
{
    struct amount amount = {1, remnant->bytes};

    if (!remnant->phase || remnant->usage->space->class != CLASS_DEVICE)
        return;
    amount_add(&remnant->phase->unfreed, amount);
    if (remnant->usage->totals.leaked.blocks)
        amount_add(&remnant->phase->leaked, amount);
}

static bool end(struct trace *trace, void *state, G_GNUC_UNUSED GError **error)
{
    struct leaks *leaks = state;
    const struct remnant *remnants;
    const struct block *block;

    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));)
        if (block->held && !block->freed_later)
            remember(leaks, block);
    remnants = (const struct remnant *)(const void *)leaks->remnants->data;
    for (guint i = 0; i < leaks->remnants->len; i++)
        amount_add(&remnants[i].usage->totals.unfreed, (struct amount){1, remnants[i].bytes});
    TABLE_EACH (struct space, space, trace->spaces) {
        if (space->class == CLASS_TENSOR || !trace_shows_leaks(trace))
            continue;
        TABLE_EACH (struct usage, usage, space->usages)
            if (usage->totals.unfreed.blocks && !cache_keeper(usage))
                usage->totals.leaked = usage->totals.unfreed;
    }
    for (guint i = 0; i < leaks->remnants->len; i++)
        charge_phase(&remnants[i]);
    clear(leaks);
    return true;
}

const struct pass leaks_pass = {.size = sizeof(struct leaks),
                                .open = open_leaks,
                                .event = on_event,
                                .later = later,
                                .end = end,
                                .clear = clear};
