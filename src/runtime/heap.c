/* The pool's back end over the CUDA driver. */
#include "runtime/heap.h"

#include <pthread.h>

#include "base/guest.h"
#include "base/host_memory.h"
#include "base/speed.h"
#include "base/spinlock.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "runtime/heap_nvtx.h"
#include "runtime/limit/limit.h"
#include "runtime/observer.h"
#include "runtime/owed_wait.h"

static const struct driver *driver;

/* Makes a context current for a few calls, and marks them as the library's own. */
struct scope {
    bool *inside;
    int cancel_state; /* the device API reaches here without a wrapper to hold that off */
    bool was_inside;
    bool pushed;
    bool relaxed;
    CUstreamCaptureMode mode; /* the thread's own, while it is relaxed */
};

static void mark_as_ours(struct scope *scope)
{
    scope->inside = THREAD_ADDRESS(loader_inside);
    scope->was_inside = *scope->inside;
    scope->pushed = scope->relaxed = false;
    *scope->inside = true;
    scope->cancel_state = scope->was_inside ? PTHREAD_CANCEL_DISABLE : guest_disable_cancel();
}

static CUresult enter(struct scope *scope, CUcontext context)
{
    CUcontext current = NULL;

    mark_as_ours(scope);
    CUresult result = driver->cuCtxGetCurrent(&current);
    bool other = !result && current != context;
    if (other)
        result = driver->cuCtxPushCurrent(context);
    scope->pushed = other && !result;
    return result;
}

/* Without this, the next calls could invalidate a graph capture on another thread and device. */
static void relax(struct scope *scope)
{
    scope->mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    scope->relaxed = !driver->cuThreadExchangeStreamCaptureMode(&scope->mode);
}

static int leave(struct scope *scope, CUresult result)
{
    CUcontext popped;

    if (scope->relaxed)
        driver->cuThreadExchangeStreamCaptureMode(&scope->mode);
    if (scope->pushed)
        driver->cuCtxPopCurrent(&popped);
    *scope->inside = scope->was_inside;
    guest_restore_cancel(&scope->cancel_state);
    return (int)result;
}

#define RETURN_IN_CONTEXT(context, call)         \
    struct scope scope;                          \
    CUresult entered = enter(&scope, (context)); \
    return leave(&scope, entered ? entered : (call))

#define RELAXED(call) (relax(&scope), (call))

/* For calls that need no current context. */
#define RETURN_AS_OURS(call) \
    struct scope scope;      \
    mark_as_ours(&scope);    \
    return leave(&scope, (call))

static int cuda_device_of(void *context, int *device)
{
    RETURN_IN_CONTEXT(context, driver->cuCtxGetDevice(device));
}

static int cuda_memory_info(void *context, uint64_t *free_bytes, uint64_t *total_bytes)
{
    RETURN_IN_CONTEXT(context, driver->cuMemGetInfo(free_bytes, total_bytes));
}

static CUresult allocate(enum event_memory memory, unsigned flags, uint64_t bytes,
                         uint64_t *address)
{
    CUdeviceptr on_device = 0;
    void *on_host = NULL;
    CUresult result = memory == MEMORY_PINNED ? driver->cuMemHostAlloc(&on_host, bytes, flags)
                                              : driver->cuMemAlloc(&on_device, bytes);

    *address = memory == MEMORY_PINNED ? (uintptr_t)on_host : on_device;
    return result;
}

static int cuda_alloc(void *context, enum event_memory memory, unsigned flags, uint64_t bytes,
                      uint64_t *address)
{
    RETURN_IN_CONTEXT(context, allocate(memory, flags, bytes, address));
}

static int cuda_free(void *context, enum event_memory memory, uint64_t address, uint64_t bytes)
{
    (void)bytes;
    RETURN_IN_CONTEXT(context, RELAXED(memory == MEMORY_PINNED
                                           ? driver->cuMemFreeHost((void *)(uintptr_t)address)
                                           : driver->cuMemFree(address)));
}

/* On a stream of its own, which waits for none of the program's work. */
static CUresult fill_and_wait(uint64_t address, uint64_t bytes, unsigned char value)
{
    CUstream stream;
    CUresult result = driver->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);

    if (result)
        return result;
    result = driver->cuMemsetD8Async(address, value, bytes, stream);
    if (!result)
        result = driver->cuStreamSynchronize(stream);
    driver->cuStreamDestroy(stream);
    return result;
}

static int cuda_fill(void *context, uint64_t address, uint64_t bytes, unsigned char value)
{
    RETURN_IN_CONTEXT(context, fill_and_wait(address, bytes, value));
}

/* Tells `--free auto` that the work which was queued before `ticket` is done. */
static CUresult note_wait(void *context, uint64_t ticket, CUresult result)
{
    if (!result)
        owed_wait_after_sync(context, ticket);
    return result;
}

static int cuda_wait(void *context)
{
    uint64_t ticket = owed_wait_before_sync();

    RETURN_IN_CONTEXT(context, note_wait(context, ticket, driver->cuCtxSynchronize()));
}

FAST_PATH static int cuda_wait_by_name(void *context)
{
    uint64_t ticket = owed_wait_before_sync();

    RETURN_AS_OURS(note_wait(context, ticket, driver->synchronize_context(context)));
}

static int cuda_wait_relaxed(void *context)
{
    RETURN_IN_CONTEXT(context, RELAXED(driver->cuCtxSynchronize()));
}

static int cuda_stream_query(void *context, void *stream)
{
    RETURN_IN_CONTEXT(context, RELAXED(driver->cuStreamQuery(stream)));
}

static int destroy_event(void *context, void *event)
{
    RETURN_IN_CONTEXT(context, driver->cuEventDestroy(event));
}

static void cuda_fence_drop(void *context, void *fence)
{
    destroy_event(context, fence);
}

static void drop_unused(void *context, void **fence)
{
    if (*fence)
        destroy_event(context, *fence);
    *fence = NULL;
}

/* Records `*fence`, or for NULL a new event, on the stream or, without one, on the whole context.
 * If that fails there is no event any more. A wait that was queued for its earlier use still holds.
 */
static bool record_event(CUcontext context, const CUstream *stream, void **fence)
{
    CUevent event = *fence;

    if (!event && driver->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
        return false;
    *fence = event;
    if (stream ? driver->cuEventRecord(event, *stream) : driver->cuCtxRecordEvent(context, event))
        drop_unused(context, fence);
    return *fence;
}

/* Even an idle device takes some microseconds to complete an event. */
static CUresult look_for_work(CUcontext context)
{
    void *event = NULL;

    if (!driver->cuCtxRecordEvent || !record_event(context, NULL, &event))
        return CUDA_ERROR_NOT_READY;
    CUresult result = driver->cuEventQuery(event);
    if (result == CUDA_ERROR_NOT_READY) {
        spinlock_nap();
        result = driver->cuEventQuery(event);
    }
    driver->cuEventDestroy(event);
    return result;
}

static int cuda_context_query(void *context)
{
    RETURN_IN_CONTEXT(context, RELAXED(look_for_work(context)));
}

static int try_to_record(CUcontext context, const CUstream *stream, void **fence)
{
    RETURN_IN_CONTEXT(context,
                      record_event(context, stream, fence) ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
}

static int wait_for_own_stream(CUcontext context, CUstream stream)
{
    RETURN_IN_CONTEXT(context, driver->cuStreamSynchronize(stream));
}

static int cuda_fence_stream(void *context, void *handle, void **fence)
{
    CUstream stream = handle;
    CUstreamCaptureStatus capture;
    CUcontext owner;
    CUresult result = driver->cuStreamIsCapturing(stream, &capture);

    if (!result && capture != CU_STREAM_CAPTURE_STATUS_NONE)
        result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (!result)
        result = driver->cuStreamGetCtx(stream, &owner);
    /* An event of another context could die before the block does. */
    if (!result && owner == context && !try_to_record(context, &stream, fence))
        return POOL_OK;
    drop_unused(context, fence);
    if (result)
        return (int)result;
    return owner == context ? wait_for_own_stream(context, stream)
                            : (int)driver->cuStreamSynchronize(stream);
}

static int cuda_fence_context(void *context, void **fence)
{
    if (driver->cuCtxRecordEvent && !try_to_record(context, NULL, fence))
        return POOL_OK;
    drop_unused(context, fence);
    return cuda_wait(context);
}

static int cuda_fence_query(void *context, void *fence)
{
    RETURN_IN_CONTEXT(context, RELAXED(driver->cuEventQuery(fence)));
}

static int cuda_fence_order(void *context, void *fence, void *stream)
{
    RETURN_IN_CONTEXT(context, driver->cuStreamWaitEvent(stream, fence, 0));
}

static CUmemAllocationProp memory_of(int device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

static CUresult ask_granularity(int device, uint64_t *bytes)
{
    CUmemAllocationProp properties = memory_of(device);
    int supported = 0;

#define X(name) &&driver->name
    if (true DRIVER_ARENA_ENTRIES(X))
        driver->cuDeviceGetAttribute(
            &supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device);
#undef X
    return supported ? driver->cuMemGetAllocationGranularity(bytes, &properties,
                                                             CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)
                     : CUDA_ERROR_NOT_SUPPORTED;
}

static int cuda_granularity(int device, uint64_t *bytes)
{
    RETURN_AS_OURS(ask_granularity(device, bytes));
}

static int cuda_reserve(uint64_t bytes, uint64_t *address)
{
    RETURN_AS_OURS(driver->cuMemAddressReserve((CUdeviceptr *)address, bytes, 0, 0, 0));
}

static int cuda_unreserve(uint64_t address, uint64_t bytes)
{
    RETURN_AS_OURS(driver->cuMemAddressFree(address, bytes));
}

static int cuda_create(int device, uint64_t bytes, uint64_t *chunk)
{
    CUmemAllocationProp properties = memory_of(device);

    RETURN_AS_OURS(
        driver->cuMemCreate((CUmemGenericAllocationHandle *)chunk, bytes, &properties, 0));
}

static int cuda_release(uint64_t chunk, uint64_t bytes)
{
    (void)bytes;
    RETURN_AS_OURS(RELAXED(driver->cuMemRelease(chunk)));
}

static int cuda_map(uint64_t address, uint64_t bytes, uint64_t chunk)
{
    RETURN_AS_OURS(driver->cuMemMap(address, bytes, 0, chunk, 0));
}

static int cuda_unmap(uint64_t address, uint64_t bytes)
{
    RETURN_AS_OURS(RELAXED(driver->cuMemUnmap(address, bytes)));
}

static int cuda_grant(uint64_t address, uint64_t bytes, int device)
{
    CUmemAccessDesc access = {memory_of(device).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    RETURN_AS_OURS(driver->cuMemSetAccess(address, bytes, &access, 1));
}

static const struct pool_mapper mapper = {
    .granularity = cuda_granularity,
    .reserve = cuda_reserve,
    .unreserve = cuda_unreserve,
    .create = cuda_create,
    .release = cuda_release,
    .map = cuda_map,
    .unmap = cuda_unmap,
    .grant = cuda_grant,
};

static struct pool_backend backend = {
    .device_of = cuda_device_of,
    .memory_info = cuda_memory_info,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .fill = cuda_fill,
    .wait = cuda_wait,
    .wait_relaxed = cuda_wait_relaxed,
    .context_query = cuda_context_query,
    .stream_query = cuda_stream_query,
    .fence_stream = cuda_fence_stream,
    .fence_context = cuda_fence_context,
    .fence_query = cuda_fence_query,
    .fence_order = cuda_fence_order,
    .fence_drop = cuda_fence_drop,
    .packs_slabs = true,
    .mapper = &mapper,
};

struct pool *_Atomic heap_made;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static const struct pool_annotator *_Atomic annotator;

/* The parent's threads may have held the pool's lock, so the child never touches it. */
static void abandon_in_child(void)
{
    heap_made = NULL;
}

static void make_heap(void)
{
    int version;

    driver = limit_driver();
    backend.annotator = annotator;
    backend.host_bytes = host_memory_read("").total;
    if (driver->synchronize_context && !driver->cuDriverGetVersion(&version) && version >= 13000)
        backend.wait = cuda_wait_by_name;
    if (!pthread_atfork(NULL, NULL, abandon_in_child))
        heap_made = pool_new(&backend, &recording_observer, options_of_process());
}

struct pool *heap_get(void)
{
    if (!heap_made && driver_get()) {
        annotator = heap_nvtx_annotator(); /* it takes the loader's lock, so not under `once` */
        pthread_once(&once, make_heap);
    }
    return heap_made;
}
