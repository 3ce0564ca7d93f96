/* Hooks of the calls that allocate and free. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_MEMORY_H
#define GPUHEAP_HOOKS_ROWS_MEMORY_H

/* clang-format off */
#define CACHED_HOOKS                                                                               \
    HOOK(MemAlloc, _v2, 3020, 0, (CUdeviceptr *pointer, size_t bytes), (pointer, bytes),           \
         OR_SPILL, spill_block(pointer, bytes),                                                    \
         AFTER, spill_note_success(), SERVE, cached_alloc(&result, pointer, bytes))                \
    HOOK(MemAllocHost, _v2, 3020, 0, (void **pointer, size_t bytes), (pointer, bytes),             \
         SERVE, cached_alloc_pinned(&result, pointer, bytes, 0))                                   \
    HOOK(MemHostAlloc, , 2020, 0, (void **pointer, size_t bytes, unsigned flags),                  \
         (pointer, bytes, flags), SERVE, cached_alloc_pinned(&result, pointer, bytes, flags))      \
    HOOK(MemFree, _v2, 3020, 0, (CUdeviceptr pointer), (pointer),                                  \
         SERVE, cached_free(&result, pointer))                                                     \
    HOOK(MemFreeHost, , 2000, 0, (void *pointer), (pointer),                                       \
         SERVE, cached_free_pinned(&result, pointer))                                              \
    STREAM_HOOK(MemFreeAsync, , _ptsz, 11020, 0, (CUdeviceptr pointer, CUstream stream),           \
         (pointer, stream), WORK_AND, MEMORY, true, stream, ,                                      \
         SERVE, graph_memory_capture_free(&result, pointer, NAMED(stream)) ||                      \
                spill_free_async(&result, pointer, NAMED(stream)) ||                               \
                cached_free_async(&result, pointer, NAMED(stream)))                                \
    HOOK(MemGetInfo, _v2, 3020, 0, (size_t *available, size_t *total), (available, total),         \
         THEN, cached_add_idle(available))

#define RECORDED_HOOKS                                                                             \
    HOOK(MemAllocPitch, _v2, 3020, 0,                                                              \
         (CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height, unsigned element),     \
         (pointer, pitch, width, height, element),                                                 \
         OR_SPILL, spill_pitched(pointer, pitch, width, height),                                   \
         UNLESS_HANDLED, cached_alloc_pitched(&result, pointer, pitch, width, height, element),    \
         AFTER, pitch_learn(width, element, *pitch),                                               \
         TRACK, *pointer, .memory = MEMORY_PITCHED, .bytes = (result ? width : *pitch) * height)   \
    HOOK(MemAllocManaged, , 6000, 0, (CUdeviceptr *pointer, size_t bytes, unsigned flags),         \
         (pointer, bytes, flags), TRACK, *pointer, .memory = MEMORY_MANAGED, .bytes = bytes)       \
    STREAM_HOOK(MemAllocAsync, , _ptsz, 11020, 0,                                                  \
         (CUdeviceptr *pointer, size_t bytes, CUstream stream), (pointer, bytes, stream),          \
         WORK_AND, MEMORY, true, stream, ,                                                         \
         OR_SPILL, spill_stream_ordered(pointer, bytes, NAMED(stream)),                            \
         TRACK, *pointer, .memory = MEMORY_ASYNC, .bytes = bytes, .stream = NAMED(stream))         \
    STREAM_HOOK(MemAllocFromPoolAsync, , _ptsz, 11020, 0,                                          \
         (CUdeviceptr *pointer, size_t bytes, CUmemoryPool pool, CUstream stream),                 \
         (pointer, bytes, pool, stream),                                                           \
         WORK_AND, MEMORY, true, stream, ,                                                         \
         OR_SPILL, spill_stream_ordered(pointer, bytes, NAMED(stream)),                            \
         TRACK, *pointer, .memory = MEMORY_ASYNC, .bytes = bytes, .stream = NAMED(stream),         \
         .pool = pool)                                                                             \
    HOOK(ArrayCreate, _v2, 3020, 0, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape),          \
         (array, shape),                                                                           \
         TRACK, (uintptr_t)*array, .memory = MEMORY_ARRAY, .bytes = array_size_2d(shape))          \
    HOOK(Array3DCreate, _v2, 3020, 0, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape),      \
         (array, shape),                                                                           \
         TRACK, (uintptr_t)*array, .memory = MEMORY_ARRAY, .bytes = array_size(shape, 1))          \
    HOOK(MipmappedArrayCreate, , 5000, 0,                                                          \
         (CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),         \
         (array, shape, levels),                                                                   \
         TRACK, (uintptr_t)*array, .memory = MEMORY_ARRAY, .bytes = array_size(shape, levels))     \
    HOOK(ArrayDestroy, , 2000, 0, (CUarray array), (array),                                        \
         UNTRACK, LIVE_ARRAYS, (uintptr_t)array)                                                   \
    HOOK(MipmappedArrayDestroy, , 5000, 0, (CUmipmappedArray array), (array),                      \
         UNTRACK, LIVE_ARRAYS, (uintptr_t)array)                                                   \
    HOOK(MemCreate, , 10020, 0,                                                                    \
         (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *kind,     \
          unsigned long long flags), (handle, bytes, kind, flags),                                 \
         OR_SPILL, spill_virtual(handle, bytes, kind),                                             \
         TRACK, *handle, .memory = MEMORY_VIRTUAL, .bytes = bytes, .location = &kind->location)    \
    HOOK(MemRelease, , 10020, 0, (CUmemGenericAllocationHandle handle), (handle),                  \
         UNTRACK, LIVE_HANDLES, handle)                                                            \
    HOOK(MemRetainAllocationHandle, , 11000, 0,                                                    \
         (CUmemGenericAllocationHandle *handle, void *address), (handle, address),                 \
         THEN, ledger_retain(*handle))                                                             \
    HOOK(MemMap, , 10020, 0,                                                                       \
         (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,   \
          unsigned long long flags), (address, bytes, offset, handle, flags),                      \
         THEN, ledger_map(address, bytes, handle); spill_note_success())                           \
    HOOK(MemUnmap, , 10020, 0, (CUdeviceptr address, size_t bytes), (address, bytes),              \
         UNMAP, address, bytes)                                                                    \
    HOOK(MemHostRegister, _v2, 6050, 0, (void *pointer, size_t bytes, unsigned flags),             \
         (pointer, bytes, flags),                                                                  \
         BEFORE, if (flags & CU_MEMHOSTREGISTER_IOMEMORY)                                          \
                     owed_wait_give_up("the program registers another device's I/O memory"),       \
         TRACK, flags & CU_MEMHOSTREGISTER_IOMEMORY ? 0 : (uintptr_t)pointer,                      \
         .memory = MEMORY_REGISTERED, .bytes = bytes)                                              \
    HOOK(MemHostUnregister, , 4000, 0, (void *pointer), (pointer),                                 \
         UNTRACK, LIVE_ALLOCATIONS, (uintptr_t)pointer)
/* clang-format on */

#endif
