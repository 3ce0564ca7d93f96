/* While any thread captures a graph in the global mode, many calls from other threads invalidate
 * that capture, and so do the same calls from the capturing thread. Even reading a pool's attribute
 * is one of them. A thread in the relaxed mode is exempt. */
#ifndef GPUHEAP_RUNTIME_RELAXED_H
#define GPUHEAP_RUNTIME_RELAXED_H

#include "driver/driver.h"

/* Puts the calling thread in the relaxed mode until the end of the enclosing block. */
#define RELAX_CAPTURE_MODE \
    __attribute__((cleanup(relaxed_leave), unused)) struct relaxed relaxed_ = relaxed_enter()

struct relaxed {
    CUstreamCaptureMode mode; /* the thread's own */
    bool entered;
};

static inline struct relaxed relaxed_enter(void)
{
    struct relaxed relaxed = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};

    relaxed.entered = !driver_get()->cuThreadExchangeStreamCaptureMode(&relaxed.mode);
    return relaxed;
}

static inline void relaxed_leave(struct relaxed *relaxed)
{
    if (relaxed->entered)
        driver_get()->cuThreadExchangeStreamCaptureMode(&relaxed->mode);
}

#endif
