/* Hooks of the calls that begin and end a stream capture. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_CAPTURE_H
#define GPUHEAP_HOOKS_ROWS_CAPTURE_H

#include "hooks/unknown.h"

/* clang-format off */
/* Work that is captured for a graphics API runs when that API submits it, and we never hear. */
#define BEGIN_FOREIGN_CAPTURE(call, name) unknown_notice(name); result = (call)
#define BEGIN_FOREIGN_CAPTURE_IS_VITAL true

#define DISCARD_CAPTURE(call, stream)                                                              \
    struct capture *capture = capture_discard(stream); result = capture_ended(capture, (call))
#define DISCARD_CAPTURE_IS_VITAL END_CAPTURE_IS_VITAL

#define CAPTURE_HOOKS                                                                              \
    STREAM_HOOK(StreamBeginCapture, , _ptsz, 10000, 10010, (CUstream stream), (stream),            \
         BEGIN_CAPTURE, NAMED(stream))                                                             \
    STREAM_HOOK(StreamBeginCapture, _v2, _ptsz, 10010, 0,                                          \
         (CUstream stream, CUstreamCaptureMode mode), (stream, mode), BEGIN_CAPTURE, NAMED(stream))\
    STREAM_HOOK(StreamBeginCaptureToGraph, , _ptsz, 12030, 0,                                      \
         (CUstream stream, CUgraph graph, const CUgraphNode *after, const void *edges,             \
          size_t count, CUstreamCaptureMode mode),                                                 \
         (stream, graph, after, edges, count, mode), BEGIN_CAPTURE, NAMED(stream))                 \
    STREAM_HOOK(StreamBeginRecaptureToGraph, , _ptsz, 13030, 0,                                    \
         (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *on_change, void *data),  \
         (stream, mode, graph, on_change, data), BEGIN_CAPTURE, NAMED(stream))                     \
    STREAM_HOOK(StreamBeginCaptureToCig, , _ptsz, 13010, 0, (CUstream stream, void *settings),     \
         (stream, settings), BEGIN_FOREIGN_CAPTURE, "cuStreamBeginCaptureToCig")                   \
    STREAM_HOOK(StreamEndCapture, , _ptsz, 10000, 0, (CUstream stream, CUgraph *graph),            \
         (stream, graph), END_CAPTURE, NAMED(stream))                                              \
    HOOK(StreamDestroy, , 2000, 4000, (CUstream stream), (stream), DISCARD_CAPTURE, stream)        \
    HOOK(StreamDestroy, _v2, 4000, 0, (CUstream stream), (stream), DISCARD_CAPTURE, stream)
/* clang-format on */

#endif
