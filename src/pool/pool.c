/* A pool's life, its settings, and pausing it. */
#include <stdlib.h>

#include "pool/core.h"

const struct allocator *const pool_allocators[] = {&blocks_allocator, &arena_allocator, NULL};

struct pool *pool_new(const struct pool_backend *backend, const struct pool_observer *observer,
                      const struct options *options)
{
    static const atomic_bool never;
    static const struct pool_observer nobody = {.active = &never};
    struct pool *pool = aligned_alloc(_Alignof(struct pool), sizeof(*pool));

    if (!pool)
        return NULL;
    *pool = (struct pool){.backend = backend, .observer = observer ? observer : &nobody};
    pool->pinned.device = -1;
    account_set_capacity(&pool->pinned, backend->host_bytes);
    pool_configure(pool, options);
    return pool;
}

void pool_configure(struct pool *pool, const struct options *options)
{
    pool_lock(pool);
    pool->caching = options->pool != POOL_OFF;
    pool->use_arenas = options->pool == POOL_ARENA;
    pool->cache_limit = pool->caching ? options->cache_limit : 0;
    pool->fill = options->fill;
    pool->plain_hits = pool->caching && !pool->fill && !pool->backend->annotator;
    for (struct account *account = &pool->pinned; account; account = account->next)
        account->calm_until_ns = 0;
    pool_unlock(pool);
}

void pool_destroy(struct pool *pool)
{
    EACH_ALLOCATOR (allocator)
        (*allocator)->destroy(pool);
    map_clear(&pool->by_address);
    for (struct context *context; (context = pool->contexts); free(context))
        pool->contexts = context->next;
    for (struct account *account; (account = pool->pinned.next); free(account))
        pool->pinned.next = account->next;
    free(pool);
}

/* A capture may be the first that the pool hears of a context. May drop the lock. */
static struct account *device_of(struct pool *pool, void *handle)
{
    const struct context *context = handle ? context_find(pool, handle) : NULL;
    int device;

    if (context || !handle)
        return context ? context->account : NULL;
    pool_unlock(pool);
    int status = pool->backend->device_of(handle, &device);
    pool_lock(pool);
    return status ? NULL : account_of_device(pool, device);
}

static bool device_is_idle(struct pool *pool, struct account *device)
{
    device->busy_until_ns = 0;
    EACH_CONTEXT (context, pool)
        if (context->account == device && !context->green &&
            !context_is_idle(pool, context, MEMORY_DEVICE))
            return false;
    return true;
}

/* Waits until no other thread is calling the back end for this device. The thread that begins the
 * first pause counts as such a caller while it empties the cache. So a second thread cannot begin
 * its capture, which those frees would destroy, until they are done. */
static void pause_and_collect(struct pool *pool, struct pool_call *call, struct account *device)
{
    struct event gc = {.kind = EVENT_GC, .reason = REASON_CAPTURE, .device = device->device};
    unsigned first = !device->pauses++;

    device->calling += first;
    while (device->calling > first)
        pool_sleep(pool);
    if (!first)
        return;
    /* Programs allocate during a capture, when the cache can hardly give way. But a free waits for
     * the device, and its work may be waiting for this very thread to finish the capture. */
    if (device->idle && device_is_idle(pool, device))
        trim_device(pool, call, device, COLLECT_DEVICE, &gc);
    if (gc.detail)
        report_event(pool, call, gc);
    device_leave(device);
}

struct account *pool_pause(struct pool *pool, void *handle)
{
    struct pool_call call = pool_call_begin(pool);

    pool_lock(pool);
    struct account *device = device_of(pool, handle);
    if (device)
        pool_wait_for_teardowns(pool, device);
    pool->captures++;
    if (device)
        pause_and_collect(pool, &call, device);
    pool_unlock(pool);
    return device;
}

void pool_resume(struct pool *pool, struct account *paused)
{
    pool_lock(pool);
    pool->captures--;
    if (paused)
        paused->pauses--;
    pool_unlock(pool);
}

/* The driver may call back into the program, and so into the pool, from inside a teardown. */
static _Thread_local unsigned own_teardowns;

struct account *pool_begin_teardown(struct pool *pool, void *handle)
{
    pool_lock(pool);
    const struct context *context = context_find(pool, handle);
    struct account *device = context ? context->account : NULL;
    if (device) {
        own_teardowns++;
        pool->teardowns++;
        device->teardowns++;
        device->pauses++;
        while (device->calling)
            pool_sleep(pool);
    }
    pool_unlock(pool);
    return device;
}

void pool_end_teardown(struct pool *pool, struct account *paused)
{
    if (!paused)
        return;
    pool_lock(pool);
    paused->pauses--;
    paused->teardowns--;
    pool->teardowns--;
    pool_unlock(pool);
    own_teardowns--;
}

void pool_wait_for_teardowns(struct pool *pool, const struct account *device)
{
    while (device->teardowns && !own_teardowns)
        pool_sleep(pool);
}
