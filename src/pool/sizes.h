/* What the driver reserves for a request. A small one shares a *slab* of 2 MiB with others, which
 * goes back to the device only when the last of them is freed. */
#ifndef GPUHEAP_POOL_SIZES_H
#define GPUHEAP_POOL_SIZES_H

#include <stdbool.h>
#include <stdint.h>

/* The driver reserves in small steps below LARGE_FROM, and in large ones from there. */
#define SMALL_STEP UINT64_C(512)
#define LARGE_FROM (UINT64_C(1) << 20)
#define LARGE_STEP (UINT64_C(2) << 20)
#define SLAB_BYTES LARGE_STEP

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

static inline uint64_t driver_size(uint64_t bytes)
{
    uint64_t step = bytes < LARGE_FROM ? SMALL_STEP : LARGE_STEP;

    return (bytes + step - 1) & ~(step - 1);
}

/* The largest request for which the driver reserves `size`. */
static inline uint64_t driver_request(uint64_t size)
{
    return size - (size == LARGE_FROM);
}

/* A driver may fit two blocks of just this size into one large step. So they are asked for as they
 * are, and stand in only for one another. */
static inline bool stands_apart(uint64_t bytes)
{
    return bytes == LARGE_FROM;
}

/* How many small blocks of one size fill a slab. */
static inline uint32_t blocks_per_slab(uint64_t size)
{
    return (uint32_t)SLAB_BYTES / (uint32_t)size;
}

/* The room that each of them takes, with its part of what they leave over. */
static inline uint32_t slab_share(uint64_t size)
{
    return (uint32_t)SLAB_BYTES / blocks_per_slab(size);
}

#endif
