#include "pool/account.h"

#include "base/clock.h"
#include "base/options.h"

#define MIB (UINT64_C(1) << 20)
#define PEAK_WINDOW_NS (30 * NS_PER_SECOND)

/* A request that has outgrown an idle block by at most this share gets these shares to grow in. */
#define OUTGROWN_SHARE 8
#define SMALL_GROWTH_SHARE 4
#define LARGE_GROWTH_SHARE 16

/* Kept free for allocators that we cannot hook, and for other processes. */
#define HEADROOM_SHARE 20
#define MIN_HEADROOM (64 * MIB)

/* The reserve may pass the recent peak by this share of it. */
#define RESERVE_PERCENT 20
#define MIN_RESERVE (64 * MIB)

/* An arena may pass the recent peak by this share before it starts to move chunks. */
#define ARENA_PERCENT 3
#define MIN_ARENA_SPARE (8 * MIB)

/* Chunks grow with the peak: small ones cost driver calls, and large ones strand memory. */
#define CHUNKS_AT_PEAK 128
#define MAX_CHUNK (64 * MIB)

/* Idle pinned memory is kept from the rest of the machine. */
#define PINNED_SHARE 16

static uint64_t beyond(uint64_t value, uint64_t limit)
{
    return value > limit ? value - limit : 0;
}

/* The recent peak, with a new need. */
static uint64_t peak_with(const struct account *account, uint64_t need)
{
    return max(max(account->peak, account->earlier_peak), account->need + need);
}

void account_add(struct account *account, int64_t bytes)
{
    account->reserved += (uint64_t)bytes;
    account->peak_reserved = max(account->peak_reserved, account->reserved);
    account->available -= bytes;
    account->calm_until_ns = 0;
}

uint64_t account_shortfall(const struct account *account, uint64_t size)
{
    int64_t wanted = (int64_t)(max(account->capacity / HEADROOM_SHARE, MIN_HEADROOM) + size);

    return wanted > account->available ? (uint64_t)(wanted - account->available) : 0;
}

void account_advance(struct account *account, uint64_t now_ns)
{
    if (now_ns < account->window_end_ns)
        return;
    account->earlier_peak = now_ns - account->window_end_ns < PEAK_WINDOW_NS ? account->peak : 0;
    account->peak = account->need;
    account->window_end_ns = now_ns + PEAK_WINDOW_NS;
}

bool account_sees_growth(const struct shelf *shelf, uint64_t need)
{
    for (size_t state = 0; state < BLOCK_IDLE_STATES; state++) {
        const struct block *block = bins_below(&shelf->bins[state], bin_of(need));

        if (block && block->size >= need - need / OUTGROWN_SHARE)
            return true;
    }
    return false;
}

uint64_t account_size_to_grow_in(const struct account *account, uint64_t need)
{
    uint64_t room = need / (need < LARGE_FROM ? SMALL_GROWTH_SHARE : LARGE_GROWTH_SHARE);
    uint64_t size = driver_size(need + room);

    /* Never so large that fewer would fit in a slab. */
    if (need < LARGE_FROM)
        size = min(size, slab_share(need) / SMALL_STEP * SMALL_STEP);
    return slack_is_allowed(need, size - need, account_spare_slack(account)) &&
                   size <= BINS_MAX_SIZE
               ? size
               : need;
}

/* Releasing a block costs two driver calls whatever its size, so size counts for more than age. */
void account_find_victim(const struct account *account, const struct bins *bins,
                         struct victim *victim)
{
    for (struct block *list = bins_below(bins, BIN_COUNT); list;
         list = bins_below(bins, bin_of(list->size))) {
        struct block *block = list_oldest(list, LIST_BIN);
        double size = (double)block->size, weight = size * size * size;
        double score = (double)(account->ticks - block->idle_since) * weight;

        /* No smaller block can do better, however old it is. */
        if ((double)account->ticks * weight <= victim->score)
            return;
        if (score > victim->score)
            *victim = (struct victim){block, score};
    }
}

uint64_t account_excess(const struct account *account, uint64_t cache_limit, uint64_t size,
                        uint64_t need, enum event_reason *reason)
{
    uint64_t over_limit, over_headroom = 0;

    if (cache_limit != CACHE_LIMIT_AUTOMATIC) {
        over_limit = beyond(account->idle, cache_limit);
    } else {
        uint64_t peak = peak_with(account, need);

        over_limit =
            beyond(account->reserved + size, peak + max(peak / 100 * RESERVE_PERCENT, MIN_RESERVE));
        if (account->device < 0)
            over_limit = max(over_limit, beyond(account->idle, account->capacity / PINNED_SHARE));
    }
    if (account->device >= 0)
        over_headroom = account_shortfall(account, size);
    *reason = over_headroom > over_limit ? REASON_HEADROOM : REASON_LIMIT;
    return account->idle ? max(over_limit, over_headroom) : 0;
}

uint64_t account_chunk_size(const struct account *account, uint64_t need)
{
    return min(peak_with(account, need) / CHUNKS_AT_PEAK + 1, MAX_CHUNK);
}

bool account_may_grow(const struct account *account, uint64_t size, uint64_t need)
{
    uint64_t peak = peak_with(account, need);

    return account->reserved + size <= peak + max(peak / 100 * ARENA_PERCENT, MIN_ARENA_SPARE) &&
           !account_shortfall(account, size);
}
