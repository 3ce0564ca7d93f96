/* What the stand-ins for the driver and for NVML both say about the machine's devices. */
#ifndef GPUHEAP_SIM_MACHINE_H
#define GPUHEAP_SIM_MACHINE_H

#include <stdio.h>
#include <string.h>

#include "sim/settings.h"

#define MACHINE_UUID_TEXT 41

struct model {
    int major, minor, multiprocessors;
};

/* All devices are the first, unless models=mixed makes them take turns. */
static inline const struct model *machine_model(const struct sim_settings *given, int index)
{
    static const struct model models[] = {{8, 0, 108}, {9, 0, 132}, {7, 5, 40}};

    return &models[given->mixed_models ? index % 3 : 0];
}

static inline int machine_bus(int index)
{
    return index + 1;
}

static inline void machine_uuid(int index, char bytes[16])
{
    strncpy(bytes, SIM_DEVICE_NAME, 16);
    bytes[15] = (char)index;
}

/* As nvidia-smi shows it. */
static inline void machine_uuid_text(int index, char text[MACHINE_UUID_TEXT])
{
    char bytes[16];

    machine_uuid(index, bytes);
    text += sprintf(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", dash ? "-" : "", (unsigned char)bytes[i]);
    }
}

#endif
