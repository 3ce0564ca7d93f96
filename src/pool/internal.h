/* What the pool's files share.
 *
 * One lock guards all but the loans. It is never held across a call to the back end, and events are
 * emitted under it, which keeps them in the order of the changes that they describe. Unless a
 * comment says otherwise, the functions here are called with it held; those that take a
 * record_call may drop it and take it again. */
#ifndef GPUHEAP_POOL_INTERNAL_H
#define GPUHEAP_POOL_INTERNAL_H

#include "base/clock.h"
#include "base/map.h"
#include "base/speed.h"
#include "base/spinlock.h"
#include "pool/account.h"
#include "pool/arena/arena.h"
#include "pool/bins.h"
#include "pool/pool.h"
#include "record/live.h"

/* Portable and device-mapped. Other pinned memory has a device address of its own, or is unknown.
 */
#define CACHED_PINNED_FLAGS 3u
#define SHELF_COUNT (2 * (2 + CACHED_PINNED_FLAGS))

#define SPARE_FENCES 64

/* Never freed before the pool is, so the list can be walked without the lock; dead ones are reused.
 */
struct context {
    struct context *next;
    void *_Atomic handle; /* NULL when dead */
    _Atomic uint64_t generation;
    uint64_t bit;   /* in `peers`; contexts past the 64th share bits, and only wait more */
    uint64_t peers; /* whose work may touch this context's memory */
    int device;
    bool bypassed;
    bool green;
    void *library_stream;
    struct account *account;
    struct shelf *shelves[SHELF_COUNT];
    struct arena *arena;
    unsigned spare_count;
    void *spare_fences[SPARE_FENCES];
};

#define LOAN_COUNT 64

/* See loan.h. It has the pair of cache lines that processors fetch together to itself. */
struct loan {
    /* Guards the rest, and comes after the pool's lock. It stays taken while nothing is lent. */
    _Alignas(128) struct spinlock lock;
    bool held;
    enum block_state state; /* what the block would be in the cache, unless it is held */
    struct block *block;    /* which the borrower only reads */
    uint64_t bytes;         /* as last requested */
    uint64_t until_ns;      /* when a free must look at the device's headroom again */
};

struct pool {
    struct loan loans[LOAN_COUNT];
    struct spinlock lock;
    const struct pool_backend *backend;
    bool caching;
    bool use_arenas;
    uint64_t cache_limit;
    enum fill_mode fill;

    uint64_t lent; /* the loans that have a block, by bit */

    unsigned captures, teardowns; /* on all devices */

    struct map by_address; /* whole blocks, and the spans that are in use */
    void *by_range;        /* a tsearch() tree of the whole blocks; off the fast paths */
    struct context *_Atomic contexts;
    uint64_t devices; /* that have had a context, by bit */
    _Atomic uint64_t generations;
    struct account pinned; /* its `next` starts the devices' accounts */
};

/* Makes each lent block held or idle, whichever it is. */
void loans_recall(struct pool *pool);

static inline void pool_lock(struct pool *pool)
{
    spinlock_take(&pool->lock);
    if (pool->lent)
        loans_recall(pool);
}

static inline void pool_unlock(struct pool *pool)
{
    spinlock_give(&pool->lock);
}

/* Lets go of the lock for a short sleep, while the caller polls for something slow and rare. */
static inline void pool_doze(struct pool *pool)
{
    pool_unlock(pool);
    spinlock_nap();
    pool_lock(pool);
}

static inline uint64_t device_bit(int device)
{
    return (unsigned)device < 64 ? UINT64_C(1) << device : 0;
}

static inline uint64_t pool_now(const struct pool *pool)
{
    return pool->backend->now ? pool->backend->now() : clock_ns(CLOCK_MONOTONIC_COARSE);
}

/* Brackets calls to the back end that the program did not ask for. NULL while the context's device
 * is paused. */
static inline struct account *device_enter(const struct context *context)
{
    struct account *device = context->account;

    device->calling += !device->pauses;
    return device->pauses ? NULL : device;
}

static inline void device_leave(struct account *device)
{
    device->calling--;
}

/* Whether the program's calls should reach the driver, whose errors it may then expect. */
static inline bool pool_stands_aside(const struct pool *pool, const struct context *context)
{
    return pool->captures || context->account->pauses;
}

/* device_enter() for calls that can be done without. */
static inline struct account *pool_enter(const struct pool *pool, const struct context *context)
{
    return pool->captures ? NULL : device_enter(context);
}

/* Waits until no other thread is destroying a context of the device. May drop the lock. */
void pool_outwait_teardowns(struct pool *pool, const struct account *device);

static inline struct event block_event(const struct block *block, enum event_kind kind)
{
    return (struct event){.kind = kind,
                          .memory = block->memory,
                          .device = block->context->device,
                          .address = block->address,
                          .bytes = block->bytes,
                          .ref = block->alloc_event};
}

static inline struct event block_alloc_event(const struct block *block, bool hit)
{
    struct event event = block_event(block, EVENT_ALLOC);

    event.ref = block->driver_event;
    event.detail = block->size;
    event.flags = (hit ? EVENT_CACHE_HIT : 0) | (block->arena ? EVENT_ARENA : 0);
    return event;
}

/* For a block that has just come into use, or is about to go out of it. */
static inline void annotate_use(const struct pool *pool, const struct block *block, bool in_use)
{
    if (block->heap && in_use)
        pool->backend->annotator->add_block(block->heap, block->address, block->bytes);
    else if (block->heap)
        pool->backend->annotator->drop_block(block->address);
}

static inline struct block **block_age_list(const struct block *block)
{
    return block->arena ? &block->arena->lists[block->state]
                        : &block->account->by_age[magnitude_of(block->size)];
}

/* These take a block out of its state's lists and totals, leaving it BLOCK_MOVING. */

static inline void block_leave_use(struct block *block)
{
    struct account *account = block->account;

    account->need -= block->need;
    account->slack -= block->size - block->need;
    account->used_blocks--;
    block->state = BLOCK_MOVING;
}

static inline void block_leave_idle(struct block *block)
{
    struct account *account = block->account;

    bins_remove(&block->shelf->bins[block->state], block);
    list_remove(block_age_list(block), LIST_AGE, block);
    account->idle -= block->size;
    account->idle_blocks--;
    block->state = BLOCK_MOVING;
}

static inline void block_leave_state(struct block *block)
{
    if (block->state < BLOCK_IDLE_STATES)
        block_leave_idle(block);
    else if (block->state == BLOCK_USED)
        block_leave_use(block);
    else if (block->state == BLOCK_HOLE)
        list_remove(block_age_list(block), LIST_AGE, block);
    block->state = BLOCK_MOVING;
}

/* The reverse, for a block that is BLOCK_MOVING. */
static inline void block_enter_state(struct block *block, enum block_state state)
{
    struct account *account = block->account;

    block->state = state;
    if (state == BLOCK_USED) {
        account->need += block->need;
        account->slack += block->size - block->need;
        if (account->need > account->peak)
            account->peak = account->need;
        account->used_blocks++;
    } else if (state == BLOCK_HOLE) {
        list_push(block_age_list(block), LIST_AGE, block);
    } else {
        bins_add(&block->shelf->bins[state], block);
        list_push(block_age_list(block), LIST_AGE, block);
        block->idle_since = account->ticks++;
        account->idle += block->size;
        account->idle_blocks++;
    }
}

/* For a block that is BLOCK_MOVING at the end of its free. */
static inline void block_make_idle(struct pool *pool, struct block *block, enum block_state state)
{
    if (block->arena) {
        span_unindex(pool, block);
        span_put(block, state);
    } else {
        block_enter_state(block, state);
    }
}

/* index.c: finding blocks. */
bool index_add(struct pool *pool, struct block *block); /* false without host memory */
void index_remove(struct pool *pool, struct block *block);
struct block *index_overlapping(struct pool *pool, uint64_t address, uint64_t size); /* whole */

/* Any kind of block. For an address in an arena that is not in use, the arena's `whole`. */
struct block *index_containing(struct pool *pool, uint64_t address);

/* Drops a block whose memory is already gone, with the events that say so. */
void index_forget(struct pool *pool, const struct record_call *call, struct block *block);
void index_emit_driver_free(const struct record_call *call, const struct block *block,
                            enum event_reason reason);

/* context.c */
static inline struct context *context_find(const struct pool *pool, void *handle)
{
    struct context *context = pool->contexts;

    while (context && context->handle != handle)
        context = context->next;
    return context;
}

/* Finds or adds; NULL without host memory. */
struct account *account_of_device(struct pool *pool, int device);

/* Finds or adds. May drop the lock. */
int context_get(struct pool *pool, void *handle, struct context **context);

/* Keeps a block's fence, which is no longer needed, for a later free. May drop the lock. */
void context_retire_fence(struct pool *pool, struct block *block);

/* Drops those. Call it inside device_enter(). */
void context_drop_fences(struct pool *pool, struct context *context);

/* The contexts whose work may touch this memory, besides its owner. Every device can reach pinned
 * memory, and the host writes a reused block at once. */
static inline uint64_t context_others(const struct context *owner, enum event_memory memory)
{
    return memory == MEMORY_PINNED ? UINT64_MAX : owner->peers;
}

/* Puts a question to each of those, without the lock. False if one is paused or, with
 * `must_succeed`, gives an error. */
bool context_ask_others(struct pool *pool, const struct context *owner, uint64_t others,
                        int (*ask)(void *context), bool must_succeed);

/* The owner's wait has ended, but another context's could not be made. It stays inside the pool. */
#define POOL_PARTLY_WAITED (-100)

/* Waits for all work that may touch the block. `own_accord` says that the program's call is not one
 * that waits. Drops the lock; call it inside device_enter(). */
static inline int context_wait(struct pool *pool, const struct block *block, bool own_accord)
{
    const struct context *owner = block->context;
    uint64_t others = context_others(owner, block->memory);
    void *handle = owner->handle;
    int (*wait)(void *) =
        own_accord || pool->captures ? pool->backend->wait_relaxed : pool->backend->wait;

    if (!wait)
        return POOL_OK;
    bool whole = !others || context_ask_others(pool, owner, others, wait, false);
    pool_unlock(pool);
    int status = wait(handle);
    pool_lock(pool);
    return status || whole ? status : POOL_PARTLY_WAITED;
}

/* Whether releasing this memory now would hold nobody up. The program's call may be one that never
 * waits, with work on the device that waits for what the program does next. Drops the lock; call it
 * inside device_enter(). */
bool context_is_idle(struct pool *pool, const struct context *owner, enum event_memory memory);

/* trim.c */

/* Now and then, ages the peak and asks how full the device is. Call it inside device_enter(). */
void trim_sample(struct pool *pool, const struct record_call *call, const struct context *context,
                 struct account *account);

/* A reason to trim: a block of `size` for `need` that is about to be added, or none. */
struct trimming {
    struct record_call *call;
    struct context *context;
    struct account *account;
    uint64_t size, need;
    const struct context *idle; /* one that has just been waited for, or NULL */
};

/* Releases idle blocks until the account would be within its limits, or their context is busy. */
void trim_account(struct pool *pool, struct trimming trimming);

/* Releases all of a device's idle memory, its own or pinned, and adds it to a gc event. Call it
 * inside device_enter(). */
void trim_device(struct pool *pool, struct record_call *call, struct account *device, bool own,
                 bool pinned, struct event *gc);

/* pool_gc() for one device or -1, of its own memory, of pinned memory, or both. */
uint64_t trim_all(struct pool *pool, struct record_call *call, int device, bool own, bool pinned,
                  enum event_reason reason);

#endif
