/* Learning that no work touches the arena's idle spans any more. Spans are taken out while the back
 * end is asked, so that its answer is not applied to any that were freed after the question. */
#include "pool/arena/arena.h"

void ready_ask_fences(const struct task *task, bool all)
{
    const struct pool_backend *backend = task->pool->backend;
    struct block **fenced = &task->context->arena->lists[BLOCK_FENCED], *pending = NULL, *span;
    void *handle = task->context->handle;

    task->context->account->releasing++;
    while ((all || !pending) && (span = list_oldest(*fenced, LIST_GROUP))) {
        span_leave(span);
        pool_unlock(task->pool);
        int status = backend->fence_query(handle, span->fence);
        pool_lock(task->pool);
        if (status) {
            list_push(&pending, LIST_GROUP, span);
        } else {
            context_retire_fence(task->pool, span);
            span_put(span, BLOCK_READY);
        }
    }
    while ((span = pending)) {
        list_remove(&pending, LIST_GROUP, span);
        span_enter(span, BLOCK_FENCED);
        *fenced = span->links[LIST_GROUP].next; /* it is the oldest again */
    }
    task->context->account->releasing--;
}

static void take_out(struct arena *arena, enum block_state state, struct block **list)
{
    for (struct block *span; (span = arena->lists[state]);) {
        span_leave(span);
        list_push(list, LIST_GROUP, span);
    }
}

static void put_back(const struct task *task, struct block *list, enum block_state state)
{
    for (struct block *span; (span = list);) {
        list_remove(&list, LIST_GROUP, span);
        context_retire_fence(task->pool, span);
        span_put(span, state);
    }
}

void ready_ask_stream(const struct task *task)
{
    void *handle = task->context->handle, *stream = task->context->library_stream;
    struct block *list = NULL;

    take_out(task->context->arena, BLOCK_ORDERED, &list);
    if (!list)
        return;
    pool_unlock(task->pool);
    int status = task->pool->backend->stream_query(handle, stream);
    pool_lock(task->pool);
    put_back(task, list, status ? BLOCK_ORDERED : BLOCK_READY);
}

void ready_wait(const struct task *task)
{
    struct block *list = NULL;

    for (enum block_state state = BLOCK_ORDERED; state < BLOCK_IDLE_STATES; state++)
        take_out(task->context->arena, state, &list);
    if (list)
        put_back(task, list,
                 context_wait(task->pool, task->context, MEMORY_DEVICE, true) ? BLOCK_QUARANTINED
                                                                              : BLOCK_READY);
}

bool ready_wait_is_worthwhile(const struct arena *arena)
{
    uint64_t bytes = 0;
    size_t first;

    /* The library's spans have merged already: they count only where they hold a whole chunk. */
    LIST_EACH (span, arena->lists[BLOCK_ORDERED], LIST_GROUP)
        if (span->size >= arena->granule && chunks_within(arena, span, &first))
            return true;
    for (enum block_state state = BLOCK_FENCED; state < BLOCK_IDLE_STATES; state++)
        LIST_EACH (span, arena->lists[state], LIST_GROUP)
            if ((bytes += span->size) >= arena->granule)
                return true;
    return false;
}
