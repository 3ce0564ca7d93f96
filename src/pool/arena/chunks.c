/* The arena's memory: creating, mapping, unmapping and releasing chunks. Callers have made the
 * arena busy. */
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "pool/arena/arena.h"

/* The first chunk at or above an address. */
static size_t chunk_from(const struct arena *arena, uint64_t address)
{
    size_t low = 0, high = arena->chunk_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (arena->chunks[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t chunks_within(const struct arena *arena, const struct block *span, size_t *first)
{
    uint64_t end = span->address + span->size;
    size_t last = chunk_from(arena, end);

    *first = chunk_from(arena, span->address);
    if (last > *first && arena->chunks[last - 1].address + arena->chunks[last - 1].size > end)
        last--;
    return last - *first;
}

struct event chunk_event(const struct arena *arena, const struct chunk *chunk, enum event_kind kind)
{
    return (struct event){.kind = kind,
                          .memory = MEMORY_DEVICE,
                          .device = arena->whole.account->device,
                          .address = chunk->first_address,
                          .bytes = chunk->size,
                          .ref = chunk->event,
                          .flags = kind == EVENT_DRIVER_ALLOC ? EVENT_ARENA : 0};
}

int chunk_create(const struct task *task, uint64_t size, struct chunk *chunk)
{
    struct account *account = task->context->arena->whole.account;
    uint64_t start_ns = call_clock(task->call);

    chunk->size = size;
    CALL_MAPPER(task, int status, create(account->device, size, &chunk->handle));
    if (status)
        return status;
    account_add(account, (int64_t)size);
    if (size > task->context->arena->largest_chunk)
        task->context->arena->largest_chunk = size;

    struct event event = chunk_event(task->context->arena, chunk, EVENT_DRIVER_ALLOC);
    event.detail = call_clock(task->call) - start_ns;
    chunk->event = report_event(task->pool, task->call, event);
    return POOL_OK;
}

void chunk_release(const struct task *task, const struct chunk *chunk, enum event_reason reason)
{
    struct event event = chunk_event(task->context->arena, chunk, EVENT_DRIVER_FREE);

    /* The event comes first: once it is released, another thread can be given this memory. */
    event.reason = reason;
    account_add(task->context->account, -(int64_t)chunk->size);
    backend_enter(task);
    if (task->call->on)
        task->pool->observer->event(task->call, &event);
    task->pool->backend->mapper->release(chunk->handle, chunk->size);
    backend_leave(task);
}

static bool make_room(struct arena *arena)
{
    if (arena->chunk_count < arena->chunk_room)
        return true;
    size_t room = 2 * arena->chunk_room + 16;
    struct chunk *chunks = reallocarray(arena->chunks, room, sizeof(*chunks));
    if (chunks) {
        arena->chunks = chunks;
        arena->chunk_room = room;
    }
    return chunks;
}

int chunk_map(const struct task *task, struct chunk *chunk, uint64_t address)
{
    struct arena *arena = task->context->arena;
    int status = POOL_NO_HOST_MEMORY;

    if (make_room(arena)) {
        CALL_MAPPER(task, status, map(address, chunk->size, chunk->handle));
    }
    if (status) {
        chunk_release(task, chunk, REASON_NONE);
        return status;
    }
    size_t at = chunk_from(arena, address);
    memmove(arena->chunks + at + 1, arena->chunks + at,
            (arena->chunk_count++ - at) * sizeof(*chunk));
    chunk->address = address;
    arena->chunks[at] = *chunk;
    return POOL_OK;
}

/* If the back end fails at this, it will refuse to map there again, and requests fall back. */
static struct chunk unmap(const struct task *task, size_t at)
{
    struct arena *arena = task->context->arena;
    struct chunk chunk = arena->chunks[at];

    memmove(arena->chunks + at, arena->chunks + at + 1,
            (--arena->chunk_count - at) * sizeof(chunk));
    CALL_MAPPER(task, int status, unmap(chunk.address, chunk.size));
    (void)status;
    return chunk;
}

/* From the smallest span that has one, since large spans are the likeliest to serve as they are. */
static struct block *find_idle(const struct arena *arena, size_t *chunk)
{
    const struct bins *ready = &arena->shelf.bins[BLOCK_READY];
    size_t count;

    for (struct block *list = bins_from(ready, bin_of(arena->granule)); list;
         list = bins_from(ready, bin_of(list->size) + 1)) {
        LIST_EACH (span, list, LIST_BIN) {
            if ((count = chunks_within(arena, span, chunk))) {
                *chunk += count - 1;
                return span;
            }
        }
    }
    return NULL;
}

bool chunk_is_idle(const struct arena *arena)
{
    size_t at;

    return find_idle(arena, &at);
}

bool chunk_take_idle(const struct task *task, struct chunk *chunk)
{
    struct arena *arena = task->context->arena;
    size_t at;
    struct block *span = find_idle(arena, &at);

    if (!span || !span_stock(arena))
        return false;
    struct block *part = span_cut(span, arena->chunks[at].address, arena->chunks[at].size);
    /* An unmap does not wait for work, which a free that owes its wait may have left there. */
    if (context_owes_wait(task->context) &&
        context_wait(task->pool, task->context, MEMORY_DEVICE, true)) {
        span_put(part, BLOCK_QUARANTINED);
        return false;
    }
    *chunk = unmap(task, at);
    span_put(part, BLOCK_HOLE);
    return true;
}

void chunks_drop(const struct task *task, uint64_t address, uint64_t size, enum event_reason reason)
{
    size_t first = chunk_from(task->context->arena, address);

    for (size_t end = chunk_from(task->context->arena, address + size); end > first; end--) {
        struct chunk chunk = unmap(task, end - 1);

        chunk_release(task, &chunk, reason);
    }
}

void chunks_grant_peers(const struct task *task, uint64_t address, uint64_t size, uint64_t devices)
{
    struct arena *arena = task->context->arena;
    int own = arena->whole.account->device;

    for (devices &= ~(arena->unreachable | device_bit(own)); devices; devices &= devices - 1) {
        int device = __builtin_ctzll(devices);

        CALL_MAPPER(task, int status, grant(address, size, device));
        if (status == POOL_UNREACHABLE)
            arena->unreachable |= device_bit(device);
        else if (status)
            MESSAGE_ONCE("device %d could not be given access to the arena of device %d (error "
                         "%d); if it needs that, use --pool blocks",
                         device, own, status);
    }
}
