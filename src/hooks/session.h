/* The hooks' standing in the process: starting the pool and the trace, and stepping aside. */
#ifndef GPUHEAP_HOOKS_SESSION_H
#define GPUHEAP_HOOKS_SESSION_H

#include <cuda.h>

#include "driver/driver.h"
#include "runtime/heap.h"

/* Starts a reason that every rank of a job has alike, and that only the first one prints. */
#define SESSION_UCX "UCX "

extern atomic_bool session_started;

struct pool *session_start(void);

/* The pool, or NULL when calls must go straight through. The first call starts the trace, so make
 * it only once the driver has been initialised. */
static inline struct pool *session_pool(void)
{
    return session_started ? heap_made : session_start();
}

/* Call before a context is made. A process that only counts devices leaves no trace. */
void session_prepare(void);

/* The calling thread's context, or NULL. */
static inline CUcontext session_context(void)
{
    const struct driver *driver = driver_get();
    CUcontext context;

    return driver && !driver->cuCtxGetCurrent(&context) ? context : NULL;
}

/* Acts on the driver's error. True if the call deserves a second try. */
bool session_failed(CUresult result);

/* Says why, once, unless the reason is empty, and only records from then on. */
void session_stop_caching(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
