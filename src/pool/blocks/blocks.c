/* Entering and removing whole blocks, and the allocator's table. */
#include "pool/blocks/blocks.h"

#include <stdlib.h>

struct block *blocks_overlapping(const struct pool *pool, uint64_t address, uint64_t size)
{
    struct block *block = address_tree_below(&pool->by_range, address + size - 1);

    return block && (block->address >= address || address - block->address < block->extent) ? block
                                                                                            : NULL;
}

bool blocks_add(struct pool *pool, struct block *block)
{
    if (blocks_overlapping(pool, block->address, block->extent) ||
        !address_tree_add(&pool->by_range, block))
        return false;
    if (!map_put(&pool->by_address, block->address, block) || !slab_add(pool, block)) {
        map_remove(&pool->by_address, block->address);
        address_tree_remove(&pool->by_range, block->address);
        return false;
    }
    account_add(block->account, (int64_t)block->size);
    if (pool->backend->annotator && block->shelf && block->memory != MEMORY_PINNED) {
        block->heap = pool->backend->annotator->add_heap(block->address, block->extent);
        if (block->held || block->locked)
            annotate_use(pool, block, true);
    }
    return true;
}

void blocks_remove(struct pool *pool, struct block *block)
{
    if (block->held || block->locked)
        annotate_use(pool, block, false);
    if (block->heap)
        pool->backend->annotator->drop_heap(block->heap);
    block->heap = NULL;
    (block->state == BLOCK_USED ? block_leave_use : block_leave_idle)(block);
    slab_remove(pool, block);
    map_remove(&pool->by_address, block->address);
    address_tree_remove(&pool->by_range, block->address);
    account_add(block->account, -(int64_t)block->size);
}

FAST_PATH static void put(struct pool *pool, struct block *block, enum block_state state)
{
    (void)pool;
    block_enter_idle(block, state);
}

static struct block *find(struct pool *pool, uint64_t address)
{
    return blocks_overlapping(pool, address, 1);
}

static void close_context(const struct task *task, struct block *removed)
{
    (void)task;
    for (struct block *block; (block = removed); free(block))
        list_remove(&removed, LIST_BIN, block);
}

/* Idle blocks in slabs come back as whole slabs, and only from slabs that have nothing in use. */
static int64_t stranded(const struct pool *pool, const struct account *device)
{
    (void)pool;
    return (int64_t)(device->in_slabs - device->used_in_slabs) -
           (int64_t)((device->slabs - device->used_slabs) * SLAB_BYTES);
}

static void destroy(struct pool *pool)
{
    for (struct block *block; (block = address_tree_below(&pool->by_range, UINT64_MAX));) {
        address_tree_remove(&pool->by_range, block->address);
        slab_remove(pool, block);
        free(block);
    }
    map_clear(&pool->slabs);
    for (const struct context *context = pool->contexts; context; context = context->next)
        for (size_t i = 0; i < SHELF_COUNT; i++)
            free(context->shelves[i]);
}

const struct allocator blocks_allocator = {
    .take_idle = blocks_take_idle,
    .take = blocks_take,
    .put = put,
    .give_back = blocks_give_back,
    .remove = blocks_remove,
    .find = find,
    .trim = blocks_trim,
    .collect = blocks_collect,
    .close = close_context,
    .stranded = stranded,
    .destroy = destroy,
};
