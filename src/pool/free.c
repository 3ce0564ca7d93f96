/* Taking blocks back, and locking them. */
#include <stdlib.h>

#include "base/clock.h"
#include "pool/loan.h"

/* One call of pool_free(), or an unlock that frees. Slow paths take a copy, so that the fast one
 * keeps it in registers. */
struct freeing {
    struct pool *pool;
    const struct pool_release *release;
    struct record_call *call;
    struct loan *loan;
    struct block *block;
    enum event_reason unlock_reason;
    uint64_t waited_ns;
    bool waited;
};

/* The call was not allowed at this moment, and the context has come to no harm. */
static bool is_refusal(int status)
{
    return status == POOL_IN_CALLBACK || status == POOL_IN_CAPTURE;
}

static int wait_for_block(struct freeing *freeing, const struct block *block)
{
    uint64_t start_ns = freeing->call->on ? clock_ns(CLOCK_MONOTONIC) : 0;
    int status = context_wait(freeing->pool, block, false);

    freeing->waited = !status;
    if (freeing->call->on)
        freeing->waited_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    return status;
}

static void emit_lock_change(const struct record_call *call, const struct block *block,
                             enum event_kind kind, enum event_reason reason)
{
    struct event event = block_event(block, kind);

    event.reason = reason;
    record_emit(call, event);
}

SLOW_PATH static void let_go_and_announce(struct freeing copy)
{
    const struct freeing *freeing = &copy;
    struct block *block = freeing->block;

    if (block->locked && freeing->release->unlock) {
        block->locked = false;
        emit_lock_change(freeing->call, block, EVENT_UNLOCK, freeing->unlock_reason);
    }
    if (block->held && freeing->call->on) {
        struct event event = block_event(block, EVENT_FREE);

        live_close(LIVE_ALLOCATIONS, block->address, NULL);
        event.detail = freeing->waited_ns;
        event.flags = block->locked ? EVENT_STILL_LOCKED : 0;
        record_emit(freeing->call, event);
    }
    block->held = false;
    if (!block->locked)
        annotate_use(freeing->pool, block, false);
}

/* Clears the flags that the release clears, with their events. */
static void let_go(const struct freeing *freeing)
{
    struct block *block = freeing->block;

    if (freeing->call->on || block->heap || block->locked)
        let_go_and_announce(*freeing);
    block->held = false;
}

/* The lock keeps the block, but the program still relies on the wait. */
SLOW_PATH static int free_but_keep(struct freeing freeing, enum pool_order order)
{
    struct block copy = *freeing.block; /* another thread may unlock and free it meanwhile */

    freeing.block->other_streams = order != POOL_ORDER_LIBRARY;
    let_go(&freeing);
    struct account *device = order == POOL_ORDER_HOST ? device_enter(copy.context) : NULL;
    if (!device)
        return POOL_OK;
    int status = context_wait(freeing.pool, &copy, false);
    device_leave(device);
    return status == POOL_PARTLY_WAITED ? POOL_OK : status;
}

SLOW_PATH static int free_to_backend(struct freeing copy, enum pool_order order)
{
    struct freeing *freeing = &copy;
    struct pool *pool = freeing->pool;
    const struct pool_release *release = freeing->release;
    struct block *block = freeing->block;
    uint64_t generation = block->context->generation;
    void *handle = block->context->handle;
    bool paused = pool_stands_aside(pool, block->context);
    struct account *device;

    index_remove(pool, block);
    /* The program's own free gets whatever wait the driver gives it. Ours must be sure. */
    if (order != POOL_ORDER_HOST && !release->forward && (device = device_enter(block->context))) {
        wait_for_block(freeing, block);
        device_leave(device);
    }
    pool_unlock(pool);
    record_driver_enter(freeing->call);
    int status = release->forward
                     ? release->forward(block->address, release->stream)
                     : pool->backend->free(handle, block->memory, block->address, block->size);
    record_driver_leave(freeing->call);
    pool_lock(pool);

    /* Refused in a capture or a callback, or for its stream: the program still has the block. After
     * any other error the context is beyond use, and the block is no leak of the program's. */
    if (status && (paused || is_refusal(status) || order == POOL_ORDER_STREAM) &&
        block->context->generation == generation && index_add(pool, block)) {
        block_enter_state(block, BLOCK_USED);
        return status;
    }
    let_go(freeing);
    index_emit_driver_free(freeing->call, block, REASON_NONE);
    free(block);
    return status;
}

/* Waits for the work that may touch the block, or leaves a fence that stands for it. */
static int wait_or_fence(struct freeing *freeing, enum pool_order order)
{
    struct pool *pool = freeing->pool;
    struct block *block = freeing->block;
    struct context *context = block->context;
    void *handle = context->handle;

    /* No fence covers a peer's work. */
    if (order == POOL_ORDER_HOST || (order == POOL_ORDER_CONTEXT && context->peers))
        return wait_for_block(freeing, block);
    void *fence = context->spare_count ? context->spare_fences[--context->spare_count] : NULL;
    pool_unlock(pool);
    int status = order == POOL_ORDER_STREAM
                     ? pool->backend->fence_stream(handle, freeing->release->stream, &fence)
                     : pool->backend->fence_context(handle, &fence);
    pool_lock(pool);
    block->fence = fence;
    return status;
}

/* The last step of a free. */
static void put_away(const struct freeing *freeing, enum block_state state)
{
    struct pool *pool = freeing->pool;
    struct block *block = freeing->block;
    struct context *context = block->context;
    struct account *account = block->account;

    let_go(freeing);
    if (!loan_offer(pool, freeing->loan, block, state)) {
        block_make_idle(pool, block, state);
        trim_account(pool, (struct trimming){freeing->call, context, account,
                                             .idle = freeing->waited ? context : NULL});
    }
}

/* For a block that is BLOCK_MOVING, and that work may still touch. */
SLOW_PATH static int free_after_failure(struct freeing freeing, enum pool_order order, int status)
{
    block_enter_state(freeing.block, BLOCK_USED);
    if (order == POOL_ORDER_STREAM || is_refusal(status))
        return status;
    if (status == POOL_PARTLY_WAITED)
        return free_to_backend(freeing, POOL_ORDER_HOST);
    freeing.block->context->bypassed = true;
    free_to_backend(freeing, POOL_ORDER_HOST);
    return status;
}

static int free_to_cache(struct freeing *freeing, enum pool_order order)
{
    struct pool *pool = freeing->pool;
    struct block *block = freeing->block;
    enum block_state state = BLOCK_READY;

    block_leave_use(block);
    if (pool->backend->wait && order == POOL_ORDER_LIBRARY) {
        state = BLOCK_ORDERED;
    } else if (pool->backend->wait) {
        /* The caller saw no pause, and has held the lock since. */
        struct account *device = device_enter(block->context);
        int status = wait_or_fence(freeing, order);
        device_leave(device);
        if (status)
            return free_after_failure(*freeing, order, status);
        state = block->fence ? BLOCK_FENCED : BLOCK_READY;
    }
    put_away(freeing, state);
    return POOL_OK;
}

/* A span has no other place to go, whatever has become of the cache or the context. */
static int free_span(struct freeing *freeing, enum pool_order order)
{
    struct pool *pool = freeing->pool;
    struct block *span = freeing->block;
    struct context *context = span->context;
    enum block_state state = BLOCK_READY;
    int status = POOL_OK;

    block_leave_use(span);
    if (pool->backend->wait && order == POOL_ORDER_LIBRARY) {
        state = BLOCK_ORDERED;
    } else if (pool->backend->wait) {
        state = BLOCK_QUARANTINED;
        struct account *device = device_enter(context);
        if (device) {
            status = wait_or_fence(freeing, order);
            device_leave(device);
            state = status ? BLOCK_QUARANTINED : span->fence ? BLOCK_FENCED : BLOCK_READY;
        }
    }
    if (status && (order == POOL_ORDER_STREAM || is_refusal(status))) {
        block_enter_state(span, BLOCK_USED);
        return status;
    }
    if (status == POOL_PARTLY_WAITED)
        status = POOL_OK;
    if (status)
        context->bypassed = true;
    put_away(freeing, state);
    return status;
}

static int free_block(struct freeing *freeing)
{
    const struct pool *pool = freeing->pool;
    const struct block *block = freeing->block;
    enum pool_order order =
        block->memory == MEMORY_PINNED ? POOL_ORDER_HOST : freeing->release->order;

    /* A trace that began during this call may have restated the block, and must see it go. */
    if (block->alloc_event)
        freeing->call->on |= record_active;
    if (block->locked && !freeing->release->unlock)
        return free_but_keep(*freeing, order);
    /* The owner's free named a stream too, and the block must come after both. */
    if (!block->held && order != POOL_ORDER_HOST &&
        (order != POOL_ORDER_LIBRARY || block->other_streams))
        order = POOL_ORDER_CONTEXT;
    if (block->arena)
        return free_span(freeing, order);
    if (!pool->caching || !block->shelf || block->context->bypassed ||
        (order != POOL_ORDER_LIBRARY && pool_stands_aside(pool, block->context)))
        return free_to_backend(*freeing, order);
    return free_to_cache(freeing, order);
}

SLOW_PATH static int refuse(struct freeing freeing, const struct block *block,
                            enum pool_status status)
{
    struct event event = block_event(block, EVENT_BAD_FREE);

    event.address = freeing.release->address;
    event.bytes = event.ref = 0;
    event.reason = status == POOL_INTERIOR  ? REASON_INTERIOR
                   : status == POOL_GUARDED ? REASON_ARRAY
                                            : REASON_DOUBLE;
    record_emit(freeing.call, event);
    return status;
}

static int free_address(struct freeing *freeing)
{
    const struct pool_release *release = freeing->release;
    struct block *block = map_get(&freeing->pool->by_address, release->address);

    /* Only its loan knows whether a lent block is held. */
    if (freeing->pool->lent && !(block && block->held)) {
        loans_recall(freeing->pool);
        block = map_get(&freeing->pool->by_address, release->address);
    }
    if (release->context && (!block || block->context->handle != release->context))
        return POOL_UNKNOWN;
    if (!block) {
        block = index_containing(freeing->pool, release->address);
        if (!block)
            return POOL_UNKNOWN;
        return refuse(*freeing, block,
                      block->arena && !block->bytes ? POOL_DOUBLE_FREE : POOL_INTERIOR);
    }
    if (release->pinned != (block->memory == MEMORY_PINNED))
        return POOL_UNKNOWN;
    if (block->state != BLOCK_USED || !(block->held || release->unlock))
        return refuse(*freeing, block, POOL_DOUBLE_FREE);
    if (block->guarded) {
        if (!release->unguard)
            return refuse(*freeing, block, POOL_GUARDED);
        block->guarded = false;
    }
    freeing->block = block;
    return free_block(freeing);
}

/* A span's free has no driver call to wait in its stead. */
SLOW_PATH static void outwait_teardown_of_span(struct pool *pool, uint64_t address)
{
    const struct block *span = map_get(&pool->by_address, address);

    if (span && span->arena)
        pool_outwait_teardowns(pool, span->account);
}

LOCKED_PATH static int free_under_lock(struct pool *pool, struct loan *loan,
                                       const struct pool_release *release)
{
    struct record_call call = record_call_begin();
    struct freeing freeing = {pool, release, &call, loan, .unlock_reason = REASON_FREE};

    spinlock_take(&pool->lock);
    loan_recall(pool, loan, NULL);
    if (pool->use_arenas && pool->teardowns)
        outwait_teardown_of_span(pool, release->address);
    int status = free_address(&freeing);
    pool_unlock(pool);
    return status;
}

int pool_free(struct pool *pool, const struct pool_release *release)
{
    struct loan *loan = loan_of_thread(pool);

    return loan_free(pool, loan, release) ? POOL_OK : free_under_lock(pool, loan, release);
}

void pool_guard(struct pool *pool, uint64_t address)
{
    pool_lock(pool);
    struct block *block = map_get(&pool->by_address, address);
    if (block && block->state == BLOCK_USED && block->held)
        block->guarded = true;
    pool_unlock(pool);
}

int pool_set_lock(struct pool *pool, uint64_t address, bool locked, enum event_reason reason)
{
    struct pool_release release = {.address = address, .unlock = true};
    struct record_call call = record_call_begin();
    struct freeing freeing = {pool, &release, &call, loan_of_thread(pool), .unlock_reason = reason};
    int status = POOL_OK;

    pool_lock(pool);
    struct block *block = freeing.block = map_get(&pool->by_address, address);
    if (!block || block->state != BLOCK_USED) {
        status = POOL_UNKNOWN;
    } else if (!locked && !block->held) {
        status = free_block(&freeing);
    } else if (block->locked != locked) {
        block->locked = locked;
        emit_lock_change(&call, block, locked ? EVENT_LOCK : EVENT_UNLOCK, reason);
    }
    pool_unlock(pool);
    return status;
}
