#include "report/whatif/model.h"

#include "pool/sizes.h"
#include "report/model/table.h"

/* The addresses that are set aside for the slabs of one device. */
#define SLAB_RANGE (UINT64_C(1) << 48)

static struct model *selected;

void model_select(struct model *chosen)
{
    selected = chosen;
}

void model_clear(struct model *model)
{
    size_t cursor = 0;

    for (struct model_device *device; (device = map_next(&model->devices, &cursor));)
        slabs_clear(&device->slabs);
    table_free_values(&model->devices);
}

struct model_device *model_device(int ordinal, uint64_t capacity)
{
    struct model_device *device = map_get(&selected->devices, (uint32_t)ordinal);

    if (!device) {
        device = g_new(struct model_device, 1);
        *device = (struct model_device){.ordinal = ordinal, .capacity = capacity};
        table_put(&selected->devices, (uint32_t)ordinal, device);
    }
    return device;
}

static uint64_t model_now(void)
{
    return selected->now_ns;
}

static int model_device_of(void *context, int *ordinal)
{
    *ordinal = ((struct model_device *)context)->ordinal;
    return POOL_OK;
}

static int model_memory_info(void *context, uint64_t *free_bytes, uint64_t *total_bytes)
{
    const struct model_device *device = context;

    *free_bytes = device->capacity - device->reserved;
    *total_bytes = device->capacity;
    return POOL_OK;
}

int model_take(struct model_device *device, uint64_t size)
{
    if (size > device->capacity - device->reserved)
        return POOL_OUT_OF_MEMORY;
    device->reserved += size;
    selected->counts.calls++;
    if (device->reserved > selected->counts.peak_reserved)
        selected->counts.peak_reserved = device->reserved;
    return POOL_OK;
}

void model_give_back(struct model_device *device, uint64_t size)
{
    device->reserved -= size;
    selected->counts.calls++;
}

static uint64_t new_range(uint64_t size)
{
    uint64_t address = (selected->last_address + LARGE_STEP) & ~(LARGE_STEP - 1);

    selected->last_address = address + size - 1;
    return address;
}

static int alloc_small(struct model_device *device, uint32_t size, uint64_t *address)
{
    int status = model_take(device, slabs_have_gap(&device->slabs, size) ? 0 : SLAB_BYTES);

    if (status)
        return status;
    if (!device->slab_address)
        device->slab_address = new_range(SLAB_RANGE);
    *address = device->slab_address + slabs_take(&device->slabs, size);
    return POOL_OK;
}

static int model_alloc(void *context, G_GNUC_UNUSED enum event_memory memory,
                       G_GNUC_UNUSED unsigned flags, uint64_t bytes, uint64_t *address)
{
    if (bytes <= LARGE_FROM)
        return alloc_small(context, (uint32_t)round_up(bytes, SMALL_STEP), address);
    int status = model_take(context, driver_size(bytes));

    if (!status)
        *address = new_range(driver_size(bytes));
    return status;
}

/* `size` is the pool's figure, which for a block of exactly LARGE_FROM is a whole large step. */
static int model_free(void *context, G_GNUC_UNUSED enum event_memory memory, uint64_t address,
                      uint64_t size)
{
    struct model_device *device = context;
    uint64_t place = address - device->slab_address;

    if (device->slab_address && place < SLAB_RANGE)
        size = slabs_give_back(&device->slabs, place, (uint32_t)MIN(size, LARGE_FROM)) * SLAB_BYTES;
    model_give_back(device, size);
    return POOL_OK;
}

static int model_granularity(G_GNUC_UNUSED int device, uint64_t *bytes)
{
    *bytes = LARGE_STEP;
    return POOL_OK;
}

static int model_reserve(uint64_t bytes, uint64_t *address)
{
    *address = new_range(bytes);
    return POOL_OK;
}

static int model_unreserve(G_GNUC_UNUSED uint64_t address, G_GNUC_UNUSED uint64_t bytes)
{
    return POOL_OK;
}

/* A chunk's low half is its device. */
static int model_create(int device, uint64_t bytes, uint64_t *chunk)
{
    *chunk = ++selected->chunks << 32 | (uint32_t)device;
    return model_take(model_device(device, 0), bytes);
}

static int model_release(uint64_t chunk, uint64_t bytes)
{
    model_give_back(model_device((int)(uint32_t)chunk, 0), bytes);
    return POOL_OK;
}

static int model_map(G_GNUC_UNUSED uint64_t address, G_GNUC_UNUSED uint64_t bytes,
                     G_GNUC_UNUSED uint64_t chunk)
{
    selected->counts.maps++;
    return POOL_OK;
}

static int model_unmap(G_GNUC_UNUSED uint64_t address, G_GNUC_UNUSED uint64_t bytes)
{
    selected->counts.unmaps++;
    return POOL_OK;
}

static int model_grant(G_GNUC_UNUSED uint64_t address, G_GNUC_UNUSED uint64_t bytes,
                       G_GNUC_UNUSED int device)
{
    return POOL_OK;
}

static const struct pool_mapper mapper = {
    .granularity = model_granularity,
    .reserve = model_reserve,
    .unreserve = model_unreserve,
    .create = model_create,
    .release = model_release,
    .map = model_map,
    .unmap = model_unmap,
    .grant = model_grant,
};

const struct pool_backend model_backend = {
    .device_of = model_device_of,
    .memory_info = model_memory_info,
    .alloc = model_alloc,
    .free = model_free,
    .packs_slabs = true,
    .now = model_now,
    .mapper = &mapper,
};
