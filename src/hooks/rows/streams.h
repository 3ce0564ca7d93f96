/* Hooks of the calls that make streams, which takes device memory, and that wait for the device,
 * which brings news of a fault. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_STREAMS_H
#define GPUHEAP_HOOKS_ROWS_STREAMS_H

/* clang-format off */
#define STREAM_HOOKS                                                                               \
    HOOK(CtxSynchronize, , 2000, 13000, (void), (),                                                \
         AFTER, reserves_refresh(), SYNCHRONIZE, (CUcontext)NULL)                                  \
    HOOK(CtxSynchronize, _v2, 13000, 0, (CUcontext context), (context),                            \
         AFTER, reserves_refresh(), SYNCHRONIZE, context)                                          \
    HOOK(EventSynchronize, , 2000, 0, (CUevent event), (event),                                    \
         AFTER, reserves_refresh(), WATCH, )                                                       \
    STREAM_HOOK(StreamSynchronize, , _ptsz, 2000, 0, (CUstream stream), (stream),                  \
         AFTER, reserves_refresh(), WATCH, )                                                       \
    HOOK(StreamCreate, , 2000, 0, (CUstream *stream, unsigned flags), (stream, flags), WATCH, )    \
    HOOK(StreamCreateWithPriority, , 5050, 0, (CUstream *stream, unsigned flags, int priority),    \
         (stream, flags, priority), WATCH, )
/* clang-format on */

#endif
