/* Preloaded behind gpuheap, this is another tool that wraps the driver. It also makes the driver
 * look like CUDA 14, where the function named by $CHANGED has a new form. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef cuGetProcAddress

static void *in_driver(const char *symbol)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes)
{
    puts("the other tool saw an allocation");
    return ((PFN_cuMemAlloc_v3020)in_driver("cuMemAlloc_v2"))(pointer, bytes);
}

/* Leaves time for another thread to act before gpuheap hears that the context has ended. */
CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    CUresult result =
        ((PFN_cuDevicePrimaryCtxRelease_v11000)in_driver("cuDevicePrimaryCtxRelease_v2"))(device);

    usleep(100000);
    return result;
}

/* Gives the error in $QUERY_ERROR. */
CUresult cuStreamQuery(CUstream stream)
{
    const char *error = getenv("QUERY_ERROR");

    return error ? (CUresult)strtol(error, NULL, 10)
                 : ((PFN_cuStreamQuery_v2000)in_driver("cuStreamQuery"))(stream);
}

static CUresult free_of_cuda_14(CUdeviceptr pointer)
{
    void *(*plain_dlsym)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");

    return ((PFN_cuMemFree_v3020)plain_dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemFree_v2"))(
        pointer);
}

static CUresult begin_capture_of_tomorrow(CUstream stream, CUstreamCaptureMode mode)
{
    void *(*plain_dlsym)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");
    PFN_cuStreamBeginCapture_v10010 begin =
        plain_dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamBeginCapture_v2");

    return begin(stream, mode);
}

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    PFN_cuGetProcAddress_v12000 real = in_driver("cuGetProcAddress_v2");
    CUresult result = real(name, address, version < 13000 ? version : 13000, flags, status);
    const char *changed = getenv("CHANGED");

    if (version >= 14000 && changed && !strcmp(name, changed))
        *address = free_of_cuda_14;
    if (!strcmp(name, "cuStreamBeginCaptureOfTomorrow"))
        *address = begin_capture_of_tomorrow;
    return result;
}
