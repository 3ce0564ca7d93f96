/* --memory-limit: a layer between gpuheap and the driver that makes each device look smaller.
 *
 * It stands in for the driver's calls that take and return device memory, and answers
 * CUDA_ERROR_OUT_OF_MEMORY past the limit. So the pool and the hooks need no case of their own:
 * they empty the cache and try again, as they do on a full device. Without a limit, nothing here is
 * on the path of any call. */
#ifndef GPUHEAP_RUNTIME_LIMIT_LIMIT_H
#define GPUHEAP_RUNTIME_LIMIT_LIMIT_H

#include <stdint.h>

#include "driver/driver.h"

/* The limit for each device, or 0 for none. The first call fixes it for the life of the process. */
uint64_t limit_bytes(void);
bool limit_is_fixed(void);

/* What to call in place of the driver's entry point `real`, which is itself if the limit has no
 * concern with that symbol. */
void *limit_wrap(const char *symbol, void *real);

/* driver_get(), with the limit in front of its entry points. */
const struct driver *limit_driver(void);

/* Whether the limit, and not the driver, refused the calling thread's latest allocation. */
bool limit_refused(void);

/* The context has been destroyed, and its memory with it. */
void limit_forget_context(CUcontext context);

/* A launch or upload of a graph that allocates. */
struct limit_graph {
    int device;
    uint64_t need; /* the most that all graphs' allocations on the device take while it runs */
};

/* These bracket that call. After a failure of the first, make neither the call nor the second. */
CUresult limit_begin_graph(const struct limit_graph *needs, size_t count, CUgraphExec graph,
                           CUstream stream);
void limit_end_graph(const struct limit_graph *needs, size_t count);

#endif
