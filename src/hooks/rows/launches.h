/* Hooks of kernel launches, and of the other work that a stream can hold. table.h explains a row,
 * and work.h their bodies. */
#ifndef GPUHEAP_HOOKS_ROWS_LAUNCHES_H
#define GPUHEAP_HOOKS_ROWS_LAUNCHES_H

#include "hooks/arguments.h"
#include "hooks/shapes.h"

/* clang-format off */
#define LAUNCH_PARAMETERS                                                                          \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,      \
    unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **values
#define LAUNCH_ARGUMENTS                                                                           \
    function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, values

/* A kernel that is loaded later may be given the handle of one that goes now, even before
 * the call has returned. */
#define UNLOAD(call, ...) arguments_forget(); MEASURE(call, SHRINKS); arguments_forget()
#define UNLOAD_IS_VITAL false

#define LAUNCH_HOOKS                                                                               \
    STREAM_HOOK(LaunchKernel, , _ptsz, 4000, 0, (LAUNCH_PARAMETERS, void **extra),                 \
         (LAUNCH_ARGUMENTS, extra),                                                                \
         WORK, KERNEL, stream, shape_launch(&queued, function, values, extra))                     \
    STREAM_HOOK(LaunchKernelEx, , _ptsz, 11060, 0,                                                 \
         (const CUlaunchConfig *settings, CUfunction function, void **values, void **extra),       \
         (settings, function, values, extra),                                                      \
         WORK, KERNEL, (settings ? settings->hStream : NULL), shape_launch(&queued, function,      \
          values, extra))                                                                          \
    STREAM_HOOK(LaunchCooperativeKernel, , _ptsz, 9000, 0, (LAUNCH_PARAMETERS),                    \
         (LAUNCH_ARGUMENTS), WORK, KERNEL, stream, shape_launch(&queued, function, values, NULL))  \
    HOOK(LaunchCooperativeKernelMultiDevice, , 9000, 0,                                            \
         (CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags), (launches, count, flags), \
         WORK, KERNEL, (CUstream)NULL, shape_launches(&queued, launches, count))                   \
    HOOK(Launch, , 2000, 0, (CUfunction function), (function),                                     \
         WORK, KERNEL, (CUstream)NULL, shape_launch(&queued, function, NULL, NULL))                \
    HOOK(LaunchGrid, , 2000, 0, (CUfunction function, int width, int height),                      \
         (function, width, height),                                                                \
         WORK, KERNEL, (CUstream)NULL, shape_launch(&queued, function, NULL, NULL))                \
    HOOK(LaunchGridAsync, , 2000, 0,                                                               \
         (CUfunction function, int width, int height, CUstream stream),                            \
         (function, width, height, stream),                                                        \
         WORK, KERNEL, stream, shape_launch(&queued, function, NULL, NULL))                        \
    HOOK(ModuleUnload, , 2000, 0, (CUmodule module), (module), UNLOAD, )                           \
    HOOK(LibraryUnload, , 12000, 0, (CUlibrary library), (library), UNLOAD, )

#define STREAM_WORK_HOOKS                                                                          \
    STREAM_HOOK(LaunchHostFunc, , _ptsz, 10000, 13010,                                             \
         (CUstream stream, CUhostFn function, void *data), (stream, function, data),               \
         WORK, HOST_FUNCTION, stream, )                                                            \
    STREAM_HOOK(LaunchHostFunc, _v2, _ptsz, 13010, 0,                                              \
         (CUstream stream, CUhostFn function, void *data, unsigned mode),                          \
         (stream, function, data, mode), WORK, HOST_FUNCTION, stream, )                            \
    STREAM_HOOK(StreamAddCallback, , _ptsz, 5000, 0,                                               \
         (CUstream stream, CUstreamCallback function, void *data, unsigned flags),                 \
         (stream, function, data, flags), WORK, HOST_FUNCTION, stream, )                           \
    STREAM_HOOK(StreamWaitValue32, , _ptsz, 8000, 11070,                                           \
         (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_wait(&queued, address, sizeof(value)))                         \
    STREAM_HOOK(StreamWriteValue32, , _ptsz, 8000, 11070,                                          \
         (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_store(&queued, address, sizeof(value), value))                 \
    STREAM_HOOK(StreamWaitValue64, , _ptsz, 9000, 11070,                                           \
         (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_wait(&queued, address, sizeof(value)))                         \
    STREAM_HOOK(StreamWriteValue64, , _ptsz, 9000, 11070,                                          \
         (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_store(&queued, address, sizeof(value), value))                 \
    STREAM_HOOK(StreamBatchMemOp, , _ptsz, 8000, 11070,                                            \
         (CUstream stream, unsigned count, CUstreamBatchMemOpParams *steps, unsigned flags),       \
         (stream, count, steps, flags), WORK, VALUE, stream, shape_values(&queued, steps, count))  \
    STREAM_HOOK(StreamWaitValue32, _v2, _ptsz, 11070, 0,                                           \
         (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_wait(&queued, address, sizeof(value)))                         \
    STREAM_HOOK(StreamWriteValue32, _v2, _ptsz, 11070, 0,                                          \
         (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_store(&queued, address, sizeof(value), value))                 \
    STREAM_HOOK(StreamWaitValue64, _v2, _ptsz, 11070, 0,                                           \
         (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_wait(&queued, address, sizeof(value)))                         \
    STREAM_HOOK(StreamWriteValue64, _v2, _ptsz, 11070, 0,                                          \
         (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),                 \
         (stream, address, value, flags),                                                          \
         WORK, VALUE, stream, shape_store(&queued, address, sizeof(value), value))                 \
    STREAM_HOOK(StreamBatchMemOp, _v2, _ptsz, 11070, 0,                                            \
         (CUstream stream, unsigned count, CUstreamBatchMemOpParams *steps, unsigned flags),       \
         (stream, count, steps, flags), WORK, VALUE, stream, shape_values(&queued, steps, count))  \
    STREAM_HOOK(SignalExternalSemaphoresAsync, , _ptsz, 10000, 0,                                  \
         (const void *semaphores, const void *settings, unsigned count, CUstream stream),          \
         (semaphores, settings, count, stream), WORK, EXTERNAL, stream, )                          \
    STREAM_HOOK(WaitExternalSemaphoresAsync, , _ptsz, 10000, 0,                                    \
         (const void *semaphores, const void *settings, unsigned count, CUstream stream),          \
         (semaphores, settings, count, stream), WORK, EXTERNAL, stream, )                          \
    STREAM_HOOK(GraphicsMapResources, , _ptsz, 3000, 0,                                            \
         (unsigned count, CUgraphicsResource *resources, CUstream stream),                         \
         (count, resources, stream), WORK, EXTERNAL, stream, )                                     \
    STREAM_HOOK(GraphicsUnmapResources, , _ptsz, 3000, 0,                                          \
         (unsigned count, CUgraphicsResource *resources, CUstream stream),                         \
         (count, resources, stream), WORK, EXTERNAL, stream, )                                     \
    STREAM_HOOK(MemMapArrayAsync, , _ptsz, 11010, 0,                                               \
         (void *mappings, unsigned count, CUstream stream), (mappings, count, stream),             \
         WORK, UNKNOWN, stream, )                                                                  \
    STREAM_HOOK(EventRecord, , _ptsz, 2000, 0, (CUevent event, CUstream stream), (event, stream),  \
         WORK, ORDER, stream, )                                                                    \
    STREAM_HOOK(EventRecordWithFlags, , _ptsz, 11010, 0,                                           \
         (CUevent event, CUstream stream, unsigned flags), (event, stream, flags),                 \
         WORK, ORDER, stream, )                                                                    \
    STREAM_HOOK(StreamWaitEvent, , _ptsz, 3020, 0,                                                 \
         (CUstream stream, CUevent event, unsigned flags), (stream, event, flags),                 \
         WORK, ORDER, stream, )
/* clang-format on */

#endif
