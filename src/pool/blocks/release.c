/* Giving whole blocks back to the back end. */
#include <stdlib.h>

#include "pool/blocks/blocks.h"

int blocks_give_back(const struct task *task, struct freeing *freeing)
{
    struct pool *pool = task->pool;
    const struct pool_release *release = freeing->release;
    struct block *block = freeing->block;
    uint64_t generation = task->context->generation;
    void *handle = task->context->handle;
    bool paused = pool_stands_aside(pool, task->context, POOL_ORDER_HOST);
    bool observed = task->call->on || block->alloc_event;
    struct event events[POOL_ENDING_EVENTS];
    struct account *device;

    blocks_remove(pool, block);
    /* The program's own free gets whatever wait the driver gives it. Ours must be sure, and so must
     * any free of a block that an earlier owner's work may still touch. */
    if (((freeing->order != POOL_ORDER_HOST && !release->forward) ||
         (context_owes_wait(task->context) && freeing->order == POOL_ORDER_HOST && !paused)) &&
        (device = device_enter(task->context))) {
        freeing_wait(task, freeing);
        device_leave(device);
    }
    size_t count = freeing_events(freeing, events);
    events[count++] = block_event(block, EVENT_DRIVER_FREE);

    backend_enter(task);
    void *token = observed ? pool->observer->freeing(task->call, events, count) : NULL;
    int status = release->forward
                     ? release->forward(block->address, release->stream)
                     : pool->backend->free(handle, block->memory, block->address, block->size);
    backend_leave(task);

    /* Refused in a capture or a callback, or for its stream: the program still has the block. After
     * any other error the context is beyond use, and the block is no leak of the program's. */
    bool kept = status &&
                (paused || status_is_refusal(status) || freeing->order == POOL_ORDER_STREAM) &&
                task->context->generation == generation && blocks_add(pool, block);
    bool intact = true;
    if (observed) {
        pool_unlock(pool);
        intact = pool->observer->freed(token, kept, 0);
        pool_lock(pool);
    }
    if (!kept) {
        free(block);
        return status;
    }
    block_enter_use(block);
    if (!intact) {
        block->driver_event = 0;
        report_anew(pool, &(struct pool_call){.on = task->call->on, .stack = block->alloc_stack},
                    block);
    }
    return status;
}

/* Takes an idle block out of the pool, into a list for release(), and adds it to a gc event. */
static void evict(struct pool *pool, struct block **victims, struct block *block, struct event *gc)
{
    enum block_state state = block->state;

    blocks_remove(pool, block);
    block->state = state;
    list_push(victims, LIST_BIN, block);
    gc->bytes += block->size;
    gc->detail++;
}

static void release_one(const struct task *task, struct block *block, bool known_idle)
{
    const struct pool *pool = task->pool;
    const struct event event = block_event(block, EVENT_DRIVER_FREE);
    void *handle = task->context->handle;

    backend_enter(task);
    if (block->fence)
        pool->backend->fence_drop(handle, block->fence);
    void *token = task->call->on ? pool->observer->freeing(task->call, &event, 1) : NULL;
    uint64_t start_ns = call_clock(task->call);
    pool->backend->free(handle, block->memory, block->address, block->size);
    if (task->call->on)
        pool->observer->freed(token, false, known_idle ? call_clock(task->call) - start_ns : 0);
    backend_leave(task);
}

/* The victims are all of the task's context, whose device the caller has entered. */
static void release(const struct task *task, struct block *victims, bool known_idle)
{
    struct account *device = task->context->account;
    bool waited = false;

    device->releasing++;
    for (struct block *block; (block = victims); free(block)) {
        list_remove(&victims, LIST_BIN, block);
        /* The driver's free is not promised to wait. Pinned blocks have had their wait. */
        if (!waited && block->memory != MEMORY_PINNED &&
            (block->state != BLOCK_READY || context_owes_wait(task->context))) {
            context_wait(task->pool, task->context, block->memory, true);
            waited = true;
        }
        release_one(task, block, known_idle || waited);
    }
    device->releasing--;
}

/* The idle block of an account that is least worth keeping, or NULL. */
static struct block *choose_victim(const struct pool *pool, const struct account *account)
{
    struct victim victim = {0};
    bool pinned = account->device < 0;

    EACH_CONTEXT (context, pool) {
        if (!pinned && context->account != account)
            continue;
        for (size_t i = pinned ? 2 : 0; i < (pinned ? SHELF_COUNT : 2); i++)
            for (size_t state = 0; context->shelves[i] && state < BLOCK_IDLE_STATES; state++)
                account_find_victim(account, &context->shelves[i]->bins[state], &victim);
    }
    return victim.block;
}

/* Releases a block, or learns that its context is idle. False if neither can be done now. */
static bool trim_block(const struct task *task, struct trimming *trimming, struct block *block)
{
    struct task owners = {task->pool, task->call, block->context};
    struct account *device = device_enter_if_quiet(task->pool, owners.context);
    struct block *victims = NULL;

    if (!device)
        return false;
    if (owners.context == trimming->idle) {
        evict(task->pool, &victims, block, &trimming->gc);
        release(&owners, victims, true);
    } else {
        bool idle = context_is_idle(task->pool, owners.context, block->memory);

        trimming->idle = idle ? owners.context : NULL;
    }
    device_leave(device);
    return trimming->idle;
}

/* Other threads may trim or free whenever the lock is dropped, so the excess is asked anew. */
void blocks_trim(const struct task *task, struct trimming *trimming)
{
    enum event_reason reason;
    struct block *block;

    while (trimming->gc.bytes < trimming->excess &&
           account_excess(trimming->account, task->pool->cache_limit, trimming->size,
                          trimming->need, &reason) &&
           (block = choose_victim(task->pool, trimming->account)) &&
           trim_block(task, trimming, block))
        ;
}

void blocks_collect(const struct task *task, enum collect what, struct event *gc)
{
    size_t states = what & COLLECT_NO_WAIT ? BLOCK_READY + 1 : BLOCK_IDLE_STATES;
    struct block *victims = NULL;

    if (what & COLLECT_NO_WAIT && context_owes_wait(task->context))
        return;
    for (size_t i = 0; i < SHELF_COUNT; i++) {
        struct shelf *shelf = task->context->shelves[i];

        if (!shelf || !(what & (i < 2 ? COLLECT_DEVICE : COLLECT_PINNED)))
            continue;
        for (size_t state = 0; state < states; state++)
            for (struct block *block; (block = bins_from(&shelf->bins[state], 0));)
                evict(task->pool, &victims, block, gc);
    }
    release(task, victims, false);
}
