#include "report/model/tallies.h"

#include "report/model/table.h"

/* A wait on an idle device takes a few microseconds. */
#define LEAST_WAIT_NS 50000

struct tallies {
    GPtrArray *all;
    struct map by_key;
};

extern const struct pass tallies_pass;

const GPtrArray *trace_tallies(const struct trace *trace)
{
    return ((struct tallies *)trace_pass_state(trace, &tallies_pass))->all;
}

static bool is_tallied(enum event_kind kind, enum event_reason reason)
{
    return kind == EVENT_LOCK || kind == EVENT_GC || kind == EVENT_EVAL || kind == EVENT_COPY ||
           kind == EVENT_BAD_FREE || (kind == EVENT_FREE && reason != REASON_CONTEXT);
}

static struct tally *find_tally(struct trace *trace, struct tallies *tallies, enum event_kind kind,
                                enum event_reason reason, uint32_t stack)
{
    uint64_t key = (uint64_t)stack << 16 | (uint64_t)kind << 8 | reason;
    struct tally *tally = map_get(&tallies->by_key, key);

    if (tally)
        return tally;
    tally = g_new(struct tally, 1);
    *tally = (struct tally){
        .trace = trace, .stack = trace_stack(trace, stack), .kind = kind, .reason = reason};
    table_put(&tallies->by_key, key, tally);
    g_ptr_array_add(tallies->all, tally);
    return tally;
}

void tallies_add_folded(struct trace *trace, const struct folded_total *total)
{
    struct tally *tally;

    if (!is_tallied(total->kind, total->reason))
        return;
    tally = find_tally(trace, trace_pass_state(trace, &tallies_pass), total->kind, total->reason,
                       total->stack);
    tally->first_ns = tally->count ? MIN(tally->first_ns, total->start_ns) : total->start_ns;
    tally->last_ns = MAX(tally->last_ns, total->start_ns);
    tally->count += total->count;
    tally->bytes += total->bytes;
    tally->detail += total->detail;
    tally->compiled += total->flags & EVENT_COMPILED ? total->count : 0;
    tally->waits += total->detail / MAX(total->count, 1) >= LEAST_WAIT_NS ? total->count : 0;
    tally->unlocks += total->kind == EVENT_LOCK ? total->count : 0;
}

static void end_lock(const struct block *block, uint64_t time_ns, bool forgotten)
{
    struct tally *tally = block->lock;

    tally->longest_ns = MAX(tally->longest_ns, saturating_sub(time_ns, block->lock_ns));
    if (forgotten && block->lock_ns >= tally->trace->since_ns) {
        amount_add(&tally->forgotten, (struct amount){1, block->bytes});
        tally->owner = block->usage->stack;
    }
}

static void on_event(struct change *change, void *tallies)
{
    const struct event *event = change->event;
    struct block *block = change->block;
    struct tally *tally;

    if (event->kind == EVENT_UNLOCK && block && change->in_range) {
        bool destroyed = event->reason == REASON_CONTEXT;

        block->lock->unlocks += !destroyed;
        end_lock(block, event->time_ns, destroyed && !block->held);
    }
    if (!is_tallied(event->kind, event->reason) || (event->kind == EVENT_FREE && !block) ||
        (!change->in_range && event->kind != EVENT_LOCK))
        return;
    tally = find_tally(change->trace, tallies, event->kind, event->reason, event->stack);
    if (event->kind == EVENT_LOCK && block)
        block->lock = tally;
    if (!change->in_range)
        return;
    if (!tally->count++)
        tally->first_ns = event->time_ns;
    tally->last_ns = event->time_ns;
    tally->bytes += event->bytes;
    tally->detail += event->detail;
    tally->waits += event->detail >= LEAST_WAIT_NS;
    tally->compiled += (event->flags & EVENT_COMPILED) != 0;
}

static void later(struct trace *trace, const struct event *event, G_GNUC_UNUSED void *tallies)
{
    bool unlocks = event->kind == EVENT_UNLOCK && event->reason != REASON_CONTEXT;
    struct block *block = unlocks ? map_get(&trace->blocks, event->ref) : NULL;

    if (block)
        block->unlocked_later = true;
}

static bool open_tallies(G_GNUC_UNUSED struct trace *trace, void *tallies,
                         G_GNUC_UNUSED GError **error)
{
    ((struct tallies *)tallies)->all = g_ptr_array_new_with_free_func(g_free);
    return true;
}

static bool end(struct trace *trace, G_GNUC_UNUSED void *tallies, G_GNUC_UNUSED GError **error)
{
    const struct block *block;

    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));)
        if (block->locked)
            end_lock(block, trace->until_ns, !block->held && !block->unlocked_later);
    return true;
}

static void clear(void *state)
{
    struct tallies *tallies = state;

    g_clear_pointer(&tallies->all, g_ptr_array_unref);
    map_clear(&tallies->by_key);
}

const struct pass tallies_pass = {.size = sizeof(struct tallies),
                                  .early = true,
                                  .open = open_tallies,
                                  .event = on_event,
                                  .later = later,
                                  .end = end,
                                  .clear = clear};
