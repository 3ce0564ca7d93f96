/* cuBLAS and cuBLASLt. Nothing is computed, and a result for the host is left as it was. */
#include <string.h>

#include "sim/math/math.h"

/* The documented size of a handle's own workspace, on devices before Hopper. */
#define WORKSPACE_BYTES (4 << 20)

enum status {
    SUCCESS = 0,
    NOT_INITIALIZED = 1,
    ALLOC_FAILED = 3,
    INVALID_VALUE = 7,
    MAPPING_ERROR = 11,
    EXECUTION_FAILED = 13,
    NOT_SUPPORTED = 15
};

struct heuristic {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
};

static int create(struct math_handle **handle, size_t workspace_bytes)
{
    if (!handle)
        return INVALID_VALUE;
    CUresult result = math_create(handle, workspace_bytes);
    return !result ? SUCCESS : result == CUDA_ERROR_OUT_OF_MEMORY ? ALLOC_FAILED : NOT_INITIALIZED;
}

MATH(cublasCreate_v2, struct math_handle **handle)
{
    return create(handle, WORKSPACE_BYTES);
}

MATH(cublasDestroy_v2, struct math_handle *handle)
{
    if (!handle)
        return NOT_INITIALIZED;
    math_destroy(handle);
    return SUCCESS;
}

MATH(cublasSetWorkspace_v2, struct math_handle *handle, void *workspace)
{
    return !handle ? NOT_INITIALIZED : (uintptr_t)workspace % 256 ? INVALID_VALUE : SUCCESS;
}

#define PROPERTY(name, Type, field)                                \
    MATH(cublasSet##name, struct math_handle *handle, Type value)  \
    {                                                              \
        if (!handle)                                               \
            return NOT_INITIALIZED;                                \
        handle->field = value;                                     \
        return SUCCESS;                                            \
    }                                                              \
    MATH(cublasGet##name, struct math_handle *handle, void *value) \
    {                                                              \
        if (!handle || !value)                                     \
            return handle ? INVALID_VALUE : NOT_INITIALIZED;       \
        *(Type *)value = handle->field;                            \
        return SUCCESS;                                            \
    }

PROPERTY(Stream_v2, CUstream, stream)
PROPERTY(PointerMode_v2, int, pointer_mode)
PROPERTY(AtomicsMode, int, atomics_mode)
PROPERTY(MathMode, int, math_mode)
PROPERTY(SmCountTarget, int, multiprocessors)

/* Matrices are stored by column, so a column is a row of the copy. */
static int copy_matrix(int rows, int columns, int element, const void *source, int source_step,
                       void *target, int target_step, CUstream stream, bool synchronous)
{
    if (rows < 0 || columns < 0 || element <= 0 || source_step <= 0 || target_step <= 0)
        return INVALID_VALUE;
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = (uintptr_t)source,
                          .srcPitch = (size_t)source_step * (size_t)element,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (uintptr_t)target,
                          .dstPitch = (size_t)target_step * (size_t)element,
                          .WidthInBytes = (size_t)rows * (size_t)element,
                          .Height = (size_t)columns};
    return math_copy_rows(&copy, stream, synchronous) ? MAPPING_ERROR : SUCCESS;
}

#define COPIES(verb, suffix, stream, synchronous, ...)                                          \
    MATH(cublas##verb##Matrix##suffix, int rows, int columns, int element, const void *source,  \
         int source_step, void *target, int target_step __VA_ARGS__)                            \
    {                                                                                           \
        return copy_matrix(rows, columns, element, source, source_step, target, target_step,    \
                           stream, synchronous);                                                \
    }                                                                                           \
    MATH(cublas##verb##Vector##suffix, int count, int element, const void *source,              \
         int source_step, void *target, int target_step __VA_ARGS__)                            \
    {                                                                                           \
        return copy_matrix(1, count, element, source, source_step, target, target_step, stream, \
                           synchronous);                                                        \
    }

COPIES(Set, , NULL, true, )
COPIES(Get, , NULL, true, )
COPIES(Set, Async, stream, false, , CUstream stream)
COPIES(Get, Async, stream, false, , CUstream stream)

/* Each has a twin with 64-bit sizes. */
#define WORK(name, count)                                             \
    MATH_WORK(cublas##name, count, NOT_INITIALIZED, EXECUTION_FAILED) \
    MATH_WORK(cublas##name##_64, count, NOT_INITIALIZED, EXECUTION_FAILED)
#define REAL(name, count) WORK(S##name, count) WORK(D##name, count)
#define COMPLEX(name, count) WORK(C##name, count) WORK(Z##name, count)
#define ANY(name, count) REAL(name, count) COMPLEX(name, count)
#include "sim/math/cublas.def"

/* These report on the host whether their arguments were good, and callers act on that. */
#define REFUSE(name)                              \
    SIM_REFUSE(int, cublasS##name, NOT_SUPPORTED) \
    SIM_REFUSE(int, cublasD##name, NOT_SUPPORTED) \
    SIM_REFUSE(int, cublasC##name, NOT_SUPPORTED) \
    SIM_REFUSE(int, cublasZ##name, NOT_SUPPORTED)

REFUSE(geqrfBatched)
REFUSE(gelsBatched)
REFUSE(getrsBatched)

MATH(cublasLtCreate, struct math_handle **handle)
{
    return create(handle, 0);
}

MATH(cublasLtDestroy, struct math_handle *handle)
{
    return cublasDestroy_v2(handle);
}

/* There is one algorithm, and it needs no workspace. */
MATH(cublasLtMatmulAlgoCheck, void *handle, void *operation, void *a, void *b, void *c, void *d,
     const void *algorithm, struct heuristic *result)
{
    (void)algorithm;
    if (!handle || !operation || !a || !b || !c || !d || !result)
        return handle ? INVALID_VALUE : NOT_INITIALIZED;
    *result = (struct heuristic){.waves = 1};
    return SUCCESS;
}

MATH(cublasLtMatmulAlgoGetHeuristic, void *handle, void *operation, void *a, void *b, void *c,
     void *d, void *preference, int room, struct heuristic *results, int *count)
{
    if (room < 1 || !count)
        return INVALID_VALUE;
    *count = 1;
    return cublasLtMatmulAlgoCheck(handle, operation, a, b, c, d, preference, results);
}

/* The stream is the last of `count` arguments after the handle. */
static int launch_on_given_stream(const char *name, va_list arguments, int count)
{
    uintptr_t words[MATH_MAX_WORDS];

    for (int i = 0; i < count; i++)
        words[i] = va_arg(arguments, uintptr_t);
    return math_launch(name, (CUstream)words[count - 1], words, count - 1) ? EXECUTION_FAILED
                                                                           : SUCCESS;
}

#define LT_WORK(name, count)                                                                \
    MATH(name, void *handle, ...)                                                           \
    {                                                                                       \
        va_list arguments;                                                                  \
        va_start(arguments, handle);                                                        \
        int status =                                                                        \
            handle ? launch_on_given_stream(#name, arguments, (count)-1) : NOT_INITIALIZED; \
        va_end(arguments);                                                                  \
        return status;                                                                      \
    }

LT_WORK(cublasLtMatmul, 16)
LT_WORK(cublasLtMatrixTransform, 11)
