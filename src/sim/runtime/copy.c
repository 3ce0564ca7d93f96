/* Copies and fills. */
#include "sim/runtime/runtime.h"

STREAM_API(cudaMemcpy, _ptds,
           (void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind),
           (target, source, bytes, kind))
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return cu->MemcpyHtoD((uintptr_t)target, source, bytes);
    case cudaMemcpyDeviceToHost:
        return cu->MemcpyDtoH(target, (uintptr_t)source, bytes);
    case cudaMemcpyDeviceToDevice:
        return cu->MemcpyDtoD((uintptr_t)target, (uintptr_t)source, bytes);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return cu->Memcpy((uintptr_t)target, (uintptr_t)source, bytes);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

STREAM_API(cudaMemcpyAsync, _ptsz,
           (void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind,
            cudaStream_t stream),
           (target, source, bytes, kind, stream))
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return cu->MemcpyHtoDAsync((uintptr_t)target, source, bytes, stream);
    case cudaMemcpyDeviceToHost:
        return cu->MemcpyDtoHAsync(target, (uintptr_t)source, bytes, stream);
    case cudaMemcpyDeviceToDevice:
        return cu->MemcpyDtoDAsync((uintptr_t)target, (uintptr_t)source, bytes, stream);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return cu->MemcpyAsync((uintptr_t)target, (uintptr_t)source, bytes, stream);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

static CUDA_MEMCPY2D rows(void *target, size_t target_pitch, const void *source,
                          size_t source_pitch, size_t width, size_t height)
{
    return (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = (uintptr_t)source,
                           .srcPitch = source_pitch,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = (uintptr_t)target,
                           .dstPitch = target_pitch,
                           .WidthInBytes = width,
                           .Height = height};
}

STREAM_API(cudaMemcpy2D, _ptds,
           (void *target, size_t target_pitch, const void *source, size_t source_pitch,
            size_t width, size_t height, enum cudaMemcpyKind kind),
           (target, target_pitch, source, source_pitch, width, height, kind))
{
    CUDA_MEMCPY2D copy = rows(target, target_pitch, source, source_pitch, width, height);

    return kind > cudaMemcpyDefault ? cudaErrorInvalidMemcpyDirection : (int)cu->Memcpy2D(&copy);
}

STREAM_API(cudaMemcpy2DAsync, _ptsz,
           (void *target, size_t target_pitch, const void *source, size_t source_pitch,
            size_t width, size_t height, enum cudaMemcpyKind kind, cudaStream_t stream),
           (target, target_pitch, source, source_pitch, width, height, kind, stream))
{
    CUDA_MEMCPY2D copy = rows(target, target_pitch, source, source_pitch, width, height);

    return kind > cudaMemcpyDefault ? cudaErrorInvalidMemcpyDirection
                                    : (int)cu->Memcpy2DAsync(&copy, stream);
}

API(cudaMemcpyPeer, bind, (void *target, int to, const void *source, int from, size_t bytes),
    (target, to, source, from, bytes))
{
    CUcontext contexts[2];

    TRY(sim_runtime_primary(&contexts[0], to));
    TRY(sim_runtime_primary(&contexts[1], from));
    return cu->MemcpyPeer((uintptr_t)target, contexts[0], (uintptr_t)source, contexts[1], bytes);
}

API(cudaMemcpyPeerAsync, bind,
    (void *target, int to, const void *source, int from, size_t bytes, cudaStream_t stream),
    (target, to, source, from, bytes, stream))
{
    CUcontext contexts[2];

    TRY(sim_runtime_primary(&contexts[0], to));
    TRY(sim_runtime_primary(&contexts[1], from));
    return cu->MemcpyPeerAsync((uintptr_t)target, contexts[0], (uintptr_t)source, contexts[1],
                               bytes, stream);
}

static int part_of_symbol(void **part, const void *symbol, size_t offset, size_t bytes)
{
    CUdeviceptr address;
    size_t size;

    TRY(sim_runtime_symbol(&address, &size, symbol));
    REQUIRE(offset <= size && bytes <= size - offset);
    *part = (char *)address + offset;
    return cudaSuccess;
}

STREAM_API(cudaMemcpyToSymbol, _ptds,
           (const void *symbol, const void *source, size_t bytes, size_t offset,
            enum cudaMemcpyKind kind),
           (symbol, source, bytes, offset, kind))
{
    void *target;

    TRY(part_of_symbol(&target, symbol, offset, bytes));
    return run_cudaMemcpy(cu, target, source, bytes, kind);
}

STREAM_API(cudaMemcpyFromSymbol, _ptds,
           (void *target, const void *symbol, size_t bytes, size_t offset,
            enum cudaMemcpyKind kind),
           (target, symbol, bytes, offset, kind))
{
    void *source;

    TRY(part_of_symbol(&source, symbol, offset, bytes));
    return run_cudaMemcpy(cu, target, source, bytes, kind);
}

STREAM_API(cudaMemcpyToSymbolAsync, _ptsz,
           (const void *symbol, const void *source, size_t bytes, size_t offset,
            enum cudaMemcpyKind kind, cudaStream_t stream),
           (symbol, source, bytes, offset, kind, stream))
{
    void *target;

    TRY(part_of_symbol(&target, symbol, offset, bytes));
    return run_cudaMemcpyAsync(cu, target, source, bytes, kind, stream);
}

STREAM_API(cudaMemcpyFromSymbolAsync, _ptsz,
           (void *target, const void *symbol, size_t bytes, size_t offset, enum cudaMemcpyKind kind,
            cudaStream_t stream),
           (target, symbol, bytes, offset, kind, stream))
{
    void *source;

    TRY(part_of_symbol(&source, symbol, offset, bytes));
    return run_cudaMemcpyAsync(cu, target, source, bytes, kind, stream);
}

STREAM_FORWARD(cudaMemset, _ptds, (void *target, int value, size_t bytes), (target, value, bytes),
               MemsetD8((uintptr_t)target, (unsigned char)value, bytes))
STREAM_FORWARD(cudaMemsetAsync, _ptsz, (void *target, int value, size_t bytes, cudaStream_t stream),
               (target, value, bytes, stream),
               MemsetD8Async((uintptr_t)target, (unsigned char)value, bytes, stream))
STREAM_FORWARD(cudaMemset2D, _ptds,
               (void *target, size_t pitch, int value, size_t width, size_t height),
               (target, pitch, value, width, height),
               MemsetD2D8((uintptr_t)target, pitch, (unsigned char)value, width, height))
STREAM_FORWARD(cudaMemset2DAsync, _ptsz,
               (void *target, size_t pitch, int value, size_t width, size_t height,
                cudaStream_t stream),
               (target, pitch, value, width, height, stream),
               MemsetD2D8Async((uintptr_t)target, pitch, (unsigned char)value, width, height,
                               stream))

static void *layer_of(struct cudaPitchedPtr block, size_t layer)
{
    return (char *)block.ptr + layer * block.pitch * block.ysize;
}

STREAM_API(cudaMemset3D, _ptds, (struct cudaPitchedPtr block, int value, struct cudaExtent extent),
           (block, value, extent))
{
    for (size_t layer = 0; layer < extent.depth; layer++)
        TRY(run_cudaMemset2D(cu, layer_of(block, layer), block.pitch, value, extent.width,
                             extent.height));
    return cudaSuccess;
}

STREAM_API(cudaMemset3DAsync, _ptsz,
           (struct cudaPitchedPtr block, int value, struct cudaExtent extent, cudaStream_t stream),
           (block, value, extent, stream))
{
    for (size_t layer = 0; layer < extent.depth; layer++)
        TRY(run_cudaMemset2DAsync(cu, layer_of(block, layer), block.pitch, value, extent.width,
                                  extent.height, stream));
    return cudaSuccess;
}

#if CUDART_VERSION >= 13000
STREAM_API(cudaMemcpyBatchAsync, _ptsz,
           (void *const *targets, const void *const *sources, const size_t *sizes, size_t count,
            struct cudaMemcpyAttributes *hints, size_t *hints_from, size_t hint_count,
            cudaStream_t stream),
           (targets, sources, sizes, count, hints, hints_from, hint_count, stream))
{
    if (!cu->MemcpyBatchAsync)
        return cudaErrorCallRequiresNewerDriver;
    return cu->MemcpyBatchAsync((CUdeviceptr *)targets, (CUdeviceptr *)sources, (size_t *)sizes,
                                count, (CUmemcpyAttributes *)hints, hints_from, hint_count,
                                &(size_t){0}, stream);
}
#endif
