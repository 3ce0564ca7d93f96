/* How copies and fills are checked and run. Each returns as early as CUDA's rules on synchronous
 * behaviour allow. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sim/driver/objects.h"

#define MAX_STAGED (16 * MIB) /* a larger copy from pageable memory is waited for instead */
#define LAZY_FROM (64 << 10)
#define COST_SUBMIT 2500
#define BUS_BYTES_PER_NS 25
#define DEVICE_BYTES_PER_NS 1500

struct operand {
    CUdeviceptr address;
    size_t pitch, slice; /* from one row to the next, and from one layer to the next */
    bool known;          /* to the driver: not pageable */
};

struct transfer {
    struct work work;
    struct operand target, source;
    size_t width, height, depth; /* bytes a row, rows a layer, and layers */
    CUdevice device;
    union {
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS_v2 fill;
    } given;
    bool staged;
    char stage[];
};

static bool add_product(CUdeviceptr *sum, size_t step, size_t count)
{
    size_t product;

    return !__builtin_mul_overflow(step, count, &product) &&
           !__builtin_add_overflow(*sum, product, sum);
}

/* Whether the device may use the whole operand. Virtual mappings may follow one another. */
static bool usable(const struct transfer *transfer, const struct operand *operand, bool writing)
{
    unsigned needed = writing ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
    CUdeviceptr at = operand->address, end = at;

    if (!add_product(&end, operand->slice, transfer->depth - 1) ||
        !add_product(&end, operand->pitch, transfer->height - 1) ||
        !add_product(&end, 1, transfer->width))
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

static char *row_of(const struct transfer *transfer, const struct operand *operand, size_t row)
{
    return (char *)operand->address + row / transfer->height * operand->slice +
           row % transfer->height * operand->pitch;
}

/* Most of a simulated model's memory is never written, as its kernels do not run. Pages that a copy
 * would not change are left alone, so that the host need not back them. */
static void copy_lazily(char *target, const char *source, size_t bytes)
{
    if (bytes < LAZY_FROM || (target < source + bytes && source < target + bytes)) {
        memmove(target, source, bytes);
        return;
    }
    for (size_t at = 0; at < bytes; at += HOST_PAGE) {
        size_t part = bytes - at < HOST_PAGE ? bytes - at : HOST_PAGE;
        if (memcmp(target + at, source + at, part) != 0)
            memcpy(target + at, source + at, part);
    }
}

static CUresult run_copy(struct work *work)
{
    const struct transfer *copy = (struct transfer *)work;

    if (!usable(copy, &copy->target, true) || !usable(copy, &copy->source, false))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t row = 0; row < copy->height * copy->depth; row++)
        copy_lazily(row_of(copy, &copy->target, row),
                    copy->staged ? copy->stage : row_of(copy, &copy->source, row), copy->width);
    return CUDA_SUCCESS;
}

/* Clearing a large block gives its pages back, so that it costs the host nothing. */
static void clear_lazily(char *start, size_t bytes)
{
    const struct allocation *allocation = allocation_holding((uintptr_t)start);
    size_t head = -(uintptr_t)start % HOST_PAGE, whole = (bytes - head) / HOST_PAGE * HOST_PAGE;
    bool is_private = allocation->family < FAMILY_REGISTERED && !allocation_is_shared(allocation);

    if (bytes < LAZY_FROM || allocation->family == FAMILY_REGISTERED ||
        madvise(start + head, whole, is_private ? MADV_DONTNEED : MADV_REMOVE)) {
        memset(start, 0, bytes);
        return;
    }
    memset(start, 0, head);
    memset(start + head + whole, 0, bytes - head - whole);
}

static CUresult run_fill(struct work *work)
{
    const struct transfer *fill = (struct transfer *)work;
    uint32_t value = fill->given.fill.value, element = fill->given.fill.elementSize;

    if (!usable(fill, &fill->target, true))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t row = 0; row < fill->height; row++) {
        char *start = row_of(fill, &fill->target, row);
        if (!value)
            clear_lazily(start, fill->width);
        else if (element == 1)
            memset(start, (int)value, fill->width);
        else
            for (size_t done = 0; done < fill->width; done += element)
                memcpy(start + done, &value, element);
    }
    return CUDA_SUCCESS;
}

static enum sim_memory classify(struct operand *operand)
{
    enum sim_memory memory = allocation_memory(allocation_holding(operand->address));

    operand->known = memory != SIM_PAGEABLE;
    return memory;
}

static struct work *finish_plan(const struct transfer *plan, CUgraphNodeType type, bool crosses_bus)
{
    struct transfer *transfer = zeroed(sizeof(*plan));
    uint64_t bytes = plan->width * plan->height * plan->depth;

    *transfer = *plan;
    transfer->work.type = type;
    transfer->work.size = sizeof(*plan);
    transfer->work.observed = true;
    transfer->work.activity.bytes = bytes;
    transfer->work.duration_ns = bytes / (crosses_bus ? BUS_BYTES_PER_NS : DEVICE_BYTES_PER_NS);
    return &transfer->work;
}

/* One side of a CUDA_MEMCPY3D. */
struct side {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x, y, z, pitch, rows;
};

#define SIDE(copy, prefix)                                                                   \
    ((struct side){(copy)->prefix##MemoryType, (copy)->prefix##Host, (copy)->prefix##Device, \
                   (copy)->prefix##Array, (copy)->prefix##XInBytes, (copy)->prefix##Y,       \
                   (copy)->prefix##Z, (copy)->prefix##Pitch, (copy)->prefix##Height})

static CUresult locate(struct transfer *plan, struct operand *operand, struct side side,
                       enum sim_memory *memory)
{
    REQUIRE(side.type >= CU_MEMORYTYPE_HOST && side.type <= CU_MEMORYTYPE_UNIFIED);
    operand->address = side.type == CU_MEMORYTYPE_HOST ? (uintptr_t)side.host : side.device;
    if (side.type == CU_MEMORYTYPE_ARRAY)
        TRY(array_layout(side.array, &operand->address, &side.pitch, &side.rows));
    REQUIRE((plan->height == 1 && side.type != CU_MEMORYTYPE_ARRAY) ||
            side.x + plan->width <= side.pitch);
    REQUIRE(plan->depth == 1 || side.y + plan->height <= side.rows);
    operand->pitch = side.pitch;
    operand->slice = side.pitch * side.rows;
    operand->address += side.z * operand->slice + side.y * side.pitch + side.x;
    *memory = classify(operand);
    REQUIRE((side.type != CU_MEMORYTYPE_DEVICE || operand->known) &&
            usable(plan, operand, operand == &plan->target));
    return CUDA_SUCCESS;
}

CUresult copy_new(struct work **work, const CUDA_MEMCPY3D *copy, CUcontext context)
{
    struct transfer plan = {.work = {.run = run_copy, .activity = {SIM_COPY}},
                            .width = copy->WidthInBytes,
                            .height = copy->Height,
                            .depth = copy->Depth,
                            .device = context->device,
                            .given.copy = *copy};
    struct sim_activity *activity = &plan.work.activity;

    REQUIRE(plan.width && plan.height && plan.depth);
    TRY(locate(&plan, &plan.target, SIDE(copy, dst), &activity->memory));
    TRY(locate(&plan, &plan.source, SIDE(copy, src), &activity->source));
    *work = finish_plan(&plan, CU_GRAPH_NODE_TYPE_MEMCPY,
                        activity->memory <= SIM_PINNED || activity->source <= SIM_PINNED);
    return CUDA_SUCCESS;
}

CUresult fill_new(struct work **work, const CUDA_MEMSET_NODE_PARAMS_v2 *fill, CUcontext context)
{
    unsigned element = fill->elementSize;
    struct transfer plan = {.work.run = run_fill,
                            .target = {fill->dst, fill->pitch},
                            .height = fill->height,
                            .depth = 1,
                            .device = context->device,
                            .given.fill = *fill};

    REQUIRE((element == 1 || element == 2 || element == 4) && fill->width && fill->height);
    REQUIRE(!__builtin_mul_overflow(fill->width, element, &plan.width) && !(fill->dst % element));
    plan.work.activity =
        (struct sim_activity){SIM_FILL, classify(&plan.target), .value = fill->value};
    REQUIRE((plan.height == 1 || plan.width <= fill->pitch) && plan.target.known &&
            usable(&plan, &plan.target, true));
    *work = finish_plan(&plan, CU_GRAPH_NODE_TYPE_MEMSET, false);
    return CUDA_SUCCESS;
}

void copy_describe(const struct work *work, CUDA_MEMCPY3D *copy)
{
    *copy = ((const struct transfer *)work)->given.copy;
}

void fill_describe(const struct work *work, CUDA_MEMSET_NODE_PARAMS_v2 *fill)
{
    *fill = ((const struct transfer *)work)->given.fill;
}

static CUresult submit(CUstream stream, struct work *work, bool wait)
{
    CUcontext context = stream->context;

    charge(COST_SUBMIT);
    TRY(work_submit(stream, work));
    if (wait && !stream->capture)
        work_finish((struct mark){stream, stream->submitted});
    return context->fault;
}

/* Reads the source now, so that the caller may change it at once. */
static struct work *staged(struct work *work)
{
    size_t bytes = ((struct transfer *)work)->width;
    struct transfer *copy = grown(work, work->size, work->size + bytes, 1);

    copy->work.size += bytes;
    copy->staged = true;
    memcpy(copy->stage, (void *)copy->source.address, bytes);
    return &copy->work;
}

CUresult copy_submit(const CUDA_MEMCPY3D *copy, CUstream stream, bool synchronous)
{
    struct work *work;

    REQUIRE(copy);
    TRY(stream_use(&stream));
    if (synchronous)
        TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    if (!copy->WidthInBytes || !copy->Height || !copy->Depth)
        return CUDA_SUCCESS;
    TRY(copy_new(&work, copy, stream->context));

    enum sim_memory target = work->activity.memory, source = work->activity.source;
    bool wait = target == SIM_PAGEABLE || (target == SIM_PINNED && source <= SIM_PINNED) ||
                (synchronous && (target == SIM_PINNED || source == SIM_PINNED ||
                                 target == SIM_MANAGED || source == SIM_MANAGED));
    if (source == SIM_PAGEABLE && !wait && !stream->capture) {
        wait = copy->Height > 1 || copy->Depth > 1 || copy->WidthInBytes > MAX_STAGED;
        if (synchronous)
            work_finish(work_end(stream));
        if (!wait)
            work = staged(work);
    }
    return submit(stream, work, wait);
}

CUresult fill_submit(const CUDA_MEMSET_NODE_PARAMS_v2 *fill, CUstream stream, bool synchronous)
{
    struct work *work;

    TRY(stream_use(&stream));
    if (!fill->width || !fill->height)
        return CUDA_SUCCESS;
    TRY(fill_new(&work, fill, stream->context));
    enum sim_memory memory = work->activity.memory;
    return submit(stream, work, synchronous && (memory == SIM_PINNED || memory == SIM_MANAGED));
}

CUresult value_submit(CUstream stream, CUdeviceptr address, const void *value, size_t bytes)
{
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = value,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = address,
                          .WidthInBytes = bytes,
                          .Height = 1,
                          .Depth = 1};
    struct work *work;

    TRY(stream_use(&stream));
    REQUIRE(!(address % bytes));
    TRY(copy_new(&work, &copy, stream->context));
    work->type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    work->observed = false;
    return submit(stream, staged(work), false);
}
