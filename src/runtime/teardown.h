/* Contexts that the driver may be destroying just now.
 *
 * The driver can give a dying context's memory to another thread before the call that ends it has
 * returned. Its blocks cannot be recorded as freed ahead of that call, as one block's are in
 * record/release.h: only afterwards is it known whether a release was the last. So a thread with
 * new memory from the driver waits here until they are in the trace. */
#ifndef GPUHEAP_RUNTIME_TEARDOWN_H
#define GPUHEAP_RUNTIME_TEARDOWN_H

#include <cuda.h>

struct teardown;

/* Call the first before the driver's call, and the second once the context's blocks are recorded.
 * NULL, which the second accepts, without a trace or without host memory. */
struct teardown *teardown_begin(CUcontext context);
void teardown_end(struct teardown *teardown);

/* Call it once the driver has given memory, and before recording that. Every free that may have
 * supplied the memory is then in the trace. Hold no lock from LOCK_LIMIT on. */
void teardown_await_frees(void);

#endif
