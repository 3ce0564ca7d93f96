/* Devices, their properties and their peers. */
#include <string.h>

#include "sim/runtime/runtime.h"

cudaError_t cudaRuntimeGetVersion(int *version)
{
    if (version)
        *version = CUDART_VERSION;
    return sim_runtime_result(version ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaDriverGetVersion(int *version)
{
    if (!version)
        return sim_runtime_result(cudaErrorInvalidValue);
    *version = 0;
    return sim_runtime_load() ? cudaSuccess
                              : sim_runtime_result(sim_driver.DriverGetVersion(version));
}

cudaError_t cudaProfilerStart(void)
{
    return sim_runtime_result(sim_runtime_bind());
}

cudaError_t cudaProfilerStop(void)
{
    return sim_runtime_result(sim_runtime_bind());
}

cudaError_t cudaGetDeviceCount(int *count)
{
    int failure = sim_runtime_init();

    if (count)
        *count = 0;
    return sim_runtime_result(failure ? failure : (int)sim_driver.DeviceGetCount(count));
}

API(cudaDeviceGetAttribute, init, (int *value, enum cudaDeviceAttr attribute, int device),
    (value, attribute, device))
{
    return cu->DeviceGetAttribute(value, (CUdevice_attribute)attribute, device);
}

API(cudaDeviceGetPCIBusId, init, (char *id, int size, int device), (id, size, device))
{
    return cu->DeviceGetPCIBusId(id, size, device);
}

#define PROPERTY(field, attribute)                                                           \
    {                                                                                        \
        offsetof(struct cudaDeviceProp, field), sizeof(((struct cudaDeviceProp *)0)->field), \
            CU_DEVICE_ATTRIBUTE_##attribute                                                  \
    }

static const struct property {
    size_t offset, size;
    CUdevice_attribute attribute;
} properties[] = {
    PROPERTY(major, COMPUTE_CAPABILITY_MAJOR),
    PROPERTY(minor, COMPUTE_CAPABILITY_MINOR),
    PROPERTY(multiProcessorCount, MULTIPROCESSOR_COUNT),
    PROPERTY(warpSize, WARP_SIZE),
    PROPERTY(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    PROPERTY(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    PROPERTY(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    PROPERTY(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    PROPERTY(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    PROPERTY(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    PROPERTY(maxGridSize[0], MAX_GRID_DIM_X),
    PROPERTY(maxGridSize[1], MAX_GRID_DIM_Y),
    PROPERTY(maxGridSize[2], MAX_GRID_DIM_Z),
    PROPERTY(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    PROPERTY(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    PROPERTY(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    PROPERTY(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    PROPERTY(totalConstMem, TOTAL_CONSTANT_MEMORY),
    PROPERTY(memPitch, MAX_PITCH),
    PROPERTY(textureAlignment, TEXTURE_ALIGNMENT),
    PROPERTY(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    PROPERTY(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    PROPERTY(l2CacheSize, L2_CACHE_SIZE),
    PROPERTY(pciBusID, PCI_BUS_ID),
    PROPERTY(asyncEngineCount, ASYNC_ENGINE_COUNT),
    PROPERTY(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    PROPERTY(concurrentKernels, CONCURRENT_KERNELS),
    PROPERTY(unifiedAddressing, UNIFIED_ADDRESSING),
    PROPERTY(cooperativeLaunch, COOPERATIVE_LAUNCH),
    PROPERTY(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    PROPERTY(ipcEventSupported, IPC_EVENT_SUPPORTED),
    PROPERTY(managedMemory, MANAGED_MEMORY),
    PROPERTY(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    PROPERTY(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
};

API(cudaGetDeviceProperties, init, (struct cudaDeviceProp * result, int device), (result, device))
{
    REQUIRE(result);
    memset(result, 0, sizeof(*result));
    TRY(cu->DeviceGetName(result->name, sizeof(result->name), device));
    TRY(cu->DeviceGetUuid(&result->uuid, device));
    TRY(cu->DeviceTotalMem(&result->totalGlobalMem, device));
    for (size_t i = 0; i < SIM_COUNT(properties); i++) {
        void *field = (char *)result + properties[i].offset;
        int value;
        TRY(cu->DeviceGetAttribute(&value, properties[i].attribute, device));
        if (properties[i].size == sizeof(int))
            *(int *)field = value;
        else
            *(size_t *)field = (size_t)value;
    }
    return cudaSuccess;
}

API(cudaSetDeviceFlags, init, (unsigned flags), (flags))
{
    int device;

    TRY(cudaGetDevice(&device));
    return cu->DevicePrimaryCtxSetFlags(device, flags);
}

FORWARD(cudaGetDeviceFlags, (unsigned *flags), (flags), CtxGetFlags(flags))
FORWARD(cudaDeviceGetLimit, (size_t * value, enum cudaLimit limit), (value, limit),
        CtxGetLimit(value, (CUlimit)limit))
FORWARD(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), (limit, value),
        CtxSetLimit((CUlimit)limit, value))

API(cudaDeviceCanAccessPeer, init, (int *can, int device, int peer), (can, device, peer))
{
    return cu->DeviceCanAccessPeer(can, device, peer);
}

API(cudaDeviceEnablePeerAccess, bind, (int device, unsigned flags), (device, flags))
{
    CUcontext peer;

    TRY(sim_runtime_primary(&peer, device));
    return cu->CtxEnablePeerAccess(peer, flags);
}

API(cudaDeviceDisablePeerAccess, bind, (int device), (device))
{
    CUcontext peer;

    TRY(sim_runtime_primary(&peer, device));
    return cu->CtxDisablePeerAccess(peer);
}

API(cudaDeviceGetP2PAttribute, init,
    (int *value, enum cudaDeviceP2PAttr attribute, int device, int peer),
    (value, attribute, device, peer))
{
    return cu->DeviceGetP2PAttribute(value, (CUdevice_P2PAttribute)attribute, device, peer);
}

/* There are no caches to tune. */
API(cudaDeviceSetCacheConfig, bind, (enum cudaFuncCache preference), (preference))
{
    return preference <= cudaFuncCachePreferEqual ? cudaSuccess : cudaErrorInvalidValue;
}
