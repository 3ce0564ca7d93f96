/* NVML's figures of memory, for a device and for each process on it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim/nvml/nvml.h"
#include "sim/usage.h"

#define FOREIGN_PIDS 5000000 /* past any that Linux gives, so none is some other process's here */
#define NO_INSTANCE 0xffffffff
#define NOT_AVAILABLE UINT64_MAX

struct process_v1 {
    unsigned pid;
    uint64_t bytes;
};

struct process {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
};

struct memory {
    uint64_t total, free, used;
};

struct memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

static int parent_of(int pid)
{
    char path[32], line[256] = "";

    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (file) {
        line[fread(line, 1, sizeof(line) - 1, file)] = '\0';
        fclose(file);
    }
    /* The line reads PID (NAME) STATE PARENT, and the name may hold anything. */
    const char *name_end = strrchr(line, ')');
    return name_end && strlen(name_end) > 4 ? (int)strtol(name_end + 4, NULL, 10) : 0;
}

static bool descends(int pid, int ancestor)
{
    while (pid && pid != ancestor)
        pid = parent_of(pid);
    return pid;
}

/* Without share=FILE, runs that have nothing to do with each other are on different machines. A
 * monitor that is no relative of its program names that in GPUHEAP_SIM_PID. */
static bool is_on_this_machine(int pid)
{
    const char *named = getenv("GPUHEAP_SIM_PID");

    return nvml_settings.share[0] || (named && strtol(named, NULL, 10) == pid) ||
           descends(pid, getpid()) || descends(getpid(), pid);
}

static enum nvml_result find(const struct nvml_device *device, struct process found[USAGE_ROWS],
                             unsigned *count)
{
    struct usage usage;

    TRY(nvml_check(device));
    if (!usage_open(&usage, &nvml_settings))
        return NVML_OPERATING_SYSTEM;
    *count = 0;
    for (int number = 0; number < usage.table->count; number++) {
        const struct usage_row *row = &usage.table->rows[number];
        uint64_t bytes = row->bytes[device->index];
        if ((bytes || row->contexts[device->index]) && usage_is_held(&usage, number) &&
            is_on_this_machine(row->pid))
            found[(*count)++] =
                (struct process){(unsigned)row->pid, bytes, NO_INSTANCE, NO_INSTANCE};
    }
    usage_close(&usage);
    return NVML_SUCCESS;
}

NVML(nvmlDeviceGetMemoryInfo, struct nvml_device *device, struct memory *memory)
{
    struct process found[USAGE_ROWS];
    uint64_t used = 0, total = nvml_settings.memory;
    unsigned count;

    TRY(find(device, found, &count));
    REQUIRE(memory);
    while (count--)
        used += found[count].bytes;
    used = used < total ? used : total;
    *memory = (struct memory){total, total - used, used};
    return NVML_SUCCESS;
}

NVML(nvmlDeviceGetMemoryInfo_v2, struct nvml_device *device, struct memory_v2 *memory)
{
    struct memory plain;

    TRY(nvmlDeviceGetMemoryInfo(device, &plain));
    REQUIRE(memory);
    if (memory->version != (sizeof(*memory) | 2 << 24))
        return NVML_VERSION_MISMATCH;
    *memory = (struct memory_v2){memory->version, plain.total, 0, plain.free, plain.used};
    return NVML_SUCCESS;
}

/* The first version's entries are the start of the later ones. */
static enum nvml_result list(const struct nvml_device *device, unsigned *count, void *entries,
                             size_t entry_bytes)
{
    struct process found[USAGE_ROWS];

    REQUIRE(count && (entries || !*count));
    unsigned room = *count;
    TRY(find(device, found, count));
    if (nvml_settings.nvml == SIM_NVML_UNLISTED)
        *count = 0;
    if (*count > room)
        return NVML_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) {
        if (nvml_settings.nvml == SIM_NVML_RENUMBERED)
            found[i].pid += FOREIGN_PIDS;
        if (nvml_settings.nvml == SIM_NVML_UNMEASURED)
            found[i].bytes = NOT_AVAILABLE;
        memcpy((char *)entries + i * entry_bytes, &found[i], entry_bytes);
    }
    return NVML_SUCCESS;
}

#define PROCESS_LISTS(suffix, Entry)                                                \
    NVML(nvmlDeviceGetComputeRunningProcesses##suffix, struct nvml_device *device,  \
         unsigned *count, void *entries)                                            \
    {                                                                               \
        return list(device, count, entries, sizeof(Entry));                         \
    }                                                                               \
    NVML(nvmlDeviceGetGraphicsRunningProcesses##suffix, struct nvml_device *device, \
         unsigned *count)                                                           \
    {                                                                               \
        TRY(nvml_check(device));                                                    \
        REQUIRE(count);                                                             \
        *count = 0;                                                                 \
        return NVML_SUCCESS;                                                        \
    }

PROCESS_LISTS(, struct process_v1)
PROCESS_LISTS(_v2, struct process)
PROCESS_LISTS(_v3, struct process)
