/* Waiting for the work that may touch memory, asking about it, and the fences that stand for it. */
#include "pool/core.h"

/* A device that was found busy is not asked again for this long. */
#define BUSY_NS (10 * NS_PER_MS)

/* The contexts whose work may touch this memory, besides its owner. Every device can reach pinned
 * memory, and the host writes a reused block at once. */
static uint64_t others_of(const struct context *owner, enum event_memory memory)
{
    return memory == MEMORY_PINNED ? UINT64_MAX : owner->peers;
}

/* Puts a question to each of those. False if one is paused or, with `must_succeed`, gives an error.
 */
static bool ask_others(struct pool *pool, const struct context *owner, uint64_t others,
                       int (*ask)(void *context), bool must_succeed)
{
    bool all = true;

    EACH_CONTEXT (other, pool) {
        struct account *device = other->account;
        void *handle = other->handle;

        if (other == owner || !(other->bit & others) || other->green)
            continue;
        /* The caller has entered the owner's device already, perhaps before a pause. */
        if (device->pauses && device != owner->account) {
            all = false;
            continue;
        }
        device->calling++;
        pool_unlock(pool);
        int status = ask(handle);
        pool_lock(pool);
        device_leave(device);
        /* Another context's fault is not this call's error, and has ended that context's work. */
        all &= !status || !(must_succeed || status == POOL_IN_CAPTURE);
    }
    return all;
}

int context_wait(struct pool *pool, struct context *owner, enum event_memory memory,
                 bool own_accord)
{
    uint64_t others = others_of(owner, memory), owed = owner->waits_owed;
    void *handle = owner->handle;
    int (*wait)(void *) =
        own_accord || pool->captures ? pool->backend->wait_relaxed : pool->backend->wait;

    DEBUG_ASSERT(owner->account->calling);
    if (!wait)
        return POOL_OK;
    bool whole = !others || ask_others(pool, owner, others, wait, false);
    pool_unlock(pool);
    int status = wait(handle);
    pool_lock(pool);
    if (!status && owed > owner->waits_paid)
        owner->waits_paid = owed;
    return status || whole ? status : POOL_PARTLY_WAITED;
}

bool context_is_idle(struct pool *pool, const struct context *owner, enum event_memory memory)
{
    int (*query)(void *) = pool->backend->context_query;
    struct account *device = owner->account;
    void *handle = owner->handle;

    DEBUG_ASSERT(device->calling);
    if (!pool->backend->wait)
        return true;
    if (pool_now(pool) < device->busy_until_ns)
        return false;
    pool_unlock(pool);
    bool idle = !query(handle);
    pool_lock(pool);
    idle = idle && ask_others(pool, owner, others_of(owner, memory), query, true);
    if (!idle)
        device->busy_until_ns = pool_now(pool) + BUSY_NS;
    return idle;
}

static void drop_fence(struct pool *pool, const struct context *context, void *fence)
{
    void *handle = context->handle;

    context->account->releasing++;
    pool_unlock(pool);
    pool->backend->fence_drop(handle, fence);
    pool_lock(pool);
    context->account->releasing--;
}

void context_retire_fence(struct pool *pool, struct block *block)
{
    struct context *context = block->context;
    void *fence = block->fence;

    block->fence = NULL;
    if (fence && context->spare_count < SPARE_FENCES)
        context->spare_fences[context->spare_count++] = fence;
    else if (fence)
        drop_fence(pool, context, fence);
}

void context_drop_fences(struct pool *pool, struct context *context)
{
    while (context->spare_count)
        drop_fence(pool, context, context->spare_fences[--context->spare_count]);
}

bool block_make_safe(const struct task *task, struct block *block, const struct demand *demand)
{
    struct pool *pool = task->pool;
    const struct pool_backend *backend = pool->backend;
    void *handle = demand->request->context, *library = task->context->library_stream;
    void *stream = demand->order == POOL_ORDER_STREAM ? demand->request->stream : library;

    task->context->account->releasing++;
    pool_unlock(pool);
    int status = block->fence ? backend->fence_query(handle, block->fence)
                              : backend->stream_query(handle, library);
    if (status == POOL_NOT_READY && block->fence && demand->order != POOL_ORDER_HOST)
        status = backend->fence_order(handle, block->fence, stream);
    pool_lock(pool);
    if (!status)
        context_retire_fence(pool, block);
    task->context->account->releasing--;
    return !status;
}
