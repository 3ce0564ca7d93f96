/* The stand-in CUPTI's records of memory and of the device's work. */
#include <unistd.h>

#include "sim/cupti/client.h"

static uint8_t memory_kind(enum sim_memory memory)
{
    static const uint8_t by_memory[] = {
        [SIM_PAGEABLE] = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
        [SIM_PINNED] = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
        [SIM_DEVICE] = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        [SIM_ARRAY] = CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
        [SIM_MANAGED] = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
        [SIM_STATIC] = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC,
    };

    return by_memory[memory];
}

/* The fields that the records of memory and of work all have. */
#define PLACE(activity)                                               \
    .deviceId = (activity)->device, .contextId = (activity)->context, \
    .streamId = (activity)->stream, .correlationId = calls_correlation()

static uint64_t add_memory(const struct sim_activity *activity)
{
    CUpti_ActivityMemory4 record = {
        CUPTI_ACTIVITY_KIND_MEMORY2,
        activity->kind == SIM_ALLOCATE ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION
                                       : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE,
        (CUpti_ActivityMemoryKind)memory_kind(activity->memory),
        .address = activity->address,
        .bytes = activity->bytes,
        .timestamp = client_now(),
        .processId = (uint32_t)getpid(),
        .isAsync = activity->stream_ordered,
        PLACE(activity),
    };

    return buffers_add(&record, 0);
}

static uint64_t add_kernel(const struct sim_activity *activity)
{
    const unsigned *shape = activity->shape;
    CUpti_ActivityKernel9 record = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        .gridX = (int32_t)shape[0],
        .gridY = (int32_t)shape[1],
        .gridZ = (int32_t)shape[2],
        .blockX = (int32_t)shape[3],
        .blockY = (int32_t)shape[4],
        .blockZ = (int32_t)shape[5],
        .name = activity->name,
        PLACE(activity),
        .graphId = activity->graph,
    };

    return buffers_add(&record, offsetof(CUpti_ActivityKernel9, start));
}

static uint64_t add_copy(const struct sim_activity *activity)
{
    static const uint8_t directions[2][2] = {
        {CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
        {CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD}};
    CUpti_ActivityMemcpy6 record = {
        CUPTI_ACTIVITY_KIND_MEMCPY,
        directions[activity->source > SIM_PINNED][activity->memory > SIM_PINNED],
        memory_kind(activity->source),
        memory_kind(activity->memory),
        .bytes = activity->bytes,
        .copyCount = 1,
        PLACE(activity),
        .graphId = activity->graph,
    };

    return buffers_add(&record, offsetof(CUpti_ActivityMemcpy6, start));
}

static uint64_t add_fill(const struct sim_activity *activity)
{
    CUpti_ActivityMemset4 record = {
        CUPTI_ACTIVITY_KIND_MEMSET,
        activity->value,
        activity->bytes,
        .memoryKind = memory_kind(activity->memory),
        PLACE(activity),
        .graphId = activity->graph,
    };

    return buffers_add(&record, offsetof(CUpti_ActivityMemset4, start));
}

uint64_t activity_add(const struct sim_activity *activity)
{
    switch (activity->kind) {
    case SIM_KERNEL:
        return client.kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] ? add_kernel(activity) : 0;
    case SIM_COPY:
        return client.kinds[CUPTI_ACTIVITY_KIND_MEMCPY] ? add_copy(activity) : 0;
    case SIM_FILL:
        return client.kinds[CUPTI_ACTIVITY_KIND_MEMSET] ? add_fill(activity) : 0;
    default:
        return client.kinds[CUPTI_ACTIVITY_KIND_MEMORY2] ? add_memory(activity) : 0;
    }
}

void activity_reaches(uint64_t ticket, bool end)
{
    buffers_stamp(ticket, end, client_now());
}
