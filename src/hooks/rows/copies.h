/* Hooks of copies and fills. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_COPIES_H
#define GPUHEAP_HOOKS_ROWS_COPIES_H

/* clang-format off */
#define COPY_HOOKS                                                                                 \
    STREAM_HOOK(Memcpy, , _ptds, 4000, 0, (CUdeviceptr to, CUdeviceptr from, size_t bytes),        \
         (to, from, bytes), THEN, peers_note_copy(to, from, NULL))                                 \
    STREAM_HOOK(MemcpyAsync, , _ptsz, 4000, 0,                                                     \
         (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),                        \
         (to, from, bytes, stream), THEN, peers_note_copy(to, from, stream))                       \
    STREAM_HOOK(MemcpyDtoD, _v2, _ptds, 3020, 0, (CUdeviceptr to, CUdeviceptr from, size_t bytes), \
         (to, from, bytes), THEN, peers_note_copy(to, from, NULL))                                 \
    STREAM_HOOK(MemcpyDtoDAsync, _v2, _ptsz, 3020, 0,                                              \
         (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),                        \
         (to, from, bytes, stream), THEN, peers_note_copy(to, from, stream))                       \
    STREAM_HOOK(MemcpyHtoD, _v2, _ptds, 3020, 0, (CUdeviceptr to, const void *from, size_t bytes), \
         (to, from, bytes), THEN, peers_note_copy(to, 0, NULL))                                    \
    STREAM_HOOK(MemcpyHtoDAsync, _v2, _ptsz, 3020, 0,                                              \
         (CUdeviceptr to, const void *from, size_t bytes, CUstream stream),                        \
         (to, from, bytes, stream), THEN, peers_note_copy(to, 0, stream))                          \
    STREAM_HOOK(MemcpyDtoHAsync, _v2, _ptsz, 3020, 0,                                              \
         (void *to, CUdeviceptr from, size_t bytes, CUstream stream),                              \
         (to, from, bytes, stream), THEN, peers_note_copy(0, from, stream))                        \
    STREAM_HOOK(MemcpyPeer, , _ptds, 4000, 0,                                                      \
         (CUdeviceptr to, CUcontext owner, CUdeviceptr from, CUcontext source, size_t bytes),      \
         (to, owner, from, source, bytes), THEN, peers_note_copy(to, from, NULL))                  \
    STREAM_HOOK(MemcpyPeerAsync, , _ptsz, 4000, 0,                                                 \
         (CUdeviceptr to, CUcontext owner, CUdeviceptr from, CUcontext source, size_t bytes,       \
          CUstream stream),                                                                        \
         (to, owner, from, source, bytes, stream), THEN, peers_note_copy(to, from, stream))        \
    STREAM_HOOK(Memcpy2D, _v2, _ptds, 3020, 0, (const CUDA_MEMCPY2D *copy), (copy),                \
         THEN, peers_note_copy(copy->dstDevice, copy->srcDevice, NULL))                            \
    STREAM_HOOK(Memcpy2DUnaligned, _v2, _ptds, 3020, 0, (const CUDA_MEMCPY2D *copy), (copy),       \
         THEN, peers_note_copy(copy->dstDevice, copy->srcDevice, NULL))                            \
    STREAM_HOOK(Memcpy2DAsync, _v2, _ptsz, 3020, 0, (const CUDA_MEMCPY2D *copy, CUstream stream),  \
         (copy, stream), THEN, peers_note_copy(copy->dstDevice, copy->srcDevice, stream))          \
    STREAM_HOOK(Memcpy3D, _v2, _ptds, 3020, 0, (const CUDA_MEMCPY3D *copy), (copy),                \
         THEN, peers_note_copy(copy->dstDevice, copy->srcDevice, NULL))                            \
    STREAM_HOOK(Memcpy3DAsync, _v2, _ptsz, 3020, 0, (const CUDA_MEMCPY3D *copy, CUstream stream),  \
         (copy, stream), THEN, peers_note_copy(copy->dstDevice, copy->srcDevice, stream))          \
    STREAM_HOOK(Memcpy3DPeer, , _ptds, 4000, 0, (const CUDA_MEMCPY3D_PEER *copy), (copy),          \
         THEN, peers_note_copy(copy->dstDevice, copy->srcDevice, NULL))                            \
    STREAM_HOOK(Memcpy3DPeerAsync, , _ptsz, 4000, 0,                                               \
         (const CUDA_MEMCPY3D_PEER *copy, CUstream stream), (copy, stream),                        \
         THEN, peers_note_copy(copy->dstDevice, copy->srcDevice, stream))                          \
    STREAM_HOOK(MemcpyBatchAsync, , _ptsz, 12080, 13000,                                           \
         (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, void *settings,         \
          size_t *starts, size_t kinds, size_t *failed, CUstream stream),                          \
         (to, from, sizes, count, settings, starts, kinds, failed, stream),                        \
         THEN, peers_note_copies(to, from, count, stream))                                         \
    STREAM_HOOK(MemcpyBatchAsync, _v2, _ptsz, 13000, 0,                                            \
         (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, void *settings,         \
          size_t *starts, size_t kinds, CUstream stream),                                          \
         (to, from, sizes, count, settings, starts, kinds, stream),                                \
         THEN, peers_note_copies(to, from, count, stream))                                         \
    STREAM_HOOK(MemcpyDtoH, _v2, _ptds, 3020, 0, (void *to, CUdeviceptr from, size_t bytes),       \
         (to, from, bytes), WATCH, )
/* clang-format on */

#endif
