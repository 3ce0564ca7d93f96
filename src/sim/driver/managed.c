/* Advice about managed memory. It never moves here, so advice is only remembered, and for a whole
 * allocation at once. */
#include "sim/driver/objects.h"

static CUresult find(struct advice **advice, CUdeviceptr address, size_t bytes)
{
    struct allocation *allocation = allocation_holding(address);

    REQUIRE(allocation && allocation->family == FAMILY_MANAGED && bytes &&
            bytes <= allocation->address + allocation->bytes - address);
    *advice = &allocation->advice;
    return CUDA_SUCCESS;
}

static CUmemLocation location_of(CUdevice device)
{
    return (CUmemLocation){.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST
                                                           : CU_MEM_LOCATION_TYPE_DEVICE,
                           .id = device};
}

static CUdevice device_of(CUmemLocation location)
{
    return !location.type                                 ? CU_DEVICE_INVALID
           : location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id
                                                          : CU_DEVICE_CPU;
}

ENTRY(cuMemAdvise, _v2, 12020, NEEDS_CONTEXT,
      (CUdeviceptr address, size_t bytes, CUmem_advise what, CUmemLocation location),
      (address, bytes, what, location))
{
    struct advice *advice;

    TRY(find(&advice, address, bytes));
    switch (what) {
    case CU_MEM_ADVISE_SET_READ_MOSTLY:
    case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
        advice->read_mostly = what == CU_MEM_ADVISE_SET_READ_MOSTLY;
        return CUDA_SUCCESS;
    case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
        TRY(location_check(&location));
        advice->preferred = location;
        return CUDA_SUCCESS;
    case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
        advice->preferred = (CUmemLocation){0};
        return CUDA_SUCCESS;
    case CU_MEM_ADVISE_SET_ACCESSED_BY:
    case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
        REQUIRE(location.type <= CU_MEM_LOCATION_TYPE_HOST);
        TRY(location_check(&location));
        advice->accessed_by[device_of(location) - CU_DEVICE_CPU] =
            what == CU_MEM_ADVISE_SET_ACCESSED_BY;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

ENTRY(cuMemAdvise, , 8000, NEEDS_CONTEXT,
      (CUdeviceptr address, size_t bytes, CUmem_advise what, CUdevice device),
      (address, bytes, what, device))
{
    return run_cuMemAdvise_v2(address, bytes, what, location_of(device));
}

STREAM_ENTRY(cuMemPrefetchAsync, _v2, _ptsz, 12020, NEEDS_CONTEXT,
             (CUdeviceptr address, size_t bytes, CUmemLocation location, unsigned flags,
              CUstream stream),
             (address, bytes, location, flags, stream))
{
    struct advice *advice;

    REQUIRE(!flags);
    TRY(stream_use(&stream));
    TRY(find(&advice, address, bytes));
    TRY(location_check(&location));
    advice->prefetched = location;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemPrefetchAsync, , _ptsz, 8000, NEEDS_CONTEXT,
             (CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream),
             (address, bytes, device, stream))
{
    return run_cuMemPrefetchAsync_v2(address, bytes, location_of(device), 0, stream);
}

STREAM_ENTRY(cuStreamAttachMemAsync, , _ptsz, 6000, NEEDS_CONTEXT,
             (CUstream stream, CUdeviceptr address, size_t bytes, unsigned flags),
             (stream, address, bytes, flags))
{
    struct advice *advice;

    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
            flags == CU_MEM_ATTACH_SINGLE);
    TRY(stream_use(&stream));
    return find(&advice, address, bytes ? bytes : 1);
}

static void list_accessors(const struct advice *advice, int *devices, size_t room)
{
    size_t count = 0;

    for (size_t i = 0; i < SIM_COUNT(advice->accessed_by) && count < room; i++) {
        if (advice->accessed_by[i])
            devices[count++] = (int)i + CU_DEVICE_CPU;
    }
    while (count < room)
        devices[count++] = CU_DEVICE_INVALID;
}

ENTRY(cuMemRangeGetAttribute, , 8000, NEEDS_CONTEXT | READS,
      (void *data, size_t size, CUmem_range_attribute attribute, CUdeviceptr address, size_t bytes),
      (data, size, attribute, address, bytes))
{
    struct advice *advice;
    int *value = data;

    TRY(find(&advice, address, bytes));
    REQUIRE(data && size && !(size % sizeof(int)) &&
            (size == sizeof(int) || attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY));
    switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY:
        return GIVE(value, advice->read_mostly);
    case CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY:
        list_accessors(advice, value, size / sizeof(int));
        return CUDA_SUCCESS;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION:
        return GIVE(value, device_of(advice->preferred));
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE:
        return GIVE(value, (int)advice->preferred.type);
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID:
        return GIVE(value, advice->preferred.id);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION:
        return GIVE(value, device_of(advice->prefetched));
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE:
        return GIVE(value, (int)advice->prefetched.type);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID:
        return GIVE(value, advice->prefetched.id);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}
