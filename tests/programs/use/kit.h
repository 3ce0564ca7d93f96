/* What the programs that test --track-use share. Macros, so that each call has the caller's line.
 */
#ifndef TESTS_PROGRAMS_USE_KIT_H
#define TESTS_PROGRAMS_USE_KIT_H

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

#define CHECK(call)                                                                  \
    do {                                                                             \
        CUresult result_ = (call);                                                   \
        if (result_) {                                                               \
            fprintf(stderr, "line %d: %s gave %d\n", __LINE__, #call, (int)result_); \
            exit(1);                                                                 \
        }                                                                            \
    } while (0)

/* The kernels do nothing. `record` takes a struct record, and `many` eight pointers. */
static const char kit_code[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".visible .const .align 8 .b8 constants[64];\n"
    ".visible .entry none() { ret; }\n"
    ".visible .entry pair(.param .u32 n, .param .u64 a, .param .u64 b) { ret; }\n"
    ".visible .entry record(.param .u8 c, .param .align 8 .b8 r[1024]) { ret; }\n"
    ".visible .entry many(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d,\n"
    "    .param .u64 e, .param .u64 f, .param .u64 g, .param .u64 h) { ret; }\n";

struct record {
    uint64_t words[128];
};

static struct {
    CUcontext context;
    CUmodule module;
    CUfunction none, pair, record, many;
    CUstream stream;
} kit;

static inline void kit_start(void)
{
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&kit.context, 0));
    CHECK(cuCtxSetCurrent(kit.context));
    CHECK(cuModuleLoadData(&kit.module, kit_code));
    CHECK(cuModuleGetFunction(&kit.none, kit.module, "none"));
    CHECK(cuModuleGetFunction(&kit.pair, kit.module, "pair"));
    CHECK(cuModuleGetFunction(&kit.record, kit.module, "record"));
    CHECK(cuModuleGetFunction(&kit.many, kit.module, "many"));
    CHECK(cuStreamCreate(&kit.stream, CU_STREAM_DEFAULT));
}

/* FREE leaves 0 behind, so a use of freed memory ends the program. */
#define LIVE(block) ((block) ? (block) : (abort(), (CUdeviceptr)0))

#define ALLOC(block, bytes) CHECK(cuMemAlloc(&(block), bytes))
#define FREE(block)                \
    CHECK(cuMemFree(LIVE(block))); \
    (block) = 0
#define FILL(block, bytes) CHECK(cuMemsetD8(LIVE(block), 0, bytes))

#define PAIR(a, b) ((void *[]){&(int){1}, &(CUdeviceptr){a}, &(CUdeviceptr){b}})
#define LAUNCH_ON(stream, function, values) \
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, values, NULL))
#define LAUNCH(a, b) LAUNCH_ON(NULL, kit.pair, PAIR(LIVE(a), LIVE(b)))

#endif
