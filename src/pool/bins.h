/* Idle blocks by size, with best fit in constant time. There is one bin for each size that the
 * driver can reserve up to 2 GiB, and a two-level bitmap of the bins that are not empty. */
#ifndef GPUHEAP_POOL_BINS_H
#define GPUHEAP_POOL_BINS_H

#include "pool/block.h"
#include "pool/sizes.h"

#define SMALL_BINS (LARGE_FROM / SMALL_STEP)
#define BIN_COUNT 16384
#define BIN_WORDS (BIN_COUNT / 64)
#define BINS_PER_DOUBLING 512
#define BINS_MAX_SIZE (LARGE_FROM << ((BIN_COUNT - SMALL_BINS) / BINS_PER_DOUBLING - 1))

/* How many blocks of a bin of mixed sizes are looked at before the next bin is tried. */
#define BIN_SEARCH 8

struct bins {
    uint64_t words_in_use[BIN_WORDS / 64];
    uint64_t bins_in_use[BIN_WORDS];
    struct block *lists[BIN_COUNT];
};

/* The blocks that can stand in for one another: one context, one memory, one set of flags. */
struct shelf {
    struct bins bins[BLOCK_IDLE_STATES];
};

static inline size_t bin_of(uint64_t size)
{
    if (size < LARGE_FROM)
        return size / SMALL_STEP;
    unsigned magnitude = magnitude_of(size), doublings = magnitude - magnitude_of(LARGE_FROM);
    return SMALL_BINS + doublings * BINS_PER_DOUBLING +
           (size >> (magnitude - magnitude_of(BINS_PER_DOUBLING))) % BINS_PER_DOUBLING;
}

static inline void bins_add(struct bins *bins, struct block *block)
{
    size_t bin = block->bin;

    list_push(&bins->lists[bin], LIST_BIN, block);
    bins->bins_in_use[bin / 64] |= UINT64_C(1) << bin % 64;
    bins->words_in_use[bin / 4096] |= UINT64_C(1) << bin / 64 % 64;
}

static inline void bins_remove(struct bins *bins, struct block *block)
{
    size_t bin = block->bin;

    list_remove(&bins->lists[bin], LIST_BIN, block);
    if (!bins->lists[bin] && !(bins->bins_in_use[bin / 64] &= ~(UINT64_C(1) << bin % 64)))
        bins->words_in_use[bin / 4096] &= ~(UINT64_C(1) << bin / 64 % 64);
}

/* The first list that is not empty, from a bin upwards; or NULL. */
static inline struct block *bins_from(const struct bins *bins, size_t bin)
{
    size_t word = bin / 64;
    uint64_t found = bins->bins_in_use[word] & ~UINT64_C(0) << bin % 64;

    for (size_t from = word + 1; !found && from < BIN_WORDS; from = (from | 63) + 1) {
        uint64_t words = bins->words_in_use[from / 64] & ~UINT64_C(0) << from % 64;
        if (words) {
            word = from / 64 * 64 + (size_t)__builtin_ctzll(words);
            found = bins->bins_in_use[word];
        }
    }
    return found ? bins->lists[word * 64 + (size_t)__builtin_ctzll(found)] : NULL;
}

/* The last list that is not empty, below a bin; or NULL. */
static inline struct block *bins_below(const struct bins *bins, size_t bin)
{
    for (size_t word = (bin + 63) / 64; word--;) {
        uint64_t found = bins->bins_in_use[word];

        if (word == bin / 64)
            found &= (UINT64_C(1) << bin % 64) - 1;
        if (found)
            return bins->lists[word * 64 + magnitude_of(found)];
    }
    return NULL;
}

/* The newest of the smallest blocks of at least `size` bytes, or NULL. */
static inline struct block *bins_at_least(const struct bins *bins, uint64_t size)
{
    size_t bin = bin_of(size);
    struct block *block = bins->lists[bin];

    for (int left = BIN_SEARCH; block && left; left--, block = block->links[LIST_BIN].next)
        if (block->size >= size)
            return block;
    return bins_from(bins, bin + 1);
}

#endif
