/* Green contexts. Each has the whole device: splitting its multiprocessors is not imitated. */
#include "sim/driver/objects.h"

static const char whole_device; /* the one descriptor */

static CUresult find_green(CUgreenCtx green, CUcontext *context)
{
    *context = (CUcontext)green;
    return context_known(*context) || !(*context)->parent ? CUDA_ERROR_INVALID_CONTEXT
                                                          : CUDA_SUCCESS;
}

ENTRY(cuDeviceGetDevResource, , 12040, NEEDS_INIT,
      (CUdevice device, CUdevResource *resource, CUdevResourceType type), (device, resource, type))
{
    TRY(device_check(device));
    REQUIRE(resource);
    if (type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    *resource = (CUdevResource){.type = type, .sm.smCount = device_multiprocessors(device)};
    return CUDA_SUCCESS;
}

ENTRY(cuDevResourceGenerateDesc, , 12040, NEEDS_INIT,
      (CUdevResourceDesc * description, CUdevResource *resources, unsigned count),
      (description, resources, count))
{
    REQUIRE(resources && count);
    return GIVE(description, (CUdevResourceDesc)&whole_device);
}

ENTRY(cuGreenCtxCreate, , 12040, NEEDS_INIT | ALLOCATES,
      (CUgreenCtx * green, CUdevResourceDesc description, CUdevice device, unsigned flags),
      (green, description, device, flags))
{
    REQUIRE(green && description == (CUdevResourceDesc)&whole_device &&
            flags == CU_GREEN_CTX_DEFAULT_STREAM);
    return context_new_green((CUcontext *)green, device);
}

ENTRY(cuGreenCtxDestroy, , 12040, NEEDS_INIT, (CUgreenCtx green), (green))
{
    CUcontext context;

    TRY(find_green(green, &context));
    return context_destroy_green(context);
}

ENTRY(cuCtxFromGreenCtx, , 12040, NEEDS_INIT, (CUcontext * context, CUgreenCtx green),
      (context, green))
{
    REQUIRE(context);
    return find_green(green, context);
}

ENTRY(cuGreenCtxStreamCreate, , 12050, NEEDS_INIT | ALLOCATES,
      (CUstream * stream, CUgreenCtx green, unsigned flags, int priority),
      (stream, green, flags, priority))
{
    CUcontext context;

    (void)priority;
    TRY(find_green(green, &context));
    REQUIRE(stream && flags == CU_STREAM_NON_BLOCKING);
    *stream = stream_new(context, flags);
    return CUDA_SUCCESS;
}
