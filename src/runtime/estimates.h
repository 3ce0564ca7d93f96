/* Records the device memory of contexts and of loaded code. No call gives those sizes, so they are
 * estimated from the device's free memory, which other processes change too. All of this does
 * nothing unless a trace is recorded. */
#ifndef GPUHEAP_RUNTIME_ESTIMATES_H
#define GPUHEAP_RUNTIME_ESTIMATES_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The first may be called again for a context that it knows. */
void estimates_add_context(CUcontext context);
void estimates_drop_context(CUcontext context);

/* What a call can do to the memory of code, and of the stacks and heaps that kernels use. */
enum estimate_change {
    ESTIMATE_GROWS,
    ESTIMATE_SHRINKS,
    ESTIMATE_EITHER,
};

struct estimate {
    bool on;
    enum estimate_change change;
    uint64_t available;
    unsigned allocations;
};

/* These bracket such a call. */
struct estimate estimate_begin(enum estimate_change change);
void estimate_end(const struct estimate *estimate, CUresult result);

/* Raised after each allocation from the driver, which spoils another thread's measurement. */
extern atomic_uint estimates_allocations;

#endif
