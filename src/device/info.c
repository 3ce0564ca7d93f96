/* What the library says about itself, its devices and their memory. */
#include "config.h"

#include <inttypes.h>
#include <stdlib.h>

#include "device/device.h"
#include "device/text.h"

const char *gpuheap_version(void)
{
    return PACKAGE_VERSION;
}

static gpuheap_device_strings describe(const struct device *device)
{
    const struct platform *platform = platform_get();
    gpuheap_device_strings info = {.toolkit = "none", .compute = "none"};

    snprintf(info.name, sizeof(info.name), "%s", device->name);
    snprintf(info.backend, sizeof(info.backend), "%s", platform->backend->name);
    if (platform_is_cuda()) {
        snprintf(info.toolkit, sizeof(info.toolkit), "%d.%d", platform->driver_version / 1000,
                 platform->driver_version % 1000 / 10);
        snprintf(info.compute, sizeof(info.compute), "%d.%d", device->compute / 10,
                 device->compute % 10);
    }
    return info;
}

gpuheap_status gpuheap_device_info(gpuheap_device_strings *info)
{
    struct device *device;

    REQUIRE(info);
    TRY(device_find(&device, GPUHEAP_CURRENT_DEVICE));
    *info = describe(device);
    return GPUHEAP_OK;
}

static struct pool_usage usage_of(struct device *device)
{
    device_peek(device);
    return pool_usage(platform_get()->pool, device->ordinal);
}

static void write_device(FILE *out, struct device *device, bool current, bool verbose)
{
    fprintf(out, current ? "[%d] " : "-%d- ", device->id);
    fprintf(out, "%s, %" PRIu64 " MiB", device->name, device->memory >> 20);
    if (platform_is_cuda())
        fprintf(out, ", compute %s", describe(device).compute);
    fputc('\n', out);
    if (!verbose)
        return;

    struct pool_usage usage = usage_of(device);
    if (platform_is_cuda())
        fprintf(out, "    CUDA ordinal %d, %d multiprocessors at %d MHz\n", device->ordinal,
                device->multiprocessors, device->clock_khz / 1000);
    fprintf(out, "    f64 yes, f16 %s; %" PRIu64 " bytes in use, %" PRIu64 " reserved\n",
            device_has_half(device) ? "yes" : "no", usage.used_bytes, usage.reserved_bytes);
}

static gpuheap_status write_info(struct text *text, bool verbose)
{
    struct device *current;

    TRY(device_find(&current, GPUHEAP_CURRENT_DEVICE));
    TRY(text_open(text));

    struct platform *platform = platform_get();
    fprintf(text->stream, "gpuheap %s, %s back end", PACKAGE_VERSION, platform->backend->name);
    if (platform_is_cuda())
        fprintf(text->stream, ", driver for CUDA %s", describe(current).toolkit);
    fputc('\n', text->stream);
    for (int id = 0; id < platform->device_count; id++)
        write_device(text->stream, &platform->devices[id], id == current->id, verbose);
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_info(bool verbose)
{
    struct text info;

    TRY(write_info(&info, verbose));
    return text_print(&info);
}

gpuheap_status gpuheap_info_str(char **text, bool verbose)
{
    struct text info;

    REQUIRE(text);
    TRY(write_info(&info, verbose));
    return text_give(text, &info);
}

gpuheap_status gpuheap_is_dbl_supported(bool *supported, int device)
{
    struct device *found;

    REQUIRE(supported);
    TRY(device_find(&found, device));
    *supported = true; /* on every device that CUDA 12 runs */
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_is_half_supported(bool *supported, int device)
{
    struct device *found;

    REQUIRE(supported);
    TRY(device_find(&found, device));
    *supported = device_has_half(found);
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_device_mem_info(size_t *alloc_bytes, size_t *alloc_buffers,
                                       size_t *lock_bytes, size_t *lock_buffers)
{
    struct device *device;

    REQUIRE(alloc_bytes);
    REQUIRE(alloc_buffers);
    REQUIRE(lock_bytes);
    REQUIRE(lock_buffers);
    TRY(device_find(&device, GPUHEAP_CURRENT_DEVICE));

    struct pool_usage usage = usage_of(device);
    *alloc_bytes = usage.reserved_bytes;
    *alloc_buffers = usage.reserved_blocks;
    *lock_bytes = usage.used_bytes;
    *lock_buffers = usage.used_blocks;
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_device_mem_stats(gpuheap_mem_stats *stats, int device)
{
    struct device *found;

    REQUIRE(stats);
    TRY(device_find(&found, device));

    struct pool_usage usage = usage_of(found);
    *stats = (gpuheap_mem_stats){.peak_used_bytes = usage.peak_used_bytes,
                                 .peak_reserved_bytes = usage.peak_reserved_bytes,
                                 .hits = usage.hits,
                                 .misses = usage.misses};
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_print_mem_info(const char *title, int device)
{
    struct pool_block_info *blocks;
    struct device *found;
    struct text text;
    size_t count;

    TRY(device_find(&found, device));
    device_peek(found);
    if (pool_list(platform_get()->pool, found->ordinal, &blocks, &count))
        return FAIL_HOST_MEMORY();

    gpuheap_status status = text_open(&text);
    if (!status) {
        text_add_title(&text, title ? title : "Memory Info");
        fprintf(text.stream, "%-18s %15s  %-4s  %s\n", "pointer", "size", "held", "locked");
        for (size_t i = 0; i < count; i++)
            fprintf(text.stream, "0x%-16" PRIx64 " %15" PRIu64 "  %-4s  %s\n", blocks[i].address,
                    blocks[i].size, blocks[i].held ? "yes" : "no", blocks[i].locked ? "yes" : "no");
        status = text_print(&text);
    }
    free(blocks);
    return status;
}
