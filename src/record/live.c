#include "record/live.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/address_tree.h"
#include "base/spinlock.h"

static struct spinlock lock;
static struct address_tree tables[LIVE_TABLES];
static const struct live_watcher *_Atomic the_watcher;
static _Atomic uint64_t host_blocks;

/* The parent's device memory is not the child's, and one of its threads may have held the lock. */
IN_CHILD_OF_FORK(abandon_in_child)
{
    lock = (struct spinlock){0};
    memset(tables, 0, sizeof(tables));
}

void live_watch(const struct live_watcher *watcher)
{
    the_watcher = watcher;
}

static bool is_host_block(const struct live_block *block)
{
    return !block->pooled && !event_memory_on_device(block->event.memory);
}

uint64_t live_host_blocks(void)
{
    return host_blocks;
}

void live_lock(void)
{
    spinlock_take(&lock);
}

void live_unlock(void)
{
    spinlock_give(&lock);
}

struct live_block *live_below(enum live_table table, uint64_t address)
{
    return address_tree_below(&tables[table], address);
}

void live_guess(enum live_table table, const uint64_t *addresses, size_t count, void **guesses)
{
    address_tree_guess(&tables[table], addresses, count, guesses);
}

struct live_block *live_find(enum live_table table, uint64_t address)
{
    struct live_block *block = live_below(table, address);

    return block && address - block->address < block->size ? block : NULL;
}

bool live_lookup(enum live_table table, uint64_t address, struct live_block *found)
{
    live_lock();
    const struct live_block *block = live_find(table, address);
    if (block)
        *found = *block;
    live_unlock();
    return block;
}

struct live_block *live_take_out(enum live_table table, uint64_t address)
{
    return address_tree_remove(&tables[table], address);
}

void live_drop(enum live_table table, struct live_block *block)
{
    const struct live_watcher *watcher = the_watcher;

    if (block && watcher && watcher->closed)
        watcher->closed(table, block);
    if (block && is_host_block(block))
        host_blocks--;
    free(block);
}

static bool enter(enum live_table table, struct live_block *block)
{
    live_lock();
    struct live_block *stale = live_take_out(table, block->address);
    bool entered = address_tree_add(&tables[table], block);
    live_unlock();
    live_drop(table, stale);
    if (!entered)
        live_drop(table, block);
    return entered;
}

void live_put_back(enum live_table table, struct live_block *block)
{
    if (block)
        enter(table, block);
}

bool live_open(enum live_table table, const struct live_block *block)
{
    const struct live_watcher *watcher = the_watcher;
    struct live_block *copy =
        watcher && watcher->room
            ? aligned_alloc(LIVE_ROOM_ALIGNMENT, LIVE_ROOM_OFFSET + watcher->room)
            : malloc(sizeof(*copy));

    if (!copy)
        return false;
    *copy = *block;
    copy->data = NULL;
    if (is_host_block(copy))
        host_blocks++;
    if (watcher && watcher->opening)
        watcher->opening(table, copy);
    return enter(table, copy);
}

static bool finish_close(enum live_table table, struct live_block *block, struct live_block *closed)
{
    if (!block)
        return false;
    if (closed)
        *closed = *block;
    live_drop(table, block);
    return true;
}

bool live_close(enum live_table table, uint64_t address, struct live_block *closed)
{
    live_lock();
    struct live_block *block = live_take_out(table, address);
    live_unlock();
    return finish_close(table, block, closed);
}

bool live_close_within(enum live_table table, uint64_t address, uint64_t size,
                       struct live_block *closed)
{
    if (!size)
        return false;
    uint64_t last = size - 1 > UINT64_MAX - address ? UINT64_MAX : address + size - 1;

    live_lock();
    struct live_block *block = live_below(table, last);
    bool overlaps = block && (block->address >= address || address - block->address < block->size);
    block = overlaps ? live_take_out(table, block->address) : NULL;
    live_unlock();
    return finish_close(table, block, closed);
}
