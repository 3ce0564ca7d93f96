/* The calls for copies and fills of every shape. Each is turned into the most general one. */
#include <string.h>

#include "sim/driver/objects.h"

#define HOST(side, pointer) .side##MemoryType = CU_MEMORYTYPE_HOST, .side##Host = (pointer)
#define DEVICE(side, address) .side##MemoryType = CU_MEMORYTYPE_DEVICE, .side##Device = (address)
#define UNIFIED(side, address) .side##MemoryType = CU_MEMORYTYPE_UNIFIED, .side##Device = (address)
#define ARRAY(side, array, offset) \
    .side##MemoryType = CU_MEMORYTYPE_ARRAY, .side##Array = (array), .side##XInBytes = (offset)
#define ROW(bytes, ...) \
    (&(CUDA_MEMCPY3D){__VA_ARGS__, .WidthInBytes = (bytes), .Height = 1, .Depth = 1})
#define LIST(...) __VA_ARGS__

#define COPY_ENTRY(name, suffix, version, parameters, arguments, ...)                          \
    STREAM_ENTRY(name, suffix, _ptds, version, NEEDS_CONTEXT, (LIST parameters, size_t bytes), \
                 (LIST arguments, bytes))                                                      \
    {                                                                                          \
        return copy_submit(ROW(bytes, __VA_ARGS__), NULL, true);                               \
    }

/* Defines a copy and its asynchronous twin. */
#define COPY_ENTRIES(name, suffix, version, parameters, arguments, ...)   \
    COPY_ENTRY(name, suffix, version, parameters, arguments, __VA_ARGS__) \
    STREAM_ENTRY(name##Async, suffix, _ptsz, version, NEEDS_CONTEXT,      \
                 (LIST parameters, size_t bytes, CUstream stream),        \
                 (LIST arguments, bytes, stream))                         \
    {                                                                     \
        return copy_submit(ROW(bytes, __VA_ARGS__), stream, false);       \
    }

COPY_ENTRIES(cuMemcpy, , 4000, (CUdeviceptr to, CUdeviceptr from), (to, from), UNIFIED(dst, to),
             UNIFIED(src, from))
COPY_ENTRIES(cuMemcpyHtoD, _v2, 3020, (CUdeviceptr to, const void *from), (to, from),
             DEVICE(dst, to), HOST(src, from))
COPY_ENTRIES(cuMemcpyDtoH, _v2, 3020, (void *to, CUdeviceptr from), (to, from), HOST(dst, to),
             DEVICE(src, from))
COPY_ENTRIES(cuMemcpyDtoD, _v2, 3020, (CUdeviceptr to, CUdeviceptr from), (to, from),
             DEVICE(dst, to), DEVICE(src, from))
COPY_ENTRIES(cuMemcpyHtoA, _v2, 3020, (CUarray to, size_t at, const void *from), (to, at, from),
             ARRAY(dst, to, at), HOST(src, from))
COPY_ENTRIES(cuMemcpyAtoH, _v2, 3020, (void *to, CUarray from, size_t at), (to, from, at),
             HOST(dst, to), ARRAY(src, from, at))
COPY_ENTRY(cuMemcpyDtoA, _v2, 3020, (CUarray to, size_t at, CUdeviceptr from), (to, at, from),
           ARRAY(dst, to, at), DEVICE(src, from))
COPY_ENTRY(cuMemcpyAtoD, _v2, 3020, (CUdeviceptr to, CUarray from, size_t at), (to, from, at),
           DEVICE(dst, to), ARRAY(src, from, at))
COPY_ENTRY(cuMemcpyAtoA, _v2, 3020, (CUarray to, size_t to_at, CUarray from, size_t at),
           (to, to_at, from, at), ARRAY(dst, to, to_at), ARRAY(src, from, at))

static CUresult copy_between(const CUDA_MEMCPY3D *copy, CUcontext to, CUcontext from,
                             CUstream stream)
{
    TRY(context_known(to));
    TRY(context_known(from));
    return copy_submit(copy, stream, false);
}

/* This is ordered with all earlier and later work of the three contexts. */
static CUresult copy_between_in_order(const CUDA_MEMCPY3D *copy, CUcontext to, CUcontext from)
{
    context_finish_all();
    TRY(copy_between(copy, to, from, NULL));
    work_finish_context(this_thread.context);
    return this_thread.context->fault;
}

STREAM_ENTRY(cuMemcpyPeerAsync, , _ptsz, 4000, NEEDS_CONTEXT,
             (CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t bytes,
              CUstream stream),
             (target, to, source, from, bytes, stream))
{
    return copy_between(ROW(bytes, DEVICE(dst, target), DEVICE(src, source)), to, from, stream);
}

STREAM_ENTRY(cuMemcpyPeer, , _ptds, 4000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE,
             (CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t bytes),
             (target, to, source, from, bytes))
{
    return copy_between_in_order(ROW(bytes, DEVICE(dst, target), DEVICE(src, source)), to, from);
}

STREAM_ENTRY(cuMemcpy3D, _v2, _ptds, 3020, NEEDS_CONTEXT, (const CUDA_MEMCPY3D *copy), (copy))
{
    return copy_submit(copy, NULL, true);
}

STREAM_ENTRY(cuMemcpy3DAsync, _v2, _ptsz, 3020, NEEDS_CONTEXT,
             (const CUDA_MEMCPY3D *copy, CUstream stream), (copy, stream))
{
    return copy_submit(copy, stream, false);
}

/* The struct for peers has its contexts where the other has reserved fields. */
static const CUDA_MEMCPY3D *without_contexts(CUDA_MEMCPY3D *plain, const CUDA_MEMCPY3D_PEER *copy)
{
    _Static_assert(sizeof(*plain) == sizeof(*copy), "they differ only in two names");
    memcpy(plain, copy, sizeof(*plain));
    plain->reserved0 = plain->reserved1 = NULL;
    return plain;
}

STREAM_ENTRY(cuMemcpy3DPeer, , _ptds, 4000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE,
             (const CUDA_MEMCPY3D_PEER *copy), (copy))
{
    CUDA_MEMCPY3D plain;

    REQUIRE(copy);
    return copy_between_in_order(without_contexts(&plain, copy), copy->dstContext,
                                 copy->srcContext);
}

STREAM_ENTRY(cuMemcpy3DPeerAsync, , _ptsz, 4000, NEEDS_CONTEXT,
             (const CUDA_MEMCPY3D_PEER *copy, CUstream stream), (copy, stream))
{
    CUDA_MEMCPY3D plain;

    REQUIRE(copy);
    return copy_between(without_contexts(&plain, copy), copy->dstContext, copy->srcContext, stream);
}

#define SAME(field) .field = copy->field
#define SAME_SIDE(side)                                                            \
    SAME(side##XInBytes), SAME(side##Y), SAME(side##MemoryType), SAME(side##Host), \
        SAME(side##Device), SAME(side##Array), SAME(side##Pitch)

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream, bool synchronous)
{
    REQUIRE(copy);
    CUDA_MEMCPY3D solid = {SAME_SIDE(src), SAME_SIDE(dst), SAME(WidthInBytes), SAME(Height),
                           .Depth = 1};
    return copy_submit(&solid, stream, synchronous);
}

STREAM_ENTRY(cuMemcpy2D, _v2, _ptds, 3020, NEEDS_CONTEXT, (const CUDA_MEMCPY2D *copy), (copy))
{
    return copy_2d(copy, NULL, true);
}

STREAM_ENTRY(cuMemcpy2DUnaligned, _v2, _ptds, 3020, NEEDS_CONTEXT, (const CUDA_MEMCPY2D *copy),
             (copy))
{
    return copy_2d(copy, NULL, true);
}

STREAM_ENTRY(cuMemcpy2DAsync, _v2, _ptsz, 3020, NEEDS_CONTEXT,
             (const CUDA_MEMCPY2D *copy, CUstream stream), (copy, stream))
{
    return copy_2d(copy, stream, false);
}

/* A batch may not go to the legacy stream, or be captured. */
static CUresult begin_batch(CUstream *stream, size_t count)
{
    TRY(stream_use(stream));
    REQUIRE(count && *stream != (*stream)->context->legacy);
    return capture_refuse(*stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

#define BATCH                                                                \
    CUdeviceptr *targets, CUdeviceptr *sources, size_t *sizes, size_t count, \
        CUmemcpyAttributes *hints, size_t *hints_from, size_t hint_count
#define BATCH_VALUES targets, sources, sizes, count, hints, hints_from, hint_count

STREAM_ENTRY(cuMemcpyBatchAsync, , _ptsz, 12080, NEEDS_CONTEXT,
             (BATCH, size_t *failed, CUstream stream), (BATCH_VALUES, failed, stream))
{
    REQUIRE(failed);
    *failed = SIZE_MAX;
    REQUIRE(targets && sources && sizes && hints && hints_from && hint_count &&
            hint_count <= count);
    TRY(begin_batch(&stream, count));
    for (*failed = 0; *failed < count; ++*failed)
        TRY(run_cuMemcpyAsync(targets[*failed], sources[*failed], sizes[*failed], stream));
    *failed = SIZE_MAX;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemcpyBatchAsync, _v2, _ptsz, 13000, NEEDS_CONTEXT, (BATCH, CUstream stream),
             (BATCH_VALUES, stream))
{
    return run_cuMemcpyBatchAsync(BATCH_VALUES, &(size_t){0}, stream);
}

STREAM_ENTRY(cuMemcpyWithAttributesAsync, , _ptsz, 13020, NEEDS_CONTEXT,
             (CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *hint,
              CUstream stream),
             (to, from, size, hint, stream))
{
    return run_cuMemcpyBatchAsync_v2(&to, &from, &size, 1, hint, &(size_t){0}, 1, stream);
}

/* Sizes count elements: those of an array if there is one, else bytes. */
#define BATCH_SIDE(side, operand)                                                        \
    if ((operand).type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {                                \
        copy.side##MemoryType = CU_MEMORYTYPE_ARRAY;                                     \
        copy.side##Array = (operand).op.array.array;                                     \
        copy.side##XInBytes = (operand).op.array.offset.x * element;                     \
        copy.side##Y = (operand).op.array.offset.y;                                      \
        copy.side##Z = (operand).op.array.offset.z;                                      \
    } else {                                                                             \
        size_t length = (operand).op.ptr.rowLength, rows = (operand).op.ptr.layerHeight; \
        copy.side##MemoryType = CU_MEMORYTYPE_UNIFIED;                                   \
        copy.side##Device = (operand).op.ptr.ptr;                                        \
        copy.side##Pitch = length ? length * element : copy.WidthInBytes;                \
        copy.side##Height = rows ? rows : copy.Height;                                   \
    }

static CUresult copy_of_batch(const CUDA_MEMCPY3D_BATCH_OP *one, CUstream stream)
{
    size_t element = 1;

    if (one->src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        TRY(array_element_bytes(one->src.op.array.array, &element));
    else if (one->dst.type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        TRY(array_element_bytes(one->dst.op.array.array, &element));
    CUDA_MEMCPY3D copy = {.WidthInBytes = one->extent.width * element,
                          .Height = one->extent.height,
                          .Depth = one->extent.depth};
    BATCH_SIDE(src, one->src)
    BATCH_SIDE(dst, one->dst)
    return copy_submit(&copy, stream, false);
}

STREAM_ENTRY(cuMemcpy3DBatchAsync, , _ptsz, 12080, NEEDS_CONTEXT,
             (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed,
              unsigned long long flags, CUstream stream),
             (count, copies, failed, flags, stream))
{
    REQUIRE(failed);
    *failed = SIZE_MAX;
    REQUIRE(copies && !flags);
    TRY(begin_batch(&stream, count));
    for (*failed = 0; *failed < count; ++*failed)
        TRY(copy_of_batch(&copies[*failed], stream));
    *failed = SIZE_MAX;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemcpy3DBatchAsync, _v2, _ptsz, 13000, NEEDS_CONTEXT,
             (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags,
              CUstream stream),
             (count, copies, flags, stream))
{
    return run_cuMemcpy3DBatchAsync(count, copies, &(size_t){0}, flags, stream);
}

#define FILL(pitch, height) \
    (&(CUDA_MEMSET_NODE_PARAMS_v2){target, pitch, value, sizeof(value), width, height})

#define FILL_ENTRIES(name, parameters, arguments, fill)                                         \
    STREAM_ENTRY(name, _v2, _ptds, 3020, NEEDS_CONTEXT, parameters, arguments)                  \
    {                                                                                           \
        return fill_submit(fill, NULL, true);                                                   \
    }                                                                                           \
    STREAM_ENTRY(name##Async, , _ptsz, 3020, NEEDS_CONTEXT, (LIST parameters, CUstream stream), \
                 (LIST arguments, stream))                                                      \
    {                                                                                           \
        return fill_submit(fill, stream, false);                                                \
    }

#define FILLS(bits, Value)                                                                     \
    FILL_ENTRIES(cuMemsetD##bits, (CUdeviceptr target, Value value, size_t width),             \
                 (target, value, width), FILL(0, 1))                                           \
    FILL_ENTRIES(cuMemsetD2D##bits,                                                            \
                 (CUdeviceptr target, size_t pitch, Value value, size_t width, size_t height), \
                 (target, pitch, value, width, height), FILL(pitch, height))

FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)

#define WRITE_ENTRY(bits, suffix, version)                                                       \
    STREAM_ENTRY(cuStreamWriteValue##bits, suffix, _ptsz, version, NEEDS_CONTEXT,                \
                 (CUstream stream, CUdeviceptr address, cuuint##bits##_t value, unsigned flags), \
                 (stream, address, value, flags))                                                \
    {                                                                                            \
        REQUIRE(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);                               \
        return value_submit(stream, address, &value, sizeof(value));                             \
    }

WRITE_ENTRY(32, , 8000)
WRITE_ENTRY(32, _v2, 11070)
WRITE_ENTRY(64, , 9000)
WRITE_ENTRY(64, _v2, 11070)
