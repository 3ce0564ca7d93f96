/* Handing out blocks. */
#include <string.h>

#include "pool/core.h"

static const struct allocator *allocator_for(const struct pool *pool, const struct context *context,
                                             const struct pool_request *request)
{
    return pool->use_arenas && arena_allocator.serves(pool, context, request) ? &arena_allocator
                                                                              : &blocks_allocator;
}

static void hand_out(struct block *block, const struct pool_request *request, bool hit)
{
    block->bytes = request->bytes;
    block->memory = request->memory;
    block->held = true;
    block->alloc_event = 0;
    block->account->hits += hit;
    block_enter_use(block);
}

/* What the chosen allocator declines is a whole block that is never cached, unless that allocator
 * has found that it cannot serve this context at all. */
static int take(const struct task *task, struct demand *demand)
{
    struct pool *pool = task->pool;
    int status = allocator_for(pool, task->context, demand->request)->take(task, demand);

    if (status != POOL_DECLINED)
        return status;
    demand->may_cache &= allocator_for(pool, task->context, demand->request) == &blocks_allocator;
    return blocks_allocator.take(task, demand);
}

/* A fill comes from the host, so it must wait for the work of frees that did not. */
static int pay_owed_wait(const struct task *task)
{
    struct account *device;

    if (!context_owes_wait(task->context) || !(device = device_enter(task->context)))
        return POOL_OK;
    int status = context_wait(task->pool, task->context, MEMORY_DEVICE, true);
    device_leave(device);
    return status == POOL_PARTLY_WAITED ? POOL_OK : status;
}

/* Called without the lock. */
static int fill(struct pool *pool, const struct pool_request *request, uint64_t address,
                enum fill_mode mode)
{
    unsigned char value = mode == FILL_ZERO ? 0 : 0xff;

    if (request->memory == MEMORY_PINNED) {
        memset((void *)(uintptr_t)address, value, request->bytes);
        return POOL_OK;
    }
    int status = pool->backend->fill(request->context, address, request->bytes, value);
    if (status)
        pool_free(pool, &(struct pool_release){.address = address});
    return status;
}

SLOW_PATH static int alloc_slowly(struct pool *pool, const struct pool_request *request,
                                  uint64_t *address)
{
    struct pool_call call = pool_call_begin(pool);
    struct task task = {pool, &call};

    pool_lock(pool);
    enum fill_mode mode = pool->fill;
    struct demand demand = {request, mode ? POOL_ORDER_HOST : request->order, pool->caching};
    int status = context_get(pool, request->context, &task.context);
    if (!status && mode)
        status = pay_owed_wait(&task);
    if (!status)
        status = take(&task, &demand);
    if (status) {
        pool_unlock(pool);
        return status;
    }
    struct block *block = demand.block;
    hand_out(block, request, demand.hit);
    block->account->misses += !demand.hit;
    annotate_use(pool, block, true);
    *address = block->address;
    DEBUG_ASSERT(!check_block(pool, block));
    report_alloc_and_unlock(pool, &call, block, demand.hit);
    return mode ? fill(pool, request, *address, mode) : POOL_OK;
}

FAST_PATH bool pool_alloc_at_once(struct pool *pool, const struct pool_request *request,
                                  uint64_t *address)
{
    if (atomic_load_explicit(pool->observer->active, memory_order_relaxed))
        return false;
    pool_lock(pool);
    struct context *context = context_find(pool, request->context);
    struct block *block = NULL;

    if (context && pool->plain_hits)
        block = allocator_for(pool, context, request)
                    ->take_idle(pool, context, request, request->order);
    if (block) {
        hand_out(block, request, true);
        *address = block->address;
    }
    pool_unlock(pool);
    return block;
}

FAST_PATH int pool_alloc(struct pool *pool, const struct pool_request *request, uint64_t *address)
{
    return pool_alloc_at_once(pool, request, address) ? POOL_OK
                                                      : alloc_slowly(pool, request, address);
}
