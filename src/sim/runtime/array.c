/* CUDA arrays, copies of blocks in two and three dimensions, and textures. */
#include "sim/runtime/runtime.h"

#include "sim/formats.h"

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

static int describe_array(CUDA_ARRAY3D_DESCRIPTOR *shape,
                          const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
                          unsigned flags)
{
    static const CUarray_format formats[3][3] = {
        [cudaChannelFormatKindSigned] = {CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16,
                                         CU_AD_FORMAT_SIGNED_INT32},
        [cudaChannelFormatKindUnsigned] = {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16,
                                           CU_AD_FORMAT_UNSIGNED_INT32},
        [cudaChannelFormatKindFloat] = {0, CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT}};

    REQUIRE(format);
    if (format->f > cudaChannelFormatKindFloat ||
        (format->x != 8 && format->x != 16 && format->x != 32))
        return cudaErrorInvalidChannelDescriptor;
    *shape = (CUDA_ARRAY3D_DESCRIPTOR){extent.width,
                                       extent.height,
                                       extent.depth,
                                       formats[format->f][format->x / 16],
                                       1U + !!format->y + !!format->z + !!format->w,
                                       flags};
    return cudaSuccess;
}

API(cudaMalloc3DArray, bind,
    (cudaArray_t * array, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
     unsigned flags),
    (array, format, extent, flags))
{
    CUDA_ARRAY3D_DESCRIPTOR shape;

    TRY(describe_array(&shape, format, extent, flags));
    return cu->Array3DCreate((CUarray *)array, &shape);
}

API(cudaMallocArray, bind,
    (cudaArray_t * array, const struct cudaChannelFormatDesc *format, size_t width, size_t height,
     unsigned flags),
    (array, format, width, height, flags))
{
    return run_cudaMalloc3DArray(cu, array, format, (struct cudaExtent){width, height}, flags);
}

API(cudaMallocMipmappedArray, bind,
    (cudaMipmappedArray_t * array, const struct cudaChannelFormatDesc *format,
     struct cudaExtent extent, unsigned levels, unsigned flags),
    (array, format, extent, levels, flags))
{
    CUDA_ARRAY3D_DESCRIPTOR shape;

    TRY(describe_array(&shape, format, extent, flags));
    return cu->MipmappedArrayCreate((CUmipmappedArray *)array, &shape, levels);
}

API(cudaFreeArray, bind, (cudaArray_t array), (array))
{
    return array ? (int)cu->ArrayDestroy((CUarray)array) : cudaSuccess;
}

API(cudaFreeMipmappedArray, bind, (cudaMipmappedArray_t array), (array))
{
    return array ? (int)cu->MipmappedArrayDestroy((CUmipmappedArray)array) : cudaSuccess;
}

static int element_bytes(size_t *bytes, CUarray array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;

    TRY(sim_driver.Array3DGetDescriptor(&shape, array));
    *bytes = shape.NumChannels * sim_format_bytes(shape.Format);
    return *bytes ? cudaSuccess : cudaErrorInvalidChannelDescriptor;
}

static CUmemorytype type_of(const void *array, enum cudaMemcpyKind kind,
                            enum cudaMemcpyKind from_host)
{
    return array                                               ? CU_MEMORYTYPE_ARRAY
           : kind == cudaMemcpyDefault                         ? CU_MEMORYTYPE_UNIFIED
           : kind == from_host || kind == cudaMemcpyHostToHost ? CU_MEMORYTYPE_HOST
                                                               : CU_MEMORYTYPE_DEVICE;
}

/* The runtime counts an array's elements where the driver counts bytes. */
#define TO_DRIVER(side, from_host)                                                          \
    .side##MemoryType = type_of(given->side##Array, given->kind, from_host),                \
    .side##Array = (CUarray)given->side##Array, .side##Host = given->side##Ptr.ptr,         \
    .side##Device = (uintptr_t)given->side##Ptr.ptr, .side##Pitch = given->side##Ptr.pitch, \
    .side##Height = given->side##Ptr.ysize,                                                 \
    .side##XInBytes = given->side##Pos.x * (given->side##Array ? element : 1),              \
    .side##Y = given->side##Pos.y, .side##Z = given->side##Pos.z

int sim_runtime_copy_to_driver(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *given)
{
    size_t element = 1;

    REQUIRE(given);
    if (given->kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (given->srcArray || given->dstArray)
        TRY(element_bytes(&element,
                          (CUarray)(given->srcArray ? given->srcArray : given->dstArray)));
    *copy = (CUDA_MEMCPY3D){TO_DRIVER(src, cudaMemcpyHostToDevice),
                            TO_DRIVER(dst, cudaMemcpyDeviceToHost),
                            .WidthInBytes = given->extent.width * element,
                            .Height = given->extent.height, .Depth = given->extent.depth};
    return cudaSuccess;
}

#define FROM_DRIVER(side)                                                                    \
    .side##Array = (cudaArray_t)copy->side##Array,                                           \
    .side##Pos = {copy->side##XInBytes / (copy->side##Array ? element : 1), copy->side##Y,   \
                  copy->side##Z},                                                            \
    .side##Ptr = {copy->side##MemoryType == CU_MEMORYTYPE_HOST ? (void *)copy->side##Host    \
                                                               : (void *)copy->side##Device, \
                  copy->side##Pitch, copy->side##Pitch, copy->side##Height}

int sim_runtime_copy_from_driver(struct cudaMemcpy3DParms *given, const CUDA_MEMCPY3D *copy)
{
    size_t element = 1;

    if (copy->srcArray || copy->dstArray)
        TRY(element_bytes(&element, copy->srcArray ? copy->srcArray : copy->dstArray));
    *given = (struct cudaMemcpy3DParms){
        FROM_DRIVER(src), FROM_DRIVER(dst),
        .extent = {copy->WidthInBytes / element, copy->Height, copy->Depth},
        .kind = cudaMemcpyDefault};
    return cudaSuccess;
}

STREAM_API(cudaMemcpy3D, _ptds, (const struct cudaMemcpy3DParms *given), (given))
{
    CUDA_MEMCPY3D copy;

    TRY(sim_runtime_copy_to_driver(&copy, given));
    return cu->Memcpy3D(&copy);
}

STREAM_API(cudaMemcpy3DAsync, _ptsz, (const struct cudaMemcpy3DParms *given, cudaStream_t stream),
           (given, stream))
{
    CUDA_MEMCPY3D copy;

    TRY(sim_runtime_copy_to_driver(&copy, given));
    return cu->Memcpy3DAsync(&copy, stream);
}

#define IN_ARRAY(side)                                                                           \
    .side##MemoryType = CU_MEMORYTYPE_ARRAY, .side##Array = (CUarray)array, .side##XInBytes = x, \
    .side##Y = y
#define LINEAR(side, from_host)                                                \
    .side##MemoryType = type_of(NULL, kind, from_host), .side##Host = pointer, \
    .side##Device = (uintptr_t)pointer, .side##Pitch = pitch

/* Defines a copy of rows and its asynchronous twin. */
#define ROWS_APIS(name, parameters, arguments, ...)                                          \
    STREAM_API(name, _ptds,                                                                  \
               (LIST parameters, size_t width, size_t height, enum cudaMemcpyKind kind),     \
               (LIST arguments, width, height, kind))                                        \
    {                                                                                        \
        return cu->Memcpy2D(                                                                 \
            &(CUDA_MEMCPY2D){__VA_ARGS__, .WidthInBytes = width, .Height = height});         \
    }                                                                                        \
    STREAM_API(name##Async, _ptsz,                                                           \
               (LIST parameters, size_t width, size_t height, enum cudaMemcpyKind kind,      \
                cudaStream_t stream),                                                        \
               (LIST arguments, width, height, kind, stream))                                \
    {                                                                                        \
        return cu->Memcpy2DAsync(                                                            \
            &(CUDA_MEMCPY2D){__VA_ARGS__, .WidthInBytes = width, .Height = height}, stream); \
    }

ROWS_APIS(cudaMemcpy2DToArray,
          (cudaArray_t array, size_t x, size_t y, const void *pointer, size_t pitch),
          (array, x, y, pointer, pitch), IN_ARRAY(dst), LINEAR(src, cudaMemcpyHostToDevice))
ROWS_APIS(cudaMemcpy2DFromArray,
          (void *pointer, size_t pitch, cudaArray_const_t array, size_t x, size_t y),
          (pointer, pitch, array, x, y), IN_ARRAY(src), LINEAR(dst, cudaMemcpyDeviceToHost))

/* The bytes run on from one row of the array into the next. */
STREAM_API(cudaMemcpyToArray, _ptds,
           (cudaArray_t array, size_t x, size_t y, const void *source, size_t bytes,
            enum cudaMemcpyKind kind),
           (array, x, y, source, bytes, kind))
{
    CUDA_ARRAY3D_DESCRIPTOR shape;

    TRY(cu->Array3DGetDescriptor(&shape, (CUarray)array));
    size_t row = shape.Width * shape.NumChannels * sim_format_bytes(shape.Format);
    REQUIRE(x < row);
    for (size_t done = 0; done < bytes; x = 0) {
        size_t width = bytes - done < row - x ? bytes - done : row - x;
        size_t height = width == row ? (bytes - done) / row : 1;
        TRY(run_cudaMemcpy2DToArray(cu, array, x, y, (const char *)source + done, row, width,
                                    height, kind));
        done += width * height;
        y += height;
    }
    return cudaSuccess;
}

STREAM_API(cudaMemcpy2DArrayToArray, _ptds,
           (cudaArray_t array, size_t x, size_t y, cudaArray_const_t source, size_t source_x,
            size_t source_y, size_t width, size_t height, enum cudaMemcpyKind kind),
           (array, x, y, source, source_x, source_y, width, height, kind))
{
    if (kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    return cu->Memcpy2D(&(CUDA_MEMCPY2D){
        IN_ARRAY(dst), .srcMemoryType = CU_MEMORYTYPE_ARRAY, .srcArray = (CUarray)source,
        .srcXInBytes = source_x, .srcY = source_y, .WidthInBytes = width, .Height = height});
}

API(cudaArrayGetInfo, bind,
    (struct cudaChannelFormatDesc * format, struct cudaExtent *extent, unsigned *flags,
     cudaArray_t array),
    (format, extent, flags, array))
{
    CUDA_ARRAY3D_DESCRIPTOR shape;

    TRY(cu->Array3DGetDescriptor(&shape, (CUarray)array));
    int bits = 8 * (int)sim_format_bytes(shape.Format), wide = shape.NumChannels == 4 ? bits : 0;
    enum cudaChannelFormatKind kind =
        shape.Format <= CU_AD_FORMAT_UNSIGNED_INT32 ? cudaChannelFormatKindUnsigned
        : shape.Format <= CU_AD_FORMAT_SIGNED_INT32 ? cudaChannelFormatKindSigned
                                                    : cudaChannelFormatKindFloat;
    if (format)
        *format = (struct cudaChannelFormatDesc){bits, shape.NumChannels > 1 ? bits : 0, wide, wide,
                                                 kind};
    if (extent)
        *extent = (struct cudaExtent){shape.Width, shape.Height, shape.Depth};
    if (flags)
        *flags = shape.Flags;
    return cudaSuccess;
}

API(cudaGetChannelDesc, bind, (struct cudaChannelFormatDesc * format, cudaArray_const_t array),
    (format, array))
{
    return run_cudaArrayGetInfo(cu, format, NULL, NULL, (cudaArray_t)array);
}

API(cudaGetMipmappedArrayLevel, bind,
    (cudaArray_t * level, cudaMipmappedArray_const_t array, unsigned number),
    (level, array, number))
{
    return cu->MipmappedArrayGetLevel((CUarray *)level, (CUmipmappedArray)array, number);
}

static int describe_resource(CUDA_RESOURCE_DESC *result, const struct cudaResourceDesc *given)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;

    REQUIRE(given);
    *result = (CUDA_RESOURCE_DESC){(CUresourcetype)given->resType};
    if (given->resType <= cudaResourceTypeMipmappedArray) {
        result->res.array.hArray = (CUarray)given->res.array.array;
        return cudaSuccess;
    }
    TRY(describe_array(&shape, &given->res.linear.desc, (struct cudaExtent){0}, 0));
    result->res.linear.devPtr = (uintptr_t)given->res.linear.devPtr;
    result->res.linear.format = shape.Format;
    result->res.linear.numChannels = shape.NumChannels;
    result->res.linear.sizeInBytes = given->res.linear.sizeInBytes; /* or the width, in its place */
    if (given->resType == cudaResourceTypePitch2D) {
        result->res.pitch2D.height = given->res.pitch2D.height;
        result->res.pitch2D.pitchInBytes = given->res.pitch2D.pitchInBytes;
    }
    return cudaSuccess;
}

/* No kernel will sample it, so how it would be sampled is not passed on. */
API(cudaCreateTextureObject, bind,
    (cudaTextureObject_t * texture, const struct cudaResourceDesc *given,
     const struct cudaTextureDesc *sampling, const struct cudaResourceViewDesc *view),
    (texture, given, sampling, view))
{
    CUDA_RESOURCE_DESC resource;

    REQUIRE(sampling);
    TRY(describe_resource(&resource, given));
    return cu->TexObjectCreate(texture, &resource, &(CUDA_TEXTURE_DESC){0},
                               (const CUDA_RESOURCE_VIEW_DESC *)view);
}

API(cudaCreateSurfaceObject, bind,
    (cudaSurfaceObject_t * surface, const struct cudaResourceDesc *given), (surface, given))
{
    CUDA_RESOURCE_DESC resource;

    TRY(describe_resource(&resource, given));
    return cu->SurfObjectCreate(surface, &resource);
}

FORWARD(cudaDestroyTextureObject, (cudaTextureObject_t texture), (texture),
        TexObjectDestroy(texture))
FORWARD(cudaDestroySurfaceObject, (cudaSurfaceObject_t surface), (surface),
        SurfObjectDestroy(surface))
