/* Telling the observer of blocks. */
#include "pool/core.h"

struct event block_event(const struct block *block, enum event_kind kind)
{
    bool reservation = kind == EVENT_DRIVER_ALLOC || kind == EVENT_DRIVER_FREE;
    uint64_t ref = reservation || kind == EVENT_ALLOC ? block->driver_event : block->alloc_event;

    /* A reservation serves pitched and plain requests alike. */
    return (struct event){.kind = kind,
                          .memory = reservation && block->memory == MEMORY_PITCHED ? MEMORY_DEVICE
                                                                                   : block->memory,
                          .device = block->context->device,
                          .address = block->address,
                          .bytes = reservation ? block->size : block->bytes,
                          .ref = kind == EVENT_DRIVER_ALLOC ? 0 : ref};
}

static bool is_reservation(const struct block *block)
{
    return block->allocator->give_back;
}

static struct event alloc_event(const struct block *block, bool hit)
{
    struct event event = block_event(block, EVENT_ALLOC);

    event.detail = block->size;
    event.flags = (hit ? EVENT_CACHE_HIT : 0) | (is_reservation(block) ? 0 : EVENT_ARENA);
    return event;
}

uint64_t report_event(struct pool *pool, const struct pool_call *call, struct event event)
{
    if (!call->on)
        return 0;
    pool_unlock(pool);
    uint64_t id = pool->observer->event(call, &event);
    pool_lock(pool);
    return id;
}

static void set_reporting(struct block *block, bool reporting)
{
    DEBUG_ASSERT(block->reporting != reporting);
    atomic_store_explicit(&block->reporting, reporting, memory_order_release);
}

void report_block(struct pool *pool, const struct pool_call *call, struct block *block,
                  const struct event *events, size_t count)
{
    set_reporting(block, true);
    pool_unlock(pool);
    for (size_t i = 0; i < count; i++)
        pool->observer->event(call, &events[i]);
    pool_lock(pool);
    set_reporting(block, false);
}

void report_alloc_and_unlock(struct pool *pool, const struct pool_call *call, struct block *block,
                             bool hit)
{
    if (!call->on) {
        pool_unlock(pool);
        return;
    }
    struct event event = alloc_event(block, hit);

    block->alloc_stack = call->stack;
    set_reporting(block, true);
    pool_unlock(pool);
    /* This write needs no lock: other threads read `alloc_event` only after `reporting`. */
    block->alloc_event = pool->observer->event(call, &event);
    set_reporting(block, false);
}

static void report_use(struct pool *pool, const struct pool_call *call, struct block *block)
{
    block->alloc_event = report_event(pool, call, alloc_event(block, false));

    struct event lock = block_event(block, EVENT_LOCK), let_go = block_event(block, EVENT_FREE);
    lock.reason = REASON_EXPLICIT;
    let_go.flags = EVENT_STILL_LOCKED;
    if (block->locked)
        report_event(pool, call, lock);
    if (!block->held)
        report_event(pool, call, let_go);
}

void report_anew(struct pool *pool, const struct pool_call *call, struct block *block)
{
    set_reporting(block, true);
    if (is_reservation(block) && !block->driver_event)
        block->driver_event = report_event(pool, call, block_event(block, EVENT_DRIVER_ALLOC));
    if (block->state == BLOCK_USED)
        report_use(pool, call, block);
    set_reporting(block, false);
}

void report_vanished(struct pool *pool, const struct pool_call *call, struct block *block)
{
    struct event events[POOL_ENDING_EVENTS];
    size_t count = 0;

    if (block->locked)
        events[count++] = block_event(block, EVENT_UNLOCK);
    if (block->held)
        events[count++] = block_event(block, EVENT_FREE);
    if (is_reservation(block))
        events[count++] = block_event(block, EVENT_DRIVER_FREE);
    for (size_t i = 0; i < count; i++)
        events[i].reason = REASON_CONTEXT;
    if (call->on || block->alloc_event)
        report_block(pool, call, block, events, count);
    block->held = block->locked = block->guarded = false;
}

/* Returns whether it has reported the block. */
static bool report_if_old(struct pool *pool, const struct pool_call *call, struct block *block,
                          uint64_t last_old_event)
{
    enum block_state state = block->state;

    /* Another thread is at work on it, in a call that may be too old to say how that ends. */
    if (state == BLOCK_MOVING || block->reporting ||
        (state == BLOCK_USED ? block->alloc_event : block->driver_event) > last_old_event)
        return false;
    if (block->driver_event <= last_old_event)
        block->driver_event = 0;
    if (state != BLOCK_USED)
        block_leave_idle(block);
    report_anew(pool, call, block);
    if (state != BLOCK_USED)
        block_enter_idle(block, state);
    return state == BLOCK_USED ? block->alloc_event : block->driver_event;
}

/* The table may change whenever the lock is dropped, so it is walked until nothing in it is old. */
static void report_blocks(struct pool *pool, const struct pool_call *call, bool held,
                          uint64_t last_old_event)
{
    for (bool again = true; again;) {
        size_t cursor = 0;

        again = false;
        for (struct block *block; (block = map_next(&pool->by_address, &cursor));)
            again |= block->held == held && report_if_old(pool, call, block, last_old_event);
    }
}

void pool_report_existing(struct pool *pool, uint64_t last_old_event)
{
    struct pool_call call = pool_call_begin(pool);

    if (!call.on)
        return;
    pool_lock(pool);
    EACH_CONTEXT (context, pool)
        EACH_ALLOCATOR (allocator)
            if ((*allocator)->report && context->handle)
                (*allocator)->report(&(struct task){pool, &call, context}, last_old_event);
    /* A block that only its lock keeps is live for a moment, which must not add to the rest. */
    report_blocks(pool, &call, false, last_old_event);
    report_blocks(pool, &call, true, last_old_event);
    pool_unlock(pool);
}
