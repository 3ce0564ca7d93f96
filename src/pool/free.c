/* Taking blocks back, and the user's locks on them. */
#include "pool/core.h"

static bool clears_lock(const struct freeing *freeing)
{
    const struct block *block = freeing->block;

    return block->locked && (freeing->release->unlock || block->lock_ends_with_free);
}

size_t freeing_events(const struct freeing *freeing, struct event *events)
{
    const struct block *block = freeing->block;
    size_t count = 0;

    if (clears_lock(freeing)) {
        events[count] = block_event(block, EVENT_UNLOCK);
        events[count++].reason = freeing->unlock_reason;
    }
    if (block->held) {
        events[count] = block_event(block, EVENT_FREE);
        events[count].detail = freeing->waited_ns;
        events[count++].flags = freeing->event_flags |
                                (block->locked && !clears_lock(freeing) ? EVENT_STILL_LOCKED : 0);
    }
    return count;
}

int freeing_wait(const struct task *task, struct freeing *freeing)
{
    uint64_t start_ns = call_clock(task->call);
    int status = context_wait(task->pool, task->context, freeing->block->memory, false);

    freeing->waited = !status;
    freeing->waited_ns = call_clock(task->call) - start_ns;
    return status;
}

/* Clears the flags that the release clears, and reports that. */
static void let_go(const struct task *task, const struct freeing *freeing)
{
    struct block *block = freeing->block;
    struct event events[POOL_ENDING_EVENTS];
    size_t count = task->call->on || block->alloc_event ? freeing_events(freeing, events) : 0;

    if (clears_lock(freeing))
        block->locked = block->lock_ends_with_free = false;
    block->held = false;
    if (!block->locked)
        annotate_use(task->pool, block, false);
    if (count)
        report_block(task->pool, task->call, block, events, count);
}

/* The user's lock keeps the block, but the program still relies on the wait. */
static int free_but_keep(const struct task *task, const struct freeing *freeing)
{
    enum event_memory memory = freeing->block->memory;

    freeing->block->other_streams = freeing->order != POOL_ORDER_LIBRARY;
    let_go(task, freeing);
    /* From here on, another thread may unlock the block and free it. */
    struct account *device = freeing->order == POOL_ORDER_HOST ? device_enter(task->context) : NULL;
    if (!device)
        return POOL_OK;
    int status = context_wait(task->pool, task->context, memory, false);
    device_leave(device);
    return status == POOL_PARTLY_WAITED ? POOL_OK : status;
}

/* Whether the caller takes the wait of this free upon itself. */
static bool wait_is_owed(const struct pool *pool, const struct block *block,
                         const struct pool_release *release, uint8_t *event_flags)
{
    struct context *context = block->context;

    if (!release->owe_wait || block->memory == MEMORY_PINNED || context->peers ||
        context->bypassed || pool->captures || pool->fill ||
        !release->owe_wait(context->handle, event_flags))
        return false;
    context->waits_owed++;
    return true;
}

/* Waits for the work that may touch the block, or leaves a fence that stands for it. */
static int wait_or_fence(const struct task *task, struct freeing *freeing)
{
    struct pool *pool = task->pool;
    struct context *context = task->context;
    void *handle = context->handle;

    /* No fence covers a peer's work. */
    if (freeing->order == POOL_ORDER_HOST ||
        (freeing->order == POOL_ORDER_CONTEXT && context->peers))
        return freeing_wait(task, freeing);
    void *fence = context->spare_count ? context->spare_fences[--context->spare_count] : NULL;
    pool_unlock(pool);
    int status = freeing->order == POOL_ORDER_STREAM
                     ? pool->backend->fence_stream(handle, freeing->release->stream, &fence)
                     : pool->backend->fence_context(handle, &fence);
    pool_lock(pool);
    freeing->block->fence = fence;
    return status;
}

/* A free that may wait is the one chance to trim on a device that is never idle. */
static bool should_wait_and_trim(const struct pool *pool, const struct account *account)
{
    enum event_reason reason;

    return account_excess(account, pool->cache_limit, 0, 0, &reason);
}

/* What work may still touch a BLOCK_MOVING block, once its free has done what its order asks.
 * `entered` says whether the caller is inside device_enter(). */
static enum block_state order_free(const struct task *task, struct freeing *freeing, bool entered,
                                   int *status)
{
    const struct block *block = freeing->block;

    if (!task->pool->backend->wait)
        return BLOCK_READY;
    if (freeing->order == POOL_ORDER_LIBRARY)
        return BLOCK_ORDERED;
    if (!entered)
        return BLOCK_QUARANTINED;
    if (freeing->order != POOL_ORDER_HOST || !freeing->release->owe_wait ||
        should_wait_and_trim(task->pool, block->account) ||
        !wait_is_owed(task->pool, block, freeing->release, &freeing->event_flags))
        *status = wait_or_fence(task, freeing);
    return *status ? BLOCK_QUARANTINED : block->fence ? BLOCK_FENCED : BLOCK_READY;
}

static bool may_cache(const struct pool *pool, const struct block *block, enum pool_order order)
{
    return pool->caching && block->shelf && !block->context->bypassed &&
           !pool_stands_aside(pool, block->context, order);
}

static bool trim_is_due(const struct pool *pool, const struct account *account)
{
    return pool_now(pool) >= account->calm_until_ns;
}

/* For a BLOCK_MOVING block that work may still touch, because its wait or fence has failed. */
static int free_after_failure(const struct task *task, struct freeing *freeing, int status)
{
    struct block *block = freeing->block;

    if (freeing->order == POOL_ORDER_STREAM || status_is_refusal(status)) {
        block_enter_use(block); /* the program still has it */
        return status;
    }
    if (status == POOL_PARTLY_WAITED)
        status = POOL_OK;
    task->context->bypassed |= status != POOL_OK;
    if (!block->allocator->give_back) {
        let_go(task, freeing);
        block->allocator->put(task->pool, block, BLOCK_QUARANTINED);
        return status;
    }
    block_enter_use(block);
    freeing->order = POOL_ORDER_HOST;
    int freed = block->allocator->give_back(task, freeing);
    return status ? status : freed;
}

/* The thread stays inside the device until the block is idle, so that a capture which begins
 * meanwhile waits for it, and finds it in the cache. */
static int free_to_cache(const struct task *task, struct freeing *freeing)
{
    struct block *block = freeing->block;
    struct account *account = block->account, *device = device_enter(task->context);
    int status = POOL_OK;

    block_leave_use(block);
    enum block_state state = order_free(task, freeing, device, &status);
    if (!status) {
        let_go(task, freeing);
        block->allocator->put(task->pool, block, state);
    }
    if (device)
        device_leave(device);
    if (status)
        return free_after_failure(task, freeing, status);
    if (trim_is_due(task->pool, account))
        trim_account(task,
                     (struct trimming){account, .idle = freeing->waited ? task->context : NULL});
    return POOL_OK;
}

static int free_block(struct pool *pool, struct pool_call *call, struct freeing *freeing)
{
    const struct block *block = freeing->block;
    struct task task = {pool, call, block->context};

    freeing->order = block->memory == MEMORY_PINNED ? POOL_ORDER_HOST : freeing->release->order;
    /* A trace that began during this call may have been told of the block, and must see it go. */
    if (block->alloc_event)
        call->on |= *pool->observer->active;
    if (block->locked && !clears_lock(freeing))
        return free_but_keep(&task, freeing);
    /* The owner's free named a stream too, and the block must come after both. */
    if (!block->held && freeing->order != POOL_ORDER_HOST &&
        (freeing->order != POOL_ORDER_LIBRARY || block->other_streams))
        freeing->order = POOL_ORDER_CONTEXT;
    if (block->allocator->give_back && !may_cache(pool, block, freeing->order))
        return block->allocator->give_back(&task, freeing);
    return free_to_cache(&task, freeing);
}

static int refuse(struct pool *pool, const struct pool_call *call, const struct block *block,
                  uint64_t address, enum pool_status status)
{
    report_event(pool, call,
                 (struct event){.kind = EVENT_BAD_FREE,
                                .memory = block->memory,
                                .device = block->context->device,
                                .address = address,
                                .reason = status == POOL_INTERIOR  ? REASON_INTERIOR
                                          : status == POOL_GUARDED ? REASON_ARRAY
                                                                   : REASON_DOUBLE});
    return status;
}

/* The block that starts at an address, or NULL, once this thread may change it. A block with no
 * driver call to wait in its stead also waits for a teardown on its device. Drops the lock. */
static struct block *block_to_change(struct pool *pool, uint64_t address)
{
    struct block *block = map_get(&pool->by_address, address);

    if (block && pool->teardowns && !block->allocator->give_back) {
        pool_wait_for_teardowns(pool, block->account);
        block = map_get(&pool->by_address, address);
    }
    for (; block && block->reporting; block = map_get(&pool->by_address, address))
        pool_sleep(pool);
    return block;
}

static int free_address(struct pool *pool, struct pool_call *call,
                        const struct pool_release *release)
{
    uint64_t address = release->address;
    struct block *block = block_to_change(pool, address);

    if (release->context && (!block || block->context->handle != release->context))
        return POOL_UNKNOWN;
    if (!block) {
        if (!(block = index_containing(pool, address)))
            return POOL_UNKNOWN;
        return refuse(pool, call, block, address, block->bytes ? POOL_INTERIOR : POOL_DOUBLE_FREE);
    }
    if (release->pinned != (block->memory == MEMORY_PINNED))
        return POOL_UNKNOWN;
    if (block->state != BLOCK_USED || !(block->held || release->unlock))
        return refuse(pool, call, block, address, POOL_DOUBLE_FREE);
    if (block->guarded && !release->unguard)
        return refuse(pool, call, block, address, POOL_GUARDED);
    block->guarded = false;
    return free_block(pool, call, &(struct freeing){release, block, .unlock_reason = REASON_FREE});
}

SLOW_PATH static int free_slowly(struct pool *pool, const struct pool_release *release)
{
    struct pool_call call = pool_call_begin(pool);

    pool_lock(pool);
    int status = free_address(pool, &call, release);
    pool_unlock(pool);
    return status;
}

/* Whether free_slowly() would do no more than order this free and make the block idle. */
static bool is_routine(const struct pool *pool, const struct block *block,
                       const struct pool_release *release)
{
    return block->state == BLOCK_USED && !block->reporting && !block->locked && !block->guarded &&
           !block->alloc_event && !block->heap && !release->pinned &&
           block->memory != MEMORY_PINNED && may_cache(pool, block, release->order) &&
           (!release->context || release->context == block->context->handle) &&
           !trim_is_due(pool, block->account);
}

FAST_PATH bool pool_free_at_once(struct pool *pool, const struct pool_release *release)
{
    bool library = release->order == POOL_ORDER_LIBRARY;

    if (!(library || (release->owe_wait && release->order == POOL_ORDER_HOST)) ||
        atomic_load_explicit(pool->observer->active, memory_order_relaxed))
        return false;
    pool_lock(pool);
    struct block *block = map_get(&pool->by_address, release->address);
    bool done = block && is_routine(pool, block, release) &&
                (library || wait_is_owed(pool, block, release, &(uint8_t){0}));
    if (done) {
        block_leave_use(block);
        block->held = false;
        block->allocator->put(pool, block,
                              library && pool->backend->wait ? BLOCK_ORDERED : BLOCK_READY);
    }
    pool_unlock(pool);
    return done;
}

FAST_PATH int pool_free(struct pool *pool, const struct pool_release *release)
{
    return pool_free_at_once(pool, release) ? POOL_OK : free_slowly(pool, release);
}

void pool_guard(struct pool *pool, uint64_t address)
{
    pool_lock(pool);
    struct block *block = map_get(&pool->by_address, address);
    if (block && block->state == BLOCK_USED && block->held)
        block->guarded = true;
    pool_unlock(pool);
}

void pool_end_lock_with_free(struct pool *pool, uint64_t address)
{
    pool_lock(pool);
    struct block *block = map_get(&pool->by_address, address);
    if (block && block->state == BLOCK_USED && block->held && block->locked && !block->guarded)
        block->lock_ends_with_free = true;
    pool_unlock(pool);
}

int pool_set_lock(struct pool *pool, uint64_t address, bool locked, enum event_reason reason)
{
    struct pool_release release = {.address = address, .unlock = true};
    struct pool_call call = pool_call_begin(pool);
    int status = POOL_OK;

    pool_lock(pool);
    struct block *block = block_to_change(pool, address);
    if (!block || block->state != BLOCK_USED) {
        status = POOL_UNKNOWN;
    } else if (!locked && !block->held) {
        status =
            free_block(pool, &call, &(struct freeing){&release, block, .unlock_reason = reason});
    } else if (block->locked != locked) {
        struct event event = block_event(block, locked ? EVENT_LOCK : EVENT_UNLOCK);

        event.reason = reason;
        block->locked = locked;
        block->lock_ends_with_free = false;
        if (call.on)
            report_block(pool, &call, block, &event, 1);
    }
    pool_unlock(pool);
    return status;
}
