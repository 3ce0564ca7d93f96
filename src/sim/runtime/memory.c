/* Allocation in all its families, and questions about pointers. */
#include <string.h>

#include "sim/runtime/runtime.h"

#define ADDRESS(pointer) ((CUdeviceptr *)(pointer))

API(cudaMalloc, bind, (void **pointer, size_t bytes), (pointer, bytes))
{
    REQUIRE(pointer);
    *pointer = NULL;
    return bytes ? (int)cu->MemAlloc(ADDRESS(pointer), bytes) : cudaSuccess;
}

API(cudaMallocManaged, bind, (void **pointer, size_t bytes, unsigned flags),
    (pointer, bytes, flags))
{
    REQUIRE(pointer);
    *pointer = NULL;
    return bytes ? (int)cu->MemAllocManaged(ADDRESS(pointer), bytes, flags) : cudaSuccess;
}

API(cudaMallocPitch, bind, (void **pointer, size_t *pitch, size_t width, size_t height),
    (pointer, pitch, width, height))
{
    REQUIRE(pointer && pitch);
    *pointer = NULL;
    *pitch = 0;
    if (!width || !height)
        return cudaSuccess;
    return cu->MemAllocPitch(ADDRESS(pointer), pitch, width, height, 4);
}

API(cudaMalloc3D, bind, (struct cudaPitchedPtr * result, struct cudaExtent extent),
    (result, extent))
{
    size_t rows;

    REQUIRE(result && !__builtin_mul_overflow(extent.height, extent.depth, &rows));
    result->xsize = extent.width;
    result->ysize = extent.height;
    return run_cudaMallocPitch(cu, &result->ptr, &result->pitch, extent.width, rows);
}

API(cudaFree, bind, (void *pointer), (pointer))
{
    return pointer ? (int)cu->MemFree((uintptr_t)pointer) : cudaSuccess;
}

API(cudaFreeHost, bind, (void *pointer), (pointer))
{
    return pointer ? (int)cu->MemFreeHost(pointer) : cudaSuccess;
}

FORWARD(cudaMemGetInfo, (size_t * available, size_t *total), (available, total),
        MemGetInfo(available, total))
FORWARD(cudaMallocHost, (void **pointer, size_t bytes), (pointer, bytes),
        MemHostAlloc(pointer, bytes, 0))
FORWARD(cudaHostAlloc, (void **pointer, size_t bytes, unsigned flags), (pointer, bytes, flags),
        MemHostAlloc(pointer, bytes, flags))
FORWARD(cudaHostRegister, (void *pointer, size_t bytes, unsigned flags), (pointer, bytes, flags),
        MemHostRegister(pointer, bytes, flags))
FORWARD(cudaHostUnregister, (void *pointer), (pointer), MemHostUnregister(pointer))
FORWARD(cudaHostGetFlags, (unsigned *flags, void *pointer), (flags, pointer),
        MemHostGetFlags(flags, pointer))
FORWARD(cudaHostGetDevicePointer, (void **result, void *pointer, unsigned flags),
        (result, pointer, flags), MemHostGetDevicePointer(ADDRESS(result), pointer, flags))

STREAM_FORWARD(cudaMallocAsync, _ptsz, (void **pointer, size_t bytes, cudaStream_t stream),
               (pointer, bytes, stream), MemAllocAsync(ADDRESS(pointer), bytes, stream))
STREAM_FORWARD(cudaMallocFromPoolAsync, _ptsz,
               (void **pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),
               (pointer, bytes, pool, stream),
               MemAllocFromPoolAsync(ADDRESS(pointer), bytes, pool, stream))
STREAM_FORWARD(cudaFreeAsync, _ptsz, (void *pointer, cudaStream_t stream), (pointer, stream),
               MemFreeAsync((uintptr_t)pointer, stream))
FORWARD(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * pool, int device), (pool, device),
        DeviceGetDefaultMemPool(pool, device))
FORWARD(cudaDeviceGetMemPool, (cudaMemPool_t * pool, int device), (pool, device),
        DeviceGetMemPool(pool, device))
FORWARD(cudaDeviceSetMemPool, (int device, cudaMemPool_t pool), (device, pool),
        DeviceSetMemPool(device, pool))
FORWARD(cudaMemPoolCreate, (cudaMemPool_t * pool, const struct cudaMemPoolProps *properties),
        (pool, properties), MemPoolCreate(pool, (const CUmemPoolProps *)properties))
FORWARD(cudaMemPoolDestroy, (cudaMemPool_t pool), (pool), MemPoolDestroy(pool))
FORWARD(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t keep), (pool, keep),
        MemPoolTrimTo(pool, keep))
FORWARD(cudaMemPoolGetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        (pool, attribute, value), MemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value))
FORWARD(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        (pool, attribute, value), MemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value))
FORWARD(cudaMemPoolSetAccess,
        (cudaMemPool_t pool, const struct cudaMemAccessDesc *grants, size_t count),
        (pool, grants, count), MemPoolSetAccess(pool, (const CUmemAccessDesc *)grants, count))
FORWARD(cudaMemPoolGetAccess,
        (enum cudaMemAccessFlags * flags, cudaMemPool_t pool, struct cudaMemLocation *location),
        (flags, pool, location),
        MemPoolGetAccess((CUmemAccess_flags *)flags, pool, (CUmemLocation *)location))

FORWARD(cudaIpcGetMemHandle, (cudaIpcMemHandle_t * handle, void *pointer), (handle, pointer),
        IpcGetMemHandle((CUipcMemHandle *)handle, (uintptr_t)pointer))
FORWARD(cudaIpcCloseMemHandle, (void *pointer), (pointer), IpcCloseMemHandle((uintptr_t)pointer))

API(cudaIpcOpenMemHandle, bind, (void **pointer, cudaIpcMemHandle_t handle, unsigned flags),
    (pointer, handle, flags))
{
    CUipcMemHandle same;

    memcpy(&same, &handle, sizeof(same));
    return cu->IpcOpenMemHandle(ADDRESS(pointer), same, flags);
}

API(cudaPointerGetAttributes, bind, (struct cudaPointerAttributes * result, const void *pointer),
    (result, pointer))
{
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    unsigned type = 0, managed = 0;

    REQUIRE(result);
    void *answers[] = {&type, &managed, &result->device, &result->devicePointer,
                       &result->hostPointer};
    TRY(cu->PointerGetAttributes(SIM_COUNT(asked), asked, answers, (uintptr_t)pointer));
    result->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}

#if CUDART_VERSION >= 13000
static CUmemLocation location_of(struct cudaMemLocation place)
{
    return (CUmemLocation){.type = (CUmemLocationType)place.type, .id = place.id};
}

API(cudaMemAdvise, bind,
    (const void *pointer, size_t bytes, enum cudaMemoryAdvise advice, struct cudaMemLocation place),
    (pointer, bytes, advice, place))
{
    if (!cu->MemAdvise)
        return cudaErrorCallRequiresNewerDriver;
    return cu->MemAdvise((uintptr_t)pointer, bytes, (CUmem_advise)advice, location_of(place));
}

STREAM_API(cudaMemPrefetchAsync, _ptsz,
           (const void *pointer, size_t bytes, struct cudaMemLocation place, unsigned flags,
            cudaStream_t stream),
           (pointer, bytes, place, flags, stream))
{
    if (!cu->MemPrefetchAsync)
        return cudaErrorCallRequiresNewerDriver;
    return cu->MemPrefetchAsync((uintptr_t)pointer, bytes, location_of(place), flags, stream);
}
#endif

FORWARD(cudaMemRangeGetAttribute,
        (void *data, size_t size, enum cudaMemRangeAttribute attribute, const void *pointer,
         size_t bytes),
        (data, size, attribute, pointer, bytes),
        MemRangeGetAttribute(data, size, (CUmem_range_attribute)attribute, (uintptr_t)pointer,
                             bytes))
STREAM_FORWARD(cudaStreamAttachMemAsync, _ptsz,
               (cudaStream_t stream, void *pointer, size_t bytes, unsigned flags),
               (stream, pointer, bytes, flags),
               StreamAttachMemAsync(stream, (uintptr_t)pointer, bytes, flags))
