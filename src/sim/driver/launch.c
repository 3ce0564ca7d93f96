/* Launches. Kernels from the stand-in NVRTC run on the host. Any other kernel takes its turn in its
 * stream, and does nothing. */
#include <stdlib.h>
#include <string.h>

#include "sim/driver/code.h"

#define COST_LAUNCH 2500
#define MAX_PARAMETER_BYTES 32764

struct launch {
    struct work work;
    const struct kernel *kernel;
    CUDA_KERNEL_NODE_PARAMS_v3 given; /* without the pointers to the arguments */
    bool has_arguments;               /* not where the parameters were unknown */
    _Alignas(16) char arguments[];
};

/* For the caller to free. */
static void **places_of(struct launch *launch)
{
    void **places = zeroed(launch->kernel->count * sizeof(*places));

    for (size_t i = 0; i < launch->kernel->count; i++)
        places[i] = launch->arguments + launch->kernel->parameters[i].offset;
    return places;
}

static CUresult run_kernel(struct work *work)
{
    static uint64_t kernels;
    struct launch *launch = (struct launch *)work;

    if (++kernels == settings.fault_at)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (!launch->kernel->code)
        return CUDA_SUCCESS;
    kernels_run++;
    void **places = places_of(launch);
    bool ended = launch->kernel->code->run(work->activity.shape, places);
    free(places);
    return ended ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}

static bool shape_is_valid(const unsigned shape[6])
{
    static const unsigned most[6] = {INT32_MAX, 65535, 65535, MAX_THREADS, MAX_THREADS, 64};

    for (int i = 0; i < 6; i++) {
        if (!shape[i] || shape[i] > most[i])
            return false;
    }
    return shape[3] * shape[4] * shape[5] <= MAX_THREADS;
}

/* The buffer that `extra` names, if it holds that many bytes. */
static const void *packed_arguments(void **extra, size_t bytes)
{
    const void *buffer = NULL;
    size_t size = 0;

    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(size_t *)extra[1];
    }
    return size >= bytes ? buffer : NULL;
}

CUresult launch_new(struct work **work, const CUDA_KERNEL_NODE_PARAMS_v3 *given, CUcontext context,
                    bool for_graph)
{
    struct sim_activity activity = {SIM_KERNEL, .shape = {given->gridDimX, given->gridDimY,
                                                          given->gridDimZ, given->blockDimX,
                                                          given->blockDimY, given->blockDimZ}};
    CUfunction function = given->func ? given->func : (CUfunction)given->kern;
    CUkernel handle = handle_check(HANDLE_KERNEL, function) ? NULL : (CUkernel)function;

    TRY(function_find(&function, context));
    const struct kernel *kernel = function->kernel;
    /* A node's arguments can be asked for later, so it is worth finding out how long they are. */
    if (for_graph && !kernel->laid_out)
        cuobjdump_read(function->module->image);
    size_t bytes = kernel_bytes(kernel);
    const void *packed = packed_arguments(given->extra, bytes);
    REQUIRE(shape_is_valid(activity.shape) && given->sharedMemBytes <= MAX_SHARED_BYTES &&
            !(given->kernelParams && given->extra));
    REQUIRE(bytes <= MAX_PARAMETER_BYTES && (!bytes || given->kernelParams || packed));

    struct launch *launch = work_new(sizeof(*launch) + bytes, run_kernel);
    launch->work.type = CU_GRAPH_NODE_TYPE_KERNEL;
    launch->work.duration_ns = settings.kernel_ns;
    launch->work.observed = true;
    launch->work.activity = activity;
    launch->work.activity.name = kernel->name;
    launch->kernel = kernel;
    launch->given = *given;
    launch->given.func = function;
    launch->given.kern = handle;
    launch->given.ctx = context;
    launch->given.kernelParams = launch->given.extra = NULL;
    launch->has_arguments = kernel->laid_out;
    if (packed)
        memcpy(launch->arguments, packed, bytes);
    for (size_t i = 0; given->kernelParams && i < kernel->count; i++)
        memcpy(launch->arguments + kernel->parameters[i].offset, given->kernelParams[i],
               kernel->parameters[i].size);
    *work = &launch->work;
    return CUDA_SUCCESS;
}

void launch_describe(struct work *work, CUDA_KERNEL_NODE_PARAMS_v3 *given, void ***places)
{
    struct launch *launch = (struct launch *)work;

    if (!*places && launch->has_arguments)
        *places = places_of(launch);
    *given = launch->given;
    given->kernelParams = *places;
}

#define SHAPE                                                                              \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared
#define SHAPE_VALUES grid_x, grid_y, grid_z, block_x, block_y, block_z, shared

STREAM_ENTRY(cuLaunchKernel, , _ptsz, 4000, NEEDS_CONTEXT,
             (CUfunction function, SHAPE, CUstream stream, void **arguments, void **extra),
             (function, SHAPE_VALUES, stream, arguments, extra))
{
    CUDA_KERNEL_NODE_PARAMS_v3 given = {function, SHAPE_VALUES, arguments, extra};
    struct work *work;

    TRY(stream_use(&stream));
    TRY(launch_new(&work, &given, stream->context, stream->capture));
    charge(COST_LAUNCH);
    return work_submit(stream, work);
}

STREAM_ENTRY(cuLaunchCooperativeKernel, , _ptsz, 9000, NEEDS_CONTEXT,
             (CUfunction function, SHAPE, CUstream stream, void **arguments),
             (function, SHAPE_VALUES, stream, arguments))
{
    return run_cuLaunchKernel(function, SHAPE_VALUES, stream, arguments, NULL);
}

/* Its attributes have no effect. */
STREAM_ENTRY(cuLaunchKernelEx, , _ptsz, 11060, NEEDS_CONTEXT,
             (const CUlaunchConfig *how, CUfunction function, void **arguments, void **extra),
             (how, function, arguments, extra))
{
    REQUIRE(how && (how->attrs || !how->numAttrs));
    return run_cuLaunchKernel(function, how->gridDimX, how->gridDimY, how->gridDimZ, how->blockDimX,
                              how->blockDimY, how->blockDimZ, how->sharedMemBytes, how->hStream,
                              arguments, extra);
}
