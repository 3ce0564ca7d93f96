/* What a pool needs from a device. The pool calls these with no lock held, from any thread. */
#ifndef GPUHEAP_POOL_BACKEND_H
#define GPUHEAP_POOL_BACKEND_H

#include <stdbool.h>
#include <stdint.h>

#include "format/event.h"

/* A back end may return other positive codes, which the pool passes on. Those here are CUDA's. */
enum pool_status {
    POOL_OK = 0,
    POOL_OUT_OF_MEMORY = 2,
    POOL_UNREACHABLE = 101, /* a device cannot map that memory */
    POOL_NOT_READY = 600,
    POOL_CONTEXT_GONE = 709,
    POOL_IN_CALLBACK = 800,
    POOL_IN_CAPTURE = 900,
    POOL_UNKNOWN = -1,
    POOL_DOUBLE_FREE = -2,
    POOL_INTERIOR = -3,
    POOL_NO_HOST_MEMORY = -4, /* for the pool's own bookkeeping; nothing has changed */
    POOL_GUARDED = -5,
};

/* Virtual memory, for the arena. It belongs to no context, and outlives them all. A chunk is a
 * piece of a device's memory, which is mapped whole, at one address at a time. */
struct pool_mapper {
    /* What sizes and addresses must be multiples of. Fails on a device without virtual memory. */
    int (*granularity)(int device, uint64_t *bytes);
    int (*reserve)(uint64_t bytes, uint64_t *address);
    int (*unreserve)(uint64_t address, uint64_t bytes);
    int (*create)(int device, uint64_t bytes, uint64_t *chunk);
    int (*release)(uint64_t chunk, uint64_t bytes);
    int (*map)(uint64_t address, uint64_t bytes, uint64_t chunk);
    int (*unmap)(uint64_t address, uint64_t bytes);

    /* Lets a device read and write a run of mapped chunks. */
    int (*grant)(uint64_t address, uint64_t bytes, int device);
};

/* Shows a memory checker the bounds that the program asked for. A heap is memory that the pool may
 * reuse, and only its blocks may be touched. These alone are called under the pool's lock. */
struct pool_annotator {
    void *(*add_heap)(uint64_t address, uint64_t bytes); /* NULL to hear no more of it */
    void (*drop_heap)(void *heap);
    void (*add_block)(void *heap, uint64_t address, uint64_t bytes);
    void (*drop_block)(uint64_t address);
};

struct pool_backend {
    int (*device_of)(void *context, int *device);
    int (*memory_info)(void *context, uint64_t *free_bytes, uint64_t *total_bytes);
    int (*alloc)(void *context, enum event_memory memory, unsigned flags, uint64_t bytes,
                 uint64_t *address);
    /* This may wait for all work in the context and its peers, and so may the mapper's unmap. */
    int (*free)(void *context, enum event_memory memory, uint64_t address, uint64_t bytes);

    /* Fills device memory, and returns when that is done. */
    int (*fill)(void *context, uint64_t address, uint64_t bytes, unsigned char value);

    /* Waits for all work in the context. NULL for a device whose calls finish before they return;
     * the calls from here to fence_drop are then never made. */
    int (*wait)(void *context);

    /* The same, when the program has made no call that a graph capture would forbid. */
    int (*wait_relaxed)(void *context);

    /* POOL_OK if the context is seen to have no work. It looks only briefly. */
    int (*context_query)(void *context);

    /* POOL_OK or POOL_NOT_READY. */
    int (*stream_query)(void *context, void *stream);

    /* A fence stands for the work queued so far on a stream, or in the whole context. A back end
     * that cannot make one waits for that work, and gives NULL. `*fence` comes in as NULL, or as an
     * old one of the context's, which the back end reuses or drops even if it fails. */
    int (*fence_stream)(void *context, void *stream, void **fence);
    int (*fence_context)(void *context, void **fence);
    int (*fence_query)(void *context, void *fence);
    int (*fence_order)(void *context, void *fence, void *stream); /* the stream waits for it */
    void (*fence_drop)(void *context, void *fence);

    bool packs_slabs; /* small blocks of device memory share slabs, as sizes.h says */
    uint64_t
        host_bytes; /* the host's memory that the process may use; it bounds the pinned cache */

    const struct pool_mapper *mapper;       /* or NULL */
    const struct pool_annotator *annotator; /* or NULL */

    /* Any steady clock, in nanoseconds; a coarse one will do. NULL for the system's. */
    uint64_t (*now)(void);
};

#endif
