/* Cutting and merging the arena's spans, and finding them. */
#include <stdlib.h>

#include "pool/internal.h"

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

    block_leave_state(span);
    if (address > span->address) {
        span = span_split(span, address - span->address);
        block_enter_state(span->lower, state);
    }
    if (size < span->size)
        block_enter_state(span_split(span, size), state);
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
        block_leave_state(span);
        span_join(span);
    }
    while (merges(state, span->higher)) {
        block_leave_state(span->higher);
        span_join(span);
    }
    block_enter_state(span, state);
}

struct block *span_best_fit(const struct arena *arena, uint64_t size, enum pool_order order)
{
    struct block *ready = bins_at_least(&arena->shelf.bins[BLOCK_READY], size);
    struct block *ordered = span_serves(BLOCK_ORDERED, order)
                                ? bins_at_least(&arena->shelf.bins[BLOCK_ORDERED], size)
                                : NULL;

    return ordered && !(ready && ready->size < ordered->size) ? ordered : ready;
}

FAST_PATH struct block *span_take_fit(struct arena *arena, uint64_t size, enum pool_order order)
{
    struct block *span = span_best_fit(arena, size, order);

    return span && span_stock(arena) ? span_cut(span, span->address, size) : NULL;
}

/* A span's anchor is its address with the most trailing zeros. From any other of its addresses,
 * that is the next multiple up or down of some power of two, so a hash table can find it. */
static uint64_t anchor_of(const struct block *span)
{
    uint64_t last = span->address + span->size - 1;

    return last & ~UINT64_C(0) << magnitude_of((span->address - 1) ^ last);
}

static void drop_anchors(struct arena *arena)
{
    map_clear(&arena->by_anchor);
    arena->anchored = false;
}

/* Walks the arena, and notes the anchors for the next time if there is host memory for them. */
static struct block *search_and_anchor(struct arena *arena, uint64_t address)
{
    struct block *found = NULL;

    arena->anchored = true;
    for (struct block *span = arena->lowest; span; span = span->higher) {
        if (!span->indexed)
            continue;
        if (address - span->address < span->size)
            found = span;
        if (arena->anchored && !map_put(&arena->by_anchor, anchor_of(span), span))
            drop_anchors(arena);
    }
    return found;
}

struct block *span_containing(struct arena *arena, uint64_t address)
{
    if (!arena->anchored)
        return search_and_anchor(arena, address);
    for (uint64_t step = SMALL_STEP; step; step *= 2) {
        for (uint64_t up = 0; up < 2; up++) {
            struct block *span = map_get(&arena->by_anchor, (address & ~(step - 1)) + up * step);

            if (span && address - span->address < span->size)
                return span;
        }
    }
    return NULL;
}

bool span_index(struct pool *pool, struct block *span)
{
    struct arena *arena = span->arena;

    span->extent = span->size;
    span->indexed = map_put(&pool->by_address, span->address, span);
    if (span->indexed && arena->anchored && !map_put(&arena->by_anchor, anchor_of(span), span))
        drop_anchors(arena);
    return span->indexed;
}

void span_unindex(struct pool *pool, struct block *span)
{
    span->indexed = false;
    map_remove(&pool->by_address, span->address);
    if (span->arena->anchored)
        map_remove(&span->arena->by_anchor, anchor_of(span));
}
