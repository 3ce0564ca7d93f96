#include "runtime/array_size.h"

#include <stdbool.h>

/* Formats that only newer headers name are video formats, and count a byte for each channel. */
static unsigned element_bits(CUarray_format format, unsigned channels)
{
    switch ((int)format) {
    case CU_AD_FORMAT_BC1_UNORM ... CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM ... CU_AD_FORMAT_BC4_SNORM:
        return 4;
    case CU_AD_FORMAT_BC2_UNORM ... CU_AD_FORMAT_BC3_UNORM_SRGB:
    case CU_AD_FORMAT_BC5_UNORM ... CU_AD_FORMAT_BC7_UNORM_SRGB:
        return 8;
    case CU_AD_FORMAT_NV12:
        return 12;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4:
        return 16 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 32 * channels;
    default:
        return 8 * channels;
    }
}

static uint64_t at_level(uint64_t extent, unsigned level)
{
    return extent >> level ? extent >> level : 1;
}

uint64_t array_size(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    bool layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t elements = 0;

    /* The memory of these comes from cuMemCreate(), and is counted there. */
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    /* The driver clamps the levels to at least one, and at most those that reach one element. */
    for (unsigned level = 0; level < 64 && (!level || level < levels); level++) {
        uint64_t face = at_level(shape->Width, level) * at_level(shape->Height, level);
        uint64_t depth = at_level(shape->Depth, layers ? 0 : level);

        elements += face * depth;
        if (face == 1 && (layers || depth == 1))
            break;
    }
    return (elements * element_bits(shape->Format, shape->NumChannels) + 7) / 8;
}

uint64_t array_size_2d(const CUDA_ARRAY_DESCRIPTOR *shape)
{
    return array_size(&(CUDA_ARRAY3D_DESCRIPTOR){.Width = shape->Width,
                                                 .Height = shape->Height,
                                                 .Format = shape->Format,
                                                 .NumChannels = shape->NumChannels},
                      1);
}
