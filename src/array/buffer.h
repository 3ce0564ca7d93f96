/* A range of device memory that arrays are laid out on. */
#ifndef GPUHEAP_ARRAY_BUFFER_H
#define GPUHEAP_ARRAY_BUFFER_H

#include "array/ranges.h"
#include "device/backing.h"

struct buffer {
    atomic_size_t references;
    uint64_t address;
    uint64_t bytes;
    struct backing *backing; /* NULL when it has no memory */

    /* Under the graph's lock. */
    size_t layouts; /* the references that are nodes' */
    uint64_t reach; /* how many of its bytes those have asked for */
    struct range range;
};

/* From the allocator, or with NULL from the pool. */
gpuheap_status buffer_new(struct buffer **buffer, struct context *context, uint64_t bytes,
                          const gpuheap_allocator *allocator);

/* Over the user's memory, of which `bytes` are needed. Unless they are `exact`, the buffer runs to
 * the end of the allocation, where that is known. */
gpuheap_status buffer_borrow(struct buffer **buffer, struct context *context, uint64_t address,
                             uint64_t bytes, bool exact);

static inline struct buffer *buffer_retain(struct buffer *buffer)
{
    buffer->references++;
    return buffer;
}

/* Takes NULL. May free memory, so hold no lock. */
void buffer_release(struct buffer *buffer);

/* These four need the graph's lock. The first two count a node that is on the buffer. */
void buffer_add_layout(struct buffer *buffer);
void buffer_drop_layout(struct buffer *buffer);
void buffer_extend_reach(struct buffer *buffer, uint64_t bytes);

/* Whether nodes are on the same memory through another buffer. */
bool buffer_is_overlapped(const struct buffer *buffer);

/* Fails unless `needed` bytes fit in `room`. */
gpuheap_status buffer_check_room(uint64_t needed, uint64_t room);

#endif
