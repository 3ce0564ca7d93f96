/* One allocation of the back end or one span of an arena, and the circular lists that idle ones sit
 * in. */
#ifndef GPUHEAP_POOL_BLOCK_H
#define GPUHEAP_POOL_BLOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/lock_order.h"
#include "format/event.h"

static inline unsigned magnitude_of(uint64_t size)
{
    return 63 - (unsigned)__builtin_clzll(size);
}

enum block_state {
    /* Idle. Each of these has its own bins. */
    BLOCK_READY,       /* no work touches it, unless its context owes a wait */
    BLOCK_ORDERED,     /* work on the library's stream may */
    BLOCK_FENCED,      /* work before its fence may */
    BLOCK_QUARANTINED, /* in an arena: any work may, until the next wait for the context */

    BLOCK_HOLE,   /* in an arena: addresses with no memory */
    BLOCK_USED,   /* held, locked or both */
    BLOCK_MOVING, /* one thread has it, and is calling the back end without the lock */
};

#define BLOCK_IDLE_STATES BLOCK_HOLE

enum block_list {
    LIST_BIN,   /* the idle blocks of its size; or, while it is moving, one thread's own list */
    LIST_GROUP, /* the blocks of its slab, or the spans of its arena that are in its state */
    LIST_COUNT
};

/* 2 MiB in which the driver has packed small blocks. */
struct slab {
    struct block *blocks;
    uint32_t used; /* how many of them are in use */
};

struct block {
    uint64_t address; /* first, for base/address_tree.h */
    uint64_t size;    /* what the back end reserved */
    uint64_t bytes;   /* what the last owner asked for */
    uint64_t need;    /* what the back end alone would reserve for that */
    const struct allocator *allocator;
    struct context *context;
    struct account *account;
    struct shelf *shelf; /* NULL: never cached */
    struct slab *slab;   /* or NULL */
    uint32_t packed;     /* its share of a slab full of such needs, plus its slack; or 0 */
    uint32_t bin;        /* bin_of() its size; a span's is right only while it is idle */
    enum block_state state;
    enum event_memory memory;
    bool held;
    bool locked;
    bool guarded;          /* see pool_guard() */
    atomic_bool reporting; /* a thread is telling the observer of it, without the pool's lock */
    uint64_t idle_since;   /* in its account's ticks */
    uint64_t alloc_event;
    void *heap; /* the annotator's, or NULL */
    struct {
        struct block *previous, *next;
    } links[LIST_COUNT];

    uint64_t extent; /* what the back end was asked for: the addresses that are the block's */
    void *fence;
    uint64_t driver_event;
    uint32_t alloc_stack;
    bool lock_ends_with_free; /* see pool_end_lock_with_free() */
    bool other_streams;       /* while only locked: more than the library's stream may use it */

    bool indexed;                 /* for a span: from when it is handed out until its free ends */
    struct arena *arena;          /* NULL for a whole allocation */
    struct block *lower, *higher; /* its neighbours there */
};

/* A list is a pointer to its newest block, whose `previous` is the oldest. */
static inline void list_push(struct block **list, enum block_list which, struct block *block)
{
    struct block *next = *list ? *list : block;
    struct block *previous = *list ? next->links[which].previous : block;

    block->links[which].next = next;
    block->links[which].previous = previous;
    next->links[which].previous = block;
    previous->links[which].next = block;
    *list = block;
}

static inline void list_remove(struct block **list, enum block_list which, struct block *block)
{
    struct block *next = block->links[which].next;
    struct block *previous = block->links[which].previous;

    next->links[which].previous = previous;
    previous->links[which].next = next;
    if (*list == block)
        *list = next == block ? NULL : next;
}

static inline struct block *list_oldest(struct block *list, enum block_list which)
{
    return list ? list->links[which].previous : NULL;
}

/* Newest first. The body must leave the loop if it changes the list. */
#define LIST_EACH(at, list, which)           \
    for (struct block * (at) = (list); (at); \
         (at) = (at)->links[which].next == (list) ? NULL : (at)->links[which].next)

#endif
