/* The blocks by address, and what can be asked about them. */
#include <search.h>
#include <stdlib.h>

#include "pool/internal.h"

/* Blocks in the tree never overlap, so "overlaps" can serve as "equal". */
static int compare_ranges(const void *left, const void *right)
{
    const struct block *a = left, *b = right;

    if (a->address < b->address)
        return b->address - a->address < a->extent ? 0 : -1;
    return a->address - b->address < b->extent ? 0 : 1;
}

struct block *index_overlapping(struct pool *pool, uint64_t address, uint64_t size)
{
    struct block range = {.address = address, .extent = size};
    struct block **found = tfind(&range, &pool->by_range, compare_ranges);

    return found ? *found : NULL;
}

struct block *index_containing(struct pool *pool, uint64_t address)
{
    struct block *block = map_get(&pool->by_address, address);

    for (struct context *context = pool->contexts; !block && context; context = context->next) {
        struct arena *arena = context->arena;

        if (arena && address - arena->whole.address < arena->whole.size)
            return (block = span_containing(arena, address)) ? block : &arena->whole;
    }
    return block ? block : index_overlapping(pool, address, 1);
}

bool index_add(struct pool *pool, struct block *block)
{
    struct block **node = tsearch(block, &pool->by_range, compare_ranges);

    if (!node || *node != block)
        return false;
    if (!map_put(&pool->by_address, block->address, block)) {
        tdelete(block, &pool->by_range, compare_ranges);
        return false;
    }
    account_add(block->account, (int64_t)block->size);
    if (pool->backend->annotator && block->shelf && block->memory == MEMORY_DEVICE) {
        block->heap = pool->backend->annotator->add_heap(block->address, block->extent);
        if (block->held || block->locked)
            annotate_use(pool, block, true);
    }
    return true;
}

void index_remove(struct pool *pool, struct block *block)
{
    if (block->held || block->locked)
        annotate_use(pool, block, false);
    if (block->heap)
        pool->backend->annotator->drop_heap(block->heap);
    block->heap = NULL;
    block_leave_state(block);
    map_remove(&pool->by_address, block->address);
    tdelete(block, &pool->by_range, compare_ranges);
    account_add(block->account, -(int64_t)block->size);
}

void index_emit_driver_free(const struct record_call *call, const struct block *block,
                            enum event_reason reason)
{
    struct event event = block_event(block, EVENT_DRIVER_FREE);

    event.bytes = block->size;
    event.ref = block->driver_event;
    event.reason = reason;
    record_emit(call, event);
}

void index_forget(struct pool *pool, const struct record_call *call, struct block *block)
{
    struct event event = block_event(block, EVENT_UNLOCK);

    live_close(LIVE_ALLOCATIONS, block->address, NULL);
    block->guarded = false;
    event.reason = REASON_CONTEXT;
    if (block->locked)
        record_emit(call, event);
    event.kind = EVENT_FREE;
    if (block->held)
        record_emit(call, event);
    if (block->arena) {
        annotate_use(pool, block, false);
        block_leave_state(block);
        span_unindex(pool, block);
        span_put(block, BLOCK_HOLE);
        return;
    }
    index_emit_driver_free(call, block, REASON_CONTEXT);
    index_remove(pool, block);
    free(block);
}

static struct pool_block_info describe(const struct block *block)
{
    return (struct pool_block_info){.address = block->address,
                                    .bytes = block->bytes,
                                    .size = block->size,
                                    .context = block->context->handle,
                                    .device = block->context->device,
                                    .memory = block->memory,
                                    .held = block->held,
                                    .locked = block->locked,
                                    .in_arena = block->arena};
}

bool pool_find(struct pool *pool, uint64_t address, struct pool_block_info *info)
{
    pool_lock(pool);
    const struct block *block = index_containing(pool, address);
    if (block)
        *info = describe(block);
    if (block && block->arena && block == &block->arena->whole) {
        info->address = address;
        info->size = 0;
    }
    pool_unlock(pool);
    return block;
}

bool pool_mark_shared(struct pool *pool, uint64_t address)
{
    pool_lock(pool);
    struct block *block = index_containing(pool, address);
    bool in_arena = block && block->arena;
    if (block && !in_arena && block->state == BLOCK_USED)
        block->shelf = NULL;
    pool_unlock(pool);
    return !in_arena;
}

struct pool_usage pool_usage(struct pool *pool, int device)
{
    struct pool_usage usage = {0};

    pool_lock(pool);
    for (const struct account *account = pool->pinned.next; account; account = account->next)
        if (account->device == device)
            usage = (struct pool_usage){
                .reserved_bytes = account->reserved,
                .reserved_blocks = account->used_blocks + account->idle_blocks,
                .used_bytes = account->reserved - account->idle,
                .used_blocks = account->used_blocks,
                .capacity = account->capacity,
            };
    pool_unlock(pool);
    return usage;
}

uint64_t pool_releasable(struct pool *pool, int device)
{
    uint64_t idle = 0, stranded = 0;

    pool_lock(pool);
    for (const struct context *context = pool->contexts; context; context = context->next) {
        if (context->account->device != device)
            continue;
        idle = context->account->idle;
        stranded += context->arena ? arena_stranded(context->arena) : 0;
    }
    pool_unlock(pool);
    return idle - stranded;
}

/* Describes the idle spans of a device's arenas, or with NULL only counts them. */
static size_t list_idle_spans(const struct pool *pool, int device, struct pool_block_info *list)
{
    size_t found = 0;

    for (const struct context *context = pool->contexts; context; context = context->next) {
        if (!context->arena || context->device != device)
            continue;
        for (enum block_state state = 0; state < BLOCK_IDLE_STATES; state++) {
            LIST_EACH (span, context->arena->lists[state], LIST_AGE) {
                if (list) {
                    list[found] = describe(span);
                    list[found].bytes = span->size;
                }
                found++;
            }
        }
    }
    return found;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct pool_block_info *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

int pool_list(struct pool *pool, int device, struct pool_block_info **blocks, size_t *count)
{
    size_t cursor = 0;

    pool_lock(pool);
    struct pool_block_info *list =
        calloc(pool->by_address.count + list_idle_spans(pool, device, NULL) + 1, sizeof(*list));
    size_t found = list_idle_spans(pool, device, list);
    for (const struct block *block; list && (block = map_next(&pool->by_address, &cursor));)
        if (block->memory == MEMORY_DEVICE && block->context->device == device)
            list[found++] = describe(block);
    pool_unlock(pool);
    if (!list)
        return POOL_NO_HOST_MEMORY;
    qsort(list, found, sizeof(*list), compare_addresses);
    *blocks = list;
    *count = found;
    return POOL_OK;
}
