/* CUPTI calls the buffer callbacks under a lock of its own, and they take the spool's. So nothing
 * here may be called with the spool's lock, or the pool's, held. */
#include "record/cupti.h"

#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/guest.h"
#include "base/launcher.h"
#include "base/lock_order.h"
#include "base/message.h"
#include "base/spinlock.h"
#include "driver/driver.h"
#include "driver/toolkit.h"
#include "record/activity.h"
#include "record/cupti_buffers.h"
#include "record/describe.h"
#include "record/join.h"
#include "record/record.h"
#include "record/spool.h"

#define FLUSH_PERIOD_NS NS_PER_SECOND
#define YIELD_PATIENCE_NS (10 * NS_PER_SECOND)

/* cuptiGetVersion() counts up from 18 through CUDA 12, and is major * 10000 from CUDA 13. */
#define OLDEST_VERSION 18
#define FIRST_UNKNOWN_VERSION 140000

#define CUPTI_ENTRIES(X)                      \
    X(cuptiGetVersion)                        \
    X(cuptiGetTimestamp)                      \
    X(cuptiSubscribe)                         \
    X(cuptiUnsubscribe)                       \
    X(cuptiSetThreadIdType)                   \
    X(cuptiActivityRegisterTimestampCallback) \
    X(cuptiActivityRegisterCallbacks)         \
    X(cuptiActivityEnable)                    \
    X(cuptiActivityDisable)                   \
    X(cuptiActivityGetNextRecord)             \
    X(cuptiActivityGetNumDroppedRecords)      \
    X(cuptiActivityFlushAll)                  \
    X(cuptiActivityPushExternalCorrelationId) \
    X(cuptiActivityPopExternalCorrelationId)

static struct entries {
#define X(name) __typeof__(name) *(name);
    CUPTI_ENTRIES(X)
    X(cuptiActivityEnableDriverApi) /* NULL in early versions */
#undef X
} cupti;

static const char *_Atomic outcome; /* the trace's word for our standing; NULL before attaching */
static uint32_t version;
static CUpti_SubscriberHandle subscriber;
static atomic_bool loaded, tried, attached, keep_all, kernels_on;
static atomic_bool wanted_by_program;
static atomic_int busy; /* threads that are changing CUPTI's settings */
static _Atomic clockid_t client_clock = CLOCK_MONOTONIC;
static clockid_t default_clock;
static _Atomic uint64_t last_correlation, dropped, next_flush_ns;
static _Thread_local int pushed; /* external ids that this thread has yet to pop */

/* Every change of settings lies between these two, so that none comes after the program's profiler
 * has made its own. They are no lock, since CUPTI loads libraries. False: leave the settings be. */
static bool begin_change(void)
{
    busy++;
    if (!wanted_by_program)
        return true;
    busy--;
    return false;
}

static void end_change(void)
{
    busy--;
}

static void count_dropped(CUcontext context, uint32_t stream, size_t by_us)
{
    size_t by_cupti = 0;

    cupti.cuptiActivityGetNumDroppedRecords(context, stream, &by_cupti);
    if (by_us + by_cupti)
        describe_number("cupti_dropped",
                        atomic_fetch_add(&dropped, by_us + by_cupti) + by_us + by_cupti);
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                                 size_t valid)
{
    GUEST_ENTER(take_buffer, (context, stream, buffer, bytes, valid));
    CUpti_Activity *record = NULL;
    size_t lost = 0;

    while (valid && cupti.cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS)
        lost += !activity_store(record, keep_all);
    count_dropped(context, stream, lost);
    cupti_buffer_drop(buffer);
}

static uint64_t CUPTIAPI read_clock(void)
{
    return clock_ns(client_clock);
}

/* CUPTI's own clock is the wall clock, but under WSL a raw one. */
static clockid_t find_default_clock(void)
{
    uint64_t now_ns = 0;

    return !cupti.cuptiGetTimestamp(&now_ns) && now_ns < clock_ns(CLOCK_REALTIME) / 2
               ? CLOCK_MONOTONIC_RAW
               : CLOCK_REALTIME;
}

static void CUPTIAPI ignore_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                     const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

static pthread_mutex_t load_lock = PTHREAD_MUTEX_INITIALIZER;

IN_CHILD_OF_FORK(unlock_in_child)
{
    load_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void cupti_load(void)
{
    void *library = wanted_by_program ? NULL : driver_open_toolkit_library("cupti");
    struct entries found;

    if (!library)
        return;
#define X(name) found.name = (__typeof__(name) *)driver_dlsym(library, #name);
    CUPTI_ENTRIES(X)
    X(cuptiActivityEnableDriverApi)
#undef X
    dlerror();
    mutex_take(&load_lock, LOCK_LEAF);
    if (!loaded)
        cupti = found;
    loaded = true;
    mutex_give(&load_lock, LOCK_LEAF);
}

static bool has_every_entry(void)
{
#define X(name) cupti.name &&
    return CUPTI_ENTRIES(X) true;
#undef X
}

static void trace_call(CUpti_CallbackId id, bool on)
{
    if (cupti.cuptiActivityEnableDriverApi)
        cupti.cuptiActivityEnableDriverApi(id, on);
}

static void switch_kind(CUpti_ActivityKind kind, bool on)
{
    /* A kind that cannot be enabled costs only its own records. */
    (on ? cupti.cuptiActivityEnable : cupti.cuptiActivityDisable)(kind);
}

static void switch_memory(bool on)
{
    switch_kind(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, on);
    switch_kind(CUPTI_ACTIVITY_KIND_MEMORY2, on);
    for (const struct traced_call *call = traced_calls; call->name; call++)
        trace_call(call->id, on);
}

static void switch_work(bool on)
{
    /* Where single calls cannot be chosen, ids cost a record for every call of the driver. */
    if (!cupti.cuptiActivityEnableDriverApi)
        switch_kind(CUPTI_ACTIVITY_KIND_DRIVER, on);
    /* Never CUPTI_ACTIVITY_KIND_KERNEL, which makes launches run one at a time. */
    switch_kind(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, on);
    switch_kind(CUPTI_ACTIVITY_KIND_MEMCPY, on);
    switch_kind(CUPTI_ACTIVITY_KIND_MEMCPY2, on);
    switch_kind(CUPTI_ACTIVITY_KIND_MEMSET, on);
}

static void flush(uint32_t flags)
{
    GUEST_ENTER(flush, (flags));
    cupti.cuptiActivityFlushAll(flags);
    join_write_links(clock_ns(CLOCK_MONOTONIC), flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* CUPTI's own destructors come next, and the program's may still free memory after those. */
static void leave_at_exit(void)
{
    GUEST_ENTER(leave_at_exit, ());
    cupti_finish();
    attached = false;
}

/* Returns the trace's word for what happened. */
static const char *attach(void)
{
    if (!loaded)
        return "missing";
    if (!has_every_entry() || cupti.cuptiGetVersion(&version) || version < OLDEST_VERSION ||
        version >= FIRST_UNKNOWN_VERSION)
        return "unsupported";

    /* Subscribing enables nothing. It is how CUPTI's clients learn of one another. */
    CUptiResult result = cupti.cuptiSubscribe(&subscriber, ignore_callback, NULL);
    if (result)
        return result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ? "busy" : "failed";
    default_clock = find_default_clock();
    if (cupti.cuptiActivityRegisterTimestampCallback(read_clock) ||
        cupti.cuptiActivityRegisterCallbacks(cupti_buffer_give, take_buffer)) {
        client_clock = default_clock;
        cupti.cuptiUnsubscribe(subscriber);
        return "failed";
    }
    cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    switch_memory(true);
    /* Registered after cuInit(), this runs before the driver's own exit handlers. */
    atexit(leave_at_exit);
    attached = true;
    return "on";
}

/* CUPTI starts a thread, which inherits this one's mask and must not get the program's signals. */
static void attach_once(void)
{
    sigset_t all, before;

    if (atomic_exchange(&tried, true))
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    outcome = attach();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!attached && launcher_leads())
        message("no CUPTI (%s): the trace will hold every event, but not the driver's records",
                outcome);
}

static void describe_yield(uint64_t time_ns)
{
    record_meta("cupti", "yielded");
    describe_number("cupti_until_ns", time_ns);
}

void cupti_start(enum cupti_mode mode)
{
    if (mode == CUPTI_MODE_OFF && !outcome) {
        record_meta("cupti", "off");
        return;
    }
    if (!begin_change()) {
        describe_yield(0);
        return;
    }
    attach_once();
    record_meta("cupti", outcome ? outcome : "off");
    if (version)
        describe_number("cupti_version", version);
    if (attached) {
        dropped = 0;
        describe_number("cupti_dropped", 0);
        keep_all = mode == CUPTI_MODE_ALL;
        if (keep_all)
            switch_work(true);
    }
    end_change();
}

/* Leaves CUPTI as a first client expects to find it. cuptiFinalize() would do that too, but has
 * crashed programs that use graphs. */
static void detach(void)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    switch_memory(false);
    switch_work(false);
    trace_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, false);
    /* Or the profiler's first records would go into a buffer of ours, which it would discard. */
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    count_dropped(NULL, 0, 0);
    client_clock = default_clock; /* a clock cannot be unregistered */
    cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    cupti.cuptiUnsubscribe(subscriber);
    describe_yield(spool_time(now_ns));
}

/* The wait has a limit, as the caller may hold the loader's lock and the other thread need it. */
static void wait_for_changes(void)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + YIELD_PATIENCE_NS;

    while (busy && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        spinlock_nap();
}

void cupti_yield(void)
{
    wanted_by_program = true;
    wait_for_changes();
    busy++;
    if (atomic_exchange(&attached, false))
        detach();
    busy--;
    wait_for_changes(); /* another of the program's threads may be the one that detaches */
}

void record_want_kernels(void)
{
    if (!attached || kernels_on || !begin_change())
        return;
    if (!keep_all)
        switch_kind(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, true);
    trace_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, true);
    kernels_on = true;
    end_change();
}

void cupti_count_kernels(bool on)
{
    if (attached && !keep_all && !kernels_on && begin_change()) {
        switch_kind(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, on);
        end_change();
    }
}

void record_driver_enter(struct record_call *call)
{
    if (!call->on)
        return;
    if (!call->correlation)
        call->correlation = ++last_correlation;
    if (!attached)
        return;
    join_call_begins(call->correlation, clock_ns(CLOCK_MONOTONIC));
    pushed += !cupti.cuptiActivityPushExternalCorrelationId(OUR_CORRELATION, call->correlation);
}

void record_driver_leave(const struct record_call *call)
{
    if (!call->on)
        return;
    /* Even if we have yielded since, or the id would stay on all of the profiler's records. */
    if (pushed) {
        pushed--;
        cupti.cuptiActivityPopExternalCorrelationId(OUR_CORRELATION, &(uint64_t){0});
    }
    if (!attached)
        return;
    uint64_t now = clock_ns(CLOCK_MONOTONIC), due = next_flush_ns;
    join_call_ends(call->correlation, now);

    /* By itself CUPTI delivers only full buffers, which a killed program would take with it. */
    if (join_is_due() ||
        (now >= due && atomic_compare_exchange_strong(&next_flush_ns, &due, now + FLUSH_PERIOD_NS)))
        record_flush_activity();
}

void cupti_note_event(const struct event *event)
{
    if (attached)
        join_add_event(event);
}

void record_flush_activity(void)
{
    if (attached)
        flush(0);
}

void cupti_finish(void)
{
    if (!attached)
        return;
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    count_dropped(NULL, 0, 0);
}

void cupti_abandon(void)
{
    if (attached)
        outcome = "failed";
    attached = false;
    busy = 0;
}
