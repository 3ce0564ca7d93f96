/* What can be asked about the pool's blocks. */
#include <stdlib.h>

#include "pool/core.h"

struct block *index_containing(struct pool *pool, uint64_t address)
{
    struct block *block = map_get(&pool->by_address, address);

    EACH_ALLOCATOR (allocator)
        if (!block)
            block = (*allocator)->find(pool, address);
    return block;
}

static struct pool_block_info describe(const struct block *block)
{
    return (struct pool_block_info){.address = block->address,
                                    .bytes = block->bytes,
                                    .size = block->size,
                                    .context = block->context->handle,
                                    .device = block->context->device,
                                    .memory = block->memory == MEMORY_PINNED ? MEMORY_PINNED
                                                                             : MEMORY_DEVICE,
                                    .held = block->held,
                                    .locked = block->locked,
                                    .in_arena = block->allocator == &arena_allocator};
}

bool pool_find(struct pool *pool, uint64_t address, struct pool_block_info *info)
{
    pool_lock(pool);
    const struct block *block = index_containing(pool, address);
    if (block)
        *info = describe(block);
    if (block && !block->bytes) {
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
    bool can_share = !block || block->allocator->give_back;
    if (block && can_share && block->state == BLOCK_USED)
        block->shelf = NULL;
    pool_unlock(pool);
    return can_share;
}

static const struct account *find_account(const struct pool *pool, int device)
{
    const struct account *account = pool->pinned.next;

    while (account && account->device != device)
        account = account->next;
    return account;
}

struct pool_usage pool_usage(struct pool *pool, int device)
{
    struct pool_usage usage = {0};

    pool_lock(pool);
    const struct account *account = find_account(pool, device);
    if (account)
        usage = (struct pool_usage){
            .reserved_bytes = account->reserved,
            .reserved_blocks = account->used_blocks + account->idle_blocks,
            .used_bytes = account->reserved - account->idle,
            .used_blocks = account->used_blocks,
            .capacity = account->capacity,
            .peak_used_bytes = account->peak_used,
            .peak_reserved_bytes = account->peak_reserved,
            .hits = account->hits,
            .misses = account->misses,
        };
    pool_unlock(pool);
    return usage;
}

uint64_t pool_pinned_in_use(const struct pool *pool)
{
    return pool->pinned.used_blocks;
}

uint64_t pool_releasable(struct pool *pool, int device)
{
    pool_lock(pool);
    const struct account *account = find_account(pool, device);
    int64_t bytes = account ? (int64_t)account->idle : 0;
    EACH_ALLOCATOR (allocator)
        if (account)
            bytes -= (*allocator)->stranded(pool, account);
    pool_unlock(pool);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

static void add_idle(const struct block *block, void *data)
{
    struct pool_block_info **end = data;

    **end = describe(block);
    (*end)++->bytes = block->size;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct pool_block_info *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

static size_t list_blocks(const struct pool *pool, int device, struct pool_block_info *list)
{
    struct pool_block_info *end = list;
    size_t cursor = 0;

    for (const struct block *block; (block = map_next(&pool->by_address, &cursor));)
        if (block->memory != MEMORY_PINNED && block->context->device == device)
            *end++ = describe(block);
    EACH_CONTEXT (context, pool)
        EACH_ALLOCATOR (allocator)
            if (context->device == device && (*allocator)->each_idle)
                (*allocator)->each_idle(context, add_idle, &end);
    return (size_t)(end - list);
}

int pool_list(struct pool *pool, int device, struct pool_block_info **blocks, size_t *count)
{
    pool_lock(pool);
    const struct account *account = find_account(pool, device);
    struct pool_block_info *list =
        calloc(pool->by_address.count + (account ? account->idle_blocks : 0) + 1, sizeof(*list));
    size_t found = list ? list_blocks(pool, device, list) : 0;
    pool_unlock(pool);
    if (!list)
        return POOL_NO_HOST_MEMORY;
    qsort(list, found, sizeof(*list), compare_addresses);
    *blocks = list;
    *count = found;
    return POOL_OK;
}
