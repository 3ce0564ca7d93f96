/* --spill: host memory in place of device memory that cannot be had.
 *
 * Each of the first four follows an allocation that has run out of memory, after the cache was
 * emptied and the call tried again. True means that it has been served after all. */
#ifndef GPUHEAP_HOOKS_SPILL_H
#define GPUHEAP_HOOKS_SPILL_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

bool spill_block(CUdeviceptr *pointer, size_t bytes);
bool spill_pitched(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height);
bool spill_stream_ordered(CUdeviceptr *pointer, size_t bytes, CUstream stream);
bool spill_virtual(CUmemGenericAllocationHandle *handle, size_t bytes,
                   const CUmemAllocationProp *kind);

/* A framework with a cache is given its first failure, and only its retry spills. */
extern atomic_bool spill_has_deferred;
void spill_end_retry(void);

/* The calling thread has been given a block or has mapped one, so its next failure is a first. */
static inline void spill_note_success(void)
{
    if (atomic_load_explicit(&spill_has_deferred, memory_order_relaxed))
        spill_end_retry();
}

/* A spilled block of this size is gone. */
void spill_returned(uint64_t bytes);

/* These return false to leave the call to others, and otherwise have set `result`. */
bool spill_free_async(CUresult *result, CUdeviceptr pointer, CUstream stream);
bool spill_refuse_sharing(CUresult *result, CUdeviceptr pointer);
bool spill_refuse_export(CUresult *result, CUmemGenericAllocationHandle handle);

#endif
