/* The calling thread's Python frames. They are read without the GIL, which is safe because only
 * this thread changes them. The caller serialises all calls. */
#ifndef GPUHEAP_RECORD_PYTHON_FRAMES_H
#define GPUHEAP_RECORD_PYTHON_FRAMES_H

#include <stdint.h>

#include "format/spool.h"

#define PYTHON_MAX_DEPTH 512

struct python_stack {
    int depth;
    /* Innermost first. A place's id, shifted left by one, plus 1 in a frame that C code called. */
    uint32_t frames[PYTHON_MAX_DEPTH];
    /* An address on the C stack, in the frame of the evaluation loop that runs each. */
    uintptr_t anchors[PYTHON_MAX_DEPTH];
};

/* The depth is 0 where there is no interpreter that can be read, or it is shutting down. */
void python_capture(struct python_stack *stack);

/* Writes the Python frames, and up to `native_limit` of the caller's native ones, in the order of
 * the calls. The interpreter's own are left out. Returns how many. Slow: for a new stack only. */
uint32_t python_merge(const struct python_stack *stack, struct spool_frame *frames,
                      int native_limit);

/* For a new trace. */
void python_restart(void);

/* For the child of a fork. */
void python_abandon(void);

#endif
