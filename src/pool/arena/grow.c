/* Mapping more of the arena, for a request that no idle span serves. */
#include "pool/arena/arena.h"

/* What lies just below a hole and can be the start of the request, or NULL. */
static struct block *tail_of(const struct block *hole, enum pool_order order)
{
    return hole->lower && state_serves(hole->lower->state, order) ? hole->lower : NULL;
}

/* The hole that needs least mapped, and among those the smallest. `spare` is for the last chunk,
 * which can reach past the request. */
static struct block *choose_hole(const struct arena *arena, uint64_t size, uint64_t spare,
                                 enum pool_order order, uint64_t *missing)
{
    struct block *best = NULL;

    LIST_EACH (hole, arena->lists[BLOCK_HOLE], LIST_GROUP) {
        const struct block *tail = tail_of(hole, order);
        uint64_t lacks = tail && tail->size < size ? size - tail->size : size;

        if (hole->size >= lacks + spare &&
            (!best || lacks < *missing || (lacks == *missing && hole->size < best->size))) {
            best = hole;
            *missing = lacks;
        }
    }
    return best;
}

/* An unmapped chunk for a request that still lacks `missing` bytes. */
static bool find_chunk(const struct task *task, uint64_t size, uint64_t missing, uint64_t usual,
                       struct chunk *chunk)
{
    uint64_t granule = task->context->arena->granule;
    uint64_t least = missing < usual ? round_up(missing, granule) : usual;

    if (!account_may_grow(task->context->account, missing > usual ? missing : usual, size) &&
        chunk_is_idle(task->context->arena) && arena_may_wait(task) && chunk_take_idle(task, chunk))
        return true;
    if (!chunk_create(task, usual, chunk))
        return true;
    return chunk_take_idle(task, chunk) || (least < usual && !chunk_create(task, least, chunk));
}

/* Maps at least `missing` bytes from an address, and returns how many; on failure, none. */
static uint64_t fill(const struct task *task, uint64_t address, uint64_t size, uint64_t missing,
                     uint64_t usual)
{
    uint64_t mapped = 0;
    int status = POOL_OK;

    while (!status && mapped < missing) {
        struct chunk chunk = {.first_address = address + mapped};

        status = find_chunk(task, size, missing - mapped, usual, &chunk)
                     ? chunk_map(task, &chunk, address + mapped)
                     : POOL_OUT_OF_MEMORY;
        mapped += status ? 0 : chunk.size;
    }
    if (!status) {
        CALL_MAPPER(task, status, grant(address, mapped, task->context->device));
    }
    if (!status)
        chunks_grant_peers(task, address, mapped, task->context->arena->peers);
    if (!status && span_stock(task->context->arena))
        return mapped;
    chunks_drop(task, address, mapped, REASON_NONE);
    return 0;
}

/* Splits a moving span, whose rest takes a state. */
static void shorten(struct block *span, uint64_t size, enum block_state state)
{
    if (size < span->size)
        span_put(span_split(span, size), state);
}

struct block *arena_grow(const struct task *task, uint64_t size, enum pool_order order)
{
    struct arena *arena = task->context->arena;
    uint64_t usual = round_up(account_chunk_size(task->context->account, size), arena->granule);
    uint64_t spare = usual > arena->largest_chunk ? usual : arena->largest_chunk, missing = 0;
    struct block *span = choose_hole(arena, size, spare, order, &missing);

    if (!span)
        return NULL;
    struct block *tail = missing < size ? span->lower : NULL;
    enum block_state tail_state = tail ? tail->state : BLOCK_READY;
    if (tail)
        span_leave(tail);
    span_leave(span);

    uint64_t mapped = fill(task, span->address, size, missing, usual);
    if (!mapped) {
        span_put(span, BLOCK_HOLE);
        if (tail)
            span_put(tail, tail_state);
        return NULL;
    }
    shorten(span, mapped, BLOCK_HOLE);
    shorten(span, missing, BLOCK_READY);
    if (tail)
        span_join(tail);
    return tail ? tail : span;
}
