#include "report/model/scan.h"

#include "report/model/caches.h"
#include "report/model/table.h"

#define EVENTS_PER_PROGRESS 16384

struct subscriber {
    const struct pass *pass;
    void *state;
};

struct scan {
    struct trace *trace;
    struct progress *progress;
    uint64_t last_id;
    uint64_t seen;
    bool opened;
    bool in_range;
    struct subscriber subscribers[]; /* the last has no pass */
};

struct scan *scan_new(struct trace *trace, const struct pass *extra, void *state,
                      struct progress *progress)
{
    size_t count = 0;
    struct scan *scan;

    while (passes[count])
        count++;
    scan = g_malloc0(sizeof(*scan) + (count + 2) * sizeof(struct subscriber));
    scan->trace = trace;
    scan->progress = progress;
    for (size_t i = 0; i < count; i++)
        scan->subscribers[i] = (struct subscriber){passes[i], trace->pass_states[i]};
    scan->subscribers[count] = (struct subscriber){extra, state};
    return scan;
}

void scan_free(struct scan *scan)
{
    if (!scan)
        return;
    table_free_values(&scan->trace->blocks);
    table_free_values(&scan->trace->reservations);
    g_free(scan);
}

/* Adds the block to its space's levels with a `sign` of 1, and takes it out with -1. */
static void count_block(const struct block *block, int sign)
{
    struct space *space = block->usage->space;
    uint64_t bytes = (uint64_t)sign * block->bytes, footprint = (uint64_t)sign * block->footprint;

    if (!block->held && !block->locked)
        return;
    if (space->parent) {
        space->parent->now.tensors += bytes;
        return;
    }
    *(block->held ? &space->now.live : &space->now.locked) += bytes;
    if (block->held && !block->pooled)
        space->now.outside += bytes;
    if (block->held && block->usage->has_tensors)
        space->now.segments += bytes;
    if (block->memory == MEMORY_GRAPH)
        space->now.graphs += bytes;
    if (block->memory == MEMORY_SPILLED) {
        space->now.spilled += bytes;
        return;
    }
    space->now.rounding += footprint - bytes;
    space->used_bytes += footprint;
    if (block->bare)
        space->bare_bytes += footprint;
}

static void set_state(struct block *block, bool held, bool locked)
{
    count_block(block, -1);
    block->held = held;
    block->locked = locked;
    count_block(block, 1);
}

static void place_allocation(struct trace *trace, const struct event *event, struct block *block)
{
    struct reservation *reservation = map_get(&trace->reservations, event->ref);

    block->footprint = MAX(event->bytes, event->detail);
    block->bare = !reservation && !(event->flags & EVENT_ARENA);
    if (reservation && !reservation->block) {
        block->footprint = MAX(event->bytes, reservation->bytes);
        block->reservation = reservation;
        reservation->block = block;
    }
    /* A pitched block is the pool's if it lies in plain memory. */
    block->pooled = event->memory == MEMORY_DEVICE || event->memory == MEMORY_PINNED ||
                    event->flags & EVENT_ARENA ||
                    (reservation && reservation->memory == MEMORY_DEVICE);
}

static void open_block(struct change *change)
{
    const struct event *event = change->event;
    struct block *block = g_new(struct block, 1);

    *block = (struct block){
        .id = event->id,
        .address = event->address,
        .bytes = event->bytes,
        .footprint = event->bytes,
        .alloc_ns = event->time_ns,
        .usage = space_usage(change->space, event->stack),
        .memory = event->memory,
    };
    if (!change->space->parent)
        place_allocation(change->trace, event, block);
    table_put(&change->trace->blocks, event->id, block);
    set_state(block, true, false);
    change->block = block;
    change->allocated = true;
}

/* The block that the event names, if the trace has it and it is of the right level. */
static struct block *find_block(const struct change *change, bool tensor)
{
    struct block *block = map_get(&change->trace->blocks, change->event->ref);

    return block && (block->usage->space->class == CLASS_TENSOR) == tensor ? block : NULL;
}

static void close_block(struct change *change, bool tensor)
{
    struct block *block = find_block(change, tensor);

    if (!block || !block->held)
        return;
    set_state(block, false, block->locked);
    change->block = block;
    change->freed = true;
}

static void set_lock(struct change *change, bool locked)
{
    struct block *block = find_block(change, false);

    if (!block || block->locked == locked)
        return;
    set_state(block, block->held, locked);
    if (locked)
        block->lock_ns = change->event->time_ns;
    change->block = block;
}

/* NULL for memory that comes from none of the driver's pools. */
static struct driver_pools *pools_of(struct space *space, enum event_memory memory)
{
    return memory == MEMORY_ASYNC   ? &space->stream_pools
           : memory == MEMORY_GRAPH ? &space->graph_pool
                                    : NULL;
}

static void count_reservation(const struct reservation *reservation, int sign)
{
    struct driver_pools *pools = pools_of(reservation->space, reservation->memory);

    reservation->space->driver_bytes += (uint64_t)sign * reservation->bytes;
    if (pools)
        pools->used += (uint64_t)sign * reservation->bytes;
}

static void open_reservation(const struct change *change)
{
    const struct event *event = change->event;
    struct reservation *reservation = g_new(struct reservation, 1);

    *reservation =
        (struct reservation){event->address, event->bytes, change->space, .memory = event->memory};
    table_put(&change->trace->reservations, event->id, reservation);
    count_reservation(reservation, 1);
    change->space->has_arena |= (event->flags & EVENT_ARENA) != 0;
}

static void close_reservation(struct change *change)
{
    struct reservation *reservation = map_remove(&change->trace->reservations, change->event->ref);

    if (!reservation)
        return;
    change->space = reservation->space;
    count_reservation(reservation, -1);
    if (reservation->block) {
        count_block(reservation->block, -1);
        reservation->block->reservation = NULL;
        reservation->block->bare = true;
        count_block(reservation->block, 1);
    }
    g_free(reservation);
}

/* Only the tensors of device memory are followed. */
static void apply_tensor(struct change *change, enum event_effect effect)
{
    if (change->space->class != CLASS_DEVICE)
        return;
    change->space = space_tensors(change->space);
    if (effect == EFFECT_CLOSES) {
        close_block(change, true);
        return;
    }
    cache_note_tensor(change->trace, change->event,
                      effect == EFFECT_OPENS ? find_block(change, false) : NULL);
    if (effect == EFFECT_OPENS)
        open_block(change);
}

static void apply_sample(const struct change *change)
{
    struct space *space = change->space;

    space->now.others = saturating_sub(change->event->bytes, space->now.reserved);
    if (change->event->detail)
        space->capacity = change->event->detail;
}

static void apply_reserve(const struct change *change)
{
    const struct event *event = change->event;
    struct driver_pools *pools = pools_of(change->space, event->memory);

    if (!pools)
        return;
    uint64_t *reserve = map_get(&pools->reserve_of_pool, event->address);
    if (!reserve)
        table_put(&pools->reserve_of_pool, event->address, reserve = g_new0(uint64_t, 1));
    pools->reserved += event->bytes - *reserve;
    *reserve = event->bytes;
    if (!event->bytes)
        g_free(map_remove(&pools->reserve_of_pool, event->address));
}

static void apply(struct change *change)
{
    const struct event_kind_info *kind = &event_kinds[change->event->kind];
    bool opens = kind->effect == EFFECT_OPENS;

    if (kind->level == LEVEL_SUBALLOCATION)
        apply_tensor(change, kind->effect);
    else if (change->event->kind == EVENT_SAMPLE)
        apply_sample(change);
    else if (change->event->kind == EVENT_RESERVE)
        apply_reserve(change);
    else if (kind->effect == EFFECT_NONE)
        return;
    else if (kind->level == LEVEL_LOCK)
        set_lock(change, opens);
    else if (kind->level == LEVEL_RESERVATION && opens)
        open_reservation(change);
    else if (kind->level == LEVEL_RESERVATION)
        close_reservation(change);
    else if (kind->level == LEVEL_ALLOCATION && opens)
        open_block(change);
    else if (kind->level == LEVEL_ALLOCATION)
        close_block(change, false);
}

/* Where events have been folded, a pool may have shrunk unseen since its last one. */
static uint64_t idle_in(const struct driver_pools *pools, const struct change *change)
{
    const struct event *event = change->event;

    if (!pools->reserved ||
        (event->time_ns <= change->trace->folded_ns && event->kind != EVENT_RESERVE &&
         event_kinds[event->kind].fold != FOLD_FAILURE))
        return 0;
    return saturating_sub(pools->reserved, pools->used);
}

static void update_levels(const struct change *change)
{
    struct space *space = change->space->parent ? change->space->parent : change->space;

    space->now.pool_idle = idle_in(&space->stream_pools, change);
    space->now.graph_idle = idle_in(&space->graph_pool, change);
    space->now.reserved = MAX(space->driver_bytes + space->bare_bytes, space->used_bytes) +
                          space->now.pool_idle + space->now.graph_idle;
    space->now.cached = space->now.reserved - space->used_bytes;
    if (space->tensors)
        space->tensors->now = levels_of_tensors(&space->now);
}

static void take_event(struct scan *scan, const struct event *event)
{
    struct change change = {
        .trace = scan->trace,
        .event = event,
        .space = trace_space(scan->trace, event->memory, event->device),
        .in_range = scan->in_range,
    };
    struct block *block;

    apply(&change);
    block = change.block;
    if (block)
        change.space = block->usage->space;
    update_levels(&change);
    for (const struct subscriber *each = scan->subscribers; each->pass; each++)
        if (each->pass->event && (change.in_range || each->pass->early))
            each->pass->event(&change, each->state);
    if (block && !block->held && !block->locked) {
        if (block->reservation)
            block->reservation->block = NULL;
        g_free(map_remove(&scan->trace->blocks, block->id));
    }
}

static void enter_range(struct scan *scan)
{
    scan->in_range = true;
    for (const struct subscriber *each = scan->subscribers; each->pass; each++)
        if (each->pass->begin)
            each->pass->begin(scan->trace, each->state);
}

static bool visit(const struct event *event, void *data)
{
    struct scan *scan = data;
    struct trace *trace = scan->trace;

    /* A damaged trace must not give two blocks one id. */
    if (event->id <= scan->last_id)
        return true;
    scan->last_id = event->id;
    if (scan->progress && ++scan->seen % EVENTS_PER_PROGRESS == 0)
        progress_update(scan->progress, (double)event->time_ns / ((double)trace->end_ns + 1));
    /* A step is the whole program's, whichever device was current. */
    if (!trace_reads_device(trace, event->device) && event->kind != EVENT_STEP)
        return true;
    if (!scan->in_range && event->time_ns >= trace->since_ns)
        enter_range(scan);
    if (event->time_ns <= trace->until_ns) {
        take_event(scan, event);
        return true;
    }
    for (const struct subscriber *each = scan->subscribers; each->pass; each++)
        if (each->pass->later)
            each->pass->later(trace, event, each->state);
    return true;
}

bool scan_advance(struct scan *scan, GError **error)
{
    for (const struct subscriber *each = scan->subscribers; !scan->opened && each->pass; each++)
        if (each->pass->open && !each->pass->open(scan->trace, each->state, error))
            return false;
    scan->opened = true;
    return reader_scan(scan->trace->reader, scan->last_id, visit, scan, error);
}

bool scan_finish(struct scan *scan, GError **error)
{
    if (!scan->in_range)
        enter_range(scan);
    for (const struct subscriber *each = scan->subscribers; each->pass; each++)
        if (each->pass->end && !each->pass->end(scan->trace, each->state, error))
            return false;
    reader_release_memory(scan->trace->reader);
    return db_check(reader_sql(scan->trace->reader), error);
}
