/* The contexts that the pool knows. */
#include <stdlib.h>

#include "pool/core.h"

struct account *account_of_device(struct pool *pool, int device)
{
    struct account **link = &pool->pinned.next;

    while (*link && (*link)->device != device)
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof(**link))))
        (*link)->device = device;
    return *link;
}

static struct context *dead_or_new_context(struct pool *pool)
{
    struct context *context = pool->contexts;

    while (context && (context->handle || context->closing))
        context = context->next;
    if (!context && (context = calloc(1, sizeof(*context)))) {
        context->next = pool->contexts;
        context->bit = context->next && context->next->bit << 1 ? context->next->bit << 1 : 1;
        pool->contexts = context;
    }
    return context;
}

static void add_device(struct pool *pool, int device)
{
    pool->devices |= device_bit(device);
    EACH_CONTEXT (context, pool)
        EACH_ALLOCATOR (allocator)
            if ((*allocator)->add_device && context->handle)
                (*allocator)->add_device(&(struct task){pool, &(struct pool_call){0}, context});
}

int context_get(struct pool *pool, void *handle, struct context **context)
{
    int device;

    if ((*context = context_find(pool, handle)))
        return POOL_OK;
    pool_unlock(pool);
    int status = pool->backend->device_of(handle, &device);
    pool_lock(pool);
    if (!status)
        add_device(pool, device);
    if (status || (*context = context_find(pool, handle)))
        return status;

    struct account *account = account_of_device(pool, device);
    struct context *added = account ? dead_or_new_context(pool) : NULL;
    if (!added)
        return POOL_NO_HOST_MEMORY;
    added->generation = ++pool->generations;
    added->peers = added->waits_owed = added->waits_paid = 0;
    added->device = device;
    added->bypassed = added->green = false;
    added->library_stream = NULL;
    added->account = account;
    added->handle = handle;
    account_sample_soon(account); /* a context takes memory of its own */
    *context = added;
    return POOL_OK;
}

int pool_add_context(struct pool *pool, void *handle)
{
    struct context *context;

    pool_lock(pool);
    int status = context_get(pool, handle, &context);
    pool_unlock(pool);
    return status;
}

int pool_set_library_stream(struct pool *pool, void *handle, void *stream)
{
    struct context *context;

    pool_lock(pool);
    int status = context_get(pool, handle, &context);
    if (!status)
        context->library_stream = stream;
    pool_unlock(pool);
    return status;
}

/* Where a context cannot even be noted, no block is known to be safe to reuse. */
static struct context *context_or_stop_caching(struct pool *pool, void *handle)
{
    struct context *context;
    int status = context_get(pool, handle, &context);

    if (status == POOL_NO_HOST_MEMORY)
        pool->caching = pool->plain_hits = false;
    return status ? NULL : context;
}

void pool_bypass_context(struct pool *pool, void *handle)
{
    pool_lock(pool);
    struct context *context = context_or_stop_caching(pool, handle);
    if (context)
        context->bypassed = true;
    pool_unlock(pool);
}

void pool_add_green_context(struct pool *pool, void *handle)
{
    pool_lock(pool);
    struct context *context = context_or_stop_caching(pool, handle);
    if (context)
        context->bypassed = context->green = true;
    pool_unlock(pool);
}

void pool_add_peer(struct pool *pool, void *owner_handle, void *peer_handle)
{
    pool_lock(pool);
    struct context *owner = context_or_stop_caching(pool, owner_handle);
    struct context *peer = context_or_stop_caching(pool, peer_handle);
    if (owner && peer && owner != peer)
        owner->peers |= peer->bit;
    pool_unlock(pool);
}

bool pool_has_many_contexts(const struct pool *pool)
{
    return pool->generations > 1;
}

const _Atomic uint64_t *pool_watch_generation(struct pool *pool, void *handle)
{
    static const _Atomic uint64_t unknown;
    const struct context *context = context_find(pool, handle);

    return context ? &context->generation : &unknown;
}

uint64_t pool_context_generation(struct pool *pool, void *handle)
{
    /* If it dies and is reused meanwhile, the number is a new one, which is the right answer. */
    return *pool_watch_generation(pool, handle);
}

/* Whether some thread, without the lock, may be working on one of the context's blocks. */
static bool is_busy(const struct pool *pool, const struct context *context)
{
    size_t cursor = 0;

    for (const struct block *block; (block = map_next(&pool->by_address, &cursor));)
        if (block->context == context && (block->state == BLOCK_MOVING || block->reporting))
            return true;
    return context->account->releasing;
}

/* Takes a context's blocks of one allocator out of the pool, into a list. */
static struct block *remove_blocks(struct pool *pool, const struct context *context,
                                   const struct allocator *allocator)
{
    struct block *removed = NULL;
    size_t cursor = 0;

    /* A removal can move a later entry into the slot just read, so read that slot again. */
    for (struct block *block; (block = map_next(&pool->by_address, &cursor));) {
        if (block->context == context && block->allocator == allocator) {
            allocator->remove(pool, block);
            list_push(&removed, LIST_BIN, block);
            cursor--;
        }
    }
    return removed;
}

/* All of the context's blocks leave the pool before the lock is first dropped. */
static void close_context(const struct task *task)
{
    struct pool *pool = task->pool;
    struct context *context = task->context;
    struct block *removed[ALLOCATOR_COUNT];

    for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
        removed[i] = remove_blocks(pool, context, pool_allocators[i]);
    EACH_CONTEXT (other, pool)
        if (pool->generations <= 64)
            other->peers &= ~context->bit;
    context->handle = NULL;
    context->generation = 0;
    context->spare_count = 0; /* they died with it */
    context->closing = true;
    context->account->releasing++;
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
        LIST_EACH (block, removed[i], LIST_BIN)
            report_vanished(pool, task->call, block);
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
        pool_allocators[i]->close(task, removed[i]);
    context->account->releasing--;
    context->closing = false;
}

void pool_forget_context(struct pool *pool, void *handle)
{
    struct pool_call call = pool_call_begin(pool);
    struct context *context;

    pool_lock(pool);
    while ((context = context_find(pool, handle)) && is_busy(pool, context))
        pool_sleep(pool);
    if (context && handle)
        close_context(&(struct task){pool, &call, context});
    pool_unlock(pool);
}
