/* Records what the driver's own pools reserve: each stream-ordered pool, and on each device the one
 * behind graphs. They keep freed memory, and give it back at a wait or when the device is full. No
 * call says so, so the driver is asked. All of this does nothing unless a trace is recorded. */
#ifndef GPUHEAP_RUNTIME_RESERVES_H
#define GPUHEAP_RUNTIME_RESERVES_H

#include <cuda.h>

#include "record/record.h"

/* A call that took `took_ns` has allocated from a pool, or with NULL has mapped a graph's memory.
 * Call this before recording the allocation. */
void reserves_note_growth(const struct record_call *call, CUmemoryPool pool, int device,
                          uint64_t took_ns);

extern atomic_bool reserves_any;
void reserves_ask_again(void);

/* Call it after anything that may have made a pool shrink, and before recording the outcome. */
static inline void reserves_refresh(void)
{
    if (atomic_load_explicit(&reserves_any, memory_order_relaxed))
        reserves_ask_again();
}

/* Call it before the pool is destroyed, as its handle cannot be asked about from then on. */
void reserves_forget(CUmemoryPool pool);

#endif
