/* The hooks of the memory that is cached. Those that return false have left the call to the
 * driver; otherwise they have set `result`. */
#ifndef GPUHEAP_HOOKS_CACHED_H
#define GPUHEAP_HOOKS_CACHED_H

#include <cuda.h>
#include <stdbool.h>

#include "runtime/pitch.h"

bool cached_alloc(CUresult *result, CUdeviceptr *pointer, size_t bytes);
bool cached_alloc_pinned(CUresult *result, void **pointer, size_t bytes, unsigned flags);

/* False until the driver has been seen to give a pitch for this width. */
bool cached_alloc_pitched(CUresult *result, CUdeviceptr *pointer, size_t *pitch, size_t width,
                          size_t height, unsigned element_bytes);

bool cached_free(CUresult *result, CUdeviceptr pointer);
bool cached_free_pinned(CUresult *result, void *pointer);
bool cached_free_async(CUresult *result, CUdeviceptr pointer, CUstream stream);

/* Shortcuts for a warm cuMemAlloc() and cuMemFree(), which their wrappers try before anything else.
 * They reach no cancellation point and use little stack, so they need no GUEST_ENTER. True if the
 * call has succeeded, and false if nothing has been done. */
bool cached_alloc_at_once(CUdeviceptr *pointer, size_t bytes);
bool cached_free_at_once(CUdeviceptr pointer);

/* The block is about to be exported to another process or device. */
bool cached_share(CUresult *result, CUdeviceptr pointer);

/* The attribute has been set on a block, or was set by reading it. */
void cached_note_attribute(CUpointer_attribute attribute, CUdeviceptr pointer);

/* Counts the current device's idle blocks as available. */
void cached_add_idle(size_t *available);

#endif
