/* CUPTI calls the buffer callbacks under a lock of its own, and they take the spool's. So nothing
 * here may be called with the spool's lock, or the pool's, held. */
#include "record/cupti.h"

#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/launcher.h"
#include "base/message.h"
#include "driver/driver.h"
#include "record/activity.h"
#include "record/describe.h"
#include "record/record.h"

#define BUFFER_BYTES ((size_t)1 << 20)
#define MAX_BUFFERS 1024
#define SPARE_BYTES ((size_t)64 << 10)
#define SPARE_BUFFERS 16
#define FLUSH_PERIOD_NS NS_PER_SECOND

/* cuptiGetVersion() counts up from 19 through CUDA 12, and is major * 10000 from CUDA 13. */
#define OLDEST_VERSION 19
#define FIRST_UNKNOWN_VERSION 140000

#define CUPTI_ENTRIES(X)                      \
    X(cuptiGetVersion)                        \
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

static const char *_Atomic outcome; /* of attaching; NULL before the attempt */
static uint32_t version;
static atomic_bool loaded, tried, attached, keep_all, kernels_on;
static _Atomic uint64_t last_correlation, dropped, next_flush_ns;

/* Another client in the process can have its buffers delivered to us. Those are not ours to free.
 */
static uint8_t *_Atomic issued[MAX_BUFFERS];

static bool swap_issued(uint8_t *from, uint8_t *to)
{
    for (size_t i = 0; i < MAX_BUFFERS; i++) {
        uint8_t *expected = from;
        if (issued[i] == from && atomic_compare_exchange_strong(&issued[i], &expected, to))
            return true;
    }
    return false;
}

/* For when there is no memory: before 12.9, CUPTI may crash if it is refused a buffer. */
static _Alignas(ACTIVITY_RECORD_ALIGNMENT) uint8_t spares[SPARE_BUFFERS][SPARE_BYTES];
static atomic_bool spare_issued[SPARE_BUFFERS];

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
    /* With the table full the buffer leaks, which is safer than refusing CUPTI one. */
    if (*buffer)
        swap_issued(NULL, *buffer);
    for (size_t i = 0; !*buffer && i < SPARE_BUFFERS; i++) {
        if (!atomic_exchange(&spare_issued[i], true)) {
            *buffer = spares[i];
            *bytes = SPARE_BYTES;
        }
    }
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
    CUpti_Activity *record = NULL;
    size_t lost = 0;

    (void)bytes;
    while (valid && cupti.cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS)
        lost += !activity_store(record, keep_all);
    count_dropped(context, stream, lost);
    if (buffer && swap_issued(buffer, NULL))
        free(buffer);
    for (size_t i = 0; i < SPARE_BUFFERS; i++)
        if (buffer == spares[i])
            spare_issued[i] = false;
}

static uint64_t CUPTIAPI shared_clock(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static void CUPTIAPI ignore_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                     const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

void cupti_load(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *library = driver_open_toolkit_library("cupti");
    struct entries found;

    if (!library)
        return;
#define X(name) found.name = (__typeof__(name) *)driver_dlsym(library, #name);
    CUPTI_ENTRIES(X)
    X(cuptiActivityEnableDriverApi)
#undef X
    dlerror();
    pthread_mutex_lock(&lock);
    if (!loaded)
        cupti = found;
    loaded = true;
    pthread_mutex_unlock(&lock);
}

static bool has_every_entry(void)
{
#define X(name) cupti.name &&
    return CUPTI_ENTRIES(X) true;
#undef X
}

static void trace_call(CUpti_CallbackId id)
{
    if (cupti.cuptiActivityEnableDriverApi)
        cupti.cuptiActivityEnableDriverApi(id, 1);
}

/* CUPTI's own destructors come next, and the program's may still free memory after those. */
static void leave_at_exit(void)
{
    cupti_finish();
    attached = false;
}

/* Returns the trace's word for what happened. */
static const char *attach(void)
{
    CUpti_SubscriberHandle subscriber;

    if (!loaded)
        return "missing";
    if (!has_every_entry() || cupti.cuptiGetVersion(&version) || version < OLDEST_VERSION ||
        version >= FIRST_UNKNOWN_VERSION)
        return "unsupported";

    /* Subscribing enables nothing. It is how CUPTI's clients learn of one another. */
    CUptiResult result = cupti.cuptiSubscribe(&subscriber, ignore_callback, NULL);
    if (result)
        return result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ? "busy" : "failed";
    cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (cupti.cuptiActivityRegisterTimestampCallback(shared_clock) ||
        cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer)) {
        cupti.cuptiUnsubscribe(subscriber);
        return "failed";
    }

    /* A kind that cannot be enabled costs only its own records. */
    cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION);
    cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2);
    for (const struct traced_call *call = traced_calls; call->name; call++)
        trace_call(call->id);
    /* Registered after cuInit(), this runs before the driver's own exit handlers. */
    atexit(leave_at_exit);
    attached = true;
    return "on";
}

void cupti_start(enum cupti_mode mode)
{
    if (mode != CUPTI_MODE_OFF && !atomic_exchange(&tried, true)) {
        outcome = attach();
        if (!attached && launcher_leads())
            message("no CUPTI (%s): the trace will hold every event, but not the driver's records",
                    outcome);
    }
    record_meta("cupti", outcome ? outcome : "off");
    if (version)
        describe_number("cupti_version", version);
    if (!attached)
        return;
    dropped = 0;
    describe_number("cupti_dropped", 0);
    keep_all = mode == CUPTI_MODE_ALL;
    if (keep_all) {
        /* Where single calls cannot be chosen, ids cost a record for every call of the driver. */
        if (!cupti.cuptiActivityEnableDriverApi)
            cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER);
        cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
        cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
        cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
    }
}

void record_want_kernels(void)
{
    if (!attached || kernels_on)
        return;
    /* Never CUPTI_ACTIVITY_KIND_KERNEL, which makes launches run one at a time. */
    if (!keep_all)
        cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    trace_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    kernels_on = true;
}

void cupti_count_kernels(bool on)
{
    if (attached && !keep_all && !kernels_on)
        (on ? cupti.cuptiActivityEnable
            : cupti.cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void record_driver_enter(struct record_call *call)
{
    if (!call->on)
        return;
    if (!call->correlation)
        call->correlation = ++last_correlation;
    if (attached)
        cupti.cuptiActivityPushExternalCorrelationId(OUR_CORRELATION, call->correlation);
}

void record_driver_leave(const struct record_call *call)
{
    uint64_t popped;

    if (!call->on || !attached)
        return;
    cupti.cuptiActivityPopExternalCorrelationId(OUR_CORRELATION, &popped);

    /* By itself CUPTI delivers only full buffers, which a killed program would take with it. */
    uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE), due = next_flush_ns;
    if (now >= due && atomic_compare_exchange_strong(&next_flush_ns, &due, now + FLUSH_PERIOD_NS))
        record_flush_activity();
}

void record_flush_activity(void)
{
    if (attached)
        cupti.cuptiActivityFlushAll(0);
}

void cupti_finish(void)
{
    if (!attached)
        return;
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    count_dropped(NULL, 0, 0);
}

void cupti_abandon(void)
{
    if (attached)
        outcome = "failed";
    attached = false;
}
