/* An arena's life, and the calls that the rest of the pool makes to it. */
#include <stdlib.h>

#include "base/message.h"
#include "pool/internal.h"

/* Addresses cost nothing, and holes too small to use must not exhaust them. */
#define RANGE_PER_CAPACITY 4

/* Makes the arena busy. Forgetting its context, and a full gc, wait for the end. */
static void begin_change(const struct task *task)
{
    task->arena->whole.account->releasing++;
    while (task->arena->busy)
        pool_doze(task->pool);
    task->arena->busy = true;
    task->arena->may_wait = task->arena->has_asked = false;
}

static void end_change(const struct task *task)
{
    task->arena->busy = false;
    task->arena->whole.account->releasing--;
}

bool arena_may_wait(const struct task *task)
{
    struct arena *arena = task->arena;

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
    struct arena *arena = task->arena;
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
    block_enter_state(hole, BLOCK_HOLE);
}

static struct arena *arena_new(struct context *context)
{
    struct arena *arena = calloc(1, sizeof(*arena));

    if (arena)
        arena->whole = (struct block){.context = context,
                                      .account = context->account,
                                      .shelf = &arena->shelf,
                                      .arena = arena,
                                      .state = BLOCK_MOVING,
                                      .memory = MEMORY_DEVICE};
    return arena;
}

struct block *arena_take_idle(const struct task *task, uint64_t size, enum pool_order order)
{
    struct account *device;

    if (task->arena->lists[BLOCK_FENCED] && (device = pool_enter(task->pool, task->context))) {
        settle_fences(task, false);
        device_leave(device);
    }
    return span_take_fit(task->arena, size, order);
}

static struct block *settle_or_grow(const struct task *task, uint64_t size, enum pool_order order,
                                    bool *hit)
{
    struct arena *arena = task->arena;
    struct account *account = task->context->account;

    settle_fences(task, true);
    if (order != POOL_ORDER_LIBRARY)
        settle_ordered(task);
    if (!span_best_fit(arena, size, order) && !account_may_grow(account, size, size) &&
        settle_is_worthwhile(arena) && arena_may_wait(task))
        settle_all(task);

    struct block *span = span_take_fit(arena, size, order);
    *hit = span;
    /* Do not fill the device on the way to a failure. The back end has the last word. */
    if (span || (int64_t)size > account->available + (int64_t)account->idle)
        return span;
    return arena_grow(task, size, order);
}

struct block *arena_take_more(struct task *task, uint64_t size, enum pool_order order, bool *hit)
{
    struct context *context = task->context;
    struct block *span = NULL;
    struct account *device;

    if (!context->handle || !(context->arena || (context->arena = arena_new(context))) ||
        !(device = pool_enter(task->pool, context)))
        return NULL;
    task->arena = context->arena;
    begin_change(task);
    trim_sample(task->pool, task->call, context, context->account);
    if (!task->arena->whole.size && !task->arena->refused)
        open_range(task);
    if (task->arena->whole.size)
        span = settle_or_grow(task, size, order, hit);
    end_change(task);
    device_leave(device);
    return span;
}

void arena_trim(const struct task *task, uint64_t bytes, bool may_wait, struct event *gc)
{
    bool all = bytes == UINT64_MAX, settled = all;
    struct chunk chunk;

    if (task->arena->busy && !all)
        return;
    begin_change(task);
    task->arena->may_wait = may_wait;
    if (all)
        settle_all(task);
    while (gc->bytes < bytes && task->arena->chunk_count) {
        if (chunk_is_idle(task->arena) && arena_may_wait(task) && chunk_take_idle(task, &chunk)) {
            chunk_release(task, &chunk, REASON_NONE);
            gc->bytes += chunk.size;
            gc->detail++;
        } else if (!settled && !task->context->bypassed && settle_is_worthwhile(task->arena) &&
                   arena_may_wait(task)) {
            settle_all(task);
            settled = true;
        } else {
            break;
        }
    }
    end_change(task);
}

static bool is_idle(const struct block *span)
{
    return span && span->state < BLOCK_IDLE_STATES;
}

/* A gc would merge the idle spans that follow this one. */
static uint64_t stranded_in_run(const struct arena *arena, const struct block *span)
{
    struct block run = {.address = span->address};
    size_t first;

    for (; is_idle(span); span = span->higher)
        run.size += span->size;
    for (size_t count = chunks_within(arena, &run, &first); count; count--)
        run.size -= arena->chunks[first++].size;
    return run.size;
}

uint64_t arena_stranded(const struct arena *arena)
{
    uint64_t bytes = 0;

    for (enum block_state state = 0; state < BLOCK_IDLE_STATES; state++) {
        LIST_EACH (span, arena->lists[state], LIST_AGE) {
            if (!is_idle(span->lower))
                bytes += stranded_in_run(arena, span);
        }
    }
    return bytes;
}

void arena_grant_peers(const struct task *task)
{
    struct arena *arena = task->arena;

    begin_change(task);
    uint64_t added = task->pool->devices & ~arena->peers;
    for (size_t i = 0; added && i < arena->chunk_count; i++)
        chunks_grant_peers(task, arena->chunks[i].address, arena->chunks[i].size, added);
    arena->peers |= added;
    end_change(task);
}

void arena_close(const struct task *task)
{
    struct arena *arena = task->arena;
    const struct block *whole = &arena->whole;

    /* Its fences died with the context. */
    for (enum block_state state = 0; state < BLOCK_IDLE_STATES; state++) {
        for (struct block *span; (span = arena->lists[state]);) {
            block_leave_state(span);
            span_put(span, BLOCK_HOLE);
        }
    }
    if (whole->heap)
        task->pool->backend->annotator->drop_heap(whole->heap);
    begin_change(task);
    chunks_drop(task, whole->address, whole->size, REASON_CONTEXT);
    if (whole->size) {
        CALL_MAPPER(task, int status, unreserve(whole->address, whole->size));
        (void)status;
    }
    end_change(task);
    arena_destroy(arena);
}

static void free_upwards(struct block *span)
{
    for (struct block *next; span; span = next) {
        next = span->higher;
        free(span);
    }
}

void arena_destroy(struct arena *arena)
{
    free_upwards(arena->lowest);
    free_upwards(arena->spare);
    map_clear(&arena->by_anchor);
    free(arena->chunks);
    free(arena);
}
