#include "hooks/shapes.h"

/* The layouts of cuda.h's newer types, so that a build with CUDA 12.0 describes them too. */
struct operand_3d {
    int type;
    uint64_t address; /* or the array */
    size_t row_length, layer_height, unused;
};

struct copy_3d {
    struct operand_3d from, to;
    size_t width, height, depth;
    int order, flags;
};

struct decompression {
    size_t from_bytes, to_bytes;
    uint64_t written, from, to;
    char unused[24];
};

#define OPERAND_IS_ARRAY 2

#if CUDA_VERSION >= 12080
_Static_assert(sizeof(struct copy_3d) == sizeof(CUDA_MEMCPY3D_BATCH_OP), "the driver's layout");
_Static_assert(sizeof(struct decompression) == sizeof(CUmemDecompressParams), "likewise");
_Static_assert(OPERAND_IS_ARRAY == CU_MEMCPY_OPERAND_TYPE_ARRAY, "the driver's number");
#endif

/* A box of bytes. */
struct extent {
    size_t width, height, depth;
};

static struct work_range flat(enum work_space space, uint64_t address, size_t bytes)
{
    return (struct work_range){address, bytes, space, space != SPACE_ARRAY};
}

/* A box in memory whose rows are `pitch` bytes apart, with `rows` of them in a layer. */
static struct work_range boxed(enum work_space space, uint64_t address, size_t pitch, size_t rows,
                               struct extent box)
{
    size_t touched = box.width * box.height * box.depth;

    if (space == SPACE_ARRAY || !touched)
        return flat(space, address, touched);
    size_t bytes = ((box.depth - 1) * rows + box.height - 1) * pitch + box.width;
    return (struct work_range){address, bytes, space, bytes == touched};
}

/* One side of a CUDA_MEMCPY2D or 3D. `offset` is where its corner lies, unless it is an array. */
static struct work_range side(CUmemorytype type, const void *host, CUdeviceptr device,
                              CUarray array, size_t offset, size_t pitch, size_t rows,
                              struct extent box)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return boxed(SPACE_ARRAY, (uintptr_t)array, pitch, rows, box);
    if (type == CU_MEMORYTYPE_HOST)
        return boxed(SPACE_HOST, (uintptr_t)host + offset, pitch, rows, box);
    return boxed(type == CU_MEMORYTYPE_DEVICE ? SPACE_DEVICE : SPACE_UNIFIED, device + offset,
                 pitch, rows, box);
}

#define SIDE(copy, end, z, rows, depth)                                                       \
    side((copy)->end##MemoryType, (copy)->end##Host, (copy)->end##Device, (copy)->end##Array, \
         ((z) * (rows) + (copy)->end##Y) * (copy)->end##Pitch + (copy)->end##XInBytes,        \
         (copy)->end##Pitch, rows, (struct extent){(copy)->WidthInBytes, (copy)->Height, depth})
#define SIDE_3D(copy, end) SIDE(copy, end, (copy)->end##Z, (copy)->end##Height, (copy)->Depth)

static void batch(struct work_call *call,
                  void (*piece)(const struct work_call *, size_t, struct work *), size_t count,
                  const void *first, const void *second, const void *third)
{
    call->piece = first && second && third ? piece : NULL;
    call->count = count;
    call->lists[0] = first;
    call->lists[1] = second;
    call->lists[2] = third;
}

void shape_copy(struct work_call *call, enum work_space to_space, uint64_t to,
                enum work_space from_space, uint64_t from, size_t bytes)
{
    call->work.to = flat(to_space, to, bytes);
    call->work.from = flat(from_space, from, bytes);
}

void shape_copy_2d(struct work_call *call, const CUDA_MEMCPY2D *copy)
{
    if (!copy)
        return;
    call->work.to = SIDE(copy, dst, (size_t)0, 0, 1);
    call->work.from = SIDE(copy, src, (size_t)0, 0, 1);
}

void shape_copy_3d(struct work_call *call, const CUDA_MEMCPY3D *copy)
{
    if (!copy)
        return;
    call->work.to = SIDE_3D(copy, dst);
    call->work.from = SIDE_3D(copy, src);
}

void shape_copy_peer(struct work_call *call, const CUDA_MEMCPY3D_PEER *copy)
{
    if (!copy)
        return;
    call->work.to = SIDE_3D(copy, dst);
    call->work.from = SIDE_3D(copy, src);
}

static void one_copy(const struct work_call *call, size_t index, struct work *work)
{
    const CUdeviceptr *to = call->lists[0], *from = call->lists[1];
    const size_t *sizes = call->lists[2];

    work->to = flat(SPACE_UNIFIED, to[index], sizes[index]);
    work->from = flat(SPACE_UNIFIED, from[index], sizes[index]);
}

void shape_copies(struct work_call *call, const CUdeviceptr *to, const CUdeviceptr *from,
                  const size_t *sizes, size_t count)
{
    batch(call, one_copy, count, to, from, sizes);
}

static struct work_range operand(const struct copy_3d *copy, const struct operand_3d *end)
{
    struct work_range range = boxed(end->type == OPERAND_IS_ARRAY ? SPACE_ARRAY : SPACE_UNIFIED,
                                    end->address, end->row_length ? end->row_length : copy->width,
                                    end->layer_height ? end->layer_height : copy->height,
                                    (struct extent){copy->width, copy->height, copy->depth});

    /* Beside an array, lengths count its elements, which may be larger than a byte. */
    range.whole &= copy->from.type != OPERAND_IS_ARRAY && copy->to.type != OPERAND_IS_ARRAY;
    return range;
}

static void one_copy_3d(const struct work_call *call, size_t index, struct work *work)
{
    const struct copy_3d *copy = (const struct copy_3d *)call->lists[0] + index;

    work->to = operand(copy, &copy->to);
    work->from = operand(copy, &copy->from);
}

void shape_copies_3d(struct work_call *call, const void *copies, size_t count)
{
    batch(call, one_copy_3d, count, copies, copies, copies);
}

/* Each job is two pieces: its data, and the word in which it counts what it wrote. */
static void one_decompression(const struct work_call *call, size_t index, struct work *work)
{
    const struct decompression *job = (const struct decompression *)call->lists[0] + index / 2;

    if (index % 2) {
        work->to = flat(SPACE_UNIFIED, job->written, sizeof(uint32_t));
    } else {
        work->from = flat(SPACE_UNIFIED, job->from, job->from_bytes);
        work->to = (struct work_range){job->to, job->to_bytes ? job->to_bytes : 1, SPACE_UNIFIED};
    }
}

void shape_decompressions(struct work_call *call, const void *jobs, size_t count)
{
    batch(call, one_decompression, 2 * count, jobs, jobs, jobs);
}

void shape_fill(struct work_call *call, CUdeviceptr to, size_t pitch, size_t width, size_t height)
{
    call->work.to = boxed(SPACE_DEVICE, to, pitch, 0, (struct extent){width, height, 1});
}

void shape_wait(struct work_call *call, CUdeviceptr address, size_t bytes)
{
    call->work.from = flat(SPACE_UNIFIED, address, bytes);
}

void shape_store(struct work_call *call, CUdeviceptr address, size_t bytes, uint64_t value)
{
    call->work.to = flat(SPACE_UNIFIED, address, bytes);
    call->work.value = value;
}

static void one_value(const struct work_call *call, size_t index, struct work *work)
{
    const CUstreamBatchMemOpParams *step = (const CUstreamBatchMemOpParams *)call->lists[0] + index;

    switch (step->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        work->from = flat(SPACE_UNIFIED, step->waitValue.address, sizeof(uint32_t));
        break;
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        work->from = flat(SPACE_UNIFIED, step->waitValue.address, sizeof(uint64_t));
        break;
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        work->to = flat(SPACE_UNIFIED, step->writeValue.address, sizeof(uint32_t));
        work->value = step->writeValue.value;
        break;
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        work->to = flat(SPACE_UNIFIED, step->writeValue.address, sizeof(uint64_t));
        work->value = step->writeValue.value64;
        break;
    case CU_STREAM_MEM_OP_BARRIER:
    case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES:
        break;
    default:
        work->kind = WORK_UNKNOWN;
    }
}

void shape_values(struct work_call *call, const CUstreamBatchMemOpParams *steps, size_t count)
{
    batch(call, one_value, count, steps, steps, steps);
}

void shape_migration(struct work_call *call, CUdeviceptr address, size_t bytes)
{
    call->work.from = flat(SPACE_UNIFIED, address, bytes ? bytes : 1);
}

static void one_migration(const struct work_call *call, size_t index, struct work *work)
{
    const CUdeviceptr *addresses = call->lists[0];
    const size_t *sizes = call->lists[1];

    work->from = flat(SPACE_UNIFIED, addresses[index], sizes[index]);
}

void shape_migrations(struct work_call *call, const CUdeviceptr *addresses, const size_t *sizes,
                      size_t count)
{
    batch(call, one_migration, count, addresses, sizes, sizes);
}

void shape_launch(struct work_call *call, CUfunction function, void **values, void **extra)
{
    call->work.function = function;
    call->work.values = values;
    call->work.extra = extra;
}

static void one_launch(const struct work_call *call, size_t index, struct work *work)
{
    const CUDA_LAUNCH_PARAMS *launch = (const CUDA_LAUNCH_PARAMS *)call->lists[0] + index;

    work->function = launch->function;
    work->values = launch->kernelParams;
    if (launch->hStream)
        work->stream = launch->hStream;
}

void shape_launches(struct work_call *call, const CUDA_LAUNCH_PARAMS *launches, size_t count)
{
    batch(call, one_launch, count, launches, launches, launches);
}
