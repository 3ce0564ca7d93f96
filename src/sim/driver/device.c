/* What the devices say about themselves. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/driver/objects.h"
#include "sim/machine.h"

#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    ATTRIBUTE(MAX_THREADS_PER_BLOCK) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_X) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Y) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Z) = 64,
    ATTRIBUTE(MAX_GRID_DIM_X) = INT32_MAX,
    ATTRIBUTE(MAX_GRID_DIM_Y) = 65535,
    ATTRIBUTE(MAX_GRID_DIM_Z) = 65535,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK) = 48 << 10,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = 163 << 10,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = 164 << 10,
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY) = 64 << 10,
    ATTRIBUTE(WARP_SIZE) = 32,
    ATTRIBUTE(MAX_PITCH) = INT32_MAX,
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK) = 65536,
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
    ATTRIBUTE(CLOCK_RATE) = 1410000,
    ATTRIBUTE(MEMORY_CLOCK_RATE) = 1593000,
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    ATTRIBUTE(L2_CACHE_SIZE) = 40 << 20,
    ATTRIBUTE(TEXTURE_ALIGNMENT) = 512,
    ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT) = 32,
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR) = 2048,
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR) = 32,
    ATTRIBUTE(ASYNC_ENGINE_COUNT) = 2,
    ATTRIBUTE(CAN_MAP_HOST_MEMORY) = 1,
    ATTRIBUTE(CONCURRENT_KERNELS) = 1,
    ATTRIBUTE(UNIFIED_ADDRESSING) = 1,
    ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED) = 1,
    ATTRIBUTE(MANAGED_MEMORY) = 1,
    ATTRIBUTE(CONCURRENT_MANAGED_ACCESS) = 1,
    ATTRIBUTE(HOST_REGISTER_SUPPORTED) = 1,
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED) = 1,
#if CUDA_VERSION >= 12090
    ATTRIBUTE(HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
#endif
    ATTRIBUTE(COOPERATIVE_LAUNCH) = 1,
    ATTRIBUTE(GPU_OVERLAP) = 1,
    ATTRIBUTE(IPC_EVENT_SUPPORTED) = 1,
    ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = 1,
    ATTRIBUTE(DMA_BUF_SUPPORTED) = 1,
};

static int indexes[SIM_MAX_DEVICES];
static int visible;

/* The device that a word of CUDA_VISIBLE_DEVICES names, by its number or by a start of its UUID
 * that no other has; -1 for none. */
static int index_named(const char *word, size_t length)
{
    char uuid[MACHINE_UUID_TEXT], *end;
    long number = strtol(word, &end, 10);
    int found = -1, matches = 0;

    if (end != word)
        return number >= 0 && number < (long)settings.devices ? (int)number : -1;
    for (int index = 0; length > strlen("GPU-") && index < (int)settings.devices; index++) {
        machine_uuid_text(index, uuid);
        if (!strncmp(uuid, word, length)) {
            found = index;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* The list ends before its first word that names no device. */
CUresult devices_choose(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    unsigned chosen = 0;

    for (visible = 0; !list && visible < (int)settings.devices; visible++)
        indexes[visible] = visible;
    while (list && *list) {
        size_t length = strcspn(list, ",");
        int index = index_named(list, length);
        if (index < 0)
            break;
        if (chosen & 1U << index)
            return CUDA_ERROR_INVALID_DEVICE;
        chosen |= 1U << index;
        indexes[visible++] = index;
        list += length + (list[length] == ',');
    }
    return visible ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

int device_index(CUdevice device)
{
    return indexes[device];
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < visible ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

/* The host has one NUMA node. */
CUresult location_check(const CUmemLocation *location)
{
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE)
        return device_check(location->id);
    REQUIRE(location->type && location->type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT &&
            (location->type != CU_MEM_LOCATION_TYPE_HOST_NUMA || !location->id));
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetCount, , 2000, NEEDS_INIT | NO_LOCK, (int *count), (count))
{
    return GIVE(count, visible);
}

ENTRY(cuDeviceGet, , 2000, NEEDS_INIT | NO_LOCK, (CUdevice * device, int ordinal),
      (device, ordinal))
{
    TRY(device_check(ordinal));
    return GIVE(device, ordinal);
}

ENTRY(cuDeviceGetName, , 2000, NEEDS_INIT | NO_LOCK, (char *name, int size, CUdevice device),
      (name, size, device))
{
    TRY(device_check(device));
    REQUIRE(name && size > 0);
    snprintf(name, (size_t)size, SIM_DEVICE_NAME);
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetUuid, _v2, 11040, NEEDS_INIT | NO_LOCK, (CUuuid * uuid, CUdevice device),
      (uuid, device))
{
    TRY(device_check(device));
    REQUIRE(uuid);
    machine_uuid(device_index(device), uuid->bytes);
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetUuid, , 9020, NEEDS_INIT | NO_LOCK, (CUuuid * uuid, CUdevice device),
      (uuid, device))
{
    return run_cuDeviceGetUuid_v2(uuid, device);
}

ENTRY(cuDeviceGetPCIBusId, , 4010, NEEDS_INIT | NO_LOCK, (char *id, int size, CUdevice device),
      (id, size, device))
{
    TRY(device_check(device));
    REQUIRE(id && size > 0);
    snprintf(id, (size_t)size, "0000:%02X:00.0", (unsigned)machine_bus(device_index(device)));
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceTotalMem, _v2, 3020, NEEDS_INIT | NO_LOCK, (size_t * bytes, CUdevice device),
      (bytes, device))
{
    TRY(device_check(device));
    return GIVE(bytes, settings.memory);
}

static const struct model *model_of(CUdevice device)
{
    return machine_model(&settings, device_index(device));
}

unsigned device_multiprocessors(CUdevice device)
{
    return (unsigned)model_of(device)->multiprocessors;
}

ENTRY(cuDeviceGetAttribute, , 2000, NEEDS_INIT | NO_LOCK,
      (int *value, CUdevice_attribute attribute, CUdevice device), (value, attribute, device))
{
    TRY(device_check(device));
    REQUIRE(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    const struct model *model = model_of(device);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return GIVE(value, machine_bus(device_index(device)));
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return GIVE(value, model->major);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return GIVE(value, model->minor);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return GIVE(value, model->multiprocessors);
    default:
        return GIVE(value, attributes[attribute]);
    }
}

ENTRY(cuDeviceCanAccessPeer, , 4000, NEEDS_INIT | NO_LOCK,
      (int *can, CUdevice device, CUdevice peer), (can, device, peer))
{
    TRY(device_check(device));
    TRY(device_check(peer));
    return GIVE(can, device != peer);
}

ENTRY(cuDeviceGetP2PAttribute, , 8000, NEEDS_INIT | NO_LOCK,
      (int *value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer),
      (value, attribute, device, peer))
{
    if (device_check(device) || device_check(peer) || device == peer)
        return CUDA_ERROR_INVALID_DEVICE;
    return GIVE(value, attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED);
}
