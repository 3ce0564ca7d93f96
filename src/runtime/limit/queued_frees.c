/* Frees that are queued on a stream. Their memory cannot be used elsewhere until the stream gets
 * there, so before the limit refuses anything it waits for them, as a full device would. An event
 * follows each stream's latest free: the stream itself may be gone by then. */
#include <pthread.h>

#include "runtime/limit/internal.h"
#include "runtime/relaxed.h"

#define SLOTS 64

struct slot {
    CUevent event; /* NULL in a free slot */
    CUcontext context;
    CUstream stream;
    pthread_t thread; /* tells per-thread streams apart */
    int device;
    uint64_t bytes; /* of blocks from no pool, which are charged until the event completes */
};

/* Under the limit's lock. */
static struct slot slots[SLOTS];
static unsigned next_to_reuse;

static CUresult ask_relaxed(CUresult (*ask)(CUevent), CUevent event)
{
    RELAX_CAPTURE_MODE;
    return ask(event);
}

static void stop_charging(struct slot *slot)
{
    limit_adjust(slot->device, -(int64_t)slot->bytes);
    slot->bytes = 0;
}

static void clear(struct slot *slot)
{
    stop_charging(slot);
    if (slot->event)
        driver_get()->cuEventDestroy(slot->event);
    slot->event = NULL;
}

static struct slot *slot_for(const struct slot *wanted)
{
    struct slot *slot, *unused = NULL;

    for (slot = slots; slot < slots + SLOTS; slot++) {
        if (!slot->event)
            unused = slot;
        else if (slot->stream == wanted->stream && slot->context == wanted->context &&
                 (slot->stream != CU_STREAM_PER_THREAD ||
                  pthread_equal(slot->thread, wanted->thread)))
            return slot;
    }
    slot = unused ? unused : &slots[next_to_reuse++ % SLOTS];
    clear(slot);
    *slot = *wanted;
    if (driver_get()->cuEventCreate(&slot->event, CU_EVENT_DISABLE_TIMING))
        slot->event = NULL;
    return slot;
}

void queued_frees_add(CUstream stream, const struct charge *charge)
{
    const struct driver *driver = driver_get();
    struct slot wanted = {.stream = stream, .thread = pthread_self()};
    bool entered = !driver->cuStreamGetCtx(stream, &wanted.context) &&
                   !driver->cuCtxPushCurrent(wanted.context);
    uint64_t bytes = charge && !charge->pool ? charge->bytes : 0;

    limit_lock();
    if (entered && !driver->cuCtxGetDevice(&wanted.device) && wanted.device < LIMIT_DEVICES) {
        struct slot *slot = slot_for(&wanted);

        if (slot->event && !driver->cuEventRecord(slot->event, stream) && bytes &&
            charge->device == slot->device) {
            slot->bytes += bytes;
            bytes = 0;
        }
    }
    if (bytes)
        limit_adjust(charge->device, -(int64_t)bytes);
    limit_unlock();
    if (entered)
        driver->cuCtxPopCurrent(&wanted.context);
}

void queued_frees_collect(int device)
{
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        if (slot->bytes && slot->device == device &&
            ask_relaxed(driver_get()->cuEventQuery, slot->event) != CUDA_ERROR_NOT_READY)
            stop_charging(slot);
}

bool queued_frees_wait(int device)
{
    bool waited = false;

    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        struct slot taken = {0};

        limit_lock();
        if (slot->event && slot->device == device) {
            taken = *slot;
            *slot = (struct slot){0};
        }
        limit_unlock();
        if (!taken.event)
            continue;
        ask_relaxed(driver_get()->cuEventSynchronize, taken.event);
        limit_lock();
        clear(&taken);
        limit_unlock();
        waited = true;
    }
    return waited;
}

void queued_frees_forget_context(CUcontext context)
{
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        if (slot->event && slot->context == context) {
            slot->event = NULL; /* it went with the context */
            clear(slot);
        }
    }
}
