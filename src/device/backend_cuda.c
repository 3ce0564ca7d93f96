/* The cuda back end: each device's primary context, and the pool that the hooks use. */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/lock_order.h"
#include "device/cuda_context.h"
#include "device/memory.h"
#include "runtime/heap.h"
#include "runtime/limit/limit.h"
#include "runtime/owed_wait.h"

/* Guards changes to a device's `context` and `dead`. */
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;

static gpuheap_status make_stream(struct context *context)
{
    const struct driver *driver = driver_get();

    TRY(cuda_enter(context));
    CUresult result = driver->cuCtxGetId(context->handle, &context->driver_id);
    if (!result)
        result = driver->cuStreamCreate(&context->stream, CU_STREAM_DEFAULT);
    cuda_leave();
    return cuda_status(result, "create the library stream");
}

/* Makes the context its device's, unless the device has one already. */
static gpuheap_status publish(struct context *context)
{
    struct pool *pool = platform_get()->pool;
    int result = POOL_OK;

    /* The library queues its own work past the hooks. */
    owed_wait_give_up("the program uses gpuheap's device API");
    mutex_take(&contexts_lock, LOCK_DEVICES);
    if (!context->device->context) {
        result = pool_set_library_stream(pool, context->handle, context->stream);
        context->generation_now = pool_watch_generation(pool, context->handle);
        context->generation = *context->generation_now;
        if (!result)
            context->device->context = context;
    }
    mutex_give(&contexts_lock, LOCK_DEVICES);
    return result < 0 ? FAIL_HOST_MEMORY() : cuda_status((CUresult)result, "set up the pool");
}

static gpuheap_status cuda_open(struct device *device)
{
    const struct driver *driver = driver_get();
    CUcontext handle;
    CUdevice native;

    if (!heap_get())
        return FAIL(DRIVER, "CUDA does not work in a child forked after its parent had used it");
    TRY(cuda_status(driver->cuDeviceGet(&native, device->ordinal), "find the device"));
    TRY(cuda_status(driver->cuDevicePrimaryCtxRetain(&handle, native), "open the device"));

    struct context *context = calloc(1, sizeof(*context));
    gpuheap_status status = context ? GPUHEAP_OK : FAIL_HOST_MEMORY();
    if (!status) {
        context->device = device;
        context->handle = handle;
        status = make_stream(context);
    }
    if (!status)
        status = publish(context);
    if (!status && (device->context == context || context->ended))
        return GPUHEAP_OK;

    if (context && context->stream)
        driver->cuStreamDestroy(context->stream);
    free(context);
    driver->cuDevicePrimaryCtxRelease(native);
    return status;
}

void cuda_end_context(struct context *context)
{
    struct device *device = context->device;

    if (atomic_exchange(&context->ended, true)) {
        while (device->context == context)
            sched_yield();
        return;
    }
    if (*context->generation_now == context->generation) {
        pool_forget_context(platform_get()->pool, context->handle);
        limit_forget_context(context->handle);
    }
    mutex_take(&contexts_lock, LOCK_DEVICES);
    context->next_dead = device->dead;
    device->dead = context;
    device->context = NULL;
    mutex_give(&contexts_lock, LOCK_DEVICES);
}

static int cuda_current_ordinal(void)
{
    CUcontext current;
    CUdevice device;

    if (!driver_get()->cuCtxGetDevice(&device))
        return device;
    return driver_get()->cuCtxGetCurrent(&current) || current ? DEAD_CONTEXT : NO_CONTEXT;
}

static gpuheap_status cuda_make_current(struct context *context)
{
    return cuda_status(driver_get()->cuCtxSetCurrent(context->handle), "make the device current");
}

static gpuheap_status cuda_sync(struct context *context)
{
    TRY(cuda_enter(context));
    CUresult result = driver_get()->cuStreamSynchronize(context->stream);
    cuda_leave();
    return cuda_status(result, "wait for the library stream");
}

static gpuheap_status cuda_copy(struct context *context, enum copy_direction direction, uint64_t to,
                                uint64_t from, uint64_t bytes)
{
    const struct driver *driver = driver_get();
    CUresult result;

    TRY(cuda_enter(context));
    if (direction == COPY_TO_DEVICE)
        result = driver->cuMemcpyHtoDAsync(to, (const void *)from, bytes, context->stream);
    else if (direction == COPY_TO_HOST)
        result = driver->cuMemcpyDtoHAsync((void *)to, from, bytes, context->stream);
    else
        result = driver->cuMemcpyDtoDAsync(to, from, bytes, context->stream);
    if (!result && direction != COPY_ON_DEVICE)
        result = driver->cuStreamSynchronize(context->stream);
    cuda_leave();
    return cuda_status(result, "copy the array");
}

/* Some devices reach whatever the host can read. Where the system will not say, it may be so. */
static bool reaches_as_pageable(const struct device *device, uint64_t address)
{
    int pageable_access = 0;
    CUdevice native;
    char byte;

    if (!driver_get()->cuDeviceGet(&native, device->ordinal))
        driver_get()->cuDeviceGetAttribute(&pageable_access,
                                           CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, native);
    return pageable_access && (process_vm_readv(getpid(), &(struct iovec){&byte, 1}, 1,
                                                &(struct iovec){(void *)address, 1}, 1, 0) == 1 ||
                               errno != EFAULT);
}

/* The device's context must be current. */
static gpuheap_status check_address(const struct device *device, uint64_t address)
{
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    unsigned type = 0, managed = 0;
    CUdeviceptr for_kernels = 0;
    int ordinal = 0;
    void *answers[] = {&type, &managed, &ordinal, &for_kernels};
    CUresult result = driver_get()->cuPointerGetAttributes(sizeof(asked) / sizeof(*asked), asked,
                                                           answers, address);

    /* These two are among the ways in which the driver says that it does not know an address. */
    if (result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_INVALID_CONTEXT)
        TRY(cuda_status(result, "look up the array's memory"));
    if (managed)
        return GPUHEAP_OK;
    if (type == CU_MEMORYTYPE_DEVICE && ordinal != device->ordinal)
        return memory_is_elsewhere(address, device);
    if (for_kernels == address ||
        (type != CU_MEMORYTYPE_DEVICE && reaches_as_pageable(device, address)))
        return GPUHEAP_OK;
    return FAIL(POINTER,
                "0x%" PRIx64
                " is not memory that device %d can reach: it may be the host's, or freed",
                address, device->id);
}

static gpuheap_status cuda_check_range(struct context *context, uint64_t address, uint64_t bytes)
{
    TRY(cuda_enter(context));

    gpuheap_status status = check_address(context->device, address);
    if (!status && check_address(context->device, address + bytes - 1))
        status = FAIL(LAYOUT, "the memory at 0x%" PRIx64 " does not have %" PRIu64 " bytes",
                      address, bytes);
    cuda_leave();
    return status;
}

static uint64_t cuda_bytes_after(struct context *context, uint64_t address)
{
    CUdeviceptr base;
    size_t bytes;

    if (cuda_enter(context))
        return 0;
    CUresult result = driver_get()->cuMemGetAddressRange(&base, &bytes, address);
    cuda_leave();
    return result ? 0 : base + bytes - address;
}

const struct backend cuda_backend = {
    .name = "cuda",
    .open = cuda_open,
    .current_ordinal = cuda_current_ordinal,
    .make_current = cuda_make_current,
    .sync = cuda_sync,
    .copy = cuda_copy,
    .check_range = cuda_check_range,
    .bytes_after = cuda_bytes_after,
};

/* Every architecture since 8.6 has had 128, which is so the best guess for those to come. */
static uint64_t cores_per_multiprocessor(int compute)
{
    if (compute < 50)
        return 192;
    return compute == 60 || (compute >= 70 && compute <= 80) ? 64 : 128;
}

static uint64_t speed(const struct device *device)
{
    return cores_per_multiprocessor(device->compute) * (uint64_t)device->multiprocessors *
           (uint64_t)device->clock_khz;
}

static int fastest_first(const void *left, const void *right)
{
    const struct device *a = left, *b = right;

    if (speed(a) != speed(b))
        return speed(a) > speed(b) ? -1 : 1;
    if (a->memory != b->memory)
        return a->memory > b->memory ? -1 : 1;
    return a->ordinal - b->ordinal;
}

void cuda_sort_devices(struct device *devices, int count)
{
    qsort(devices, (size_t)count, sizeof(*devices), fastest_first);
    for (int id = 0; id < count; id++)
        devices[id].id = id;
}

static CUresult describe(struct device *device, int ordinal)
{
    const struct driver *driver = driver_get();
    int major = 0, minor = 0;
    const struct {
        CUdevice_attribute name;
        int *value;
    } attributes[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->multiprocessors},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &device->clock_khz},
    };
    size_t memory = 0;
    CUdevice native;

    CUresult result = driver->cuDeviceGet(&native, ordinal);
    if (!result)
        result = driver->cuDeviceGetName(device->name, sizeof(device->name) - 1, native);
    if (!result)
        result = limit_driver()->cuDeviceTotalMem(&memory, native);
    for (size_t i = 0; !result && i < sizeof(attributes) / sizeof(*attributes); i++)
        result = driver->cuDeviceGetAttribute(attributes[i].value, attributes[i].name, native);
    device->ordinal = ordinal;
    device->memory = memory;
    device->compute = 10 * major + minor;
    return result;
}

gpuheap_status cuda_platform_new(struct platform **platform)
{
    const struct driver *driver = driver_get();
    int count;

    if (!driver)
        return FAIL(DRIVER, "no CUDA driver: %s", driver_failure());
    TRY(cuda_status(driver->cuInit(0), "initialise CUDA"));
    TRY(cuda_status(driver->cuDeviceGetCount(&count), "count the CUDA devices"));
    if (count < 1)
        return FAIL(DEVICE, "there is no CUDA device");

    struct pool *pool = heap_get();
    if (!pool)
        return FAIL(DRIVER, "CUDA does not work in a child forked after its parent had used it");
    struct platform *made = calloc(1, sizeof(*made) + (size_t)count * sizeof(*made->devices));
    if (!made)
        return FAIL_HOST_MEMORY();
    made->backend = &cuda_backend;
    made->pool = pool;
    made->device_count = count;

    CUresult result = driver->cuDriverGetVersion(&made->driver_version);
    for (int ordinal = 0; !result && ordinal < count; ordinal++)
        result = describe(&made->devices[ordinal], ordinal);
    if (result) {
        free(made);
        return cuda_status(result, "describe the CUDA devices");
    }
    cuda_sort_devices(made->devices, count);
    *platform = made;
    return GPUHEAP_OK;
}
