/* What the pool's files share. Four rules make them safe, and a debug build asserts what it can:
 *
 * 1. One spinlock guards everything. Taking it changes nothing. Every function here is called with
 *    it held.
 * 2. It is never held while the back end or the observer is called. A function that takes a task or
 *    a pool_call, or says "drops the lock", may give it up and take it again; no other does.
 * 3. A thread that drops the lock keeps its block only by making it BLOCK_MOVING, so that it is in
 *    no list, or by setting `reporting`, for which other threads wait. Contexts and accounts are
 *    never freed, so pointers to them stay good.
 * 4. A call to the back end that the program did not ask for could destroy a graph capture, or meet
 *    a dying context. So it is made between device_enter() and device_leave(), for which the start
 *    of a capture or a teardown waits. */
#ifndef GPUHEAP_POOL_CORE_H
#define GPUHEAP_POOL_CORE_H

#include "base/address_tree.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/speed.h"
#include "base/spinlock.h"
#include "pool/allocator.h"
#include "pool/bins.h"

/* Portable and device-mapped. Other pinned memory has a device address of its own, or is unknown.
 */
#define CACHED_PINNED_FLAGS 3u
#define SHELF_COUNT (2 * (2 + CACHED_PINNED_FLAGS))

#define SPARE_FENCES 64

/* The list of contexts only grows, so it can be walked without the lock. Dead ones are reused. */
struct context {
    struct context *next;
    void *_Atomic handle; /* NULL when dead */
    _Atomic uint64_t generation;
    uint64_t bit;   /* in `peers`; contexts past the 64th share bits, and only wait more */
    uint64_t peers; /* whose work may touch this context's memory */
    int device;
    bool bypassed;
    bool green;
    bool closing; /* dead, but a thread is still reporting and releasing what it had */

    /* Frees whose wait the caller took over, and how many of them a wait of ours has covered. While
     * the two differ, work may still touch even a BLOCK_READY block. */
    uint64_t waits_owed, waits_paid;

    void *library_stream;
    struct account *account;
    struct shelf *shelves[SHELF_COUNT]; /* belongs to blocks/ */
    struct arena *arena;                /* belongs to arena/ */
    unsigned spare_count;
    void *spare_fences[SPARE_FENCES];
};

struct pool {
    /* Alone in the pair of cache lines that processors fetch together, as waiters read it. */
    _Alignas(128) struct spinlock lock;

    _Alignas(128) const struct pool_backend *backend;
    const struct pool_observer *observer;
    bool caching;
    bool use_arenas;
    bool plain_hits; /* it caches, and a hit needs no fill and no word to an annotator */
    enum fill_mode fill;
    uint64_t cache_limit;

    unsigned captures, teardowns; /* on all devices */

    struct map by_address;        /* whole blocks, and the spans that are in use */
    struct address_tree by_range; /* whole blocks; belongs to blocks/, and is off the fast paths */
    struct map slabs;             /* by number; belongs to blocks/ */
    struct context *_Atomic contexts;
    uint64_t devices; /* that have had a context, by bit */
    _Atomic uint64_t generations;
    struct account pinned; /* its `next` starts the devices' accounts */
};

#define EACH_CONTEXT(at, pool)                                         \
    for (struct context * (at) = context_live((pool)->contexts); (at); \
         (at) = context_live((at)->next))

/* This context, or the next that is alive. */
static inline struct context *context_live(struct context *context)
{
    while (context && !context->handle)
        context = context->next;
    return context;
}

static inline void pool_lock(struct pool *pool)
{
    spinlock_take(&pool->lock);
}

static inline void pool_unlock(struct pool *pool)
{
    spinlock_give(&pool->lock);
}

/* Drops the lock for a short sleep, while the caller polls for something slow and rare. */
static inline void pool_sleep(struct pool *pool)
{
    pool_unlock(pool);
    spinlock_nap();
    pool_lock(pool);
}

/* Call this before taking the lock: the observer may take a stack. */
static inline struct pool_call pool_call_begin(const struct pool *pool)
{
    return atomic_load_explicit(pool->observer->active, memory_order_acquire)
               ? pool->observer->begin()
               : (struct pool_call){0};
}

/* These two drop the lock for a call of the back end that takes or returns memory, and retake it.
 */
static inline void backend_enter(const struct task *task)
{
    pool_unlock(task->pool);
    if (task->call->on)
        task->pool->observer->enter_backend(task->call);
}

static inline void backend_leave(const struct task *task)
{
    if (task->call->on)
        task->pool->observer->leave_backend(task->call);
    pool_lock(task->pool);
}

/* A clock for the details of events, which is read only if they are wanted. */
static inline uint64_t call_clock(const struct pool_call *call)
{
    return call->on ? clock_ns(CLOCK_MONOTONIC) : 0;
}

static inline uint64_t device_bit(int device)
{
    return (unsigned)device < 64 ? UINT64_C(1) << device : 0;
}

static inline uint64_t pool_now(const struct pool *pool)
{
    return pool->backend->now ? pool->backend->now() : clock_ns(CLOCK_MONOTONIC_COARSE);
}

/* See rule 4. NULL while the context's device is paused. */
static inline struct account *device_enter(const struct context *context)
{
    struct account *device = context->account;

    device->calling += !device->pauses;
    return device->pauses ? NULL : device;
}

static inline void device_leave(struct account *device)
{
    DEBUG_ASSERT(device->calling);
    device->calling--;
}

/* device_enter() for calls that can be done without. NULL during a capture on any device. */
static inline struct account *device_enter_if_quiet(const struct pool *pool,
                                                    const struct context *context)
{
    return pool->captures ? NULL : device_enter(context);
}

/* Whether a call must reach the driver, whose errors the program may then expect. The library's own
 * order needs no call at all, so it never must. */
static inline bool pool_stands_aside(const struct pool *pool, const struct context *context,
                                     enum pool_order order)
{
    return order != POOL_ORDER_LIBRARY && (pool->captures || context->account->pauses);
}

/* Waits until no other thread is destroying a context of the device. Drops the lock. */
void pool_wait_for_teardowns(struct pool *pool, const struct account *device);

/* Whether an idle block in this state can serve a request at once. */
static inline bool state_serves(enum block_state state, enum pool_order order)
{
    return state == BLOCK_READY || (state == BLOCK_ORDERED && order == POOL_ORDER_LIBRARY);
}

/* For a block that has just come into use, or is about to go out of it. */
static inline void annotate_use(const struct pool *pool, const struct block *block, bool in_use)
{
    if (block->heap && in_use)
        pool->backend->annotator->add_block(block->heap, block->address, block->bytes);
    else if (block->heap)
        pool->backend->annotator->drop_block(block->address);
}

/* A block changes state through BLOCK_MOVING. These four keep the lists and the totals in step. */

static inline void block_enter_use(struct block *block)
{
    DEBUG_ASSERT(block->state == BLOCK_MOVING && block->need <= block->size);
    block->state = BLOCK_USED;
    account_add_use(block->account, block);
}

static inline void block_leave_use(struct block *block)
{
    DEBUG_ASSERT(block->state == BLOCK_USED && !block->reporting);
    account_drop_use(block->account, block);
    block->state = BLOCK_MOVING;
}

static inline void block_enter_idle(struct block *block, enum block_state state)
{
    struct account *account = block->account;

    DEBUG_ASSERT(block->state == BLOCK_MOVING && state < BLOCK_IDLE_STATES);
    DEBUG_ASSERT(!block->held && !block->locked && (state == BLOCK_FENCED) == !!block->fence);
    block->state = state;
    bins_add(&block->shelf->bins[state], block);
    block->idle_since = account->ticks++;
    account->idle += block->size;
    account->idle_blocks++;
}

static inline void block_leave_idle(struct block *block)
{
    struct account *account = block->account;

    DEBUG_ASSERT(block->state < BLOCK_IDLE_STATES && account->idle >= block->size);
    bins_remove(&block->shelf->bins[block->state], block);
    account->idle -= block->size;
    account->idle_blocks--;
    block->state = BLOCK_MOVING;
}

/* index.c */

/* The block that holds an address. For unused addresses of an arena, one with no `bytes`. */
struct block *index_containing(struct pool *pool, uint64_t address);

/* report.c: events. */

struct event block_event(const struct block *block, enum event_kind kind);

/* Hands an event to the observer, if the call is observed. Returns its id, or 0. */
uint64_t report_event(struct pool *pool, const struct pool_call *call, struct event event);

/* The same for events of a block that is in use or moving, even if the call is not observed. */
void report_block(struct pool *pool, const struct pool_call *call, struct block *block,
                  const struct event *events, size_t count);

/* Reports the alloc of a block that has just come into use. It gives up the lock for good. */
void report_alloc_and_unlock(struct pool *pool, const struct pool_call *call, struct block *block,
                             bool hit);

/* Reports a block as if it had just come to be what it is. */
void report_anew(struct pool *pool, const struct pool_call *call, struct block *block);

/* Reports the end of a block that remove() has taken, and whose memory went without a free. */
void report_vanished(struct pool *pool, const struct pool_call *call, struct block *block);

/* free.c */

/* Writes the unlock and the free that this call causes, and returns how many that is. */
size_t freeing_events(const struct freeing *freeing, struct event *events);

/* Waits for the block's work, and notes how long that took. Call it inside device_enter(). */
int freeing_wait(const struct task *task, struct freeing *freeing);

/* The call was not allowed at this moment, and the context has come to no harm. */
static inline bool status_is_refusal(int status)
{
    return status == POOL_IN_CALLBACK || status == POOL_IN_CAPTURE;
}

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

/* Finds or adds. Drops the lock. */
int context_get(struct pool *pool, void *handle, struct context **context);

/* waits.c: learning that no work touches memory any more. All of these drop the lock, and are
 * called inside device_enter() unless they say otherwise. */

/* The owner's wait has ended, but another context's could not be made. It stays inside the pool. */
#define POOL_PARTLY_WAITED (-100)

/* Waits for all work that may touch this kind of a context's memory. `own_accord` says that the
 * program's call is not one that waits. */
int context_wait(struct pool *pool, struct context *owner, enum event_memory memory,
                 bool own_accord);

static inline bool context_owes_wait(const struct context *context)
{
    return context->waits_owed != context->waits_paid;
}

/* Whether releasing this memory now would hold nobody up. The program's call may be one that never
 * waits, with work on the device that waits for what the program does next. */
bool context_is_idle(struct pool *pool, const struct context *owner, enum event_memory memory);

/* Keeps a block's fence, which is no longer needed, for a later free. */
void context_retire_fence(struct pool *pool, struct block *block);
void context_drop_fences(struct pool *pool, struct context *context);

/* For a BLOCK_MOVING block that was idle behind a fence or on the library's stream: whether that
 * work is done, or has now been put before the request's. */
bool block_make_safe(const struct task *task, struct block *block, const struct demand *demand);

/* trim.c */

/* Now and then, ages the peak and asks how full the device is. Call it inside device_enter(). */
void trim_sample(const struct task *task, struct account *account);

/* Releases idle memory until the account would be within its limits, or its context is busy. */
void trim_account(const struct task *task, struct trimming trimming);

/* Releases a device's idle memory, and adds it to a gc event. Call it inside device_enter(). */
void trim_device(struct pool *pool, struct pool_call *call, struct account *device,
                 enum collect what, struct event *gc);

/* pool_gc() for one device, or for all with -1. */
uint64_t trim_all(struct pool *pool, struct pool_call *call, int device, enum collect what,
                  enum event_reason reason);

/* check.c */

/* NULL, or the first invariant that does not hold. */
const char *check_block(struct pool *pool, const struct block *block);
const char *check_pool(struct pool *pool);

#endif
