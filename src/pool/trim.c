/* Deciding when idle memory goes back, and having the allocators release it. */
#include "pool/core.h"

#define SAMPLE_PERIOD_NS (100 * NS_PER_MS)

static void sample(const struct task *task)
{
    struct pool *pool = task->pool;
    struct account *account = task->context->account;
    void *handle = task->context->handle;
    uint64_t available, capacity;

    pool_unlock(pool);
    int status = pool->backend->memory_info(handle, &available, &capacity);
    pool_lock(pool);
    if (status)
        return;
    account->available = (int64_t)available;
    account_set_capacity(account, capacity);
    report_event(pool, &(struct pool_call){.on = task->call->on},
                 (struct event){.kind = EVENT_SAMPLE,
                                .device = account->device,
                                .bytes = capacity - available,
                                .detail = capacity});
}

void trim_sample(const struct task *task, struct account *account)
{
    uint64_t now = pool_now(task->pool);

    if (now < account->next_sample_ns)
        return;
    account->next_sample_ns = now + SAMPLE_PERIOD_NS;
    account_advance(account, now);
    if (account->device >= 0 && (task->pool->caching || task->call->on || !account->capacity))
        sample(task);
    account->calm_until_ns = 0;
}

void trim_account(const struct task *task, struct trimming trimming)
{
    struct pool *pool = task->pool;
    struct account *account = trimming.account,
                   *device = device_enter_if_quiet(pool, task->context);
    enum event_reason reason;

    if (!device)
        return;
    trim_sample(task, account);
    trimming.excess =
        account_excess(account, pool->cache_limit, trimming.size, trimming.need, &reason);
    /* The automatic limits bound what a device has reserved, which a hit or a free leaves alone. */
    if (!trimming.excess && !trimming.size && account->idle && account->device >= 0 &&
        pool->cache_limit == CACHE_LIMIT_AUTOMATIC)
        account->calm_until_ns = account->next_sample_ns;
    trimming.gc = (struct event){.kind = EVENT_GC,
                                 .reason = reason,
                                 .device = task->context->device,
                                 .memory = account->device < 0 ? MEMORY_PINNED : MEMORY_DEVICE};
    EACH_ALLOCATOR (allocator)
        if (trimming.gc.bytes < trimming.excess)
            (*allocator)->trim(task, &trimming);
    if (trimming.gc.detail)
        report_event(pool, task->call, trimming.gc);
    device_leave(device);
}

void trim_device(struct pool *pool, struct pool_call *call, struct account *device,
                 enum collect what, struct event *gc)
{
    /* What other threads are releasing must be gone too, before the caller tries again. */
    while (device->releasing)
        pool_sleep(pool);
    DEBUG_ASSERT(!check_pool(pool));
    EACH_CONTEXT (context, pool) {
        if (context->account != device)
            continue;
        EACH_ALLOCATOR (allocator)
            if (context->handle)
                (*allocator)->collect(&(struct task){pool, call, context}, what, gc);
        if (what & COLLECT_DEVICE && !(what & COLLECT_NO_WAIT))
            context_drop_fences(pool, context);
    }
}

uint64_t trim_all(struct pool *pool, struct pool_call *call, int device, enum collect what,
                  enum event_reason reason)
{
    struct event gc = {.kind = EVENT_GC,
                       .reason = reason,
                       .device = device < 0 ? 0 : device,
                       .memory = what & COLLECT_DEVICE ? MEMORY_DEVICE : MEMORY_PINNED};
    bool skipped = false;

    for (struct account *at = pool->pinned.next; at; at = at->next) {
        if (device >= 0 && at->device != device)
            continue;
        pool_wait_for_teardowns(pool, at);
        /* A capture that began on a busy device has left the cache as it was. The driver has let
         * this thread try to allocate, so it will let it free, and the alternative is to fail. */
        bool last_resort = at->pauses && !at->teardowns && reason == REASON_OOM && device >= 0;
        skipped |= at->pauses != 0;
        if (at->pauses && !last_resort)
            continue;
        uint64_t before = gc.detail;
        at->calling++;
        trim_device(pool, call, at, last_resort ? what | COLLECT_NO_WAIT : what, &gc);
        device_leave(at);
        if (gc.detail > before)
            gc.device = at->device;
    }
    if (gc.detail || !skipped)
        report_event(pool, call, gc);
    return gc.bytes;
}

int pool_gc(struct pool *pool, int device, enum event_reason reason, uint64_t *released)
{
    struct pool_call call = pool_call_begin(pool);

    pool_lock(pool);
    uint64_t bytes = trim_all(pool, &call, device, COLLECT_DEVICE | COLLECT_PINNED, reason);
    pool_unlock(pool);
    if (released)
        *released = bytes;
    return POOL_OK;
}

void pool_keep_headroom(struct pool *pool, void *handle)
{
    struct pool_call call = pool_call_begin(pool);

    pool_lock(pool);
    struct context *context = context_find(pool, handle);
    if (context)
        account_sample_soon(context->account);
    if (context && context->account->idle)
        trim_account(&(struct task){pool, &call, context}, (struct trimming){context->account});
    pool_unlock(pool);
}

/* Frees of such memory are not added back, so the estimate errs low until the next sample. */
void pool_note_taken(struct pool *pool, void *handle, uint64_t bytes)
{
    bool look = false;

    pool_lock(pool);
    const struct context *context = context_find(pool, handle);
    if (context) {
        struct account *account = context->account;
        uint64_t now = pool_now(pool);

        account->available -= (int64_t)(bytes < account->capacity ? bytes : account->capacity);
        bool is_short = account_shortfall(account, 0);
        if (is_short)
            account_sample_soon(account);
        look = account->idle && now >= account->busy_until_ns && now >= account->next_sample_ns;
    }
    pool_unlock(pool);
    if (look)
        pool_keep_headroom(pool, handle);
}
