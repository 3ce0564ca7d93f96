/* Following contexts from birth to death. */
#ifndef GPUHEAP_HOOKS_CONTEXT_H
#define GPUHEAP_HOOKS_CONTEXT_H

#include <cuda.h>

#include "pool/pool.h"

void context_note(CUcontext context);
void context_note_current(CUcontext context);
void context_note_green(CUcontext context);

bool context_primary_is_active(CUdevice device);

/* When a call that succeeds has destroyed its context. */
enum context_ending {
    ENDING_SURELY,
    ENDING_IF_POPPED,
    ENDING_IF_INACTIVE,
};

struct context_end {
    struct pool *pool;
    CUcontext context;
    enum context_ending ending;
    CUdevice device;
    struct account *paused;
    struct teardown *teardown;
};

/* These bracket a call that may destroy a context. The second returns its `result`. */
struct context_end context_end(CUcontext context, enum context_ending ending, CUdevice device);
CUresult context_ended(const struct context_end *end, CUresult result);

#endif
