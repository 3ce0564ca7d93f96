/* What the unit tests of the simulated device share. */
#ifndef GPUHEAP_TESTS_UNIT_SIM_H
#define GPUHEAP_TESTS_UNIT_SIM_H

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/private.h"
#include "tests/unit/unit.h"

#define MIB ((size_t)1 << 20)
#define OK(call) ck_assert_int_eq(call, 0)
#define FAILS(call, error) ck_assert_int_eq(call, CUDA_ERROR_##error)

/* Starts the driver with these settings, and makes device 0's primary context current. */
static inline CUcontext start(const char *settings)
{
    CUcontext context;

    setenv("GPUHEAP_SIM", settings, 1);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    return context;
}

static inline CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr address;

    OK(cuMemAlloc(&address, bytes));
    return address;
}

static inline CUstream new_stream(unsigned flags)
{
    CUstream stream;

    OK(cuStreamCreate(&stream, flags));
    return stream;
}

static inline size_t taken(void)
{
    size_t available, total;

    OK(cuMemGetInfo(&available, &total));
    return total - available;
}

/* The kernel `k` of some PTX. */
static inline CUfunction declare(const char *declarations)
{
    char ptx[1024];
    CUmodule module;
    CUfunction function;

    snprintf(ptx, sizeof(ptx), ".version 7.0\n%s { ret; }", declarations);
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&function, module, "k"));
    return function;
}

/* Simulated device memory is host memory, so a test can look without causing a wait. */
static inline int peek(CUdeviceptr address)
{
    return *(unsigned char *)address;
}

#endif
