/* CUDA arrays. Their rows lie one after another, and so do the levels of a mipmapped one. */
#include <stdlib.h>

#include "sim/driver/objects.h"

#include "sim/formats.h"

#define MAX_LEVELS 18

struct CUarray_st {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    struct allocation *allocation;
    CUdeviceptr address;
    unsigned level_count;       /* 0 unless it is mipmapped */
    CUarray levels[MAX_LEVELS]; /* those that were asked for */
    bool is_level;
};

static size_t at_level(size_t extent, unsigned level)
{
    return extent >> level ? extent >> level : 1;
}

static CUDA_ARRAY3D_DESCRIPTOR shape_at(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level)
{
    bool layered = shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);

    shape.Width = at_level(shape.Width, level);
    shape.Height = shape.Height ? at_level(shape.Height, level) : 0;
    shape.Depth = shape.Depth && !layered ? at_level(shape.Depth, level) : shape.Depth;
    return shape;
}

static size_t element_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return shape->NumChannels * sim_format_bytes(shape->Format);
}

static uint64_t bytes_of_levels(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    uint64_t elements = 0;

    for (unsigned level = 0; level < levels; level++) {
        CUDA_ARRAY3D_DESCRIPTOR part = shape_at(*shape, level);
        elements += part.Width * at_level(part.Height, 0) * at_level(part.Depth, 0);
    }
    return elements * element_bytes(shape);
}

/* `levels` is 0 for a plain array. */
static CUresult create(CUarray *result, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    struct allocation *allocation;

    REQUIRE(result && shape && shape->Width && shape->Width <= 1 << 17 &&
            shape->Height <= 1 << 16 && shape->Depth <= 1 << 14);
    REQUIRE(shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4);
    levels = levels < MAX_LEVELS ? levels : MAX_LEVELS;
    TRY(allocation_new(&allocation, FAMILY_ARRAY, bytes_of_levels(shape, levels ? levels : 1),
                       NULL));
    *result = handle_add(HANDLE_ARRAY, zeroed(sizeof(**result)));
    **result = (struct CUarray_st){*shape, allocation, allocation->address, levels};
    return CUDA_SUCCESS;
}

ENTRY(cuMipmappedArrayGetLevel, , 5000, NEEDS_CONTEXT,
      (CUarray * result, CUmipmappedArray handle, unsigned level), (result, handle, level))
{
    CUarray array = (CUarray)handle;

    TRY(handle_check(HANDLE_ARRAY, array));
    REQUIRE(level < array->level_count);
    if (!array->levels[level]) {
        array->levels[level] = handle_add(HANDLE_ARRAY, zeroed(sizeof(*array)));
        *array->levels[level] = (struct CUarray_st){
            shape_at(array->shape, level), array->allocation,
            array->address + bytes_of_levels(&array->shape, level), .is_level = true};
    }
    return GIVE(result, array->levels[level]);
}

CUresult array_element_bytes(CUarray array, size_t *bytes)
{
    TRY(handle_check(HANDLE_ARRAY, array));
    return GIVE(bytes, element_bytes(&array->shape));
}

CUresult array_layout(CUarray array, CUdeviceptr *address, size_t *pitch, size_t *rows)
{
    TRY(handle_check(HANDLE_ARRAY, array));
    *address = array->address;
    *pitch = array->shape.Width * element_bytes(&array->shape);
    *rows = at_level(array->shape.Height, 0);
    return CUDA_SUCCESS;
}

static void destroy_if_of(void *object, void *context)
{
    CUarray array = object;

    if (array->is_level || array->allocation->context != context)
        return;
    for (unsigned level = 0; level < array->level_count; level++) {
        handle_remove(HANDLE_ARRAY, array->levels[level]);
        free(array->levels[level]);
    }
    allocation_release(array->allocation);
    handle_remove(HANDLE_ARRAY, array);
    free(array);
}

void arrays_drop(CUcontext context)
{
    handle_each(HANDLE_ARRAY, destroy_if_of, context);
}

static CUresult destroy(CUarray array, bool mipmapped)
{
    if (!handle_check(HANDLE_ARRAY, array))
        work_finish_context(array->allocation->context);
    if (handle_check(HANDLE_ARRAY, array) || array->is_level || !!array->level_count != mipmapped)
        return CUDA_ERROR_INVALID_HANDLE;
    destroy_if_of(array, array->allocation->context);
    return CUDA_SUCCESS;
}

ENTRY(cuArray3DCreate, _v2, 3020, ALLOCATOR,
      (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape))
{
    return create(array, shape, 0);
}

ENTRY(cuArrayCreate, _v2, 3020, ALLOCATOR, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR *shape),
      (array, shape))
{
    REQUIRE(shape);
    CUDA_ARRAY3D_DESCRIPTOR solid = {shape->Width, shape->Height, 0, shape->Format,
                                     shape->NumChannels};
    return create(array, &solid, 0);
}

ENTRY(cuMipmappedArrayCreate, , 5000, ALLOCATOR,
      (CUmipmappedArray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
      (array, shape, levels))
{
    return create((CUarray *)array, shape, levels ? levels : 1);
}

ENTRY(cuArray3DGetDescriptor, _v2, 3020, NEEDS_CONTEXT,
      (CUDA_ARRAY3D_DESCRIPTOR * shape, CUarray array), (shape, array))
{
    TRY(handle_check(HANDLE_ARRAY, array));
    return GIVE(shape, array->shape);
}

ENTRY(cuArrayDestroy, , 2000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE, (CUarray array), (array))
{
    return destroy(array, false);
}

ENTRY(cuMipmappedArrayDestroy, , 5000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE, (CUmipmappedArray array),
      (array))
{
    return destroy((CUarray)array, true);
}
