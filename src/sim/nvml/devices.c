/* Starting NVML, and what it says about the devices. It ignores CUDA_VISIBLE_DEVICES. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "sim/nvml/nvml.h"

struct pci {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

struct sim_settings nvml_settings;

static struct nvml_device devices[SIM_MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for changes of `users` */
static atomic_int users;

static enum nvml_result start(void)
{
    struct option_error error;

    if (!sim_settings_parse(&nvml_settings, getenv("GPUHEAP_SIM"), &error) ||
        nvml_settings.nvml == SIM_NVML_OFF)
        return NVML_DRIVER_NOT_LOADED;
    for (int index = 0; index < SIM_MAX_DEVICES; index++)
        devices[index].index = index;
    return NVML_SUCCESS;
}

NVML(nvmlInit_v2, void)
{
    pthread_mutex_lock(&lock);
    enum nvml_result result = users ? NVML_SUCCESS : start();
    users += !result;
    pthread_mutex_unlock(&lock);
    return result;
}

NVML(nvmlInit, void)
{
    return nvmlInit_v2();
}

NVML(nvmlInitWithFlags, unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

static enum nvml_result check_started(void)
{
    return users ? NVML_SUCCESS : NVML_UNINITIALIZED;
}

NVML(nvmlShutdown, void)
{
    pthread_mutex_lock(&lock);
    enum nvml_result result = check_started();
    users -= !result;
    pthread_mutex_unlock(&lock);
    return result;
}

enum nvml_result nvml_check(const struct nvml_device *device)
{
    TRY(check_started());
    REQUIRE((uintptr_t)device - (uintptr_t)devices < nvml_settings.devices * sizeof(*device));
    return NVML_SUCCESS;
}

SIM_EXPORT const char *nvmlErrorString(enum nvml_result result);
const char *nvmlErrorString(enum nvml_result result)
{
    static const char *const texts[] = {[NVML_SUCCESS] = "Success",
                                        [NVML_UNINITIALIZED] = "Uninitialized",
                                        [NVML_INVALID_ARGUMENT] = "Invalid Argument",
                                        [NVML_NOT_SUPPORTED] = "Not Supported",
                                        [NVML_NOT_FOUND] = "Not Found",
                                        [NVML_INSUFFICIENT_SIZE] = "Insufficient Size",
                                        [NVML_DRIVER_NOT_LOADED] = "Driver Not Loaded",
                                        [NVML_OPERATING_SYSTEM] = "Blocked By The Operating System",
                                        [NVML_VERSION_MISMATCH] = "Argument Version Mismatch"};

    return result < SIM_COUNT(texts) && texts[result] ? texts[result] : "Unknown Error";
}

static enum nvml_result give_text(char *buffer, unsigned size, const char *text)
{
    REQUIRE(buffer);
    return snprintf(buffer, size, "%s", text) < (int)size ? NVML_SUCCESS : NVML_INSUFFICIENT_SIZE;
}

NVML(nvmlSystemGetDriverVersion, char *version, unsigned size)
{
    TRY(check_started());
    return give_text(version, size, nvml_settings.driver >= 13000 ? "580.0" : "525.0");
}

NVML(nvmlSystemGetCudaDriverVersion_v2, int *version)
{
    TRY(check_started());
    REQUIRE(version);
    *version = (int)nvml_settings.driver;
    return NVML_SUCCESS;
}

NVML(nvmlSystemGetCudaDriverVersion, int *version)
{
    return nvmlSystemGetCudaDriverVersion_v2(version);
}

NVML(nvmlDeviceGetCount_v2, unsigned *count)
{
    TRY(check_started());
    REQUIRE(count);
    *count = (unsigned)nvml_settings.devices;
    return NVML_SUCCESS;
}

NVML(nvmlDeviceGetHandleByIndex_v2, unsigned index, struct nvml_device **device)
{
    TRY(check_started());
    REQUIRE(device && index < nvml_settings.devices);
    *device = &devices[index];
    return NVML_SUCCESS;
}

NVML(nvmlDeviceGetHandleByUUID, const char *uuid, struct nvml_device **device)
{
    char own[MACHINE_UUID_TEXT];

    TRY(check_started());
    REQUIRE(uuid);
    for (unsigned index = 0; index < nvml_settings.devices; index++) {
        machine_uuid_text((int)index, own);
        if (!strcasecmp(uuid, own))
            return nvmlDeviceGetHandleByIndex_v2(index, device);
    }
    return NVML_NOT_FOUND;
}

/* An id is DOMAIN:BUS:DEVICE.FUNCTION, in hexadecimal. */
NVML(nvmlDeviceGetHandleByPciBusId_v2, const char *id, struct nvml_device **device)
{
    TRY(check_started());
    REQUIRE(id && strchr(id, ':'));
    long bus = strtol(strchr(id, ':') + 1, NULL, 16);
    for (unsigned index = 0; index < nvml_settings.devices; index++) {
        if (bus == machine_bus((int)index))
            return nvmlDeviceGetHandleByIndex_v2(index, device);
    }
    return NVML_NOT_FOUND;
}

NVML(nvmlDeviceGetIndex, struct nvml_device *device, unsigned *index)
{
    TRY(nvml_check(device));
    REQUIRE(index);
    *index = (unsigned)device->index;
    return NVML_SUCCESS;
}

NVML(nvmlDeviceGetName, struct nvml_device *device, char *name, unsigned size)
{
    TRY(nvml_check(device));
    return give_text(name, size, SIM_DEVICE_NAME);
}

NVML(nvmlDeviceGetUUID, struct nvml_device *device, char *uuid, unsigned size)
{
    char text[MACHINE_UUID_TEXT];

    TRY(nvml_check(device));
    machine_uuid_text(device->index, text);
    return give_text(uuid, size, text);
}

NVML(nvmlDeviceGetPciInfo_v3, struct nvml_device *device, struct pci *pci)
{
    TRY(nvml_check(device));
    REQUIRE(pci);
    *pci = (struct pci){.bus = (unsigned)machine_bus(device->index)};
    snprintf(pci->legacy_id, sizeof(pci->legacy_id), "0000:%02X:00.0", (uint8_t)pci->bus);
    snprintf(pci->id, sizeof(pci->id), "0000%s", pci->legacy_id);
    return NVML_SUCCESS;
}

NVML(nvmlDeviceGetCudaComputeCapability, struct nvml_device *device, int *major, int *minor)
{
    TRY(nvml_check(device));
    REQUIRE(major && minor);
    *major = machine_model(&nvml_settings, device->index)->major;
    *minor = machine_model(&nvml_settings, device->index)->minor;
    return NVML_SUCCESS;
}

/* How every version of the answer begins. A state of 0 means that there is no fabric. */
struct fabric {
    unsigned version;
    unsigned char cluster[16];
    unsigned status, clique;
    unsigned char state;
};

NVML(nvmlDeviceGetGpuFabricInfoV, struct nvml_device *device, struct fabric *fabric)
{
    TRY(nvml_check(device));
    REQUIRE(fabric);
    *fabric = (struct fabric){.version = fabric->version};
    return NVML_SUCCESS;
}

/* What a device without NVLink or sensors answers. PyTorch insists on finding the first
 * two, and training loops log the others. */
#define UNSUPPORTED(name)                  \
    NVML(name, struct nvml_device *device) \
    {                                      \
        TRY(nvml_check(device));           \
        return NVML_NOT_SUPPORTED;         \
    }

UNSUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
UNSUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
UNSUPPORTED(nvmlDeviceGetMigMode)
UNSUPPORTED(nvmlDeviceGetUtilizationRates)
UNSUPPORTED(nvmlDeviceGetTemperature)
UNSUPPORTED(nvmlDeviceGetPowerUsage)
UNSUPPORTED(nvmlDeviceGetClockInfo)
UNSUPPORTED(nvmlDeviceGetMaxClockInfo)
UNSUPPORTED(nvmlDeviceGetFanSpeed)
UNSUPPORTED(nvmlDeviceGetPowerManagementLimit)
UNSUPPORTED(nvmlDeviceGetTemperatureThreshold)
UNSUPPORTED(nvmlDeviceGetCurrentClocksThrottleReasons)
UNSUPPORTED(nvmlDeviceGetSamples)
