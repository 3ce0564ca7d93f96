/* Handing out blocks. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "pool/loan.h"

/* No device has this much, and sums of such sizes do not overflow. */
#define ABSURD_BYTES (UINT64_C(1) << 56)

/* One call of pool_alloc(). Slow paths take a copy, so that the fast one keeps it in registers. */
struct attempt {
    struct pool *pool;
    const struct pool_request *request;
    struct record_call *call;
    struct context *context;
    struct account *account;
    struct shelf *shelf; /* NULL: the block will not be cached */
    uint64_t need;
};

static struct shelf *shelf_for(struct context *context, const struct pool_request *request)
{
    if (context->bypassed || request->bytes > BINS_MAX_SIZE || request->flags > CACHED_PINNED_FLAGS)
        return NULL;
    size_t kind = request->memory == MEMORY_PINNED ? 1 + request->flags : 0;
    size_t index = 2 * kind + stands_apart(request->bytes);
    if (!context->shelves[index])
        context->shelves[index] = calloc(1, sizeof(struct shelf));
    return context->shelves[index];
}

/* The best idle block in a state, or NULL. */
static struct block *best_fit(const struct attempt *attempt, enum block_state state)
{
    struct block *block = bins_at_least(&attempt->shelf->bins[state], attempt->need);

    if (block && block->size != attempt->need &&
        (block->arena || block->size > account_largest_fit(attempt->account, attempt->need)))
        return NULL;
    return block;
}

/* Takes a block that work may still touch, if that work is done or can be put before ours. */
SLOW_PATH static struct block *take_unsettled(struct attempt copy, enum block_state state,
                                              enum pool_order order)
{
    struct attempt *attempt = &copy;
    struct pool *pool = attempt->pool;
    const struct pool_backend *backend = pool->backend;
    struct block *newest = best_fit(attempt, state), *block = list_oldest(newest, LIST_BIN);
    void *handle = attempt->request->context, *library = attempt->context->library_stream;
    struct account *device = block ? pool_enter(pool, attempt->context) : NULL;

    if (!device)
        return NULL;
    if (block->size != newest->size)
        block = newest;
    block_leave_state(block);
    attempt->account->slack += block->size - attempt->need; /* as in reserve() */
    device->releasing++;
    pool_unlock(pool);

    int status = block->fence ? backend->fence_query(handle, block->fence)
                              : backend->stream_query(handle, library);
    if (status == POOL_NOT_READY && block->fence && order != POOL_ORDER_HOST)
        status = backend->fence_order(
            handle, block->fence, order == POOL_ORDER_STREAM ? attempt->request->stream : library);

    pool_lock(pool);
    if (!status)
        context_retire_fence(pool, block);
    device->releasing--;
    device_leave(device);
    attempt->account->slack -= block->size - attempt->need;
    if (status) {
        block_enter_state(block, state);
        return NULL;
    }
    return block;
}

static struct block *best_settled_fit(const struct attempt *attempt, enum pool_order order)
{
    struct block *block = order == POOL_ORDER_LIBRARY ? best_fit(attempt, BLOCK_ORDERED) : NULL;

    return block ? block : best_fit(attempt, BLOCK_READY);
}

static struct block *take_idle(struct attempt *attempt, enum pool_order order)
{
    struct pool *pool = attempt->pool;
    struct block *block;

    if (order != POOL_ORDER_LIBRARY && pool_stands_aside(pool, attempt->context))
        return NULL;
    while (!(block = best_settled_fit(attempt, order)) && pool->lent)
        loans_recall(pool);
    if (block) {
        block_leave_idle(block);
        return block;
    }
    block = take_unsettled(*attempt, BLOCK_FENCED, order);
    return block ? block : take_unsettled(*attempt, BLOCK_ORDERED, order);
}

SLOW_PATH static struct block *take_span_slowly(struct attempt attempt, enum pool_order order,
                                                bool *hit)
{
    struct task task = {attempt.pool, attempt.call, attempt.context, attempt.context->arena};
    struct block *span = NULL;

    loans_recall(task.pool);
    if (task.arena) {
        attempt.shelf = &task.arena->shelf;
        span = arena_take_idle(&task, attempt.need, order);
        if (!span && order != POOL_ORDER_HOST)
            span = take_unsettled(attempt, BLOCK_FENCED, order);
    }
    return span ? span : arena_take_more(&task, attempt.need, order, hit);
}

static struct block *take_span(struct attempt attempt, enum pool_order order, bool *hit)
{
    struct arena *arena = attempt.context->arena;
    struct block *span = NULL;

    if (order != POOL_ORDER_LIBRARY && pool_stands_aside(attempt.pool, attempt.context))
        return NULL;
    attempt.need = round_up(attempt.request->bytes, SMALL_STEP);
    if (arena && !arena->lists[BLOCK_FENCED])
        span = span_take_fit(arena, attempt.need, order);
    if (!span)
        span = take_span_slowly(attempt, order, hit);
    if (!span || span_index(attempt.pool, span))
        return span;
    span_put(span, BLOCK_QUARANTINED);
    return NULL;
}

static bool wants_span(const struct attempt *attempt)
{
    const struct context *context = attempt->context;

    return attempt->pool->use_arenas && attempt->pool->caching &&
           attempt->request->memory == MEMORY_DEVICE && !context->bypassed &&
           attempt->request->bytes <= BINS_MAX_SIZE && !(context->arena && context->arena->refused);
}

static int ask_backend(struct attempt *attempt, struct block *block, uint64_t size)
{
    struct pool *pool = attempt->pool;
    const struct pool_request *request = attempt->request;
    /* What is cached must be whole. What is not is asked for exactly, as the program did. */
    uint64_t bytes =
        attempt->shelf && !stands_apart(request->bytes) ? driver_request(size) : request->bytes;

    block->size = size;
    block->extent = bytes;
    pool_unlock(pool);
    record_driver_enter(attempt->call);
    int status = pool->backend->alloc(request->context, request->memory, request->flags, bytes,
                                      &block->address);
    record_driver_leave(attempt->call);
    pool_lock(pool);
    return status;
}

static void emit_out_of_memory(struct attempt *attempt)
{
    const struct pool_request *request = attempt->request;
    struct event event = {.kind = EVENT_OOM,
                          .memory = request->memory,
                          .device = attempt->context->device,
                          .bytes = request->bytes};
    struct account *device;

    if (attempt->call->on && request->memory == MEMORY_DEVICE &&
        (device = device_enter(attempt->context))) {
        pool_unlock(attempt->pool);
        attempt->pool->backend->memory_info(request->context, &event.detail, &event.ref);
        pool_lock(attempt->pool);
        device_leave(device);
    }
    record_emit(attempt->call, event);
}

/* Gets the block's memory from the back end, making room for it if need be. */
static int reserve(struct attempt *attempt, struct block *block)
{
    struct pool *pool = attempt->pool;
    struct account *account = attempt->account;
    bool pinned = block->memory == MEMORY_PINNED;
    uint64_t need = attempt->need;
    uint64_t size = attempt->shelf ? account_new_size(account, need) : need;

    /* A request that can never be met is no reason to trim; the retry below empties the cache. */
    if (!account->capacity || need <= account->capacity)
        trim_account(pool, (struct trimming){attempt->call, attempt->context, account, size, need});

    /* Count the slack from now, so that threads cannot overspend it together. */
    size = attempt->shelf ? account_new_size(account, need) : need;
    account->slack += size - need;
    int status = ask_backend(attempt, block, size);
    account->slack -= size - need;
    if (status == POOL_OUT_OF_MEMORY && size > need)
        status = ask_backend(attempt, block, need);
    if (status == POOL_OUT_OF_MEMORY && (pool->caching || account->idle)) {
        account->next_sample_ns = 0;
        trim_all(pool, attempt->call, pinned ? -1 : account->device, !pinned, pinned, REASON_OOM);
        status = ask_backend(attempt, block, need);
    }
    if (status == POOL_OUT_OF_MEMORY)
        emit_out_of_memory(attempt);
    return status;
}

SLOW_PATH static int take_new(struct attempt copy, struct block **result)
{
    struct attempt *attempt = &copy;
    struct pool *pool = attempt->pool;
    struct block *block = malloc(sizeof(*block)), *stale;

    if (!block)
        return POOL_NO_HOST_MEMORY;
    *block = (struct block){.context = attempt->context,
                            .account = attempt->account,
                            .shelf = attempt->shelf,
                            .memory = attempt->request->memory,
                            .state = BLOCK_MOVING};
    uint64_t start_ns = attempt->call->on ? clock_ns(CLOCK_MONOTONIC) : 0;
    uint64_t generation = attempt->context->generation;
    int status = reserve(attempt, block);
    if (!status && (!generation || attempt->context->generation != generation))
        status = POOL_CONTEXT_GONE;
    if (status) {
        free(block);
        return status;
    }

    /* The back end gave this range again, so a block of ours there was freed behind our back. */
    while ((stale = index_overlapping(pool, block->address, block->extent)) &&
           stale->state != BLOCK_MOVING)
        index_forget(pool, attempt->call, stale);

    if (!index_add(pool, block)) {
        pool_unlock(pool);
        pool->backend->free(attempt->request->context, block->memory, block->address, block->size);
        pool_lock(pool);
        free(block);
        return POOL_NO_HOST_MEMORY;
    }
    if (attempt->call->on) {
        struct event event = block_event(block, EVENT_DRIVER_ALLOC);

        event.bytes = block->size;
        event.detail = clock_ns(CLOCK_MONOTONIC) - start_ns;
        block->driver_event = record_emit(attempt->call, event);
    }
    *result = block;
    return POOL_OK;
}

SLOW_PATH static void announce(const struct pool *pool, const struct record_call *call,
                               struct block *block, bool hit)
{
    annotate_use(pool, block, true);
    if (!call->on)
        return;
    struct live_block live = {.address = block->address,
                              .size = block->bytes,
                              .event = block_alloc_event(block, hit),
                              .pooled = true};
    live.event.id = block->alloc_event = record_emit(call, live.event);
    live_open(LIVE_ALLOCATIONS, &live);
}

/* From the cache or else from the back end. The block is BLOCK_MOVING. */
static int take_any(struct attempt *attempt, enum pool_order order, struct block **result,
                    bool *hit)
{
    struct pool *pool = attempt->pool;
    const struct pool_request *request = attempt->request;
    struct context *context = context_find(pool, request->context);
    struct block *block = NULL;
    int status;

    if (!context && (status = context_get(pool, request->context, &context)))
        return status;
    attempt->context = context;
    attempt->account = request->memory == MEMORY_PINNED ? &pool->pinned : context->account;

    /* What an arena cannot serve is a whole block that is never cached. */
    if (wants_span(attempt))
        block = take_span(*attempt, order, hit);
    if (!block && pool->caching && !wants_span(attempt) &&
        (attempt->shelf = shelf_for(attempt->context, request)))
        block = take_idle(attempt, order);
    *hit = block && (*hit || !block->arena);
    *result = block;
    return block ? POOL_OK : take_new(*attempt, result);
}

static int hand_out(struct attempt *attempt, struct loan *loan, uint64_t *address)
{
    struct pool *pool = attempt->pool;
    const struct pool_request *request = attempt->request;
    /* A fill comes from the host, so nothing may be left to run before it. */
    enum pool_order order = pool->fill ? POOL_ORDER_HOST : request->order;
    struct block *block = loan_recall(pool, loan, request);
    bool hit = true;

    if (!block) {
        struct block *taken;
        int status = take_any(attempt, order, &taken, &hit);

        if (status)
            return status;
        block = taken;
    }
    block->bytes = request->bytes;
    block->need = block->arena ? block->size : attempt->need;
    block->held = true;
    block->alloc_event = 0;
    /* What other threads have freed must not count towards a new peak. */
    if (pool->lent && block->account->need + block->need > block->account->peak)
        loans_recall(pool);
    block_enter_state(block, BLOCK_USED);
    if (attempt->call->on || block->heap)
        announce(pool, attempt->call, block, hit);
    *address = block->address;
    return POOL_OK;
}

SLOW_PATH static int fill(struct pool *pool, const struct pool_request *request, uint64_t address,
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

LOCKED_PATH static int alloc_under_lock(struct pool *pool, struct loan *loan,
                                        const struct pool_request *request, uint64_t *address)
{
    struct record_call call = record_call_begin();
    struct attempt attempt = {
        .pool = pool,
        .request = request,
        .call = &call,
        .need = driver_size(request->bytes < ABSURD_BYTES ? request->bytes : ABSURD_BYTES),
    };

    spinlock_take(&pool->lock);
    int status = hand_out(&attempt, loan, address);
    enum fill_mode mode = pool->fill;
    pool_unlock(pool);
    return status || !mode ? status : fill(pool, request, *address, mode);
}

int pool_alloc(struct pool *pool, const struct pool_request *request, uint64_t *address)
{
    struct loan *loan = loan_of_thread(pool);

    return loan_alloc(loan, request, address) ? POOL_OK
                                              : alloc_under_lock(pool, loan, request, address);
}
