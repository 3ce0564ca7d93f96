/* Textures, surfaces and tensor maps: descriptions of memory that kernels take in place of a
 * pointer. They are checked and remembered. */
#include <stdlib.h>

#include "sim/driver/objects.h"

#define TEXTURE_ALIGNMENT 512
#define TENSOR_ALIGNMENT 16

static struct map resources; /* of textures and surfaces, by their numbers */
static uint64_t last_number;

static CUresult check_resource(const CUDA_RESOURCE_DESC *resource)
{
    REQUIRE(resource && resource->resType <= CU_RESOURCE_TYPE_PITCH2D);
    if (resource->resType <= CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
        return handle_check(HANDLE_ARRAY, resource->res.array.hArray);
    CUdeviceptr address = resource->res.linear.devPtr;
    REQUIRE(allocation_holding(address) && !(address % TEXTURE_ALIGNMENT));
    return CUDA_SUCCESS;
}

static CUresult create(unsigned long long *number, const CUDA_RESOURCE_DESC *resource)
{
    TRY(check_resource(resource));
    TRY(GIVE(number, ++last_number));
    CUDA_RESOURCE_DESC *copy = zeroed(sizeof(*copy));
    *copy = *resource;
    table_put(&resources, *number, copy);
    return CUDA_SUCCESS;
}

ENTRY(cuTexObjectCreate, , 5000, NEEDS_CONTEXT,
      (CUtexObject * texture, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
       const CUDA_RESOURCE_VIEW_DESC *view),
      (texture, resource, sampling, view))
{
    (void)view;
    REQUIRE(sampling);
    return create(texture, resource);
}

ENTRY(cuSurfObjectCreate, , 5000, NEEDS_CONTEXT,
      (CUsurfObject * surface, const CUDA_RESOURCE_DESC *resource), (surface, resource))
{
    REQUIRE(resource && resource->resType == CU_RESOURCE_TYPE_ARRAY);
    return create(surface, resource);
}

#define OBJECT_ENTRIES(Kind)                                                                     \
    ENTRY(cu##Kind##ObjectDestroy, , 5000, NEEDS_CONTEXT, (unsigned long long number), (number)) \
    {                                                                                            \
        REQUIRE(!number || map_get(&resources, number));                                         \
        free(map_remove(&resources, number));                                                    \
        return CUDA_SUCCESS;                                                                     \
    }                                                                                            \
    ENTRY(cu##Kind##ObjectGetResourceDesc, , 5000, NEEDS_CONTEXT | READS,                        \
          (CUDA_RESOURCE_DESC * resource, unsigned long long number), (resource, number))        \
    {                                                                                            \
        const CUDA_RESOURCE_DESC *found = map_get(&resources, number);                           \
        return found ? GIVE(resource, *found) : CUDA_ERROR_INVALID_VALUE;                        \
    }

OBJECT_ENTRIES(Tex)
OBJECT_ENTRIES(Surf)

/* A map is opaque, so the address is not stored where a search for pointers would find it. */
ENTRY(cuTensorMapReplaceAddress, , 12000, NEEDS_CONTEXT | NO_LOCK,
      (CUtensorMap * map, void *address), (map, address))
{
    REQUIRE(map && !((uintptr_t)map % 64) && address && !((uintptr_t)address % TENSOR_ALIGNMENT));
    map->opaque[0] = ~(uintptr_t)address;
    return CUDA_SUCCESS;
}

#define TENSOR                                                                  \
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address, \
        const cuuint64_t *sizes, const cuuint64_t *strides
#define TENSOR_VALUES map, type, rank, address, sizes, strides
#define MODES                                                     \
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, \
        CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill
#define MODE_VALUES interleave, swizzle, promotion, fill

static CUresult encode(TENSOR, const cuuint32_t *steps, MODES)
{
    REQUIRE(rank >= 1 && rank <= 5 && sizes && steps && (strides || rank == 1));
    for (unsigned i = 0; i < rank; i++)
        REQUIRE(sizes[i] && (!i || !(strides[i - 1] % TENSOR_ALIGNMENT)));
    TRY(run_cuTensorMapReplaceAddress(map, address));
    *map = (CUtensorMap){{map->opaque[0], type, rank, MODE_VALUES}};
    return CUDA_SUCCESS;
}

ENTRY(cuTensorMapEncodeTiled, , 12000, NEEDS_CONTEXT | NO_LOCK,
      (TENSOR, const cuuint32_t *box, const cuuint32_t *steps, MODES),
      (TENSOR_VALUES, box, steps, MODE_VALUES))
{
    REQUIRE(box);
    return encode(TENSOR_VALUES, steps, MODE_VALUES);
}

ENTRY(cuTensorMapEncodeIm2col, , 12000, NEEDS_CONTEXT | NO_LOCK,
      (TENSOR, const int *lower, const int *upper, cuuint32_t channels, cuuint32_t pixels,
       const cuuint32_t *steps, MODES),
      (TENSOR_VALUES, lower, upper, channels, pixels, steps, MODE_VALUES))
{
    REQUIRE(rank >= 3 && lower && upper && channels <= 256 && pixels <= 1024);
    return encode(TENSOR_VALUES, steps, MODE_VALUES);
}
