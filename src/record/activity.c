/* The library that is loaded decides a record's layout, and later versions add fields at the end.
 * So each kind is read through the oldest struct that has what we need. */
#include "record/activity.h"

#include <string.h>

#include "record/cupti.h"
#include "record/join.h"
#include "record/spool.h"

#define EVAL_KERNEL_PREFIX "gpuheap_"
#define MAX_NAME 4096

#define CALL(name, suffix)                            \
    {                                                 \
        CUPTI_DRIVER_TRACE_CBID_##name##suffix, #name \
    }

const struct traced_call traced_calls[] = {
    CALL(cuMemAlloc, _v2),
    CALL(cuMemFree, _v2),
    CALL(cuMemHostAlloc, ),
    CALL(cuMemAllocHost, _v2),
    CALL(cuMemFreeHost, ),
    CALL(cuMemAllocPitch, _v2),
    CALL(cuMemAllocManaged, ),
    CALL(cuMemAllocAsync, ),
    CALL(cuMemAllocAsync, _ptsz),
    CALL(cuMemAllocFromPoolAsync, ),
    CALL(cuMemAllocFromPoolAsync, _ptsz),
    CALL(cuMemFreeAsync, ),
    CALL(cuMemFreeAsync, _ptsz),
    CALL(cuMemCreate, ),
    CALL(cuMemRelease, ),
    CALL(cuArrayCreate, _v2),
    CALL(cuArray3DCreate, _v2),
    CALL(cuArrayDestroy, ),
    CALL(cuMipmappedArrayCreate, ),
    CALL(cuMipmappedArrayDestroy, ),
    {0, NULL},
};

static _Atomic uint64_t kernels_seen[2];

uint64_t cupti_kernels_seen(bool in_graphs)
{
    return kernels_seen[in_graphs];
}

/* A memory record's name is followed by a second string, which says what kind of memory it is. */
static bool store_with(const struct spool_activity *activity, const char *name, const char *memory)
{
    union {
        struct spool_activity activity;
        char bytes[sizeof(*activity) + MAX_NAME + sizeof("managed")];
    } record;
    char *end = mempcpy(record.bytes + sizeof(*activity), name, strnlen(name, MAX_NAME - 1));

    *end++ = '\0';
    if (memory)
        end = stpcpy(end, memory) + 1;
    record.activity = *activity;
    record.activity.start_ns = spool_time(activity->start_ns);
    record.activity.end_ns = spool_time(activity->end_ns);
    return spool_append(SPOOL_ACTIVITY, &record, (size_t)(end - record.bytes));
}

static bool store(const struct spool_activity *activity, const char *name)
{
    return store_with(activity, name, NULL);
}

static bool store_call(const CUpti_ActivityAPI *call)
{
    const struct traced_call *traced = traced_calls;

    while (traced->name && traced->id != call->cbid)
        traced++;
    /* A launch is traced only for the correlation record that comes with it. */
    return !traced->name ||
           store(&(struct spool_activity){.kind = ACTIVITY_DRIVER,
                                          .start_ns = call->start,
                                          .end_ns = call->end,
                                          .device = -1,
                                          .thread = call->threadId,
                                          .cupti_correlation = call->correlationId},
                 traced->name);
}

static const char *memory_name(const CUpti_ActivityMemory3 *memory)
{
    if (memory->isAsync || memory->memoryPoolConfig.memoryPoolType)
        return "pool";
    switch (memory->memoryKind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
        return "device";
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
        return "pinned";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
        return "managed";
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
        return "array";
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
        return "static";
    default:
        return "";
    }
}

static bool store_memory(const CUpti_ActivityMemory3 *memory)
{
    bool release = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;

    join_add_record(memory->correlationId, memory->address, release, memory->timestamp);
    return store_with(&(struct spool_activity){.kind = ACTIVITY_MEMORY,
                                               .start_ns = memory->timestamp,
                                               .end_ns = memory->timestamp,
                                               .address = memory->address,
                                               .bytes = memory->bytes,
                                               .device = (int32_t)memory->deviceId,
                                               .cupti_correlation = memory->correlationId},
                      release ? "release" : "allocate", memory_name(memory));
}

static const char *copy_name(uint8_t kind)
{
    static const char *const names[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "HtoD", [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "DtoH",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "HtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "AtoH",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "AtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "AtoD",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "DtoA", [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "DtoD",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "HtoH", [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "PtoP",
    };

    return kind < sizeof(names) / sizeof(*names) && names[kind] ? names[kind] : "copy";
}

/* Kernels, copies and fills name these fields alike, at different offsets. */
#define DEVICE_WORK(what, record, size)                              \
    (&(struct spool_activity){.kind = (what),                        \
                              .start_ns = (record)->start,           \
                              .end_ns = (record)->end,               \
                              .bytes = (size),                       \
                              .device = (int32_t)(record)->deviceId, \
                              .cupti_correlation = (record)->correlationId})

bool activity_store(const CUpti_Activity *record, bool all)
{
    const CUpti_ActivityExternalCorrelation *link = (const void *)record;
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = (const void *)record;
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    const char *name;

    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        return link->externalKind != OUR_CORRELATION ||
               spool_append(SPOOL_LINK, &(struct spool_link){link->externalId, link->correlationId},
                            sizeof(struct spool_link));
    case CUPTI_ACTIVITY_KIND_DRIVER:
        return store_call((const void *)record);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return store_memory((const void *)record);
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        name = kernel->name ? kernel->name : "";
        if (strncmp(name, EVAL_KERNEL_PREFIX, strlen(EVAL_KERNEL_PREFIX)) != 0) {
            kernels_seen[kernel->graphId != 0]++;
            if (!all)
                return true;
        }
        return store(DEVICE_WORK(ACTIVITY_KERNEL, kernel, 0), name);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return store(DEVICE_WORK(ACTIVITY_MEMCPY, copy, copy->bytes), copy_name(copy->copyKind));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return store(DEVICE_WORK(ACTIVITY_MEMCPY, peer_copy, peer_copy->bytes), "PtoP");
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return store(DEVICE_WORK(ACTIVITY_MEMSET, fill, fill->bytes), "memset");
    default:
        return true;
    }
}
