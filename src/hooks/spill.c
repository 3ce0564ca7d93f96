#include "hooks/spill.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/host_memory.h"
#include "base/message.h"
#include "driver/loader.h"
#include "hooks/capture.h"
#include "hooks/ledger.h"
#include "hooks/session.h"
#include "pool/sizes.h"
#include "record/unwind.h"
#include "runtime/relaxed.h"

/* What CUDA 12.0's header does not name. */
#define LOCATION_HOST_NUMA 3
#define ATTRIBUTE_HOST_NUMA_ID 134

/* Of the host's available memory, this part is left for the program's other needs. */
#define HOST_MARGIN_PART 8
#define CALLERS 32
#define MIB_OF(bytes) (((bytes) + (1 << 20) - 1) >> 20)

atomic_bool spill_has_deferred;

static _Atomic uint64_t spilled;
/* What the host could give when nothing was spilled. Pages come only when they are touched, so its
 * present figure may not show earlier blocks yet. */
static _Atomic uint64_t host_room;

/* The size for which this thread's framework has been given a failure, and will ask again. */
static _Thread_local uint64_t awaited_retry;

/* Frameworks whose cache answers a failure by giving back what is idle, and asking again.
 * PyTorch does neither while it captures a graph on the device. */
static bool caller_will_retry(void)
{
    const char *uncached = environment_value("PYTORCH_NO_CUDA_MEMORY_CACHING");
    void *callers[CALLERS];
    Dl_info caller;

    unwind_load();
    for (int i = 0, count = unwind_here(callers, CALLERS); i < count; i++) {
        if (!dladdr(callers[i], &caller) || !caller.dli_fname)
            continue;
        if (!fnmatch("*/libc10_cuda*.so", caller.dli_fname, 0))
            return (!uncached || !*uncached || !strcmp(uncached, "0")) &&
                   !capture_any_in(session_context());
        if (!fnmatch("*/cupy/cuda/memory.*", caller.dli_fname, 0))
            return true;
    }
    return false;
}

/* Whether the caller must see this failure first, so that it can flush its cache. */
static bool failure_goes_first(uint64_t bytes)
{
    if (awaited_retry == bytes || !caller_will_retry())
        return false;
    awaited_retry = bytes;
    spill_has_deferred = true;
    return true;
}

static bool host_can_give(uint64_t before, uint64_t bytes)
{
    uint64_t room = host_memory_read("").available;

    room -= room / HOST_MARGIN_PART;
    if (!before)
        host_room = room;
    return bytes <= room && (!host_room || before + bytes <= host_room);
}

/* Counts the bytes as spilled, unless they are too many. */
static bool admit(uint64_t bytes)
{
    uint64_t most = options_of_process()->spill, before = spilled;

    do {
        if (before > most || bytes > most - before) {
            MESSAGE_ONCE("cannot spill %" PRIu64 " MiB: --spill allows %" PRIu64
                         " MiB, and %" PRIu64 " MiB have spilled",
                         MIB_OF(bytes), most >> 20, MIB_OF(before));
            return false;
        }
    } while (!atomic_compare_exchange_weak(&spilled, &before, before + bytes));
    if (host_can_give(before, bytes))
        return true;
    spilled -= bytes;
    MESSAGE_ONCE("cannot spill %" PRIu64
                 " MiB: the host, or this container, is too short of memory",
                 MIB_OF(bytes));
    return false;
}

void spill_returned(uint64_t bytes)
{
    spilled -= bytes;
}

/* Records the block, or takes it out of the count if the driver has refused. */
static bool finish(const struct record_call *call, CUresult result, enum live_table table,
                   CUcontext context, struct event event)
{
    record_driver_leave(call);
    if (result) {
        spill_returned(event.bytes);
        MESSAGE_ONCE("cannot spill: the driver gives device %d no host memory (%s)", event.device,
                     driver_result_name(result));
        return false;
    }
    MESSAGE_ONCE("device %d is out of memory, so blocks now spill to the host's, which is much "
                 "slower; --spill allows %" PRIu64 " MiB",
                 event.device, options_of_process()->spill >> 20);
    event.memory = MEMORY_SPILLED;
    event.detail = 0; /* it reserves nothing on the device */
    ledger_open(call, table, context, event);
    return true;
}

/* Managed memory that stays on the host, and that the device reaches without a fault. Without
 * concurrent access, the driver would move it to the device at each launch. */
static CUresult allocate_on_host(CUdeviceptr *pointer, size_t bytes, CUdevice device)
{
    const struct driver *driver = driver_get();
    /* By its symbol, since CUDA 13's header gives the plain name to a newer form. */
    CUresult (*advise)(CUdeviceptr, size_t, CUmem_advise, CUdevice) = loader_next("cuMemAdvise");
    int concurrent = 0;
    CUdeviceptr address;

    driver->cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                 device);
    if (!concurrent || !advise)
        return CUDA_ERROR_NOT_SUPPORTED;
    RELAX_CAPTURE_MODE;
    CUresult result = driver->cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL);
    if (result)
        return result;
    if ((result = advise(address, bytes, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU)) ||
        (result = advise(address, bytes, CU_MEM_ADVISE_SET_ACCESSED_BY, device))) {
        driver->cuMemFree(address);
        return result;
    }
    if (options_of_process()->fill)
        memset((void *)(uintptr_t)address, options_of_process()->fill == FILL_ZERO ? 0 : 0xff,
               bytes);
    *pointer = address;
    return CUDA_SUCCESS;
}

static bool is_on(void)
{
    return options_of_process()->spill && heap_made;
}

static bool spill_managed(CUdeviceptr *pointer, size_t bytes)
{
    struct event event = {.bytes = bytes};

    if (driver_get()->cuCtxGetDevice(&event.device) || !admit(bytes))
        return false;
    struct record_call call = ledger_begin();
    CUresult result = allocate_on_host(pointer, bytes, event.device);
    event.address = result ? 0 : *pointer;
    return finish(&call, result, LIVE_ALLOCATIONS, session_context(), event);
}

bool spill_block(CUdeviceptr *pointer, size_t bytes)
{
    if (!is_on() || !pointer || failure_goes_first(bytes))
        return false;
    spill_end_retry();
    return spill_managed(pointer, bytes);
}

bool spill_pitched(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height)
{
    uint64_t row = round_up(width, SMALL_STEP), bytes;

    if (!is_on() || row < width || __builtin_mul_overflow(row, height, &bytes) ||
        !spill_managed(pointer, bytes))
        return false;
    *pitch = row;
    return true;
}

/* The block is ready sooner than its stream needs it. */
bool spill_stream_ordered(CUdeviceptr *pointer, size_t bytes, CUstream stream)
{
    const struct driver *driver = driver_get();
    CUcontext context;

    if (!is_on() || capture_active(stream) || driver->cuStreamGetCtx(stream, &context) ||
        driver->cuCtxPushCurrent(context))
        return false;
    bool served = spill_managed(pointer, bytes);
    driver->cuCtxPopCurrent(&context);
    return served;
}

/* A framework asks for a run of equal pieces and then maps them, so its retry lasts until then. */
bool spill_virtual(CUmemGenericAllocationHandle *handle, size_t bytes,
                   const CUmemAllocationProp *kind)
{
    if (!is_on() || kind->location.type != CU_MEM_LOCATION_TYPE_DEVICE || kind->allocFlags.usage ||
        failure_goes_first(bytes))
        return false;
    if (!admit(bytes)) {
        spill_end_retry();
        return false;
    }
    struct event event = {.bytes = bytes, .device = kind->location.id};
    CUmemAllocationProp on_host = {.type = kind->type, .location.type = LOCATION_HOST_NUMA};
    struct record_call call = ledger_begin();

    driver_get()->cuDeviceGetAttribute(&on_host.location.id, ATTRIBUTE_HOST_NUMA_ID, event.device);
    on_host.location.id = on_host.location.id < 0 ? 0 : on_host.location.id;
    CUresult result = driver_get()->cuMemCreate(handle, bytes, &on_host, 0);
    event.address = result ? 0 : *handle;
    return finish(&call, result, LIVE_HANDLES, NULL, event);
}

void spill_end_retry(void)
{
    awaited_retry = 0;
}

static bool is_spilled(enum live_table table, uint64_t key)
{
    struct live_block block;

    return spilled && heap_made && live_lookup(table, key, &block) &&
           block.event.memory == MEMORY_SPILLED;
}

/* The driver's stream-ordered free does not take managed memory. */
bool spill_free_async(CUresult *result, CUdeviceptr pointer, CUstream stream)
{
    if (!is_spilled(LIVE_ALLOCATIONS, pointer) || capture_active(stream))
        return false;
    RELAX_CAPTURE_MODE;
    if (!(*result = driver_get()->cuStreamSynchronize(stream))) {
        struct ledger_release release = ledger_release(LIVE_ALLOCATIONS, pointer);

        *result = ledger_released(&release, driver_get()->cuMemFree(pointer));
    }
    return true;
}

static bool refuse(CUresult *result, bool is_spilled)
{
    if (is_spilled) {
        MESSAGE_ONCE("a block that --spill put in host memory cannot be shared through IPC or "
                     "dma-buf; allocate it earlier, or run without --spill");
        *result = CUDA_ERROR_NOT_SUPPORTED;
    }
    return is_spilled;
}

bool spill_refuse_sharing(CUresult *result, CUdeviceptr pointer)
{
    return refuse(result, is_spilled(LIVE_ALLOCATIONS, pointer));
}

bool spill_refuse_export(CUresult *result, CUmemGenericAllocationHandle handle)
{
    return refuse(result, is_spilled(LIVE_HANDLES, handle));
}
