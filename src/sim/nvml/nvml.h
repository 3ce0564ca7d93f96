/* The part of NVML's public interface that the stand-in has. NVIDIA's nvml.h is a package of its
 * own, which the build does not need. */
#ifndef GPUHEAP_SIM_NVML_NVML_H
#define GPUHEAP_SIM_NVML_NVML_H

#include "sim/machine.h"
#include "sim/private.h"

enum nvml_result {
    NVML_SUCCESS = 0,
    NVML_UNINITIALIZED = 1,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_OPERATING_SYSTEM = 17,
    NVML_VERSION_MISMATCH = 25
};

/* What an nvmlDevice_t points at. */
struct nvml_device {
    int index;
};

/* Valid between nvmlInit() and the last nvmlShutdown(). */
extern struct sim_settings nvml_settings;

enum nvml_result nvml_check(const struct nvml_device *device);

#define NVML(name, ...)                            \
    SIM_EXPORT enum nvml_result name(__VA_ARGS__); \
    enum nvml_result name(__VA_ARGS__)

#define TRY(call)                          \
    do {                                   \
        enum nvml_result failure = (call); \
        if (failure)                       \
            return failure;                \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? NVML_SUCCESS : NVML_INVALID_ARGUMENT)

#endif
