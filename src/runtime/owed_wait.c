#include "runtime/owed_wait.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/guest.h"
#include "base/lock_order.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "record/record.h"
#include "runtime/relaxed.h"

enum {
    FRESH = 1,      /* a free has returned, and no event stands for its wait yet */
    RECORDING = 2,  /* a thread is changing FRESH into RECORDED: others must not queue work yet */
    RECORDED = 4,   /* the wait is over when `event` is */
    UNORDERED = 8,  /* and only the legacy stream is behind that event */
    SUSPENSION = 16 /* the bits from here up count the reasons for which every free waits */
};

#define OWED (FRESH | RECORDING | RECORDED)

/* A free sets FRESH without the lock. The other flags change only under it. */
static atomic_uint state = SUSPENSION;
static atomic_bool owing;
static atomic_bool many_streams;      /* work has gone to a stream other than the legacy one */
static _Atomic CUcontext home;        /* the one context that has had work or a free */
static _Atomic uint64_t visible;      /* rises with each piece of visible work */
static _Atomic uint64_t visible_done; /* what that was when the last finished wait began */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUevent event;
static uint64_t records; /* of that event */

/* The first context to come becomes the home. */
static bool is_home(CUcontext context)
{
    CUcontext known = home;

    return known == context ||
           (!known && (atomic_compare_exchange_strong(&home, &known, context) || known == context));
}

bool owed_wait_decide(void *context, uint8_t *event_flags)
{
    unsigned now = state;

    if (now >= SUSPENSION || visible != visible_done || !is_home(context))
        return false;
    *event_flags |= EVENT_WAIT_NEEDLESS;
    if (!owing)
        return false;
    /* Frees that follow one another only read `state`, so threads do not fight over its line. */
    while (!(now & FRESH) && !atomic_compare_exchange_weak(&state, &now, now | FRESH))
        if (now >= SUSPENSION)
            return false;
    return true;
}

bool owed_wait_is_fresh(void)
{
    return state & FRESH;
}

static bool record_event(const struct driver *driver)
{
    if (!event && driver->cuEventCreate(&event, CU_EVENT_DISABLE_TIMING)) {
        event = NULL;
        return false;
    }
    records++;
    if (!many_streams)
        return !driver->cuEventRecord(event, CU_STREAM_LEGACY);
    return driver->cuCtxRecordEvent && !driver->cuCtxRecordEvent(home, event);
}

static bool order_all_streams(const struct driver *driver)
{
    return driver->cuCtxWaitEvent && !driver->cuCtxWaitEvent(home, event);
}

/* Gives a fresh debt its event, and puts the streams behind that. Where the driver cannot, as
 * before CUDA 12.5, the host waits instead. Needs the lock, and the home as the current context. */
static void queue_barrier(const struct driver *driver)
{
    unsigned flags = state & (RECORDED | UNORDERED);
    bool queued = true;

    /* FRESH goes before the event is recorded, so that a free which comes meanwhile is not lost. */
    state |= RECORDING;
    if (atomic_fetch_and(&state, ~(unsigned)FRESH) & FRESH) {
        queued = record_event(driver);
        flags = RECORDED | UNORDERED;
    }
    if (queued && flags & UNORDERED && many_streams) {
        queued = order_all_streams(driver);
        flags = RECORDED;
    }
    if (!queued) {
        driver->cuCtxSynchronize();
        flags = 0;
    }
    state |= flags;
    state &= ~(RECORDING | ((RECORDED | UNORDERED) & ~flags));
}

static bool barrier_is_due(void)
{
    unsigned now = state;

    return now & (FRESH | RECORDING) || (now & UNORDERED && many_streams);
}

/* Needs the lock. */
static void queue_barrier_if_due(void)
{
    const struct driver *driver = driver_get();
    CUcontext current = NULL;

    if (!barrier_is_due())
        return;
    driver->cuCtxGetCurrent(&current);
    bool pushed = current != home && !driver->cuCtxPushCurrent(home);
    queue_barrier(driver);
    if (pushed)
        driver->cuCtxPopCurrent(&current);
}

void owed_wait_order(CUcontext context, CUstream stream)
{
    if (stream != CU_STREAM_LEGACY && !many_streams)
        many_streams = true;
    if (context && !is_home(context))
        owed_wait_give_up("the program works in more than one context");
    if (!barrier_is_due())
        return;
    mutex_take(&lock, LOCK_OWED_WAIT);
    queue_barrier_if_due();
    mutex_give(&lock, LOCK_OWED_WAIT);
}

void owed_wait_note_visible(void)
{
    visible++;
}

uint64_t owed_wait_before_sync(void)
{
    return visible;
}

void owed_wait_after_sync(CUcontext context, uint64_t ticket)
{
    uint64_t done = visible_done;

    while (ticket > done && is_home(context) &&
           !atomic_compare_exchange_weak(&visible_done, &done, ticket))
        ;
}

void owed_wait_pay(void)
{
    if (!(state & OWED))
        return;
    GUEST_NO_CANCEL;
    RELAX_CAPTURE_MODE; /* another thread may pay the same debt sooner, and begin its capture */
    bool was_inside = loader_inside;
    loader_inside = true;

    mutex_take(&lock, LOCK_OWED_WAIT);
    queue_barrier_if_due();
    CUevent awaited = state & RECORDED ? event : NULL;
    uint64_t record = records;
    mutex_give(&lock, LOCK_OWED_WAIT);

    /* Without the lock, so that other threads go on queueing. An error is the work's own, and stays
     * with the context for the program's next call to report. */
    if (awaited && !driver_get()->cuEventSynchronize(awaited)) {
        mutex_take(&lock, LOCK_OWED_WAIT);
        if (record == records)
            state &= ~(unsigned)(RECORDED | UNORDERED);
        mutex_give(&lock, LOCK_OWED_WAIT);
    }
    loader_inside = was_inside;
}

void owed_wait_suspend(void)
{
    state += SUSPENSION;
    owed_wait_pay();
}

void owed_wait_resume(void)
{
    state -= SUSPENSION;
}

void owed_wait_give_up(const char *reason)
{
    static atomic_bool given_up;

    if (given_up)
        return;
    owed_wait_suspend();
    if (!atomic_exchange(&given_up, true))
        record_meta("frees_wait_because", reason);
}

void owed_wait_forget_context(CUcontext context)
{
    mutex_take(&lock, LOCK_OWED_WAIT);
    if (context == home) {
        event = NULL;
        records++;
        state &= ~(unsigned)(OWED | UNORDERED);
        visible_done = visible;
        home = NULL;
    }
    mutex_give(&lock, LOCK_OWED_WAIT);
}

/* CUDA is of no use in a forked child, and one of the parent's threads may have held the lock. */
static void abandon_in_child(void)
{
    state = SUSPENSION;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void owed_wait_start(bool owe)
{
    /* A program's last free is often all that finishes its work and prints its kernels' output.
     * This handler is later than the runtime's, and so runs while the context is still there. */
    if (owe && (atexit(owed_wait_suspend) || pthread_atfork(NULL, NULL, abandon_in_child)))
        return;
    owing = owe;
    owed_wait_resume();
}
