#include "hooks/primary.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/lock_order.h"
#include "driver/driver.h"
#include "hooks/lookup.h"
#include "hooks/session.h"

#define MAX_DEVICES 256

static struct primary {
    pthread_mutex_t lock;     /* glibc's initial value is all zeros */
    CUcontext _Atomic handle; /* it stays the same through resets */
    unsigned references;      /* that the hooks have seen; the driver may count more */
} primaries[MAX_DEVICES];

/* Never freed, so the list can be walked without a lock; dead ones are reused. */
static struct green {
    struct green *next;
    void *_Atomic handle; /* NULL when dead */
    CUcontext _Atomic context;
    _Atomic CUdevice device;
} * _Atomic greens;

static CUdevice device_of(const struct primary *primary)
{
    return (CUdevice)(primary - primaries);
}

/* NULL if the device has none that could hold memory. Never brings one to life. */
static CUcontext handle_of(struct primary *primary)
{
    const struct driver *driver = driver_get();
    CUdevice device = device_of(primary);
    CUcontext context;

    /* The device API and green contexts retain it without showing us the handle. */
    if (!primary->handle && context_primary_is_active(device) &&
        !driver->cuDevicePrimaryCtxRetain(&context, device)) {
        primary->handle = context;
        driver->cuDevicePrimaryCtxRelease(device);
    }
    return primary->handle;
}

/* A call that is not hooked may have dropped the last reference. */
static void notice_unseen_end(struct primary *primary)
{
    CUcontext handle = primary->handle;

    if (handle && pool_context_generation(heap_made, handle) &&
        !context_primary_is_active(device_of(primary))) {
        struct context_end end = context_end(handle, ENDING_SURELY, 0);

        context_ended(&end, CUDA_SUCCESS);
    }
}

struct primary_call primary_begin(CUdevice device, enum primary_change change)
{
    struct primary_call call = {.change = change};

    if (!heap_made || device < 0 || device >= MAX_DEVICES)
        return call;
    call.primary = &primaries[device];
    mutex_take(&call.primary->lock, LOCK_PRIMARY);
    if (change == PRIMARY_RETAIN)
        notice_unseen_end(call.primary);
    else if (change == PRIMARY_RESET)
        call.end = context_end(handle_of(call.primary), ENDING_SURELY, device);
    else if (call.primary->references <= 1) /* any other release must not wait for the pool */
        call.end = context_end(handle_of(call.primary), ENDING_IF_INACTIVE, device);
    return call;
}

void primary_finish(const struct primary_call *call, CUresult result, const CUcontext *retained)
{
    struct primary *primary = call->primary;

    if (!primary)
        return;
    context_ended(&call->end, result);
    if (!result && call->change == PRIMARY_RETAIN) {
        primary->references++;
        if (retained)
            primary->handle = *retained;
    } else if (!result && call->change == PRIMARY_RELEASE) {
        primary->references -= primary->references > 0;
        notice_unseen_end(primary);
    }
    CUcontext handle = result || call->change != PRIMARY_RETAIN ? NULL : handle_of(primary);
    mutex_give(&primary->lock, LOCK_PRIMARY);
    if (handle)
        context_note(handle);
}

static struct green *find_green(void *handle)
{
    struct green *green = handle ? greens : NULL;

    while (green && green->handle != handle)
        green = green->next;
    return green;
}

static struct green *claim_green(void *handle)
{
    struct green *green;

    for (green = greens; green; green = green->next)
        if (atomic_compare_exchange_strong(&green->handle, &(void *){NULL}, handle))
            return green;
    if (!(green = calloc(1, sizeof(*green))))
        return NULL;
    green->handle = handle;
    green->next = greens;
    while (!atomic_compare_exchange_weak(&greens, &green->next, green))
        ;
    return green;
}

void primary_add_green(void *handle, CUdevice device)
{
    CUresult (*convert)(CUcontext *, void *) = lookup_next(HOOK_CtxFromGreenCtx);
    struct green *green = claim_green(handle);
    CUcontext context;

    if (!green || !convert || device >= MAX_DEVICES || convert(&context, handle)) {
        session_stop_caching("%s", "a green context cannot be followed");
        return;
    }
    green->device = device;
    green->context = context;
    context_note_green(context);
}

void primary_drop_green(void *handle)
{
    struct green *green = find_green(handle);

    if (!green)
        return;
    CUcontext context = atomic_exchange(&green->context, NULL);
    green->handle = NULL;
    if (context && heap_made)
        pool_forget_context(heap_made, context);
}

CUdevice primary_device_of_green(void *handle)
{
    const struct green *green = find_green(handle);

    return green && green->context ? green->device : -1;
}

CUcontext primary_behind(CUcontext context)
{
    for (const struct green *green = greens; context && green; green = green->next)
        if (green->context == context)
            return primaries[green->device].handle;
    return context;
}
