/* An arena's life, and the allocator's table. */
#include "pool/arena/arena.h"

#include <stdlib.h>

#include "base/message.h"

/* Addresses cost nothing, and holes too small to use must not exhaust them. */
#define RANGE_PER_CAPACITY 4

/* Makes the arena busy. Forgetting its context, and a full gc, wait for the end. */
static void begin_change(const struct task *task)
{
    task->context->arena->whole.account->releasing++;
    while (task->context->arena->busy)
        pool_sleep(task->pool);
    task->context->arena->busy = true;
    task->context->arena->may_wait = task->context->arena->has_asked = false;
}

static void end_change(const struct task *task)
{
    task->context->arena->busy = false;
    task->context->arena->whole.account->releasing--;
}

bool arena_may_wait(const struct task *task)
{
    struct arena *arena = task->context->arena;

    if (!arena->may_wait && !arena->has_asked)
        arena->may_wait = context_is_idle(task->pool, task->context, MEMORY_DEVICE);
    arena->has_asked = true;
    return arena->may_wait;
}

static int reserve_range(const struct task *task, struct block *whole, uint64_t *granule)
{
    if (!task->pool->backend->mapper)
        return POOL_UNKNOWN;
    CALL_MAPPER(task, int status, granularity(whole->account->device, granule));
    if (status)
        return status;
    whole->size = round_up(whole->account->capacity * RANGE_PER_CAPACITY, *granule);
    CALL_MAPPER(task, status, reserve(whole->size, &whole->address));
    return status;
}

static void open_range(const struct task *task)
{
    struct arena *arena = task->context->arena;
    struct block whole = arena->whole;

    if (!whole.account->capacity || !span_stock(arena))
        return;
    arena->peers = task->pool->devices;
    arena->refused = reserve_range(task, &whole, &arena->granule);
    if (arena->refused) {
        MESSAGE_ONCE("device %d offers no virtual memory for --pool arena; using --pool blocks",
                     whole.account->device);
        return;
    }
    if (task->pool->backend->annotator)
        whole.heap = task->pool->backend->annotator->add_heap(whole.address, whole.size);

    struct block *hole = arena->spare; /* one of two */
    arena->spare = hole->higher;
    *hole = *arena->spare = arena->whole = whole;
    arena->lowest = hole;
    span_enter(hole, BLOCK_HOLE);
}

static struct arena *arena_new(struct context *context)
{
    struct arena *arena = calloc(1, sizeof(*arena));

    if (arena)
        arena->whole = (struct block){.allocator = &arena_allocator,
                                      .context = context,
                                      .account = context->account,
                                      .shelf = &arena->shelf,
                                      .arena = arena,
                                      .state = BLOCK_MOVING,
                                      .memory = MEMORY_DEVICE};
    return arena;
}

static bool serves(const struct pool *pool, const struct context *context,
                   const struct pool_request *request)
{
    return pool->caching && request->memory != MEMORY_PINNED && !context->bypassed &&
           request->bytes <= BINS_MAX_SIZE && !(context->arena && context->arena->refused);
}

/* NULL for NULL, or without host memory. */
static struct block *indexed(struct pool *pool, struct block *span)
{
    if (!span || span_index(pool, span))
        return span;
    span_put(span, BLOCK_QUARANTINED);
    return NULL;
}

/* Fenced spans are asked about first, or they would never merge with their neighbours. */
static struct block *take_idle(struct pool *pool, struct context *context,
                               const struct pool_request *request, enum pool_order order)
{
    struct arena *arena = context->arena;

    if (!arena || arena->lists[BLOCK_FENCED] || pool_stands_aside(pool, context, order))
        return NULL;
    return indexed(pool, span_take_fit(arena, round_up(request->bytes, SMALL_STEP), order));
}

/* A fenced span of just this size, if its work is done or can be put before the request's. */
static struct block *take_fenced(const struct task *task, const struct demand *demand,
                                 uint64_t size)
{
    struct block *newest = bins_at_least(&task->context->arena->shelf.bins[BLOCK_FENCED], size);
    struct block *span = list_oldest(newest, LIST_BIN);

    if (!newest || newest->size != size || demand->order == POOL_ORDER_HOST)
        return NULL;
    if (span->size != size)
        span = newest;
    span_leave(span);
    if (block_make_safe(task, span, demand))
        return span;
    span_enter(span, BLOCK_FENCED);
    return NULL;
}

static struct block *take_or_grow(const struct task *task, uint64_t size, enum pool_order order,
                                  bool *hit)
{
    struct arena *arena = task->context->arena;
    struct account *account = task->context->account;

    ready_ask_fences(task, true);
    if (order != POOL_ORDER_LIBRARY)
        ready_ask_stream(task);
    if (!span_best_fit(arena, size, order) && !account_may_grow(account, size, size) &&
        ready_wait_is_worthwhile(arena) && arena_may_wait(task))
        ready_wait(task);

    struct block *span = span_take_fit(arena, size, order);
    *hit = span;
    /* Do not fill the device on the way to a failure. The back end has the last word. */
    if (span || (int64_t)size > account->available + (int64_t)account->idle)
        return span;
    return arena_grow(task, size, order);
}

/* Makes the context's arena if it has none. Call it inside device_enter(). */
static struct block *take_more(const struct task *task, struct demand *demand, uint64_t size)
{
    struct context *context = task->context;
    struct block *span = NULL;

    if (!context->handle || !(context->arena || (context->arena = arena_new(context))))
        return NULL;
    begin_change(task);
    trim_sample(task, context->account);
    if (!context->arena->whole.size && !context->arena->refused)
        open_range(task);
    if (context->arena->whole.size)
        span = take_or_grow(task, size, demand->order, &demand->hit);
    end_change(task);
    return span;
}

static int take(const struct task *task, struct demand *demand)
{
    struct context *context = task->context;
    uint64_t size = round_up(demand->request->bytes, SMALL_STEP);
    struct block *span = NULL;

    if (pool_stands_aside(task->pool, context, demand->order))
        return POOL_DECLINED;
    struct account *device = device_enter_if_quiet(task->pool, context);
    demand->hit = true;
    if (context->arena && context->arena->lists[BLOCK_FENCED] && device)
        ready_ask_fences(task, false);
    if (context->arena && !(span = span_take_fit(context->arena, size, demand->order)) && device)
        span = take_fenced(task, demand, size);
    if (!span && device)
        span = take_more(task, demand, size);
    if (device)
        device_leave(device);
    return (demand->block = indexed(task->pool, span)) ? POOL_OK : POOL_DECLINED;
}

static void put(struct pool *pool, struct block *span, enum block_state state)
{
    span_unindex(pool, span);
    span_put(span, state);
}

/* Releases idle chunks until the gc event has `bytes`; for UINT64_MAX, all that any wait can free.
 * Without `may_wait`, only if the context is idle. Call it inside device_enter(). */
static void release_chunks(const struct task *task, uint64_t bytes, bool may_wait, struct event *gc)
{
    struct arena *arena = task->context->arena;
    bool all = bytes == UINT64_MAX, waited = all;
    struct chunk chunk;

    if (arena->busy && !all)
        return;
    begin_change(task);
    arena->may_wait = may_wait;
    if (all)
        ready_wait(task);
    while (gc->bytes < bytes && arena->chunk_count) {
        if (chunk_is_idle(arena) && arena_may_wait(task) && chunk_take_idle(task, &chunk)) {
            chunk_release(task, &chunk, REASON_NONE);
            gc->bytes += chunk.size;
            gc->detail++;
        } else if (!waited && !task->context->bypassed && ready_wait_is_worthwhile(arena) &&
                   arena_may_wait(task)) {
            ready_wait(task);
            waited = true;
        } else {
            break;
        }
    }
    end_change(task);
}

static void trim(const struct task *task, struct trimming *trimming)
{
    EACH_CONTEXT (context, task->pool)
        if (context->arena && context->account == trimming->account &&
            trimming->gc.bytes < trimming->excess)
            release_chunks(&(struct task){task->pool, task->call, context}, trimming->excess,
                           context == trimming->idle, &trimming->gc);
}

static void collect(const struct task *task, enum collect what, struct event *gc)
{
    struct arena *arena = task->context->arena;

    if (!arena || !(what & COLLECT_DEVICE))
        return;
    if (!(what & COLLECT_NO_WAIT)) {
        release_chunks(task, UINT64_MAX, true, gc);
        return;
    }
    begin_change(task);
    for (struct chunk chunk; !context_owes_wait(task->context) && chunk_take_idle(task, &chunk);) {
        chunk_release(task, &chunk, REASON_NONE);
        gc->bytes += chunk.size;
        gc->detail++;
    }
    end_change(task);
}

/* Lets every device that the process uses reach the arena. Peer access does not cover virtual
 * memory, and a copy may name memory of another device without it. */
static void add_device(const struct task *task)
{
    struct arena *arena = task->context->arena;

    if (!arena || !(task->pool->devices & ~arena->peers))
        return;
    begin_change(task);
    uint64_t added = task->pool->devices & ~arena->peers;
    for (size_t i = 0; added && i < arena->chunk_count; i++)
        chunks_grant_peers(task, arena->chunks[i].address, arena->chunks[i].size, added);
    arena->peers |= added;
    end_change(task);
}

static void report(const struct task *task, uint64_t last_old_event)
{
    struct arena *arena = task->context->arena;

    if (!arena)
        return;
    begin_change(task);
    for (size_t i = 0; i < arena->chunk_count; i++) {
        struct chunk *chunk = &arena->chunks[i];

        if (chunk->event <= last_old_event)
            chunk->event =
                report_event(task->pool, task->call, chunk_event(arena, chunk, EVENT_DRIVER_ALLOC));
    }
    end_change(task);
}

static void remove_span(struct pool *pool, struct block *span)
{
    annotate_use(pool, span, false);
    block_leave_use(span);
    span_unindex(pool, span);
}

static void free_upwards(struct block *span)
{
    for (struct block *next; span; span = next) {
        next = span->higher;
        free(span);
    }
}

static void free_arena(struct context *context)
{
    struct arena *arena = context->arena;

    span_forget_ranges(arena);
    free_upwards(arena->lowest);
    free_upwards(arena->spare);
    free(arena->chunks);
    free(arena);
    context->arena = NULL;
}

/* Virtual memory outlives its context, so it is given back here. The removed spans need no care:
 * they are still among their neighbours, and are freed with them. */
static void close_arena(const struct task *task, struct block *removed)
{
    struct arena *arena = task->context->arena;

    (void)removed;
    if (!arena)
        return;
    const struct block *whole = &arena->whole;
    for (enum block_state state = 0; state < BLOCK_IDLE_STATES; state++)
        while (arena->lists[state])
            span_leave(arena->lists[state]);
    if (whole->heap)
        task->pool->backend->annotator->drop_heap(whole->heap);
    begin_change(task);
    chunks_drop(task, whole->address, whole->size, REASON_CONTEXT);
    if (whole->size) {
        CALL_MAPPER(task, int status, unreserve(whole->address, whole->size));
        (void)status;
    }
    end_change(task);
    free_arena(task->context);
}

static void destroy(struct pool *pool)
{
    EACH_CONTEXT (context, pool)
        if (context->arena)
            free_arena(context);
}

const struct allocator arena_allocator = {
    .serves = serves,
    .take_idle = take_idle,
    .take = take,
    .put = put,
    .remove = remove_span,
    .find = arena_find,
    .trim = trim,
    .collect = collect,
    .close = close_arena,
    .stranded = arena_stranded,
    .destroy = destroy,
    .add_device = add_device,
    .report = report,
    .each_idle = arena_each_idle,
    .check = arena_check,
};
