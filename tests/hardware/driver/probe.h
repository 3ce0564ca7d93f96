/* What the probes share. A probe asks the driver, without gpuheap, what its documents leave open.
 * It has cases, as the behaviour programs do, and each prints rows of a question, a tab and an
 * answer.
 */
#ifndef GPUHEAP_TESTS_HARDWARE_PROBE_H
#define GPUHEAP_TESTS_HARDWARE_PROBE_H

#include "tests/programs/behaviour/driver.h"

static const size_t sizes[] = {512, 64 << 10, 2 * MIB, 64 * MIB, 1024 * MIB, 0};

static inline const char *size_name(size_t bytes)
{
    static char text[32];

    if (bytes < 1024)
        snprintf(text, sizeof(text), "%zu B", bytes);
    else
        snprintf(text, sizeof(text), bytes < MIB ? "%zu KiB" : "%zu MiB",
                 bytes >> (bytes < MIB ? 10 : 20));
    return text;
}

static inline const char *name_of(int result)
{
    return cudaGetErrorName((cudaError_t)result);
}

static inline CUcontext start(void)
{
    CUcontext context;

    OK(cudaFree(NULL));
    OK(cuCtxGetCurrent(&context));
    return context;
}

static inline bool fits(size_t bytes)
{
    return bytes < available() / 2;
}

#endif
