/* A backing is an allocation that arrays use, and what to do with it when the last has gone. There
 * is one for each allocation however often it is wrapped, so that neither a free nor an unlock can
 * pull memory from under an array. */
#ifndef GPUHEAP_DEVICE_BACKING_H
#define GPUHEAP_DEVICE_BACKING_H

#include "device/device.h"

struct backing;

/* Allocates `bytes`, which is not 0, from the allocator or with NULL from the pool. `room` is as
 * below. */
gpuheap_status backing_new(struct backing **backing, uint64_t *room, struct context *context,
                           uint64_t bytes, const gpuheap_allocator *allocator);

/* Makes or joins the backing of the user's memory at `address`. `room` is what its block has from
 * there on, or 0 if it is not in the pool. */
gpuheap_status backing_borrow(struct backing **backing, uint64_t *room, struct context *context,
                              uint64_t address);

/* May free memory, wait and call the user's allocator, so hold no lock. */
void backing_release(struct backing *backing);

/* The start of the allocation. */
uint64_t backing_address(const struct backing *backing);

/* Whether the allocation belongs to its one user, so that nothing else can be on it. */
bool backing_is_exclusive(const struct backing *backing);

bool backing_is_locked(const struct backing *backing);

/* Sets or clears the lock of the allocation that starts at `address`, with or without a backing. */
gpuheap_status backing_set_lock(uint64_t address, bool locked, enum event_reason reason);

extern atomic_bool backing_ever_made;
bool backing_is_listed(uint64_t address);

static inline bool backing_exists(uint64_t address)
{
    /* A backing that the caller may know of was made before this call, and so is seen. */
    return atomic_load_explicit(&backing_ever_made, memory_order_relaxed) &&
           backing_is_listed(address);
}

/* If a backing has the allocation at `address`, takes over the user's free of it, sets `status` and
 * returns true. `other_streams` says that more than the library stream may be using it. */
bool backing_put_off_free(gpuheap_status *status, uint64_t address, bool other_streams);

#endif
