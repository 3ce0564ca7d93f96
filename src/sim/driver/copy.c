/* Copies and fills. Each returns as early as CUDA's rules on synchronous behaviour allow. */
#include <string.h>
#include <sys/mman.h>

#include "sim/driver/objects.h"

#define MAX_STAGED (16 * MIB) /* a larger copy from pageable memory is waited for instead */
#define COST_SUBMIT 2500

struct operand {
    CUdeviceptr address;
    size_t pitch;
    bool known; /* to the driver: not pageable */
};

struct transfer {
    struct work work;
    struct operand target, source;
    size_t width, height; /* bytes a row, and rows */
    CUdevice device;
    unsigned element; /* of a fill: its size */
    bool staged;
    char stage[];
};

enum side {
    ANY_SIDE,
    DEVICE_SIDE
};

/* Whether the device may use the whole operand. Virtual mappings may follow one another. */
static bool usable(const struct transfer *transfer, const struct operand *operand, bool writing)
{
    unsigned needed = writing ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
    CUdeviceptr at = operand->address, end;

    if (__builtin_mul_overflow(operand->pitch, transfer->height - 1, &end) ||
        __builtin_add_overflow(end, at, &end) || __builtin_add_overflow(end, transfer->width, &end))
        return false;
    while (operand->known && at < end) {
        struct allocation *allocation = allocation_holding(at);
        if (!allocation)
            return false;
        allocation->written |= writing;
        at = allocation->address + allocation->bytes;
        if (allocation->family != FAMILY_MAPPED)
            return at >= end;
        if ((allocation->access[transfer->device] & needed) != needed)
            return false;
    }
    return operand->address;
}

static CUresult run_copy(struct work *work)
{
    const struct transfer *copy = (struct transfer *)work;
    const char *source = copy->staged ? copy->stage : (char *)copy->source.address;

    if (!usable(copy, &copy->target, true) || !usable(copy, &copy->source, false))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t row = 0; row < copy->height; row++)
        memmove((char *)copy->target.address + row * copy->target.pitch,
                source + row * copy->source.pitch, copy->width);
    return CUDA_SUCCESS;
}

/* Clearing a large block gives its pages back, so that it costs the host nothing. */
static size_t clear_lazily(CUdeviceptr address, size_t bytes)
{
    const struct allocation *allocation = allocation_holding(address);
    size_t whole = bytes / LARGE_STEP * LARGE_STEP;

    if (!whole || address % LARGE_STEP || allocation->family >= FAMILY_REGISTERED ||
        allocation->shared_file)
        return 0;
    return madvise((void *)address, whole, MADV_DONTNEED) ? 0 : whole;
}

static CUresult run_fill(struct work *work)
{
    const struct transfer *fill = (struct transfer *)work;
    uint32_t value = work->activity.value;

    if (!usable(fill, &fill->target, true))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t row = 0; row < fill->height; row++) {
        CUdeviceptr start = fill->target.address + row * fill->target.pitch;
        size_t done = value ? 0 : clear_lazily(start, fill->width);
        if (fill->element == 1 || !value)
            memset((char *)start + done, (int)value, fill->width - done);
        else
            for (; done < fill->width; done += fill->element)
                memcpy((char *)start + done, &value, fill->element);
    }
    return CUDA_SUCCESS;
}

static enum sim_memory classify(struct operand *operand)
{
    enum sim_memory memory = allocation_memory(allocation_holding(operand->address));

    operand->known = memory != SIM_PAGEABLE;
    return memory;
}

static CUresult submit(CUstream stream, const struct transfer *plan, bool wait)
{
    size_t staged = plan->staged ? plan->width : 0;
    struct transfer *transfer = zeroed(sizeof(*plan) + staged);
    CUcontext context = stream->context;

    *transfer = *plan;
    transfer->work.size = sizeof(*plan) + staged;
    transfer->work.observed = true;
    transfer->work.activity.bytes = plan->width * plan->height;
    if (staged)
        memcpy(transfer->stage, (void *)plan->source.address, staged);
    charge(COST_SUBMIT);
    TRY(work_submit(stream, &transfer->work));
    if (wait && !stream->capture)
        work_finish((struct mark){stream, stream->submitted});
    return context->fault;
}

static CUresult copy_rows(struct transfer *plan, enum side target_side, enum side source_side,
                          CUstream stream, bool synchronous)
{
    TRY(stream_use(&stream));
    if (synchronous)
        TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    if (!plan->width || !plan->height)
        return CUDA_SUCCESS;
    enum sim_memory target = classify(&plan->target), source = classify(&plan->source);
    plan->device = stream->context->device;
    REQUIRE((target_side == ANY_SIDE || plan->target.known) && usable(plan, &plan->target, true));
    REQUIRE((source_side == ANY_SIDE || plan->source.known) && usable(plan, &plan->source, false));
    plan->work.run = run_copy;
    plan->work.activity = (struct sim_activity){SIM_COPY, target, source};

    bool wait = target == SIM_PAGEABLE || (target == SIM_PINNED && source <= SIM_PINNED) ||
                (synchronous && (target == SIM_PINNED || source == SIM_PINNED ||
                                 target == SIM_MANAGED || source == SIM_MANAGED));
    if (source == SIM_PAGEABLE && !wait && !stream->capture) {
        plan->staged = plan->height == 1 && plan->width <= MAX_STAGED;
        wait = !plan->staged;
        if (synchronous)
            work_finish(work_end(stream));
    }
    return submit(stream, plan, wait);
}

static CUresult copy(CUdeviceptr target, enum side target_side, CUdeviceptr source,
                     enum side source_side, size_t bytes, CUstream stream, bool synchronous)
{
    struct transfer plan = {.target = {target}, .source = {source}, .width = bytes, .height = 1};

    return copy_rows(&plan, target_side, source_side, stream, synchronous);
}

/* Defines a copy and its asynchronous twin. */
#define COPY_ENTRIES(name, suffix, version, Target, target_side, Source, source_side)          \
    STREAM_ENTRY(name, suffix, _ptds, version, NEEDS_CONTEXT,                                  \
                 (Target target, Source source, size_t bytes), (target, source, bytes))        \
    {                                                                                          \
        return copy((CUdeviceptr)target, target_side, (CUdeviceptr)source, source_side, bytes, \
                    NULL, true);                                                               \
    }                                                                                          \
    STREAM_ENTRY(name##Async, suffix, _ptsz, version, NEEDS_CONTEXT,                           \
                 (Target target, Source source, size_t bytes, CUstream stream),                \
                 (target, source, bytes, stream))                                              \
    {                                                                                          \
        return copy((CUdeviceptr)target, target_side, (CUdeviceptr)source, source_side, bytes, \
                    stream, false);                                                            \
    }

COPY_ENTRIES(cuMemcpy, , 4000, CUdeviceptr, ANY_SIDE, CUdeviceptr, ANY_SIDE)
COPY_ENTRIES(cuMemcpyHtoD, _v2, 3020, CUdeviceptr, DEVICE_SIDE, const void *, ANY_SIDE)
COPY_ENTRIES(cuMemcpyDtoH, _v2, 3020, void *, ANY_SIDE, CUdeviceptr, DEVICE_SIDE)
COPY_ENTRIES(cuMemcpyDtoD, _v2, 3020, CUdeviceptr, DEVICE_SIDE, CUdeviceptr, DEVICE_SIDE)

STREAM_ENTRY(cuMemcpyPeerAsync, , _ptsz, 4000, NEEDS_CONTEXT,
             (CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t bytes,
              CUstream stream),
             (target, to, source, from, bytes, stream))
{
    if (context_known(to) || context_known(from))
        return CUDA_ERROR_INVALID_CONTEXT;
    return copy(target, DEVICE_SIDE, source, DEVICE_SIDE, bytes, stream, false);
}

/* This one is ordered with all earlier and later work of the three contexts. */
STREAM_ENTRY(cuMemcpyPeer, , _ptds, 4000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE,
             (CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t bytes),
             (target, to, source, from, bytes))
{
    context_finish_all();
    TRY(run_cuMemcpyPeerAsync(target, to, source, from, bytes, NULL));
    work_finish_context(this_thread.context);
    return this_thread.context->fault;
}

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream, bool synchronous)
{
    REQUIRE(copy && copy->WidthInBytes <= copy->srcPitch && copy->WidthInBytes <= copy->dstPitch);
    if (copy->srcMemoryType == CU_MEMORYTYPE_ARRAY || copy->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return CUDA_ERROR_NOT_SUPPORTED;
    CUdeviceptr target =
        copy->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->dstHost : copy->dstDevice;
    CUdeviceptr source =
        copy->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->srcHost : copy->srcDevice;
    struct transfer plan = {
        .target = {target + copy->dstY * copy->dstPitch + copy->dstXInBytes, copy->dstPitch},
        .source = {source + copy->srcY * copy->srcPitch + copy->srcXInBytes, copy->srcPitch},
        .width = copy->WidthInBytes,
        .height = copy->Height};
    return copy_rows(&plan, copy->dstMemoryType == CU_MEMORYTYPE_DEVICE ? DEVICE_SIDE : ANY_SIDE,
                     copy->srcMemoryType == CU_MEMORYTYPE_DEVICE ? DEVICE_SIDE : ANY_SIDE, stream,
                     synchronous);
}

STREAM_ENTRY(cuMemcpy2D, _v2, _ptds, 3020, NEEDS_CONTEXT, (const CUDA_MEMCPY2D *copy), (copy))
{
    return copy_2d(copy, NULL, true);
}

STREAM_ENTRY(cuMemcpy2DAsync, _v2, _ptsz, 3020, NEEDS_CONTEXT,
             (const CUDA_MEMCPY2D *copy, CUstream stream), (copy, stream))
{
    return copy_2d(copy, stream, false);
}

static CUresult fill(struct operand target, uint32_t value, unsigned element, size_t count,
                     size_t height, CUstream stream, bool synchronous)
{
    struct transfer plan = {
        .work.run = run_fill, .target = target, .height = height, .element = element};

    TRY(stream_use(&stream));
    if (!count || !height)
        return CUDA_SUCCESS;
    enum sim_memory memory = classify(&plan.target);
    plan.device = stream->context->device;
    REQUIRE(!__builtin_mul_overflow(count, element, &plan.width) && !(target.address % element));
    REQUIRE(plan.target.known && usable(&plan, &plan.target, true));
    plan.work.activity = (struct sim_activity){SIM_FILL, memory, .value = value};
    return submit(stream, &plan, synchronous && (memory == SIM_PINNED || memory == SIM_MANAGED));
}

#define FILL_ENTRIES(name, Value)                                                             \
    STREAM_ENTRY(name, _v2, _ptds, 3020, NEEDS_CONTEXT,                                       \
                 (CUdeviceptr target, Value value, size_t count), (target, value, count))     \
    {                                                                                         \
        return fill((struct operand){target}, value, sizeof(value), count, 1, NULL, true);    \
    }                                                                                         \
    STREAM_ENTRY(name##Async, , _ptsz, 3020, NEEDS_CONTEXT,                                   \
                 (CUdeviceptr target, Value value, size_t count, CUstream stream),            \
                 (target, value, count, stream))                                              \
    {                                                                                         \
        return fill((struct operand){target}, value, sizeof(value), count, 1, stream, false); \
    }

FILL_ENTRIES(cuMemsetD8, unsigned char)
FILL_ENTRIES(cuMemsetD16, unsigned short)
FILL_ENTRIES(cuMemsetD32, unsigned)

STREAM_ENTRY(cuMemsetD2D8, _v2, _ptds, 3020, NEEDS_CONTEXT,
             (CUdeviceptr target, size_t pitch, unsigned char value, size_t width, size_t height),
             (target, pitch, value, width, height))
{
    REQUIRE(width <= pitch);
    return fill((struct operand){target, pitch}, value, 1, width, height, NULL, true);
}
