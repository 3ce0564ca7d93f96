/* The books of one device's memory, or of all pinned memory, and the policy that follows from them:
 * how far a block may exceed its request, and how much may stay idle. Arithmetic only. */
#ifndef GPUHEAP_POOL_ACCOUNT_H
#define GPUHEAP_POOL_ACCOUNT_H

#include "pool/bins.h"

/* *Slack* is what blocks in use take beyond what the driver alone would have reserved. No gc can
 * free it, so this share of the device is all that the pool can cost a program. */
#define SLACK_SHARE 100

/* Within that share, a block may exceed its request by the request's size. A hit saves two driver
 * calls whatever the size, so a small request may have more: this much for one that shares a slab,
 * or this for any other, as long as the budget would allow GENEROUS_COUNT such blocks. */
#define SMALL_SLACK LARGE_FROM
#define LARGE_SLACK (4 * LARGE_STEP)
#define GENEROUS_COUNT 64

static inline uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

struct account {
    /* Summed over the blocks in use. The count is written under the pool's lock, like the rest. */
    uint64_t used, need, packed, used_in_slabs;
    _Atomic uint64_t used_blocks;
    uint64_t used_slabs;     /* with a block in use */
    uint64_t promised_slack; /* to requests that are waiting for the back end */

    uint64_t idle, idle_blocks;
    uint64_t ticks; /* one for each block that becomes idle */
    uint64_t hits, misses;
    uint64_t peak, earlier_peak; /* of `need`, in this window and the one before */
    uint64_t peak_used;

    uint64_t capacity, slack_budget;
    uint64_t calm_until_ns; /* before this, a free cannot put the account over a limit */

    /* Of a device, and so unused for pinned memory, which goes by its context's. */
    unsigned pauses; /* captures and teardowns */
    unsigned teardowns;
    unsigned calling;       /* threads between device_enter() and device_leave() */
    unsigned releasing;     /* threads that have taken idle blocks out of sight */
    uint64_t busy_until_ns; /* it was found busy, and is not asked again before this */

    struct account *next;
    int device;        /* -1 for pinned memory */
    int64_t available; /* free bytes at the last sample, less what has been taken since */
    uint64_t next_sample_ns;
    uint64_t window_end_ns;
    uint64_t reserved, peak_reserved;
    uint64_t slabs, in_slabs; /* that hold a block of ours, and the size of those blocks */
};

/* Notes memory that the back end has given or, if negative, taken back. */
void account_add(struct account *account, int64_t bytes);

static inline void account_sample_soon(struct account *account)
{
    account->next_sample_ns = account->calm_until_ns = 0;
}

static inline void account_count_use(struct account *account, int change)
{
    uint64_t count = atomic_load_explicit(&account->used_blocks, memory_order_relaxed);

    atomic_store_explicit(&account->used_blocks, count + (uint64_t)change, memory_order_relaxed);
}

static inline void account_add_use(struct account *account, const struct block *block)
{
    account_count_use(account, 1);
    if ((account->need += block->need) > account->peak)
        account->peak = account->need;
    if ((account->used += block->size) > account->peak_used)
        account->peak_used = account->used;
    if (block->slab) {
        account->used_slabs += !block->slab->used++;
        account->used_in_slabs += block->size;
        account->packed += block->packed;
    }
}

static inline void account_drop_use(struct account *account, const struct block *block)
{
    account_count_use(account, -1);
    account->need -= block->need;
    account->used -= block->size;
    if (block->slab) {
        account->used_slabs -= !--block->slab->used;
        account->used_in_slabs -= block->size;
        account->packed -= block->packed;
    }
}

static inline void account_set_capacity(struct account *account, uint64_t capacity)
{
    account->capacity = capacity;
    account->slack_budget = capacity / SLACK_SHARE;
}

/* The slack, and the room in slabs beyond what the same requests would take if tightly packed. The
 * driver alone would have one slab part full too. */
static inline uint64_t account_waste(const struct account *account)
{
    uint64_t slabs = account->used_slabs * SLAB_BYTES, tight = account->packed + SLAB_BYTES;

    return account->used - account->need + account->promised_slack +
           (slabs > tight ? slabs - tight : 0);
}

static inline uint64_t account_spare_slack(const struct account *account)
{
    uint64_t waste = account_waste(account);

    return account->slack_budget > waste ? account->slack_budget - waste : 0;
}

/* Whether a block may exceed a need by `slack`, when `spare` is left of the budget. */
static inline bool slack_is_allowed(uint64_t need, uint64_t slack, uint64_t spare)
{
    if (slack <= need)
        return slack <= spare;
    return slack <= (need < LARGE_FROM ? SMALL_SLACK : LARGE_SLACK) &&
           slack <= spare / GENEROUS_COUNT;
}

/* Whether an idle block is only just too small for a need, which is the sign of a buffer that
 * grows. Only then is a new block larger than its need: on one that lives long, such as a model's
 * weights, that would only spend the slack. */
bool account_sees_growth(const struct shelf *shelf, uint64_t need);
uint64_t account_size_to_grow_in(const struct account *account, uint64_t need);

struct victim {
    struct block *block;
    double score;
};

/* Replaces the victim if these bins have a block that is less worth keeping. */
void account_find_victim(const struct account *account, const struct bins *bins,
                         struct victim *victim);

/* Forgets peaks that are two windows old. */
void account_advance(struct account *account, uint64_t now_ns);

/* How far the device would be short of its headroom after `size` more bytes. */
uint64_t account_shortfall(const struct account *account, uint64_t size);

/* How many idle bytes should go, and why, if a new block were to add `size` for `need`. */
uint64_t account_excess(const struct account *account, uint64_t cache_limit, uint64_t size,
                        uint64_t need, enum event_reason *reason);

/* The size of chunk for an arena that is about to serve this need as well. */
uint64_t account_chunk_size(const struct account *account, uint64_t need);

/* Whether that arena may create `size` more bytes while it has idle chunks that it could move. */
bool account_may_grow(const struct account *account, uint64_t size, uint64_t need);

#endif
