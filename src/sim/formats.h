/* The size of a channel of a CUDA array; 0 for a format that is not imitated. */
#ifndef GPUHEAP_SIM_FORMATS_H
#define GPUHEAP_SIM_FORMATS_H

/* The driver and the runtime each include cuda.h in their own way, and before this. */
static inline size_t sim_format_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

#endif
