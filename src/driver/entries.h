/* The driver's entry points that the pool, the hooks and the recorder call. */
#ifndef GPUHEAP_DRIVER_ENTRIES_H
#define GPUHEAP_DRIVER_ENTRIES_H

#define DRIVER_ENTRIES(X)                \
    X(cuInit)                            \
    X(cuDriverGetVersion)                \
    X(cuGetErrorName)                    \
    X(cuDeviceGet)                       \
    X(cuDeviceGetCount)                  \
    X(cuDeviceGetName)                   \
    X(cuDeviceGetAttribute)              \
    X(cuDeviceGetUuid_v2)                \
    X(cuDeviceTotalMem)                  \
    X(cuDevicePrimaryCtxGetState)        \
    X(cuDevicePrimaryCtxRetain)          \
    X(cuDevicePrimaryCtxRelease)         \
    X(cuCtxGetCurrent)                   \
    X(cuCtxPushCurrent)                  \
    X(cuCtxPopCurrent)                   \
    X(cuCtxGetDevice)                    \
    X(cuCtxSynchronize)                  \
    X(cuMemAlloc)                        \
    X(cuMemFree)                         \
    X(cuMemHostAlloc)                    \
    X(cuMemFreeHost)                     \
    X(cuMemGetInfo)                      \
    X(cuMemsetD8Async)                   \
    X(cuPointerGetAttribute)             \
    X(cuStreamCreate)                    \
    X(cuStreamDestroy)                   \
    X(cuStreamGetCtx)                    \
    X(cuStreamIsCapturing)               \
    X(cuStreamQuery)                     \
    X(cuStreamSynchronize)               \
    X(cuStreamWaitEvent)                 \
    X(cuThreadExchangeStreamCaptureMode) \
    X(cuEventCreate)                     \
    X(cuEventDestroy)                    \
    X(cuEventSynchronize)                \
    X(cuEventRecord)                     \
    X(cuEventQuery)                      \
    X(cuMemAllocManaged)                 \
    X(cuMemFreeAsync)                    \
    X(cuDeviceGetDefaultMemPool)         \
    X(cuDeviceGetMemPool)                \
    X(cuMemPoolGetAttribute)             \
    X(cuMemPoolTrimTo)

#define DRIVER_ARENA_ENTRIES(X)      \
    X(cuMemGetAllocationGranularity) \
    X(cuMemAddressReserve)           \
    X(cuMemAddressFree)              \
    X(cuMemCreate)                   \
    X(cuMemRelease)                  \
    X(cuMemMap)                      \
    X(cuMemUnmap)                    \
    X(cuMemSetAccess)

/* clang-format off */
#define DRIVER_GRAPH_ENTRIES(X) \
    X(cuDeviceGetGraphMemAttribute) \
    X(cuDeviceGraphMemTrim) \
    X(cuGraphUpload) \
    X(cuGraphGetNodes) \
    X(cuGraphNodeGetType) \
    X(cuGraphKernelNodeGetParams) \
    X(cuGraphMemcpyNodeGetParams) \
    X(cuGraphMemsetNodeGetParams) \
    X(cuGraphBatchMemOpNodeGetParams) \
    X(cuGraphChildGraphNodeGetGraph)
/* clang-format on */

#define DRIVER_OPTIONAL_ENTRIES(X) \
    X(cuCtxRecordEvent) X(cuCtxWaitEvent) DRIVER_GRAPH_ENTRIES(X) DRIVER_ARENA_ENTRIES(X)

#endif
