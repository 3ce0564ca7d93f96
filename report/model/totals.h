#ifndef GPUHEAP_REPORT_MODEL_TOTALS_H
#define GPUHEAP_REPORT_MODEL_TOTALS_H

#include <stdbool.h>
#include <stdint.h>

enum memory_class {
    CLASS_DEVICE, /* every kind for which event_memory_on_device() holds */
    CLASS_PINNED,
    CLASS_MANAGED,
    CLASS_TENSOR, /* what frameworks cut from device memory: never add it to that */
    MEMORY_CLASSES
};

struct amount {
    uint64_t blocks;
    uint64_t bytes; /* as requested */
};

/* What a stack, a site or a whole device did within the time range. */
struct totals {
    struct amount allocated;
    struct amount freed;
    struct amount live;    /* now; after the scan, at the end of the range */
    struct amount at_peak; /* live when its space was at its peak */
    struct amount unfreed; /* allocated in the range and never freed */
    struct amount leaked;  /* the part of that which counts as a leak: see leaks.h */
    uint64_t cache_hits;
    uint64_t lifetime_ns; /* summed over the freed blocks; saturates */
    uint64_t driver_ns;   /* in the driver, allocating */
    uint64_t wait_ns;     /* waiting for the device, in the frees of these blocks */
    uint64_t smallest;    /* request */
    uint64_t largest;
};

static inline void amount_add(struct amount *sum, struct amount part)
{
    sum->blocks += part.blocks;
    sum->bytes += part.bytes;
}

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t saturating_cast(double value)
{
    return value >= 0x1p63 ? INT64_MAX : value > 0 ? (uint64_t)(value + 0.5) : 0;
}

void totals_add(struct totals *sum, const struct totals *part);

/* Whether they are worth a row: something was allocated in the range, or held at the peak. */
static inline bool totals_any(const struct totals *totals)
{
    return totals->allocated.blocks || totals->at_peak.blocks;
}

/* For sorting: by the larger of the bytes at the peak and leaked, then by those allocated. */
int totals_compare(const struct totals *a, const struct totals *b);

/* "device", "pinned", "managed" or "tensor". */
const char *memory_class_name(enum memory_class class);

#endif
