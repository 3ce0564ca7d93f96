/* The limit on memory that belongs to a context: plain, managed and pitched blocks, and arrays. */
#include "pool/sizes.h"
#include "runtime/array_size.h"
#include "runtime/limit/internal.h"

/* More than any device has, and small enough to add to. */
#define ABSURD_BYTES (UINT64_C(1) << 56)

/* The driver packs small blocks into slabs. Each counts for its share of a slab of its like. */
static uint64_t footprint(uint64_t bytes)
{
    uint64_t size = driver_size(bytes < ABSURD_BYTES ? bytes : ABSURD_BYTES);

    return size && size < LARGE_STEP ? SLAB_BYTES / blocks_per_slab(size) : size;
}

/* False if the driver will refuse the call anyway, for want of a context. */
static bool describe(struct charge *charge, uint64_t bytes)
{
    const struct driver *driver = driver_get();

    *charge = (struct charge){.bytes = footprint(bytes)};
    return !driver->cuCtxGetCurrent(&charge->context) && !driver->cuCtxGetDevice(&charge->device) &&
           charge->device < LIMIT_DEVICES;
}

/* What is allocated in a green context belongs to the primary one. */
static CUresult commit_pointer(struct charge *charge, const CUdeviceptr *pointer, CUresult result)
{
    CUcontext owner = NULL;

    if (!result &&
        !driver_get()->cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, *pointer) &&
        owner)
        charge->context = owner;
    return charge_commit(CHARGE_POINTERS, result ? 0 : *pointer, charge, result);
}

CUresult limited_MemAlloc_v2(CUdeviceptr *pointer, size_t bytes)
{
    struct charge charge;

    if (!pointer || !describe(&charge, bytes))
        return REAL(MemAlloc_v2)(pointer, bytes);
    if (!charge_admit(&charge))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return commit_pointer(&charge, pointer, REAL(MemAlloc_v2)(pointer, bytes));
}

/* Its pages move to the device when they are touched, unseen, so all of it counts from the start.
 */
CUresult limited_MemAllocManaged(CUdeviceptr *pointer, size_t bytes, unsigned flags)
{
    struct charge charge;

    if (!pointer || !describe(&charge, bytes))
        return REAL(MemAllocManaged)(pointer, bytes, flags);
    if (!charge_admit(&charge))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return commit_pointer(&charge, pointer, REAL(MemAllocManaged)(pointer, bytes, flags));
}

static uint64_t area(uint64_t width, uint64_t height)
{
    uint64_t bytes;

    return __builtin_mul_overflow(width, height, &bytes) ? ABSURD_BYTES : bytes;
}

CUresult limited_MemAllocPitch_v2(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height,
                                  unsigned element)
{
    uint64_t expected = width < ABSURD_BYTES ? round_up(width, SMALL_STEP) : width;
    struct charge charge;

    if (!pointer || !pitch || !describe(&charge, area(expected, height)))
        return REAL(MemAllocPitch_v2)(pointer, pitch, width, height, element);
    if (!charge_admit(&charge))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = REAL(MemAllocPitch_v2)(pointer, pitch, width, height, element);
    if (result || *pitch <= expected)
        return commit_pointer(&charge, pointer, result);

    /* The driver chose a wider pitch than any that we know of. */
    struct charge rest = charge;
    rest.bytes = footprint(area(*pitch, height)) - charge.bytes;
    if (charge_admit(&rest)) {
        charge.bytes += rest.bytes;
    } else {
        driver_get()->cuMemFree(*pointer);
        result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    return commit_pointer(&charge, pointer, result);
}

CUresult limited_MemFree_v2(CUdeviceptr pointer)
{
    struct charge *charge = charge_take(CHARGE_POINTERS, pointer);

    return charge_release(CHARGE_POINTERS, pointer, charge, REAL(MemFree_v2)(pointer));
}

#define RETURN_ARRAY(bytes, call)                      \
    struct charge charge;                              \
    if (!array || !shape || !describe(&charge, bytes)) \
        return call;                                   \
    if (!charge_admit(&charge))                        \
        return CUDA_ERROR_OUT_OF_MEMORY;               \
    CUresult result = call;                            \
    return charge_commit(CHARGE_ARRAYS, result ? 0 : (uintptr_t)*array, &charge, result)

CUresult limited_ArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    RETURN_ARRAY(array_size_2d(shape), REAL(ArrayCreate_v2)(array, shape));
}

CUresult limited_Array3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    RETURN_ARRAY(array_size(shape, 1), REAL(Array3DCreate_v2)(array, shape));
}

CUresult limited_MipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                      unsigned levels)
{
    RETURN_ARRAY(array_size(shape, levels), REAL(MipmappedArrayCreate)(array, shape, levels));
}

CUresult limited_ArrayDestroy(CUarray array)
{
    struct charge *charge = charge_take(CHARGE_ARRAYS, (uintptr_t)array);

    return charge_release(CHARGE_ARRAYS, (uintptr_t)array, charge, REAL(ArrayDestroy)(array));
}

CUresult limited_MipmappedArrayDestroy(CUmipmappedArray array)
{
    struct charge *charge = charge_take(CHARGE_ARRAYS, (uintptr_t)array);

    return charge_release(CHARGE_ARRAYS, (uintptr_t)array, charge,
                          REAL(MipmappedArrayDestroy)(array));
}
