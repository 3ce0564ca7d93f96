/* Which of the driver's slabs each small block lies in. */
#include <stdlib.h>

#include "pool/blocks/blocks.h"

/* The most blocks that one request looks at or moves. */
#define REACH 64

bool slab_add(struct pool *pool, struct block *block)
{
    if (!pool->backend->packs_slabs || block->memory == MEMORY_PINNED || block->extent > LARGE_FROM)
        return true;
    uint64_t number = block->address / SLAB_BYTES;
    struct slab *slab = map_get(&pool->slabs, number);

    if (!slab) {
        if (!(slab = calloc(1, sizeof(*slab))) || !map_put(&pool->slabs, number, slab)) {
            free(slab);
            return false;
        }
        block->account->slabs++;
    }
    list_push(&slab->blocks, LIST_GROUP, block);
    block->slab = slab;
    block->account->in_slabs += block->size;
    return true;
}

void slab_remove(struct pool *pool, struct block *block)
{
    struct slab *slab = block->slab;

    if (!slab)
        return;
    block->slab = NULL;
    block->account->in_slabs -= block->size;
    list_remove(&slab->blocks, LIST_GROUP, block);
    if (slab->blocks)
        return;
    block->account->slabs--;
    free(map_remove(&pool->slabs, block->address / SLAB_BYTES));
}

/* Puts a block's idle neighbours first in their bins, so that the next requests fill its slab. */
static void prefer_neighbours(struct block *block)
{
    struct block *at = block->links[LIST_GROUP].next;

    for (int left = REACH; left && at != block; left--, at = at->links[LIST_GROUP].next) {
        if (at->state < BLOCK_IDLE_STATES) {
            bins_remove(&at->shelf->bins[at->state], at);
            bins_add(&at->shelf->bins[at->state], at);
        }
    }
}

struct block *slab_choose(struct block *block)
{
    struct block *at = block;

    for (int left = REACH; left && (at = at->links[LIST_BIN].next) != block; left--)
        if (at->slab && at->slab->used && at->size == block->size)
            return at;
    if (account_waste(block->account) > block->account->slack_budget)
        return NULL;
    prefer_neighbours(block);
    return block;
}
