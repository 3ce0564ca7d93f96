/* The live index: every block that the program has now, by address. The pool's blocks are in it
 * while a trace is recorded, and the memory that the hooks only record is in it always.
 *
 * It has a lock of its own, so a lookup never waits for the pool. Opening and closing a block
 * records nothing: the caller emits the event, before opening and after closing. */
#ifndef GPUHEAP_RECORD_LIVE_H
#define GPUHEAP_RECORD_LIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "format/event.h"

/* Blocks of one table do not overlap. A pointer, an array and a handle can have the same value, so
 * each has a table. A mapping of virtual memory is in the first, with the event of its handle. */
enum live_table {
    LIVE_ALLOCATIONS,
    LIVE_SUBALLOCATIONS,
    LIVE_ARRAYS,
    LIVE_HANDLES,
    LIVE_TABLES
};

struct live_block {
    uint64_t address;
    uint64_t size;      /* of its addresses: as requested, and 1 for an array or a handle */
    void *data;         /* the watcher's */
    struct event event; /* that opened it; `id` is what record_emit() returned, or 0 */
    void *context;      /* whose end frees it, or NULL */
    uint64_t handle;    /* of the virtual memory that it maps, or 0 */
    unsigned shares;    /* further references to a handle: its mappings, and each retain */
    bool pooled;        /* the pool opens and closes it */
};

/* Hears of every block. Both are called with neither the pool's lock nor the index's, and may
 * record. `opening` comes before the block can be found, and may set its `data`. `closed` comes
 * once it cannot be found any more, and before the event of its free. Either may be NULL. */
struct live_watcher {
    void (*opening)(enum live_table table, struct live_block *block);
    void (*closed)(enum live_table table, const struct live_block *block);
    size_t room; /* bytes for the watcher behind each block that it opens; a multiple of 64 */
};

/* The room starts on a cache line and at a fixed distance, so a lookup can fetch it together with
 * the block, and not one cache miss later. It lasts until `closed` has returned. */
#define LIVE_ROOM_ALIGNMENT 64
#define LIVE_ROOM_OFFSET 128
_Static_assert(sizeof(struct live_block) <= LIVE_ROOM_OFFSET, "the room must follow the block");

static inline void *live_room(const struct live_block *block)
{
    return (void *)((uintptr_t)block + LIVE_ROOM_OFFSET);
}

/* There is one watcher. Blocks that are open already have no `data`. */
void live_watch(const struct live_watcher *watcher);

/* Enters a copy of the block, and closes any other at that address. False without host memory. */
bool live_open(enum live_table table, const struct live_block *block);

/* Closes the block that starts at `address`, and copies it to `closed` unless that is NULL. False
 * if there is none. Close a block before its memory can be reused. */
bool live_close(enum live_table table, uint64_t address, struct live_block *closed);

/* The same for one block that overlaps the range. Repeat it to close them all. */
bool live_close_within(enum live_table table, uint64_t address, uint64_t size,
                       struct live_block *closed);

/* Copies the block that holds `address`. False if there is none. */
bool live_lookup(enum live_table table, uint64_t address, struct live_block *found);

/* How many blocks of pinned, managed or registered memory are open, besides the pool's. It takes no
 * lock, and counts a block until its free has succeeded. */
uint64_t live_host_blocks(void);

/* Likewise. Guesses live_find() for several addresses at once: check each guess before using it. */
void live_guess(enum live_table table, const uint64_t *addresses, size_t count, void **guesses);

/* For several lookups at the price of one lock, and for changing `data`. This is a spinlock: while
 * it is held, do not record, take a stack, call the driver or call the functions above. */
void live_lock(void);
void live_unlock(void);

/* These need the lock, and their result lasts until it is given up. NULL if there is no block. */
struct live_block *live_find(enum live_table table, uint64_t address);  /* that holds it */
struct live_block *live_below(enum live_table table, uint64_t address); /* last to start <= it */

/* For release.h, which hides a block while the driver may still refuse to free it. Only the first
 * needs the lock. The watcher hears nothing until live_drop(). */
struct live_block *live_take_out(enum live_table table, uint64_t address);
void live_put_back(enum live_table table, struct live_block *block);
void live_drop(enum live_table table, struct live_block *block);

#endif
