/* Hooks of copies, fills and migrations. table.h explains a row, and work.h their bodies. */
#ifndef GPUHEAP_HOOKS_ROWS_COPIES_H
#define GPUHEAP_HOOKS_ROWS_COPIES_H

#include "hooks/shapes.h"

/* clang-format off */
#define FLAT(TO, FROM) \
    shape_copy(&queued, SPACE_##TO, (uintptr_t)to, SPACE_##FROM, (uintptr_t)from, bytes)

#define COPY_HOOKS                                                                                 \
    STREAM_HOOK(Memcpy, , _ptds, 4000, 0, (CUdeviceptr to, CUdeviceptr from, size_t bytes),        \
         (to, from, bytes), COPY, FLAT(UNIFIED, UNIFIED))                                          \
    STREAM_HOOK(MemcpyAsync, , _ptsz, 4000, 0,                                                     \
         (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),                        \
         (to, from, bytes, stream), COPY_ASYNC, stream, FLAT(UNIFIED, UNIFIED))                    \
    STREAM_HOOK(MemcpyPeer, , _ptds, 4000, 0,                                                      \
         (CUdeviceptr to, CUcontext owner, CUdeviceptr from, CUcontext source, size_t bytes),      \
         (to, owner, from, source, bytes), COPY, FLAT(DEVICE, DEVICE))                             \
    STREAM_HOOK(MemcpyPeerAsync, , _ptsz, 4000, 0,                                                 \
         (CUdeviceptr to, CUcontext owner, CUdeviceptr from, CUcontext source, size_t bytes,       \
          CUstream stream), (to, owner, from, source, bytes, stream),                              \
         COPY_ASYNC, stream, FLAT(DEVICE, DEVICE))                                                 \
    STREAM_HOOK(MemcpyDtoD, _v2, _ptds, 3020, 0, (CUdeviceptr to, CUdeviceptr from, size_t bytes), \
         (to, from, bytes), COPY, FLAT(DEVICE, DEVICE))                                            \
    STREAM_HOOK(MemcpyDtoDAsync, _v2, _ptsz, 3020, 0,                                              \
         (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),                        \
         (to, from, bytes, stream), COPY_ASYNC, stream, FLAT(DEVICE, DEVICE))                      \
    STREAM_HOOK(MemcpyHtoD, _v2, _ptds, 3020, 0, (CUdeviceptr to, const void *from, size_t bytes), \
         (to, from, bytes), COPY, FLAT(DEVICE, HOST))                                              \
    STREAM_HOOK(MemcpyHtoDAsync, _v2, _ptsz, 3020, 0,                                              \
         (CUdeviceptr to, const void *from, size_t bytes, CUstream stream),                        \
         (to, from, bytes, stream), COPY_ASYNC, stream, FLAT(DEVICE, HOST))                        \
    STREAM_HOOK(MemcpyDtoH, _v2, _ptds, 3020, 0, (void *to, CUdeviceptr from, size_t bytes),       \
         (to, from, bytes), COPY, FLAT(HOST, DEVICE))                                              \
    STREAM_HOOK(MemcpyDtoHAsync, _v2, _ptsz, 3020, 0,                                              \
         (void *to, CUdeviceptr from, size_t bytes, CUstream stream), (to, from, bytes, stream),   \
         COPY_ASYNC, stream, FLAT(HOST, DEVICE))                                                   \
    STREAM_HOOK(MemcpyHtoA, _v2, _ptds, 3020, 0,                                                   \
         (CUarray to, size_t to_offset, const void *from, size_t bytes),                           \
         (to, to_offset, from, bytes), COPY, FLAT(ARRAY, HOST))                                    \
    STREAM_HOOK(MemcpyHtoAAsync, _v2, _ptsz, 3020, 0,                                              \
         (CUarray to, size_t to_offset, const void *from, size_t bytes, CUstream stream),          \
         (to, to_offset, from, bytes, stream), COPY_ASYNC, stream, FLAT(ARRAY, HOST))              \
    STREAM_HOOK(MemcpyAtoH, _v2, _ptds, 3020, 0,                                                   \
         (void *to, CUarray from, size_t from_offset, size_t bytes),                               \
         (to, from, from_offset, bytes), COPY, FLAT(HOST, ARRAY))                                  \
    STREAM_HOOK(MemcpyAtoHAsync, _v2, _ptsz, 3020, 0,                                              \
         (void *to, CUarray from, size_t from_offset, size_t bytes, CUstream stream),              \
         (to, from, from_offset, bytes, stream), COPY_ASYNC, stream, FLAT(HOST, ARRAY))            \
    STREAM_HOOK(MemcpyDtoA, _v2, _ptds, 3020, 0,                                                   \
         (CUarray to, size_t to_offset, CUdeviceptr from, size_t bytes),                           \
         (to, to_offset, from, bytes), COPY, FLAT(ARRAY, DEVICE))                                  \
    STREAM_HOOK(MemcpyAtoD, _v2, _ptds, 3020, 0,                                                   \
         (CUdeviceptr to, CUarray from, size_t from_offset, size_t bytes),                         \
         (to, from, from_offset, bytes), COPY, FLAT(DEVICE, ARRAY))                                \
    STREAM_HOOK(MemcpyAtoA, _v2, _ptds, 3020, 0,                                                   \
         (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t bytes),           \
         (to, to_offset, from, from_offset, bytes), COPY, FLAT(ARRAY, ARRAY))                      \
    STREAM_HOOK(Memcpy2D, _v2, _ptds, 3020, 0, (const CUDA_MEMCPY2D *copy), (copy),                \
         COPY, shape_copy_2d(&queued, copy))                                                       \
    STREAM_HOOK(Memcpy2DAsync, _v2, _ptsz, 3020, 0, (const CUDA_MEMCPY2D *copy, CUstream stream),  \
         (copy, stream), COPY_ASYNC, stream, shape_copy_2d(&queued, copy))                         \
    STREAM_HOOK(Memcpy2DUnaligned, _v2, _ptds, 3020, 0, (const CUDA_MEMCPY2D *copy), (copy),       \
         COPY, shape_copy_2d(&queued, copy))                                                       \
    STREAM_HOOK(Memcpy3D, _v2, _ptds, 3020, 0, (const CUDA_MEMCPY3D *copy), (copy),                \
         COPY, shape_copy_3d(&queued, copy))                                                       \
    STREAM_HOOK(Memcpy3DAsync, _v2, _ptsz, 3020, 0, (const CUDA_MEMCPY3D *copy, CUstream stream),  \
         (copy, stream), COPY_ASYNC, stream, shape_copy_3d(&queued, copy))                         \
    STREAM_HOOK(Memcpy3DPeer, , _ptds, 4000, 0, (const CUDA_MEMCPY3D_PEER *copy), (copy),          \
         COPY, shape_copy_peer(&queued, copy))                                                     \
    STREAM_HOOK(Memcpy3DPeerAsync, , _ptsz, 4000, 0,                                               \
         (const CUDA_MEMCPY3D_PEER *copy, CUstream stream), (copy, stream),                        \
         COPY_ASYNC, stream, shape_copy_peer(&queued, copy))                                       \
    STREAM_HOOK(MemcpyBatchAsync, , _ptsz, 12080, 13000,                                           \
         (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, void *settings,         \
          size_t *starts, size_t kinds, size_t *failed, CUstream stream),                          \
         (to, from, sizes, count, settings, starts, kinds, failed, stream),                        \
         COPY_ASYNC, stream, shape_copies(&queued, to, from, sizes, count))                        \
    STREAM_HOOK(MemcpyBatchAsync, _v2, _ptsz, 13000, 0,                                            \
         (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, void *settings,         \
          size_t *starts, size_t kinds, CUstream stream),                                          \
         (to, from, sizes, count, settings, starts, kinds, stream),                                \
         COPY_ASYNC, stream, shape_copies(&queued, to, from, sizes, count))                        \
    STREAM_HOOK(Memcpy3DBatchAsync, , _ptsz, 12080, 13000,                                         \
         (size_t count, void *copies, size_t *failed, unsigned long long flags, CUstream stream),  \
         (count, copies, failed, flags, stream),                                                   \
         COPY_ASYNC, stream, shape_copies_3d(&queued, copies, count))                              \
    STREAM_HOOK(Memcpy3DBatchAsync, _v2, _ptsz, 13000, 0,                                          \
         (size_t count, void *copies, unsigned long long flags, CUstream stream),                  \
         (count, copies, flags, stream),                                                           \
         COPY_ASYNC, stream, shape_copies_3d(&queued, copies, count))                              \
    STREAM_HOOK(MemcpyWithAttributesAsync, , _ptsz, 13020, 0,                                      \
         (CUdeviceptr to, CUdeviceptr from, size_t bytes, void *settings, CUstream stream),        \
         (to, from, bytes, settings, stream), COPY_ASYNC, stream, FLAT(UNIFIED, UNIFIED))          \
    STREAM_HOOK(Memcpy3DWithAttributesAsync, , _ptsz, 13020, 0,                                    \
         (void *copy, unsigned long long flags, CUstream stream), (copy, flags, stream),           \
         COPY_ASYNC, stream, shape_copies_3d(&queued, copy, 1))                                    \
    STREAM_HOOK(MemBatchDecompressAsync, , _ptsz, 12060, 0,                                        \
         (void *jobs, size_t count, unsigned flags, size_t *failed, CUstream stream),              \
         (jobs, count, flags, failed, stream),                                                     \
         COPY_ASYNC, stream, shape_decompressions(&queued, jobs, count))                           \
    STREAM_HOOK(FabricCpyBatchAsync, , _ptsz, 13050, 0,                                            \
         (size_t count, void *copies, unsigned long long flags, CUstream stream),                  \
         (count, copies, flags, stream), WORK, UNKNOWN, stream, )

#define FILL_HOOKS                                                                                 \
    STREAM_HOOK(MemsetD8, _v2, _ptds, 3020, 0,                                                     \
         (CUdeviceptr to, unsigned char value, size_t count), (to, value, count),                  \
         FILL, shape_fill(&queued, to, 0, count, 1))                                               \
    STREAM_HOOK(MemsetD8Async, , _ptsz, 3020, 0,                                                   \
         (CUdeviceptr to, unsigned char value, size_t count, CUstream stream),                     \
         (to, value, count, stream), WORK, FILL, stream, shape_fill(&queued, to, 0, count, 1))     \
    STREAM_HOOK(MemsetD2D8, _v2, _ptds, 3020, 0,                                                   \
         (CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height),         \
         (to, pitch, value, width, height), FILL, shape_fill(&queued, to, pitch, width, height))   \
    STREAM_HOOK(MemsetD2D8Async, , _ptsz, 3020, 0,                                                 \
         (CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height,          \
          CUstream stream), (to, pitch, value, width, height, stream),                             \
         WORK, FILL, stream, shape_fill(&queued, to, pitch, width, height))                        \
    STREAM_HOOK(MemsetD16, _v2, _ptds, 3020, 0,                                                    \
         (CUdeviceptr to, unsigned short value, size_t count), (to, value, count),                 \
         FILL, shape_fill(&queued, to, 0, count * 2, 1))                                           \
    STREAM_HOOK(MemsetD16Async, , _ptsz, 3020, 0,                                                  \
         (CUdeviceptr to, unsigned short value, size_t count, CUstream stream),                    \
         (to, value, count, stream), WORK, FILL, stream, shape_fill(&queued, to, 0, count * 2, 1)) \
    STREAM_HOOK(MemsetD2D16, _v2, _ptds, 3020, 0,                                                  \
         (CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height),        \
         (to, pitch, value, width, height),                                                        \
         FILL, shape_fill(&queued, to, pitch, width * 2, height))                                  \
    STREAM_HOOK(MemsetD2D16Async, , _ptsz, 3020, 0,                                                \
         (CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height,         \
          CUstream stream), (to, pitch, value, width, height, stream),                             \
         WORK, FILL, stream, shape_fill(&queued, to, pitch, width * 2, height))                    \
    STREAM_HOOK(MemsetD32, _v2, _ptds, 3020, 0, (CUdeviceptr to, unsigned value, size_t count),    \
         (to, value, count), FILL, shape_fill(&queued, to, 0, count * 4, 1))                       \
    STREAM_HOOK(MemsetD32Async, , _ptsz, 3020, 0,                                                  \
         (CUdeviceptr to, unsigned value, size_t count, CUstream stream),                          \
         (to, value, count, stream), WORK, FILL, stream, shape_fill(&queued, to, 0, count * 4, 1)) \
    STREAM_HOOK(MemsetD2D32, _v2, _ptds, 3020, 0,                                                  \
         (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height),              \
         (to, pitch, value, width, height),                                                        \
         FILL, shape_fill(&queued, to, pitch, width * 4, height))                                  \
    STREAM_HOOK(MemsetD2D32Async, , _ptsz, 3020, 0,                                                \
         (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height,               \
          CUstream stream), (to, pitch, value, width, height, stream),                             \
         WORK, FILL, stream, shape_fill(&queued, to, pitch, width * 4, height))

#define MIGRATION_HOOKS                                                                            \
    STREAM_HOOK(MemPrefetchAsync, , _ptsz, 8000, 12020,                                            \
         (CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream),                    \
         (address, bytes, device, stream),                                                         \
         WORK, MIGRATE, stream, shape_migration(&queued, address, bytes))                          \
    STREAM_HOOK(MemPrefetchAsync, _v2, _ptsz, 12020, 0,                                            \
         (CUdeviceptr address, size_t bytes, CUmemLocation place, unsigned flags,                  \
          CUstream stream), (address, bytes, place, flags, stream),                                \
         WORK, MIGRATE, stream, shape_migration(&queued, address, bytes))                          \
    STREAM_HOOK(MemPrefetchBatchAsync, , _ptsz, 13000, 0,                                          \
         (CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *places,              \
          size_t *starts, size_t kinds, unsigned long long flags, CUstream stream),                \
         (addresses, sizes, count, places, starts, kinds, flags, stream),                          \
         WORK, MIGRATE, stream, shape_migrations(&queued, addresses, sizes, count))                \
    STREAM_HOOK(MemDiscardAndPrefetchBatchAsync, , _ptsz, 13000, 0,                                \
         (CUdeviceptr *addresses, size_t *sizes, size_t count, CUmemLocation *places,              \
          size_t *starts, size_t kinds, unsigned long long flags, CUstream stream),                \
         (addresses, sizes, count, places, starts, kinds, flags, stream),                          \
         WORK, MIGRATE, stream, shape_migrations(&queued, addresses, sizes, count))                \
    STREAM_HOOK(MemDiscardBatchAsync, , _ptsz, 13000, 0,                                           \
         (CUdeviceptr *addresses, size_t *sizes, size_t count, unsigned long long flags,           \
          CUstream stream), (addresses, sizes, count, flags, stream),                              \
         WORK, MIGRATE, stream, shape_migrations(&queued, addresses, sizes, count))                \
    STREAM_HOOK(StreamAttachMemAsync, , _ptsz, 6000, 0,                                            \
         (CUstream stream, CUdeviceptr address, size_t bytes, unsigned flags),                     \
         (stream, address, bytes, flags),                                                          \
         WORK, MIGRATE, stream, shape_migration(&queued, address, bytes))
/* clang-format on */

#endif
