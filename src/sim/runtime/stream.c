/* Streams, events and captures, whose handles are the driver's own. */
#include <string.h>

#include "sim/runtime/runtime.h"

FORWARD(cudaStreamCreate, (cudaStream_t * stream), (stream), StreamCreateWithPriority(stream, 0, 0))
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags), (stream, flags),
        StreamCreateWithPriority(stream, flags, 0))
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority),
        (stream, flags, priority), StreamCreateWithPriority(stream, flags, priority))
FORWARD(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), (least, greatest),
        CtxGetStreamPriorityRange(least, greatest))
FORWARD(cudaStreamDestroy, (cudaStream_t stream), (stream), StreamDestroy(stream))
STREAM_FORWARD(cudaStreamQuery, _ptsz, (cudaStream_t stream), (stream), StreamQuery(stream))
STREAM_FORWARD(cudaStreamSynchronize, _ptsz, (cudaStream_t stream), (stream),
               StreamSynchronize(stream))
STREAM_FORWARD(cudaStreamGetFlags, _ptsz, (cudaStream_t stream, unsigned *flags), (stream, flags),
               StreamGetFlags(stream, flags))
STREAM_FORWARD(cudaStreamGetPriority, _ptsz, (cudaStream_t stream, int *priority),
               (stream, priority), StreamGetPriority(stream, priority))
STREAM_FORWARD(cudaStreamGetId, _ptsz, (cudaStream_t stream, unsigned long long *id), (stream, id),
               StreamGetId(stream, id))
STREAM_FORWARD(cudaStreamWaitEvent, _ptsz, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
               (stream, event, flags), StreamWaitEvent(stream, event, flags))
STREAM_FORWARD(cudaLaunchHostFunc, _ptsz, (cudaStream_t stream, cudaHostFn_t function, void *data),
               (stream, function, data), LaunchHostFunc(stream, function, data))
STREAM_FORWARD(cudaStreamAddCallback, _ptsz,
               (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
               (stream, callback, data, flags),
               StreamAddCallback(stream, (CUstreamCallback)callback, data, flags))

FORWARD(cudaEventCreate, (cudaEvent_t * event), (event), EventCreate(event, 0))
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), (event, flags),
        EventCreate(event, flags))
FORWARD(cudaEventDestroy, (cudaEvent_t event), (event), EventDestroy(event))
FORWARD(cudaEventQuery, (cudaEvent_t event), (event), EventQuery(event))
FORWARD(cudaEventSynchronize, (cudaEvent_t event), (event), EventSynchronize(event))
FORWARD(cudaEventElapsedTime, (float *ms, cudaEvent_t start, cudaEvent_t end), (ms, start, end),
        EventElapsedTime(ms, start, end))
STREAM_FORWARD(cudaEventRecord, _ptsz, (cudaEvent_t event, cudaStream_t stream), (event, stream),
               EventRecord(event, stream))
STREAM_FORWARD(cudaEventRecordWithFlags, _ptsz,
               (cudaEvent_t event, cudaStream_t stream, unsigned flags), (event, stream, flags),
               EventRecordWithFlags(event, stream, flags))

FORWARD(cudaIpcGetEventHandle, (cudaIpcEventHandle_t * handle, cudaEvent_t event), (handle, event),
        IpcGetEventHandle((CUipcEventHandle *)handle, event))

API(cudaIpcOpenEventHandle, bind, (cudaEvent_t * event, cudaIpcEventHandle_t handle),
    (event, handle))
{
    CUipcEventHandle same;

    memcpy(&same, &handle, sizeof(same));
    return cu->IpcOpenEventHandle(event, same);
}

STREAM_FORWARD(cudaStreamBeginCapture, _ptsz,
               (cudaStream_t stream, enum cudaStreamCaptureMode mode), (stream, mode),
               StreamBeginCapture(stream, (CUstreamCaptureMode)mode))
STREAM_FORWARD(cudaStreamEndCapture, _ptsz, (cudaStream_t stream, cudaGraph_t *graph),
               (stream, graph), StreamEndCapture(stream, graph))
STREAM_FORWARD(cudaStreamIsCapturing, _ptsz,
               (cudaStream_t stream, enum cudaStreamCaptureStatus *status), (stream, status),
               StreamIsCapturing(stream, (CUstreamCaptureStatus *)status))
#if CUDART_VERSION >= 13000
STREAM_API(cudaStreamGetCaptureInfo, _ptsz,
           (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
            cudaGraph_t *graph, const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
            size_t *node_count),
           (stream, status, id, graph, nodes, edges, node_count))
{
    REQUIRE(nodes || !edges);
    if (edges && cu->StreamGetCaptureEdges)
        return cu->StreamGetCaptureEdges(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id,
                                         graph, nodes, (const CUgraphEdgeData **)edges, node_count);
    return cu->StreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id,
                                    graph, nodes, node_count);
}
#endif
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode * mode), (mode),
        ThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))

STREAM_API(cudaStreamBeginCaptureToGraph, _ptsz,
           (cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t *after,
            const cudaGraphEdgeData *edges, size_t count, enum cudaStreamCaptureMode mode),
           (stream, graph, after, edges, count, mode))
{
    if (!cu->StreamBeginCaptureToGraph)
        return cudaErrorCallRequiresNewerDriver;
    return cu->StreamBeginCaptureToGraph(stream, graph, after, (const CUgraphEdgeData *)edges,
                                         count, (CUstreamCaptureMode)mode);
}
