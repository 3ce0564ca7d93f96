/* Questions about an address. They describe the driver's own allocation, whoever holds it. */
#include "sim/driver/objects.h"

static CUresult describe(void *data, CUpointer_attribute attribute, struct allocation *allocation,
                         CUdeviceptr address)
{
    enum sim_memory memory = allocation_memory(allocation);
    CUdeviceptr start = allocation->address;
    uint64_t bytes = allocation->bytes;

    if (allocation->family == FAMILY_MAPPED)
        virtual_reservation(address, &start, &bytes);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return GIVE((CUcontext *)data, allocation->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return GIVE((unsigned *)data, !address               ? 0
                                      : memory == SIM_PINNED ? CU_MEMORYTYPE_HOST
                                                             : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return GIVE((CUdeviceptr *)data, address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return GIVE((void **)data,
                    memory == SIM_PINNED || memory == SIM_MANAGED ? (void *)address : NULL);
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS:
        allocation->sync_memops = true;
        return GIVE((CUDA_POINTER_ATTRIBUTE_P2P_TOKENS *)data,
                    (CUDA_POINTER_ATTRIBUTE_P2P_TOKENS){allocation->id});
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return GIVE((unsigned *)data, allocation->sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return GIVE((unsigned long long *)data, allocation->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return GIVE((unsigned *)data, memory == SIM_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return GIVE((int *)data, address ? allocation->device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return GIVE((unsigned *)data, address && allocation->family == FAMILY_PLAIN);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return GIVE((CUdeviceptr *)data, start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return GIVE((size_t *)data, bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return GIVE((unsigned *)data, address != 0);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return GIVE((CUmemoryPool *)data, allocation->pool);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

ENTRY(cuPointerGetAttribute, , 4000, NEEDS_INIT | READS,
      (void *data, CUpointer_attribute attribute, CUdeviceptr address), (data, attribute, address))
{
    struct allocation *allocation = allocation_holding(address);

    REQUIRE(allocation);
    TRY(describe(data, attribute, allocation, address));
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || *(void **)data);
    return CUDA_SUCCESS;
}

/* Here an unknown address is no error: its attributes are empty. */
ENTRY(cuPointerGetAttributes, , 7000, NEEDS_INIT | READS,
      (unsigned count, CUpointer_attribute *attributes, void **data, CUdeviceptr address),
      (count, attributes, data, address))
{
    struct allocation *allocation = allocation_holding(address);
    struct allocation none = {0};

    REQUIRE(attributes && data);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(data[i], attributes[i], allocation ? allocation : &none,
                     allocation ? address : 0));
    return CUDA_SUCCESS;
}

ENTRY(cuPointerSetAttribute, , 6000, NEEDS_INIT,
      (const void *value, CUpointer_attribute attribute, CUdeviceptr address),
      (value, attribute, address))
{
    struct allocation *allocation = allocation_holding(address);

    REQUIRE(value && allocation && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    allocation->sync_memops = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

ENTRY(cuMemGetAddressRange, _v2, 3020, NEEDS_CONTEXT | READS,
      (CUdeviceptr * start, size_t *bytes, CUdeviceptr address), (start, bytes, address))
{
    const struct allocation *allocation = allocation_holding(address);

    if (!allocation)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = allocation->address;
    if (bytes)
        *bytes = allocation->bytes;
    return CUDA_SUCCESS;
}
