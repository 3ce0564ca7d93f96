/* The program's open NVTX ranges. Frameworks open one for every operation, and most hold no event,
 * so a range is written to the trace only once an event falls inside it. */
#ifndef GPUHEAP_RECORD_RANGES_H
#define GPUHEAP_RECORD_RANGES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* `domain` is NULL or the domain's name, which must last and is compared by its address. */

/* A range on this thread. Both return its level in the domain, from 0, or -1. */
int ranges_push(const char *domain, const char *name);
int ranges_pop(const char *domain);

/* A range of the whole process, which any thread may end. The id is 0 without host memory. */
uint64_t ranges_start(const char *domain, const char *name);
void ranges_end(uint64_t id);

extern atomic_bool ranges_in_use;
void ranges_write_open(void);

/* Call it before each event of this thread. Takes the ranges' lock, and then the spool's. */
static inline void ranges_before_event(void)
{
    if (atomic_load_explicit(&ranges_in_use, memory_order_relaxed))
        ranges_write_open();
}

/* For a new trace: the open ranges will be written again. */
void ranges_restart(void);

#endif
