/* The stand-in CUDA runtime. Like NVIDIA's, it reaches the driver only through the addresses that
 * cuGetProcAddress() gave it, once for each meaning of stream 0. */
#ifndef GPUHEAP_SIM_RUNTIME_RUNTIME_H
#define GPUHEAP_SIM_RUNTIME_RUNTIME_H

/* For the types of the old versions that NVIDIA's runtime asks for. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>
#undef __CUDA_API_VERSION_INTERNAL
#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
/* From cuda_profiler_api.h, which is a package of its own that a toolkit may lack. */
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);
#pragma GCC visibility pop

#include "sim/private.h"
#include "sim/runtime/functions.h"

struct driver {
#define X(name, version) PFN_cu##name##_v##version name;
    DRIVER_FUNCTIONS(X)
#undef X
    CUresult (*CtxSynchronizeOne)(CUcontext context); /* NULL before CUDA 13 */
    PFN_cuStreamGetCaptureInfo_v12030 StreamGetCaptureEdges;
};

/* Filled by sim_runtime_load(). */
extern struct driver sim_driver, sim_per_thread_driver;
extern const struct sim_observer *_Atomic *sim_runtime_observer;

/* The two enumerations agree on every code that the stand-in driver gives. So results travel as
 * int, and become the thread's last error here. */
cudaError_t sim_runtime_result(int result);

/* Each does the work of the one before: the driver is loaded, initialised, and has a context. */
int sim_runtime_load(void);
int sim_runtime_init(void);
int sim_runtime_bind(void);

/* The primary context of a device, which the runtime keeps retained. */
int sim_runtime_primary(CUcontext *context, int device);

/* Where a __device__ variable is in the current context. */
int sim_runtime_symbol(CUdeviceptr *address, size_t *bytes, const void *symbol);

/* From the address of a kernel's host stub to its function in the current context, and back. */
int sim_runtime_function(CUfunction *function, const void *host);
const void *sim_runtime_host_of(CUfunction function);

int sim_runtime_copy_to_driver(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *given);
int sim_runtime_copy_from_driver(struct cudaMemcpy3DParms *given, const CUDA_MEMCPY3D *copy);

#define TRY(call)                  \
    do {                           \
        int failure = (int)(call); \
        if (failure)               \
            return failure;        \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? cudaSuccess : cudaErrorInvalidValue)

#define WITH_DRIVER(...) (const struct driver *cu __attribute__((unused)), __VA_ARGS__)
#define LIST(...) __VA_ARGS__

#define EXPORTED(symbol, body, table, needs, parameters, ...)        \
    SIM_EXPORT cudaError_t symbol parameters;                        \
    cudaError_t symbol parameters                                    \
    {                                                                \
        static _Atomic uint32_t observer_id;                         \
        int outcome = sim_runtime_##needs();                         \
        const struct sim_observer *observer = *sim_runtime_observer; \
                                                                     \
        if (observer)                                                \
            observer->runtime_begins(#symbol, &observer_id);         \
        outcome = outcome ? outcome : body(&table, __VA_ARGS__);     \
        if (observer)                                                \
            observer->runtime_ends(outcome);                         \
        return sim_runtime_result(outcome);                          \
    }

/* Defines a function of the runtime, and heads its body. That sees the driver as `cu`, and runs
 * after sim_runtime_NEEDS() has succeeded. */
#define API(name, needs, parameters, arguments)                               \
    static int run_##name WITH_DRIVER parameters;                             \
    EXPORTED(name, run_##name, sim_driver, needs, parameters, LIST arguments) \
    static int run_##name WITH_DRIVER parameters

/* The same, with a second symbol for code that is built with a per-thread default stream. */
#define STREAM_API(name, tail, parameters, arguments)                                         \
    static int run_##name WITH_DRIVER parameters;                                             \
    EXPORTED(name##tail, run_##name, sim_per_thread_driver, bind, parameters, LIST arguments) \
    API(name, bind, parameters, arguments)

/* For functions that are one call of the driver. */
#define FORWARD(name, parameters, arguments, call) \
    API(name, bind, parameters, arguments)         \
    {                                              \
        return (int)cu->call;                      \
    }

#define STREAM_FORWARD(name, tail, parameters, arguments, call) \
    STREAM_API(name, tail, parameters, arguments)               \
    {                                                           \
        return (int)cu->call;                                   \
    }

#endif
