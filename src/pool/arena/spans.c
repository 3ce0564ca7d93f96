/* Cutting and merging the arena's spans, and finding them. */
#include <stdlib.h>

#include "pool/arena/arena.h"

void span_leave(struct block *span)
{
    list_remove(&span->arena->lists[span->state], LIST_GROUP, span);
    if (span->state != BLOCK_HOLE)
        block_leave_idle(span);
    span->state = BLOCK_MOVING;
}

void span_enter(struct block *span, enum block_state state)
{
    list_push(&span->arena->lists[state], LIST_GROUP, span);
    span->bin = bin_of(span->size);
    if (state != BLOCK_HOLE)
        block_enter_idle(span, state);
    span->state = state;
}

static void keep_spare(struct arena *arena, struct block *node)
{
    node->higher = arena->spare;
    arena->spare = node;
}

bool span_stock(struct arena *arena)
{
    while (!arena->spare || !arena->spare->higher) {
        struct block *node = malloc(sizeof(*node));

        if (!node)
            return false;
        *node = arena->whole;
        keep_spare(arena, node);
    }
    return true;
}

struct block *span_split(struct block *span, uint64_t size)
{
    struct block *rest = span->arena->spare;

    span->arena->spare = rest->higher;
    rest->address = span->address + size;
    rest->size = span->size - size;
    rest->lower = span;
    rest->higher = span->higher;
    if (rest->higher)
        rest->higher->lower = rest;
    span->higher = rest;
    span->size = size;
    return rest;
}

struct block *span_cut(struct block *span, uint64_t address, uint64_t size)
{
    enum block_state state = span->state;

    span_leave(span);
    if (address > span->address) {
        span = span_split(span, address - span->address);
        span_enter(span->lower, state);
    }
    if (size < span->size)
        span_enter(span_split(span, size), state);
    return span;
}

void span_join(struct block *span)
{
    struct block *next = span->higher;

    span->size += next->size;
    span->higher = next->higher;
    if (span->higher)
        span->higher->lower = span;
    keep_spare(span->arena, next);
}

/* Each fenced span has a fence of its own. The library's spans swallow ready ones, or a program
 * that uses only the library's stream would never see the two merge. */
static bool merges(enum block_state state, const struct block *neighbour)
{
    return neighbour && state != BLOCK_FENCED &&
           (neighbour->state == state ||
            (state == BLOCK_ORDERED && neighbour->state == BLOCK_READY));
}

FAST_PATH void span_put(struct block *span, enum block_state state)
{
    while (merges(state, span->lower)) {
        span = span->lower;
        span_leave(span);
        span_join(span);
    }
    while (merges(state, span->higher)) {
        span_leave(span->higher);
        span_join(span);
    }
    span_enter(span, state);
}

struct block *span_best_fit(const struct arena *arena, uint64_t size, enum pool_order order)
{
    struct block *ready = bins_at_least(&arena->shelf.bins[BLOCK_READY], size);
    struct block *ordered = state_serves(BLOCK_ORDERED, order)
                                ? bins_at_least(&arena->shelf.bins[BLOCK_ORDERED], size)
                                : NULL;

    return ordered && !(ready && ready->size < ordered->size) ? ordered : ready;
}

FAST_PATH struct block *span_take_fit(struct arena *arena, uint64_t size, enum pool_order order)
{
    struct block *span = span_best_fit(arena, size, order);

    return span && span_stock(arena) ? span_cut(span, span->address, size) : NULL;
}

void span_forget_ranges(struct arena *arena)
{
    for (struct block *span; (span = address_tree_below(&arena->by_range, UINT64_MAX));)
        address_tree_remove(&arena->by_range, span->address);
    arena->ranged = false;
}

/* Walks the arena, and builds the tree for the next time if there is host memory for it. */
static struct block *search_and_build(struct arena *arena, uint64_t address)
{
    struct block *found = NULL;

    arena->ranged = true;
    for (struct block *span = arena->lowest; span; span = span->higher) {
        if (!span->indexed)
            continue;
        if (address - span->address < span->size)
            found = span;
        if (arena->ranged && !address_tree_add(&arena->by_range, span))
            span_forget_ranges(arena);
    }
    return found;
}

struct block *span_containing(struct arena *arena, uint64_t address)
{
    if (!arena->ranged)
        return search_and_build(arena, address);
    struct block *span = address_tree_below(&arena->by_range, address);
    return span && address - span->address < span->size ? span : NULL;
}

bool span_index(struct pool *pool, struct block *span)
{
    struct arena *arena = span->arena;

    span->extent = span->need = span->size;
    span->indexed = map_put(&pool->by_address, span->address, span);
    if (span->indexed && arena->ranged && !address_tree_add(&arena->by_range, span))
        span_forget_ranges(arena);
    return span->indexed;
}

void span_unindex(struct pool *pool, struct block *span)
{
    span->indexed = false;
    map_remove(&pool->by_address, span->address);
    if (span->arena->ranged)
        address_tree_remove(&span->arena->by_range, span->address);
}
