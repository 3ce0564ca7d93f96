/* The process's one pool over the CUDA driver, shared by the hooks and the device API. Contexts are
 * CUcontext, streams are CUstream, and a back end's codes are CUresult. */
#ifndef GPUHEAP_RUNTIME_HEAP_H
#define GPUHEAP_RUNTIME_HEAP_H

#include "pool/pool.h"
#include "record/record.h"

/* Made on first use. NULL without a driver, without host memory, or in a child that was forked
 * after its parent had made one: CUDA does not work there. */
struct pool *heap_get(void);

/* The same, but NULL until something has called heap_get(). */
extern struct pool *_Atomic heap_made;

#endif
