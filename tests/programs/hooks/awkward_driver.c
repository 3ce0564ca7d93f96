/* Preloaded behind gpuheap, this does what the real driver may and the simulator does not. */
#include <cuda.h>
#include <dlfcn.h>

/* The program's, called when a context's memory is free again and gpuheap has yet to hear so. */
void (*during_teardown)(void);

static void *in_driver(const char *symbol)
{
    void *(*plain_dlsym)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");

    return plain_dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
}

#define TEARDOWN(name, type)                                            \
    CUresult name(type what)                                            \
    {                                                                   \
        CUresult result = ((__typeof__(name) *)in_driver(#name))(what); \
                                                                        \
        if (during_teardown)                                            \
            during_teardown();                                          \
        return result;                                                  \
    }

TEARDOWN(cuCtxDestroy_v2, CUcontext)
TEARDOWN(cuDevicePrimaryCtxReset_v2, CUdevice)
TEARDOWN(cuDevicePrimaryCtxRelease_v2, CUdevice)

/* With unified addresses, the source can be device memory, which the host cannot read. */
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    (void)to, (void)from, (void)bytes;
    return CUDA_SUCCESS;
}
