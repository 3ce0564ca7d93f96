/* cuDNN's handles and its older interface. Each operation has one algorithm, which needs no
 * workspace: frameworks fall back to such a one when memory is short. */
#include "sim/math/cudnn.h"

struct performance {
    int algorithm, status;
    float ms;
    size_t workspace_bytes;
    int deterministic, math_type;
    int reserved[3];
};

MATH(cudnnCreate, struct math_handle **handle)
{
    return !handle ? BAD_PARAM : math_create(handle, 0) ? NOT_INITIALIZED : SUCCESS;
}

MATH(cudnnDestroy, struct math_handle *handle)
{
    math_destroy(handle);
    return SUCCESS;
}

MATH(cudnnSetStream, struct math_handle *handle, CUstream stream)
{
    if (!handle)
        return BAD_PARAM;
    handle->stream = stream;
    return SUCCESS;
}

MATH(cudnnGetStream, struct math_handle *handle, CUstream *stream)
{
    if (!handle || !stream)
        return BAD_PARAM;
    *stream = handle->stream;
    return SUCCESS;
}

/* The argument with that number, counted from 1, where the list starts at the second. */
static void *argument(va_list list, int number)
{
    void *word = NULL;

    while (--number)
        word = va_arg(list, void *);
    return word;
}

#define WORK(name, count) MATH_WORK(cudnn##name, count, BAD_PARAM, EXECUTION_FAILED)
#define NO_SPACE(name, count)                  \
    MATH(cudnn##name, void *handle, ...)       \
    {                                          \
        va_list list;                          \
        va_start(list, handle);                \
        size_t *bytes = argument(list, count); \
        va_end(list);                          \
        if (!handle || !bytes)                 \
            return BAD_PARAM;                  \
        *bytes = 0;                            \
        return SUCCESS;                        \
    }
#include "sim/math/cudnn.def"

/* The count and the results follow each other. Algorithm 1 exists in each direction. */
static int choose(va_list list, int count_at)
{
    int *count = argument(list, count_at);
    struct performance *results = va_arg(list, struct performance *);

    if (!count || !results)
        return BAD_PARAM;
    *count = 1;
    *results = (struct performance){.algorithm = 1, .deterministic = 1};
    return SUCCESS;
}

#define CHOICE(name, count_at)                                    \
    MATH(name, void *handle, ...)                                 \
    {                                                             \
        va_list list;                                             \
        va_start(list, handle);                                   \
        int status = handle ? choose(list, count_at) : BAD_PARAM; \
        va_end(list);                                             \
        return status;                                            \
    }

#define CHOICES(direction)                                                            \
    CHOICE(cudnnGetConvolution##direction##Algorithm_v7, 7)                           \
    CHOICE(cudnnFindConvolution##direction##Algorithm, 7)                             \
    CHOICE(cudnnFindConvolution##direction##AlgorithmEx, 10)                          \
    MATH(cudnnGetConvolution##direction##AlgorithmMaxCount, void *handle, int *count) \
    {                                                                                 \
        if (!handle || !count)                                                        \
            return BAD_PARAM;                                                         \
        *count = 1;                                                                   \
        return SUCCESS;                                                               \
    }

CHOICES(Forward)
CHOICES(BackwardData)
CHOICES(BackwardFilter)
