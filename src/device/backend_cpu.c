/* The cpu back end: one device, whose memory is the host's, under a pool of its own. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/device.h"
#include "runtime/observer.h"

#define ALIGNMENT 512 /* as on a GPU */
#define HUGE_PAGE (UINT64_C(2) << 20)

static struct context the_context = {.handle = &the_context};
static _Atomic uint64_t reserved;

static uint64_t physical_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static int host_device_of(void *context, int *device)
{
    (void)context;
    *device = 0;
    return POOL_OK;
}

/* Not the kernel's free memory, which the page cache keeps near zero. */
static int host_memory_info(void *context, uint64_t *free_bytes, uint64_t *total_bytes)
{
    uint64_t used = reserved;

    (void)context;
    *total_bytes = the_context.device->memory;
    *free_bytes = used < *total_bytes ? *total_bytes - used : 0;
    return POOL_OK;
}

/* Stops at the physical memory: past it, the kernel would say yes now and kill the process later.
 */
static int host_alloc(void *context, enum event_memory memory, unsigned flags, uint64_t bytes,
                      uint64_t *address)
{
    uint64_t free_bytes, total_bytes;
    bool huge = bytes >= 2 * HUGE_PAGE;
    void *block;

    (void)memory, (void)flags;
    host_memory_info(context, &free_bytes, &total_bytes);
    if (bytes > free_bytes || posix_memalign(&block, huge ? HUGE_PAGE : ALIGNMENT, bytes))
        return POOL_OUT_OF_MEMORY;
    if (huge)
        madvise(block, bytes & ~(HUGE_PAGE - 1), MADV_HUGEPAGE);
    reserved += bytes;
    *address = (uintptr_t)block;
    return POOL_OK;
}

static int host_free(void *context, enum event_memory memory, uint64_t address, uint64_t bytes)
{
    (void)context, (void)memory;
    free((void *)address);
    reserved -= bytes;
    return POOL_OK;
}

static int host_fill(void *context, uint64_t address, uint64_t bytes, unsigned char value)
{
    (void)context;
    memset((void *)address, value, bytes);
    return POOL_OK;
}

static struct pool_backend host_memory = {
    .device_of = host_device_of,
    .memory_info = host_memory_info,
    .alloc = host_alloc,
    .free = host_free,
    .fill = host_fill,
};

static void open_once(void)
{
    the_context.device = platform_get()->devices;
    the_context.device->context = &the_context;
}

static gpuheap_status cpu_open(struct device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)device;
    pthread_once(&once, open_once);
    return GPUHEAP_OK;
}

static int cpu_current_ordinal(void)
{
    return 0;
}

static gpuheap_status cpu_nothing_to_do(struct context *context)
{
    (void)context;
    return GPUHEAP_OK;
}

static gpuheap_status cpu_copy(struct context *context, enum copy_direction direction, uint64_t to,
                               uint64_t from, uint64_t bytes)
{
    (void)context, (void)direction;
    memmove((void *)to, (const void *)from, bytes);
    return GPUHEAP_OK;
}

static gpuheap_status cpu_check_range(struct context *context, uint64_t address, uint64_t bytes)
{
    (void)context, (void)address, (void)bytes;
    return GPUHEAP_OK;
}

static uint64_t cpu_bytes_after(struct context *context, uint64_t address)
{
    (void)context, (void)address;
    return 0;
}

static const struct backend cpu_backend = {
    .name = "cpu",
    .open = cpu_open,
    .current_ordinal = cpu_current_ordinal,
    .make_current = cpu_nothing_to_do,
    .sync = cpu_nothing_to_do,
    .copy = cpu_copy,
    .check_range = cpu_check_range,
    .bytes_after = cpu_bytes_after,
};

static void read_processor_name(struct device *device)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[512];

    snprintf(device->name, sizeof(device->name), "CPU");
    if (!file)
        return;
    while (fgets(line, sizeof(line), file))
        if (sscanf(line, "model name : %255[^\n]", device->name) == 1)
            break;
    fclose(file);
}

gpuheap_status cpu_platform_new(struct platform **platform)
{
    struct platform *made = calloc(1, sizeof(*made) + sizeof(*made->devices));

    host_memory.host_bytes = physical_memory();
    struct pool *pool =
        made ? pool_new(&host_memory, &recording_observer, options_of_process()) : NULL;

    if (!pool) {
        free(made);
        return FAIL_HOST_MEMORY();
    }
    made->backend = &cpu_backend;
    made->pool = pool;
    made->device_count = 1;
    made->devices->memory = physical_memory();
    read_processor_name(made->devices);
    *platform = made;
    return GPUHEAP_OK;
}

void cpu_platform_describe(const struct platform *platform)
{
    struct spool_device device = {.total_bytes = platform->devices->memory};

    snprintf(device.name, sizeof(device.name), "%.99s", platform->devices->name);
    record_device(&device);
}
