/* Serving a request with an idle block, or with a new one. */
#include <stdlib.h>

#include "pool/blocks/blocks.h"

/* No device has this much, and sums of such sizes do not overflow. */
#define ABSURD_BYTES (UINT64_C(1) << 56)

/* Where the blocks for such a request are cached, or NULL if they never are. */
static struct shelf **shelf_of(struct context *context, const struct pool_request *request)
{
    size_t kind = request->memory == MEMORY_PINNED ? 1 + request->flags : 0;

    if (context->bypassed || request->bytes > BINS_MAX_SIZE || request->flags > CACHED_PINNED_FLAGS)
        return NULL;
    return &context->shelves[2 * kind + stands_apart(request->bytes)];
}

static void set_need(struct block *block, uint64_t need)
{
    block->need = need;
    if (block->slab)
        block->packed = block->size - need + slab_share(min(need, LARGE_FROM));
}

/* The best idle block in a state, or NULL. */
static struct block *best_fit(struct shelf *shelf, enum block_state state, uint64_t need)
{
    struct block *block = bins_at_least(&shelf->bins[state], need);

    if (!block)
        return NULL;
    uint64_t spare = account_spare_slack(block->account);
    if (!slack_is_allowed(need, block->size - need, spare))
        return NULL;
    return spare < block->account->slack_budget / 2 && block->slab && !block->slab->used
               ? slab_choose(block)
               : block;
}

FAST_PATH struct block *blocks_take_idle(struct pool *pool, struct context *context,
                                         const struct pool_request *request, enum pool_order order)
{
    struct shelf **shelf = shelf_of(context, request);
    uint64_t need = driver_size(request->bytes);

    if (!shelf || !*shelf || pool_stands_aside(pool, context, order))
        return NULL;
    struct block *block =
        order == POOL_ORDER_LIBRARY ? best_fit(*shelf, BLOCK_ORDERED, need) : NULL;
    if (!block && !(block = best_fit(*shelf, BLOCK_READY, need)))
        return NULL;
    block_leave_idle(block);
    if (block->need != need)
        set_need(block, need);
    return block;
}

/* Takes a block that work may still touch, if that work is done or can be put before ours. The
 * oldest of its size is the likeliest to be done. */
static struct block *take_pending(const struct task *task, const struct demand *demand,
                                  struct shelf *shelf, enum block_state state)
{
    uint64_t need = driver_size(demand->request->bytes);
    struct block *newest = best_fit(shelf, state, need), *block = list_oldest(newest, LIST_BIN);
    struct account *device = block ? device_enter_if_quiet(task->pool, task->context) : NULL;

    if (!device)
        return NULL;
    if (block->size != newest->size)
        block = newest;
    block_leave_idle(block);
    block->account->promised_slack += block->size - need;
    bool safe = block_make_safe(task, block, demand);
    block->account->promised_slack -= block->size - need;
    device_leave(device);
    if (safe)
        set_need(block, need);
    else
        block_enter_idle(block, state);
    return safe ? block : NULL;
}

/* Sets `ns` to the time that the back end took. */
static int ask_backend(const struct task *task, const struct pool_request *request,
                       struct block *block, uint64_t size, uint64_t *ns)
{
    enum event_memory memory = request->memory == MEMORY_PINNED ? MEMORY_PINNED : MEMORY_DEVICE;

    /* What is cached must be whole. What is not is asked for exactly, as the program did. */
    block->extent =
        block->shelf && !stands_apart(request->bytes) ? driver_request(size) : request->bytes;
    block->size = size;
    block->bin = bin_of(size);
    backend_enter(task);
    *ns = call_clock(task->call);
    int status = task->pool->backend->alloc(request->context, memory, request->flags, block->extent,
                                            &block->address);
    *ns = call_clock(task->call) - *ns;
    backend_leave(task);
    return status;
}

static void report_out_of_memory(const struct task *task, const struct pool_request *request)
{
    struct event event = {.kind = EVENT_OOM,
                          .memory = request->memory,
                          .device = task->context->device,
                          .bytes = request->bytes};
    struct account *device;

    if (task->call->on && request->memory != MEMORY_PINNED &&
        (device = device_enter(task->context))) {
        pool_unlock(task->pool);
        task->pool->backend->memory_info(request->context, &event.detail, &event.ref);
        pool_lock(task->pool);
        device_leave(device);
    }
    report_event(task->pool, task->call, event);
}

/* Gets the block's memory from the back end, making room for it if need be. */
static int reserve(const struct task *task, const struct pool_request *request, struct block *block,
                   uint64_t *ns)
{
    struct account *account = block->account;
    bool pinned = block->memory == MEMORY_PINNED;
    uint64_t need = block->need;
    bool grows = block->shelf && account_sees_growth(block->shelf, need);
    uint64_t size = grows ? account_size_to_grow_in(account, need) : need;

    /* A request that can never be met is no reason to trim; the retry below empties the cache. */
    if (!account->capacity || need <= account->capacity)
        trim_account(task, (struct trimming){account, size, need});

    /* Count the slack from now, so that threads cannot overspend it together. */
    size = grows ? account_size_to_grow_in(account, need) : need;
    account->promised_slack += size - need;
    int status = ask_backend(task, request, block, size, ns);
    account->promised_slack -= size - need;
    if (status == POOL_OUT_OF_MEMORY && size > need)
        status = ask_backend(task, request, block, need, ns);
    if (status == POOL_OUT_OF_MEMORY && (task->pool->caching || account->idle)) {
        account_sample_soon(account);
        trim_all(task->pool, task->call, pinned ? -1 : account->device,
                 pinned ? COLLECT_PINNED : COLLECT_DEVICE, REASON_OOM);
        status = ask_backend(task, request, block, need, ns);
    }
    if (status == POOL_OUT_OF_MEMORY)
        report_out_of_memory(task, request);
    return status;
}

/* The back end gave this range again, so any block of ours there was freed behind our back. */
static void drop_stale(const struct task *task, const struct block *block)
{
    struct block *stale;

    while ((stale = blocks_overlapping(task->pool, block->address, block->extent)) &&
           stale->state != BLOCK_MOVING && !stale->reporting) {
        blocks_remove(task->pool, stale);
        report_vanished(task->pool, task->call, stale);
        free(stale);
    }
}

/* Enters a block that the back end has just given, unless its context has died meanwhile. */
static int enter_new(const struct task *task, const struct pool_request *request,
                     struct block *block, uint64_t generation)
{
    struct pool *pool = task->pool;

    if (generation && task->context->generation == generation)
        drop_stale(task, block);
    if (!generation || task->context->generation != generation)
        return POOL_CONTEXT_GONE;
    if (blocks_add(pool, block))
        return POOL_OK;
    pool_unlock(pool);
    pool->backend->free(request->context, block->memory, block->address, block->size);
    pool_lock(pool);
    return POOL_NO_HOST_MEMORY;
}

static int take_new(const struct task *task, struct demand *demand, struct shelf *shelf)
{
    const struct pool_request *request = demand->request;
    uint64_t generation = task->context->generation, ns;
    struct block *block = malloc(sizeof(*block));

    if (!block)
        return POOL_NO_HOST_MEMORY;
    *block = (struct block){
        .allocator = &blocks_allocator,
        .context = task->context,
        .account = request->memory == MEMORY_PINNED ? &task->pool->pinned : task->context->account,
        .shelf = shelf,
        .bytes = request->bytes,
        .need = driver_size(request->bytes < ABSURD_BYTES ? request->bytes : ABSURD_BYTES),
        .memory = request->memory,
        .state = BLOCK_MOVING};
    int status = reserve(task, request, block, &ns);
    uint64_t slack = status ? 0 : block->size - block->need;
    struct account *account = block->account;

    account->promised_slack += slack;
    if (!status)
        status = enter_new(task, request, block, generation);
    if (status) {
        free(block);
    } else {
        struct event event = block_event(block, EVENT_DRIVER_ALLOC);

        event.detail = ns;
        set_need(block, block->need);
        block->driver_event = report_event(task->pool, task->call, event);
        demand->block = block;
    }
    account->promised_slack -= slack;
    return status;
}

int blocks_take(const struct task *task, struct demand *demand)
{
    struct shelf **place = demand->may_cache ? shelf_of(task->context, demand->request) : NULL;

    if (place && !*place)
        *place = calloc(1, sizeof(**place));
    struct shelf *shelf = place ? *place : NULL;
    struct block *block = NULL;

    if (shelf && !pool_stands_aside(task->pool, task->context, demand->order)) {
        block = blocks_take_idle(task->pool, task->context, demand->request, demand->order);
        if (!block && !(block = take_pending(task, demand, shelf, BLOCK_FENCED)))
            block = take_pending(task, demand, shelf, BLOCK_ORDERED);
    }
    demand->block = block;
    demand->hit = block;
    return block ? POOL_OK : take_new(task, demand, shelf);
}
