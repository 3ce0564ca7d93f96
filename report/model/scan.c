#include "report/model/scan.h"

#include "report/model/autopsy.h"
#include "report/model/gpus.h"
#include "report/model/growth.h"
#include "report/model/phases.h"
#include "report/model/table.h"

#define EVENTS_PER_PROGRESS 16384

/* What is left of a block when its context is destroyed. */
struct casualty {
    struct usage *usage;
    struct phase *phase;
    uint64_t bytes;
};

struct replay {
    struct trace *trace;
    struct observer observer;
    struct progress *progress;
    struct phases *phases;
    GArray *casualties; /* since the last allocation */
    struct pace pace;
    struct event last_oom_gc;
    uint64_t last_id;
    uint64_t seen;
    bool in_range;
};

struct replay *replay_new(struct trace *trace, const struct observer *observer,
                          struct progress *progress)
{
    struct replay *replay = g_new0(struct replay, 1);

    replay->trace = trace;
    replay->progress = progress;
    replay->casualties = g_array_new(FALSE, FALSE, sizeof(struct casualty));
    if (observer)
        replay->observer = *observer;
    return replay;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    table_free_values(&replay->trace->blocks);
    table_free_values(&replay->trace->reservations);
    phases_free(replay->phases);
    g_array_unref(replay->casualties);
    g_free(replay);
}

static struct tally *tally_event(struct replay *replay, const struct event *event)
{
    struct tally *tally = trace_tally(replay->trace, event->kind, event->reason, event->stack);

    if (replay->in_range) {
        if (!tally->count++)
            tally->first_ns = event->time_ns;
        tally->last_ns = event->time_ns;
        tally->bytes += event->bytes;
        tally->detail += event->detail;
        tally->compiled += (event->flags & EVENT_COMPILED) != 0;
    }
    return tally;
}

/* Call before a usage's live bytes change. If the peak has risen since its last change, they are
 * its share of that peak; so the peak's owners are known without copying anything at each rise. */
static void settle_peak(struct usage *usage)
{
    if (usage->peaks_seen != usage->space->peaks) {
        usage->peaks_seen = usage->space->peaks;
        usage->totals.at_peak = usage->totals.live;
    }
}

static void mark_peak(struct space *space, uint64_t time_ns, uint64_t id, const struct phase *phase)
{
    space->at_peak = space->now;
    space->peak_ns = time_ns;
    space->peak_event = id;
    space->peak_phase = phase;
    space->peaks++;
}

/* Adds the block to its space's levels with a `sign` of 1, and takes it out with -1. */
static void count_block(const struct block *block, int sign)
{
    struct space *space = block->usage->space;
    uint64_t bytes = (uint64_t)sign * block->bytes, footprint = (uint64_t)sign * block->footprint;

    if (!block->held && !block->lock)
        return;
    *(block->held ? &space->now.live : &space->now.locked) += bytes;
    if (block->held && block->memory != MEMORY_DEVICE && block->memory != MEMORY_PINNED)
        space->now.outside += bytes;
    space->now.rounding += footprint - bytes;
    space->used_bytes += footprint;
    if (block->bare)
        space->bare_bytes += footprint;
}

static struct block *apply_alloc(struct replay *replay, const struct event *event,
                                 struct space *space)
{
    struct reservation *reservation = map_get(&replay->trace->reservations, event->ref);
    struct usage *usage = space_usage(space, event->stack);
    struct block *block = g_new(struct block, 1);
    struct amount amount = {1, event->bytes};

    *block = (struct block){
        .id = event->id,
        .address = event->address,
        .bytes = event->bytes,
        .footprint = MAX(event->bytes, event->detail),
        .alloc_ns = event->time_ns,
        .usage = usage,
        .memory = event->memory,
        .held = true,
        .bare = !reservation && !(event->flags & EVENT_ARENA),
    };
    if (reservation && !reservation->block) {
        block->footprint = MAX(event->bytes, reservation->bytes);
        block->reservation = reservation;
        reservation->block = block;
    }
    table_put(&replay->trace->blocks, event->id, block);
    count_block(block, 1);
    settle_peak(usage);
    amount_add(&usage->totals.live, amount);
    block->phase = phases_at(replay->phases, event->thread);
    if (!replay->in_range)
        return block;

    if (!usage->totals.allocated.blocks)
        usage->first_ns = event->time_ns;
    usage->last_ns = event->time_ns;
    totals_add(&usage->totals, &(struct totals){.allocated = amount,
                                                .cache_hits = (event->flags & EVENT_CACHE_HIT) != 0,
                                                .smallest = event->bytes,
                                                .largest = event->bytes});
    if (block->phase && space->class == CLASS_DEVICE)
        amount_add(&block->phase->allocated, amount);
    replay->trace->first_alloc_ns = MIN(replay->trace->first_alloc_ns, event->time_ns);
    replay->trace->last_call_ns = replay->pace.time_ns = event->time_ns;
    replay->pace.allocs++;
    growth_note(usage, &replay->pace);
    return block;
}

static void note_casualty(struct replay *replay, const struct block *block)
{
    struct casualty casualty = {block->usage, block->phase, block->bytes};

    if (block->alloc_ns >= replay->trace->since_ns)
        g_array_append_val(replay->casualties, casualty);
}

static void apply_free(struct replay *replay, const struct event *event, struct block *block)
{
    struct usage *usage = block->usage;
    uint64_t lifetime = saturating_sub(event->time_ns, block->alloc_ns);

    count_block(block, -1);
    block->held = false;
    count_block(block, 1);
    settle_peak(usage);
    usage->totals.live.blocks--;
    usage->totals.live.bytes -= block->bytes;
    if (event->reason == REASON_CONTEXT) {
        note_casualty(replay, block);
    } else if (replay->in_range) {
        amount_add(&usage->totals.freed, (struct amount){1, block->bytes});
        usage->totals.lifetime_ns = saturating_add(usage->totals.lifetime_ns, lifetime);
        usage->totals.wait_ns += event->detail;
        usage->longest_ns = MAX(usage->longest_ns, lifetime);
        replay->trace->last_call_ns = event->time_ns;
        replay->pace.frees++;
        tally_event(replay, event);
    }
}

static void apply_lock(struct replay *replay, const struct event *event, struct block *block)
{
    struct tally *tally = tally_event(replay, event);

    if (block && !block->lock) {
        block->lock = tally;
        block->lock_ns = event->time_ns;
    }
}

static void end_lock(struct block *block, uint64_t time_ns, bool forgotten)
{
    struct tally *tally = block->lock;

    tally->longest_ns = MAX(tally->longest_ns, saturating_sub(time_ns, block->lock_ns));
    if (forgotten && block->lock_ns >= tally->trace->since_ns) {
        amount_add(&tally->forgotten, (struct amount){1, block->bytes});
        tally->owner = block->usage->stack;
    }
}

static void apply_unlock(struct replay *replay, const struct event *event, struct block *block)
{
    bool destroyed = event->reason == REASON_CONTEXT;

    if (replay->in_range) {
        block->lock->unlocks += !destroyed;
        end_lock(block, event->time_ns, destroyed && !block->held);
    }
    count_block(block, -1);
    block->lock = NULL;
    count_block(block, 1);
}

static void apply_driver_alloc(struct replay *replay, const struct event *event,
                               struct space *space)
{
    struct reservation *reservation = g_new(struct reservation, 1);

    *reservation = (struct reservation){event->address, event->bytes, space};
    table_put(&replay->trace->reservations, event->id, reservation);
    space->driver_bytes += event->bytes;
    space->has_arena |= (event->flags & EVENT_ARENA) != 0;
    if (replay->in_range) {
        space->driver_allocs++;
        space_usage(space, event->stack)->totals.driver_ns += event->detail;
    }
}

static void apply_driver_free(struct replay *replay, const struct event *event, struct space *space)
{
    struct reservation *reservation = map_remove(&replay->trace->reservations, event->ref);

    space->driver_frees += replay->in_range && event->reason != REASON_CONTEXT;
    if (!reservation)
        return;
    reservation->space->driver_bytes -= reservation->bytes;
    if (reservation->block) {
        count_block(reservation->block, -1);
        reservation->block->reservation = NULL;
        reservation->block->bare = true;
        count_block(reservation->block, 1);
    }
    g_free(reservation);
}

static void apply_oom(struct replay *replay, const struct event *event, struct space *space)
{
    const struct event *gc = &replay->last_oom_gc;
    bool collected = gc->id && gc->thread == event->thread && gc->stack == event->stack;

    if (replay->in_range) {
        tally_event(replay, event);
        autopsy_perform(space, event, collected ? gc->bytes : 0,
                        phases_at(replay->phases, event->thread));
    }
    replay->last_oom_gc.id = 0;
}

static void update_levels(struct replay *replay, const struct event *event, struct space *space)
{
    struct levels *now = &space->now;

    now->reserved = MAX(space->driver_bytes + space->bare_bytes, space->used_bytes);
    now->cached = now->reserved - space->used_bytes;
    if (!replay->in_range)
        return;
    if (now->live > space->at_peak.live)
        mark_peak(space, event->time_ns, event->id, phases_at(replay->phases, event->thread));
    space->peak_reserved = MAX(space->peak_reserved, now->reserved);
    if (space->log)
        level_log_add(space->log, event->time_ns, now);
    if (event->kind == EVENT_ALLOC && space->class == CLASS_DEVICE)
        phases_note_live(replay->phases, now->live);
}

static bool concerns_block(const struct event *event)
{
    return event->kind == EVENT_FREE || event->kind == EVENT_LOCK || event->kind == EVENT_UNLOCK;
}

static void apply(struct replay *replay, const struct event *event)
{
    struct trace *trace = replay->trace;
    struct block *block = concerns_block(event) ? map_get(&trace->blocks, event->ref) : NULL;
    struct space *space =
        block ? block->usage->space : trace_space(trace, event->memory, event->device);

    switch (event->kind) {
    case EVENT_ALLOC:
        block = apply_alloc(replay, event, space);
        break;
    case EVENT_FREE:
        if (block && block->held)
            apply_free(replay, event, block);
        break;
    case EVENT_LOCK:
        apply_lock(replay, event, block);
        break;
    case EVENT_UNLOCK:
        if (block && block->lock)
            apply_unlock(replay, event, block);
        break;
    case EVENT_DRIVER_ALLOC:
        apply_driver_alloc(replay, event, space);
        break;
    case EVENT_DRIVER_FREE:
        apply_driver_free(replay, event, space);
        break;
    case EVENT_SAMPLE:
        space->now.besides = saturating_sub(event->bytes, space->now.reserved);
        space->capacity = event->detail ? event->detail : space->capacity;
        break;
    case EVENT_OOM:
        apply_oom(replay, event, space);
        break;
    default:
        if (event->kind == EVENT_GC && event->reason == REASON_OOM)
            replay->last_oom_gc = *event;
        if (replay->in_range)
            tally_event(replay, event);
    }
    update_levels(replay, event, space);
    trace->events += replay->in_range;
    trace->events_of_kind[event->kind] += replay->in_range;
    if (replay->in_range && replay->observer.event)
        replay->observer.event(trace, event, space, block, replay->observer.data);
    if (block && !block->held && !block->lock) {
        if (block->reservation)
            block->reservation->block = NULL;
        g_free(map_remove(&trace->blocks, block->id));
    }
}

/* Past the range, all that matters is whether what it left behind is ever given back. */
static void apply_later(struct replay *replay, const struct event *event)
{
    struct block *block =
        concerns_block(event) ? map_get(&replay->trace->blocks, event->ref) : NULL;

    if (block && event->kind == EVENT_FREE && block->held && !block->freed_later) {
        block->freed_later = true;
        if (event->reason == REASON_CONTEXT)
            note_casualty(replay, block);
    } else if (block && event->kind == EVENT_UNLOCK && event->reason != REASON_CONTEXT) {
        block->unlocked_later = true;
    }
}

static uint64_t highest_live(const struct trace *trace)
{
    uint64_t live = 0;

    TABLE_EACH (struct space, space, trace->spaces)
        if (space->class == CLASS_DEVICE)
            live = MAX(live, space->now.live);
    return live;
}

static void enter_range(struct replay *replay)
{
    struct trace *trace = replay->trace;

    replay->in_range = true;
    TABLE_EACH (struct space, space, trace->spaces) {
        mark_peak(space, trace->since_ns, 0, NULL);
        space->peak_reserved = space->now.reserved;
        if (space->log)
            level_log_add(space->log, trace->since_ns, &space->now);
    }
    if (replay->observer.begin)
        replay->observer.begin(trace, replay->observer.data);
}

static bool visit(const struct event *event, void *data)
{
    struct replay *replay = data;
    struct trace *trace = replay->trace;

    /* A damaged trace must not give two blocks one id. */
    if (event->id <= replay->last_id)
        return true;
    replay->last_id = event->id;
    if (replay->progress && ++replay->seen % EVENTS_PER_PROGRESS == 0)
        progress_update(replay->progress, (double)event->time_ns / ((double)trace->end_ns + 1));
    if (!replay->in_range && event->time_ns >= trace->since_ns)
        enter_range(replay);
    if (event->kind == EVENT_ALLOC && replay->casualties->len)
        g_array_set_size(replay->casualties, 0);
    if (event->time_ns > trace->until_ns) {
        apply_later(replay, event);
        return true;
    }
    if (replay->in_range && phases_due(replay->phases, event->time_ns))
        phases_advance(replay->phases, event->time_ns, highest_live(trace));
    apply(replay, event);
    return true;
}

bool replay_advance(struct replay *replay, GError **error)
{
    if (!replay->phases && !(replay->phases = phases_load(replay->trace, error)))
        return false;
    return reader_scan(replay->trace->reader, replay->last_id, visit, replay, error);
}

static void count_unfreed(struct usage *usage, struct phase *phase, uint64_t bytes)
{
    amount_add(&usage->totals.unfreed, (struct amount){1, bytes});
    if (phase && usage->space->class == CLASS_DEVICE)
        amount_add(&phase->unfreed, (struct amount){1, bytes});
}

static void count_leftovers(struct replay *replay)
{
    struct trace *trace = replay->trace;
    struct block *block;

    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));) {
        if (block->held && !block->freed_later && block->alloc_ns >= trace->since_ns)
            count_unfreed(block->usage, block->phase, block->bytes);
        if (block->lock)
            end_lock(block, trace->until_ns, !block->held && !block->unlocked_later);
    }
    for (guint i = 0; i < replay->casualties->len; i++) {
        struct casualty *casualty = &g_array_index(replay->casualties, struct casualty, i);

        count_unfreed(casualty->usage, casualty->phase, casualty->bytes);
    }
}

static void sum_spaces(struct trace *trace)
{
    TABLE_EACH (struct space, space, trace->spaces) {
        struct space **peak = &trace->peak[space->class];

        TABLE_EACH (struct usage, usage, space->usages) {
            settle_peak(usage);
            totals_add(&space->totals, &usage->totals);
        }
        totals_add(&trace->totals[space->class], &space->totals);
        if (space->at_peak.live > (*peak ? (*peak)->at_peak.live : 0))
            *peak = space;
    }
    for (int i = 0; i < MEMORY_CLASSES; i++)
        if (trace->peak[i])
            trace->totals[i].at_peak = trace->peak[i]->totals.at_peak;
}

bool replay_finish(struct replay *replay, GError **error)
{
    struct trace *trace = replay->trace;

    if (!replay->in_range)
        enter_range(replay);
    phases_finish(replay->phases, highest_live(trace));
    count_leftovers(replay);
    if (!trace_add_folded(trace, error))
        return false;
    growth_find(trace, &replay->pace);
    sum_spaces(trace);
    if (replay->observer.end)
        replay->observer.end(trace, replay->observer.data);
    /* Every trace of a job stays open, and each would keep megabytes of its pages. */
    sqlite3_db_release_memory(reader_db(trace->reader));
    return true;
}
