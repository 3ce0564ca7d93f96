/* The CUDA driver, found at run time. Calls through this table never reach our own hooks. */
#ifndef GPUHEAP_DRIVER_DRIVER_H
#define GPUHEAP_DRIVER_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

#include "driver/entries.h"
#include "driver/entries_device.h"

/* cuda.h maps most names to a versioned symbol, here as at each use: driver->cuMemAlloc is the
 * member cuMemAlloc_v2, loaded from the symbol of that name. */
struct driver {
#define X(name) __typeof__(name) *(name);
    DRIVER_ENTRIES(X)
    DRIVER_DEVICE_ENTRIES(X)
    DRIVER_OPTIONAL_ENTRIES(X) /* NULL in an older driver */
#undef X
    /* cuCtxSynchronize_v2, which CUDA 12's headers do not declare and its drivers lack. */
    CUresult (*synchronize_context)(CUcontext context);
};

extern const struct driver *_Atomic driver_loaded;
const struct driver *driver_load(void);

/* Loads libcuda.so.1 on first use, and never calls cuInit(). NULL when that fails. */
static inline const struct driver *driver_get(void)
{
    const struct driver *driver = driver_loaded;

    return driver ? driver : driver_load();
}

/* Why driver_get() gave NULL. */
const char *driver_failure(void);

/* The name of a result, such as "CUDA_ERROR_OUT_OF_MEMORY". */
const char *driver_result_name(CUresult result);

/* The C library's dlsym(), which the library's own lookups must use in place of the hook. */
void *driver_dlsym(void *handle, const char *name);

#endif
