/* The pool as the allocator of PyTorch or CuPy.
 *
 * Neither says which streams used a buffer: CuPy names no stream at all, and PyTorch's
 * record_stream() does not reach an allocator that was plugged in from Python. So a free comes
 * after all work that is queued in the block's context. */
#include "base/message.h"
#include "driver/driver.h"
#include "gpuheap.h"
#include "runtime/heap.h"

/* The thread's context if it is on the device, else the primary one, as CUDA's runtime has it. */
static CUresult find_context(const struct driver *driver, CUcontext *context, int ordinal)
{
    CUdevice device, current;
    CUresult result = driver->cuDeviceGet(&device, ordinal);
    unsigned flags;
    int active = 0;

    if (result == CUDA_ERROR_NOT_INITIALIZED && !(result = driver->cuInit(0)))
        result = driver->cuDeviceGet(&device, ordinal);
    if (result)
        return result;
    if (!driver->cuCtxGetDevice(&current) && current == device)
        return driver->cuCtxGetCurrent(context);
    driver->cuDevicePrimaryCtxGetState(device, &flags, &active);
    result = driver->cuDevicePrimaryCtxRetain(context, device);
    return result || !active ? result : driver->cuDevicePrimaryCtxRelease(device);
}

static void *allocate(struct pool_request request, int device)
{
    struct pool *pool = request.bytes ? heap_get() : NULL;
    uint64_t address = 0;
    CUcontext context = NULL;

    if (!request.bytes)
        return NULL;
    int status =
        pool ? (int)find_context(driver_get(), &context, device) : CUDA_ERROR_NOT_INITIALIZED;
    if (!status) {
        record_start_if_wanted(true);
        request.context = context;
        request.memory = MEMORY_DEVICE;
        status = pool_alloc(pool, &request, &address);
    }
    if (!status)
        return (void *)(uintptr_t)address;
    /* Neither framework looks for NULL, so this is the only word of it. */
    message("cannot allocate %zu bytes on device %d: %s", (size_t)request.bytes, device,
            !driver_get() ? driver_failure()
            : status < 0  ? "the pool is out of host memory, or its context is gone"
                          : driver_result_name((CUresult)status));
    return NULL;
}

static void release(void *ptr)
{
    struct pool *pool = heap_made;
    struct pool_release release = {.address = (uintptr_t)ptr, .order = POOL_ORDER_CONTEXT};

    /* The driver's errors, such as its having shut down at exit, are not the caller's mistakes. */
    if (ptr && pool && pool_free(pool, &release) < 0)
        MESSAGE_ONCE("a framework freed %p, which is not a block in use", ptr);
}

void *gpuheap_torch_alloc(size_t bytes, int device, void *stream)
{
    return allocate(
        (struct pool_request){.bytes = bytes, .order = POOL_ORDER_STREAM, .stream = stream},
        device);
}

void gpuheap_torch_free(void *ptr, size_t bytes, int device, void *stream)
{
    (void)bytes, (void)device, (void)stream;
    release(ptr);
}

void *gpuheap_cupy_alloc(void *param, size_t bytes, int device)
{
    (void)param;
    return allocate((struct pool_request){.bytes = bytes, .order = POOL_ORDER_HOST}, device);
}

void gpuheap_cupy_free(void *param, void *ptr, int device)
{
    (void)param, (void)device;
    release(ptr);
}
