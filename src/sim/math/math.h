/* What the stand-ins for cuBLAS, cuBLASLt and cuDNN share.
 *
 * They are preloaded, and replace only the functions that take a handle. NVIDIA's own libraries
 * stay loaded for the rest, such as descriptors and versions, which need no device. Their symbols
 * have no versions, so they serve any release. Their headers are large packages that the build does
 * not need, so results and enumerations are plain integers here. */
#ifndef GPUHEAP_SIM_MATH_MATH_H
#define GPUHEAP_SIM_MATH_MATH_H

#include <cuda.h>
#include <stdarg.h>

#include "sim/private.h"

#define MATH_MAX_WORDS 32

struct math_handle {
    /* A function that is not replaced finds only zeroes where NVIDIA's handle has its fields. */
    char blank[16 << 10];
    CUstream stream;
    CUdeviceptr workspace;
    int pointer_mode, atomics_mode, math_mode, multiprocessors;
};

/* Like NVIDIA's libraries, these reach the driver through cuGetProcAddress(), and use the first
 * device's primary context if the thread has none. */
CUresult math_create(struct math_handle **handle, size_t workspace_bytes);
void math_destroy(struct math_handle *handle);
CUresult math_copy_rows(const CUDA_MEMCPY2D *copy, CUstream stream, bool synchronous);

/* Launches a kernel of that name that does nothing, with these words as its arguments, so that
 * whoever watches launches sees which memory the call would have used. `name` must last. */
CUresult math_launch(const char *name, CUstream stream, const uintptr_t *words, int count);
CUresult math_launch_list(const char *name, CUstream stream, va_list words, int count);

#define MATH(name, ...)               \
    SIM_EXPORT int name(__VA_ARGS__); \
    int name(__VA_ARGS__)

/* A function that only computes. `count` is the number of its integer and pointer parameters, with
 * the handle. On x86-64 and AArch64 those are passed to a variadic function as to any other. */
#define MATH_WORK(name, count, no_handle, failed)                                    \
    MATH(name, const struct math_handle *handle, ...)                                \
    {                                                                                \
        va_list words;                                                               \
        if (!handle)                                                                 \
            return no_handle;                                                        \
        va_start(words, handle);                                                     \
        CUresult result = math_launch_list(#name, handle->stream, words, (count)-1); \
        va_end(words);                                                               \
        return result ? (failed) : 0;                                                \
    }

#endif
