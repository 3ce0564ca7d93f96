/* The stand-in CUPTI's records of API calls, and their ids.
 *
 * In public recordings, a driver call inside a runtime call has no record, and what it does bears
 * the runtime call's id. One report differs, and cupti_nested=on follows that one. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sim/cupti/client.h"

#define MAX_EXTERNAL_DEPTH 64

static const char *const driver_calls[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
#define X(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name,
#include "sim/driver_calls.def"
#undef X
};

static const char *const runtime_calls[CUPTI_RUNTIME_TRACE_CBID_SIZE] = {
#define X(name) [CUPTI_RUNTIME_TRACE_CBID_##name] = #name,
#include "sim/runtime_calls.def"
#undef X
};

static _Atomic uint32_t last_correlation;

static _Thread_local struct {
    CUpti_ActivityAPI driver, runtime; /* in progress; the kind is 0 unless the call is traced */
    int runtime_depth;                 /* a host function may call the runtime again */
    uint64_t external[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE][MAX_EXTERNAL_DEPTH];
    int depth[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];
} this_thread;

/* NVIDIA's library is C++, and registers the destructors of its objects as it is loaded. */
static atomic_bool destructed;

static void destruct(void)
{
    destructed = true;
}

__attribute__((constructor)) static void watch_exit(void)
{
    atexit(destruct);
}

static bool is_hidden_by_runtime(void)
{
    return this_thread.runtime_depth && !settings.cupti_nested;
}

static uint32_t correlation_of(CUpti_ActivityAPI *call)
{
    if (!call->correlationId)
        call->correlationId = ++last_correlation;
    return call->correlationId;
}

uint32_t calls_correlation(void)
{
    return correlation_of(is_hidden_by_runtime() ? &this_thread.runtime : &this_thread.driver);
}

/* The last of the names that is the symbol and then `tail`, or 0, which is never traced. */
static uint32_t call_id(const char *const *names, uint32_t count, const char *symbol,
                        const char *tail)
{
    size_t length = strlen(symbol), compared = *tail ? strlen(tail) : 1;
    uint32_t id = count - 1;

    while (id && !(names[id] && !strncmp(names[id], symbol, length) &&
                   !strncmp(names[id] + length, tail, compared)))
        id--;
    return id;
}

static CUpti_ActivityAPI begin(CUpti_ActivityKind kind, uint32_t id, bool traced)
{
    if (!id || !traced)
        return (CUpti_ActivityAPI){.cbid = id};
    return (CUpti_ActivityAPI){.kind = kind, .cbid = id, .start = client_now()};
}

static void end(CUpti_ActivityAPI *call, int result)
{
    if (!call->kind)
        return;
    call->end = client_now();
    call->processId = (uint32_t)getpid();
    call->threadId =
        client.system_thread_ids ? (uint32_t)syscall(SYS_gettid) : (uint32_t)pthread_self();
    call->returnValue = (uint32_t)result;
    correlation_of(call);
    for (int kind = 0; kind < CUPTI_EXTERNAL_CORRELATION_KIND_SIZE; kind++) {
        if (!this_thread.depth[kind] || !client.kinds[CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION])
            continue;
        CUpti_ActivityExternalCorrelation link = {
            CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, (CUpti_ExternalCorrelationKind)kind,
            this_thread.external[kind][this_thread.depth[kind] - 1], call->correlationId};
        buffers_add(&link, 0);
    }
    buffers_add(call, 0);
}

void calls_driver_begins(const char *symbol, _Atomic uint32_t *id)
{
    if (!*id)
        *id = call_id(driver_calls, SIM_COUNT(driver_calls), symbol, "") + 1;
    this_thread.driver = begin(CUPTI_ACTIVITY_KIND_DRIVER, *id - 1,
                               client.driver_calls[*id - 1] && !is_hidden_by_runtime());
}

void calls_driver_ends(int result)
{
    end(&this_thread.driver, result);
}

/* The runtime's ids are named with a version, as in cudaMalloc_v3020. */
void calls_runtime_begins(const char *symbol, _Atomic uint32_t *id)
{
    if (this_thread.runtime_depth++)
        return;
    if (!*id)
        *id = call_id(runtime_calls, SIM_COUNT(runtime_calls), symbol, "_v") + 1;
    this_thread.runtime =
        begin(CUPTI_ACTIVITY_KIND_RUNTIME, *id - 1, client.runtime_calls[*id - 1]);
}

void calls_runtime_ends(int result)
{
    if (!--this_thread.runtime_depth)
        end(&this_thread.runtime, result);
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t id)
{
    if (destructed)
        abort();
    if (!kind || kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (this_thread.depth[kind] == MAX_EXTERNAL_DEPTH)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    this_thread.external[kind][this_thread.depth[kind]++] = id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t *id)
{
    if (!kind || kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (!this_thread.depth[kind])
        return CUPTI_ERROR_QUEUE_EMPTY;
    this_thread.depth[kind]--;
    if (id)
        *id = this_thread.external[kind][this_thread.depth[kind]];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    const char *found = NULL;

    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < SIM_COUNT(driver_calls))
        found = driver_calls[id];
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && id < SIM_COUNT(runtime_calls))
        found = runtime_calls[id];
    if (!name || !found)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = found;
    return CUPTI_SUCCESS;
}
