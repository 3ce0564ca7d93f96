#include "runtime/estimates.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/lock_order.h"
#include "base/map.h"
#include "record/record.h"
#include "runtime/relaxed.h"

/* Asking for the free memory takes 10 us on most systems and 8 ms on some, and a program may look a
 * kernel up before each launch. So measuring gets this much time, and this part of the run's. */
#define ALLOWANCE_NS (20 * NS_PER_MS)
#define PART_OF_RUN 200

struct device {
    int ordinal;
    uint64_t contexts;
    uint64_t in_use_at_first; /* by anyone, just after its first context was made */
    uint64_t code_bytes;
};

atomic_uint estimates_allocations;

/* Taken only while recording, and so never in the child of a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map devices;           /* by ordinal */
static struct map device_of_context; /* by handle */
static _Atomic uint64_t first_ns, spent_ns;

static CUresult memory_info(size_t *available, size_t *total)
{
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

    RELAX_CAPTURE_MODE;
    CUresult result = driver_get()->cuMemGetInfo(available, total);
    spent_ns += clock_ns(CLOCK_MONOTONIC) - start_ns;
    return result;
}

static void record_contexts(const struct record_call *call, const struct device *device)
{
    uint64_t each = device->in_use_at_first <= EVENT_LARGEST_CONTEXT ? device->in_use_at_first : 0;

    if (!device->in_use_at_first)
        return;
    record_emit(call, (struct event){.kind = EVENT_ESTIMATE,
                                     .reason = REASON_CONTEXT,
                                     .device = device->ordinal,
                                     .bytes = device->contexts * each,
                                     .ref = device->contexts,
                                     .detail = device->in_use_at_first});
}

static void record_code(const struct device *device)
{
    record_emit(&(struct record_call){.on = true}, (struct event){.kind = EVENT_ESTIMATE,
                                                                  .reason = REASON_MODULE,
                                                                  .device = device->ordinal,
                                                                  .bytes = device->code_bytes});
}

/* Measures the current context's device if it is new. Nothing can be asked before a device has a
 * context, so what was in use then is the context's and other processes' together. */
static struct device *current_device(bool *is_new)
{
    size_t available, total;
    struct device *device;
    CUdevice ordinal;

    if (driver_get()->cuCtxGetDevice(&ordinal))
        return NULL;
    if ((device = map_get(&devices, (uint64_t)ordinal)))
        return device;
    if (memory_info(&available, &total) || !(device = malloc(sizeof(*device))))
        return NULL;
    *device = (struct device){.ordinal = ordinal, .in_use_at_first = total - available};
    if ((*is_new = map_put(&devices, (uint64_t)ordinal, device)))
        return device;
    free(device);
    return NULL;
}

void estimates_add_context(CUcontext context)
{
    const struct driver *driver = driver_get();
    struct device *device = NULL;
    bool is_new = false;
    CUuuid uuid;

    if (!record_active || !context)
        return;
    mutex_take(&lock, LOCK_RESERVES);
    if (!map_get(&device_of_context, (uintptr_t)context) && !driver->cuCtxPushCurrent(context)) {
        device = current_device(&is_new);
        driver->cuCtxPopCurrent(&(CUcontext){NULL});
    }
    if (device && map_put(&device_of_context, (uintptr_t)context, device)) {
        device->contexts++;
        record_contexts(&(struct record_call){.on = true}, device);
    }
    mutex_give(&lock, LOCK_RESERVES);
    if (!device || !is_new || driver->cuDeviceGetUuid_v2(&uuid, device->ordinal))
        return;
    record_watch_device(device->ordinal, (const uint8_t *)uuid.bytes);
    /* Only NVML can say how much of that is the context's. */
    if (device->in_use_at_first)
        record_ask_for_nvml();
}

void estimates_drop_context(CUcontext context)
{
    if (!record_active)
        return;
    mutex_take(&lock, LOCK_RESERVES);
    struct device *device = map_remove(&device_of_context, (uintptr_t)context);
    if (device && !--device->contexts && device->code_bytes) {
        device->code_bytes = 0;
        record_code(device);
    }
    if (device)
        record_contexts(&(struct record_call){.on = true}, device);
    mutex_give(&lock, LOCK_RESERVES);
}

static bool has_time(void)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    atomic_compare_exchange_strong(&first_ns, &(uint64_t){0}, now_ns);
    return spent_ns <= ALLOWANCE_NS + (now_ns > first_ns ? now_ns - first_ns : 0) / PART_OF_RUN;
}

struct estimate estimate_begin(enum estimate_change change)
{
    struct estimate estimate = {.change = change, .allocations = estimates_allocations};
    CUcontext context = NULL;
    size_t total;

    /* Without a context, as when a library registers its code, nothing is loaded yet. */
    estimate.on = record_active && has_time() && !driver_get()->cuCtxGetCurrent(&context) &&
                  context && !memory_info(&estimate.available, &total);
    return estimate;
}

void estimate_end(const struct estimate *estimate, CUresult result)
{
    size_t available, total;
    CUdevice ordinal;

    if (!estimate->on || result || memory_info(&available, &total) ||
        available == estimate->available || estimate->allocations != estimates_allocations ||
        driver_get()->cuCtxGetDevice(&ordinal))
        return;
    bool grew = available < estimate->available;
    uint64_t bytes = grew ? estimate->available - available : available - estimate->available;
    /* A change in the wrong direction is somebody else's. */
    if (estimate->change == (grew ? ESTIMATE_SHRINKS : ESTIMATE_GROWS))
        return;
    mutex_take(&lock, LOCK_RESERVES);
    struct device *device = map_get(&devices, (uint64_t)ordinal);
    if (device) {
        device->code_bytes = grew                         ? device->code_bytes + bytes
                             : bytes < device->code_bytes ? device->code_bytes - bytes
                                                          : 0;
        record_code(device);
    }
    mutex_give(&lock, LOCK_RESERVES);
}
