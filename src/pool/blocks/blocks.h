/* The `blocks` allocator: each block is one whole allocation of the back end, and is never split.
 * So whatever the driver says or does about an address stays true. The rules of core.h hold. */
#ifndef GPUHEAP_POOL_BLOCKS_BLOCKS_H
#define GPUHEAP_POOL_BLOCKS_BLOCKS_H

#include "pool/core.h"

/* blocks.c: the books. */

/* Enters a BLOCK_MOVING block. False without host memory, or if another overlaps it. */
bool blocks_add(struct pool *pool, struct block *block);
void blocks_remove(struct pool *pool, struct block *block);
struct block *blocks_overlapping(const struct pool *pool, uint64_t address, uint64_t size);

/* take.c */
struct block *blocks_take_idle(struct pool *pool, struct context *context,
                               const struct pool_request *request, enum pool_order order);
int blocks_take(const struct task *task, struct demand *demand);

/* release.c */
int blocks_give_back(const struct task *task, struct freeing *freeing);
void blocks_trim(const struct task *task, struct trimming *trimming);
void blocks_collect(const struct task *task, enum collect what, struct event *gc);

/* slabs.c. A small block in use keeps its whole slab from the device, even through a gc. The driver
 * alone would have returned an empty slab and packed the next blocks tightly; hits on blocks that
 * lie all over the cache would not. So what such slabs waste counts as slack. */

/* Both do nothing for a block that is in no slab. False without host memory. */
bool slab_add(struct pool *pool, struct block *block);
void slab_remove(struct pool *pool, struct block *block);

/* For an idle block whose slab has nothing in use: it, or a block like it in a slab that has, or
 * NULL if the device can spare no further slab. */
struct block *slab_choose(struct block *block);

#endif
