/* The memory of a process at one moment of a scan: spaces, and the blocks that they hold. */
#ifndef GPUHEAP_REPORT_MODEL_SPACE_H
#define GPUHEAP_REPORT_MODEL_SPACE_H

#include "base/map.h"
#include "format/event.h"
#include "report/model/stacks.h"

struct trace;

/* reserved = live - spilled + locked + rounding + cached, and nvidia-smi shows reserved + others.
 * In a space of tensors, `reserved` is their segments, `cached` the idle part of those, and
 * `others` all else on the device. */
struct levels {
    uint64_t live;     /* held by an owner, as requested */
    uint64_t outside;  /* the part of `live` that is of a kind that the pool never caches */
    uint64_t segments; /* the part of `live` that is segments whose tensors are seen */
    uint64_t tensors;  /* within those segments */
    uint64_t locked;   /* let go by its owner, and still locked */
    uint64_t rounding; /* what live and locked blocks take beyond their requests */
    uint64_t cached;
    uint64_t reserved;
    uint64_t others;     /* at the last sample: contexts, code, and other processes */
    uint64_t spilled;    /* the part of `live` that is in host memory */
    uint64_t graphs;     /* the part of `live` that graphs allocated */
    uint64_t pool_idle;  /* the part of `cached` that stream-ordered pools reserve */
    uint64_t graph_idle; /* and that the pool for graphs does */

    /* Parts of `others`, kept by the account pass. */
    uint64_t contexts; /* these two are estimates */
    uint64_t code;
    uint64_t bypassed;        /* allocated past the hooks */
    uint64_t unexplained;     /* this process's, at NVML's last reading */
    uint64_t other_processes; /* as far as there is evidence */
};

/* What the driver's stream-ordered pools, or its pool for graphs, hold of one device. */
struct driver_pools {
    uint64_t reserved;
    uint64_t used; /* by the reservations that stand for their blocks */
    struct map reserve_of_pool;
};

/* One device's allocations, one device's tensors, or all of a process's pinned or managed memory.
 * Tensors lie inside allocations, so the figures of a space and its parent are never added. */
struct space {
    struct trace *trace;
    uint32_t index; /* in trace.spaces */
    enum memory_class class;
    int32_t device;   /* the CUDA ordinal; -1 for pinned and managed memory */
    const char *name; /* the device's, or empty */
    const char *uuid; /* as the trace spells it, or empty */
    uint64_t capacity;
    struct space *tensors; /* of a device, once a framework has reported any; else NULL */
    struct space *parent;  /* of tensors: their device's allocations */
    GPtrArray *usages;     /* struct usage */
    struct map usage_of_stack;

    /* Kept by the scan. */
    struct levels now;
    bool has_arena;        /* whose blocks have no reservations of their own */
    uint64_t driver_bytes; /* in reservations */
    uint64_t used_bytes;   /* the footprints of blocks */
    uint64_t bare_bytes;   /* the footprints of blocks whose reservation is not in the trace */
    struct driver_pools stream_pools, graph_pool;

    /* Kept by the autopsy pass; see space_failures(). */
    uint64_t failures;
    uint64_t folded_spills;

    /* Kept by the totals pass. */
    struct levels at_peak; /* when `live` was first at its highest */
    uint64_t peak_ns;
    uint64_t peak_event; /* that event's id; 0 if the peak was there when the range began */
    const struct phase *peak_phase; /* or NULL */
    bool peak_folded; /* it lies in the folded part of the trace, and its owners are not known */
    uint64_t peaks;   /* how often the peak has risen */
    uint64_t peak_reserved;
    uint64_t driver_allocs;
    uint64_t driver_frees;
    struct totals totals; /* after the scan */
};

/* What one stack allocated in one space: a leaf of a flame graph. */
struct usage {
    struct space *space;
    const struct stack *stack;
    uint32_t index;                /* in space.usages */
    const struct framework *cache; /* the cache whose segments these blocks are, or NULL */
    bool has_tensors;              /* the trace has what that cache cut from them */

    /* Kept by the totals pass. */
    struct totals totals; /* `at_peak`, `unfreed` and `leaked` are set after the scan */
    uint64_t first_ns;    /* its first and last allocation in the range */
    uint64_t last_ns;
    uint64_t longest_ns; /* the life of any block that was freed */
    uint64_t peaks_seen;
    uint8_t memory;      /* of its latest block */
    bool stream_ordered; /* its blocks come from the driver's own pool */
};

/* One allocation from the driver. It is cached while `block` is NULL. */
struct reservation {
    uint64_t address;
    uint64_t bytes;
    struct space *space;
    struct block *block;
    uint8_t memory;
};

/* An allocation or a tensor, for as long as it is held or locked. */
struct block {
    uint64_t id; /* of the event that opened it */
    uint64_t address;
    uint64_t bytes;
    uint64_t footprint; /* with rounding */
    uint64_t alloc_ns;
    uint64_t lock_ns;
    struct usage *usage;
    struct reservation *reservation; /* or NULL */
    struct phase *phase;             /* or NULL */
    struct tally *lock;              /* who locked it last, or NULL */
    uint8_t memory;
    bool held;
    bool locked;
    bool bare;        /* its reservation is not in the trace */
    bool pooled;      /* of a kind that the pool caches */
    bool freed_later; /* after the range */
    bool unlocked_later;

    /* A tensor's: see stages.h and tensor_kinds.h. */
    uint32_t stretch, backward_passes; /* when it was made */
    bool grad_mode;
    uint8_t kind;
};

/* For sorting a GPtrArray of blocks: the oldest comes first. */
int block_compare_ages(gconstpointer a, gconstpointer b);

/* Each finds or adds. */
struct space *trace_space(struct trace *trace, enum event_memory memory, int32_t device);
struct space *space_tensors(struct space *device);
struct usage *space_usage(struct space *space, uint32_t stack);

void space_free(void *space);

/* The levels of a device's space of tensors, from the device's own. */
struct levels levels_of_tensors(const struct levels *device);

/* What a framework's cache holds that no tensor uses. */
static inline uint64_t levels_idle_segments(const struct levels *levels)
{
    return saturating_sub(levels->segments, levels->tensors);
}

/* What one site did in one space. */
struct site_share {
    const struct site *site;
    struct totals totals;
};

/* After the scan: a struct site_share for each site that allocated or held anything, by the larger
 * of its bytes at the peak and leaked. Segments are left to their tensors. Caller frees. */
GArray *space_sites(const struct space *space);

#endif
