/* The stand-in CUPTI's subscription and settings. */
#include <dlfcn.h>
#include <stdlib.h>

#include "base/clock.h"
#include "sim/cupti/client.h"

struct sim_settings settings;
struct client client;

static atomic_bool subscribed;

__attribute__((constructor)) static void load_settings(void)
{
    static const char *loaded = "";
    const char *text = getenv("GPUHEAP_SIM");
    struct option_error error; /* cuInit() reports it */

    if (text != loaded)
        sim_settings_parse(&settings, loaded = text, &error);
}

uint64_t client_now(void)
{
    CUpti_TimestampCallbackFunc clock = client.clock;

    return clock ? clock() : clock_ns(CLOCK_REALTIME);
}

static CUptiResult attach(void)
{
    static const struct sim_observer observer = {calls_driver_begins,  calls_driver_ends,
                                                 activity_add,         activity_reaches,
                                                 calls_runtime_begins, calls_runtime_ends};
    static atomic_bool attached;

    if (attached)
        return CUPTI_SUCCESS;
    load_settings(); /* again: a program may have set the variable itself */
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(gpuheap_sim_observe) *observe = driver ? dlsym(driver, "gpuheap_sim_observe") : NULL;
    if (!observe)
        return CUPTI_ERROR_NOT_INITIALIZED;
    observe(&observer);
    attached = true;
    return CUPTI_SUCCESS;
}

/* With cupti=busy, another profiler holds the one subscription and the activity stream. */
static CUptiResult admit(void)
{
    CUptiResult result = attach();

    return settings.cupti_busy ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : result;
}

/* The callback is never called: no function to enable one is offered. */
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *data)
{
    (void)callback, (void)data;
    CUptiResult refusal = subscriber ? admit() : CUPTI_ERROR_INVALID_PARAMETER;
    if (refusal)
        return refusal;
    if (atomic_exchange(&subscribed, true))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *subscriber = (CUpti_SubscriberHandle)&subscribed;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    bool valid =
        subscriber == (CUpti_SubscriberHandle)&subscribed && atomic_exchange(&subscribed, false);

    return valid ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool on)
{
    if (kind <= CUPTI_ACTIVITY_KIND_INVALID || kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    CUptiResult refusal = admit();
    if (refusal)
        return refusal;
    client.kinds[kind] = on;
    for (size_t id = 0; kind == CUPTI_ACTIVITY_KIND_DRIVER && id < SIM_COUNT(client.driver_calls);
         id++)
        client.driver_calls[id] = on;
    for (size_t id = 0; kind == CUPTI_ACTIVITY_KIND_RUNTIME && id < SIM_COUNT(client.runtime_calls);
         id++)
        client.runtime_calls[id] = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return switch_kind(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return switch_kind(kind, false);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t on)
{
    CUptiResult refusal =
        id < SIM_COUNT(client.driver_calls) ? admit() : CUPTI_ERROR_INVALID_PARAMETER;

    if (!refusal)
        client.driver_calls[id] = on;
    return refusal;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t on)
{
    CUptiResult refusal =
        id < SIM_COUNT(client.runtime_calls) ? admit() : CUPTI_ERROR_INVALID_PARAMETER;

    if (!refusal)
        client.runtime_calls[id] = on;
    return refusal;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    if (!clock)
        return CUPTI_ERROR_INVALID_PARAMETER;
    client.clock = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *time)
{
    if (!time)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *time = client_now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    if (type > CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM)
        return CUPTI_ERROR_NOT_SUPPORTED;
    client.system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    if (!version)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *version = (uint32_t)settings.cupti_version;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **name)
{
    switch (name ? result : CUPTI_ERROR_FORCE_INT) {
#define X(code)        \
    case code:         \
        *name = #code; \
        return CUPTI_SUCCESS;
#include "sim/cupti_results.def"
#undef X
    default:
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
}
