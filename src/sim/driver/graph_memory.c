/* The memory of graphs. An allocation has its address from the making of its node, and takes memory
 * from a launch to its free. All graphs of a device draw on one reserve, which only a trim shrinks.
 */
#include "sim/driver/graph.h"

static struct reserve {
    uint64_t live, reserved, reserved_high;
} reserves[SIM_MAX_DEVICES];

/* Allocations that no node names any more, and that queued work may still use. */
static struct map forgotten;

static uint64_t size_of(const struct allocation *allocation)
{
    return round_up(allocation->bytes, 512);
}

CUresult graph_allocation_new(struct allocation **result, CUgraph owner, CUdevice device,
                              size_t bytes)
{
    TRY(allocation_new(result, FAMILY_GRAPH, bytes, NULL));
    (*result)->device = device;
    (*result)->owner = owner->id;
    (*result)->references = 1;
    return CUDA_SUCCESS;
}

/* It can be freed once in its own graph, or else in others. */
CUresult graph_allocation_add_free(struct allocation **result, CUgraph graph, CUdeviceptr address)
{
    struct allocation *allocation = allocation_at(address);

    REQUIRE(allocation && allocation->family == FAMILY_GRAPH && allocation->references &&
            allocation->freed_in != allocation->owner &&
            (graph->id != allocation->owner || !allocation->freed_in));
    allocation->freed_in = graph->id;
    allocation->references++;
    *result = allocation;
    return CUDA_SUCCESS;
}

void graph_allocation_release(struct allocation *allocation)
{
    if (!--allocation->references)
        table_put(&forgotten, allocation->id, allocation);
}

void graph_memory_collect(void)
{
    size_t cursor = 0;

    if (!forgotten.count || !work_is_all_done())
        return;
    for (struct allocation *allocation; (allocation = map_next(&forgotten, &cursor));)
        allocation_release(allocation);
    map_clear(&forgotten);
}

/* While it is live, an allocation outlasts its graph. */
static void set_live(struct allocation *allocation, bool live)
{
    if (allocation->live == live)
        return;
    allocation->live = live;
    if (live) {
        reserves[allocation->device].live += size_of(allocation);
        allocation->references++;
    } else {
        reserves[allocation->device].live -= size_of(allocation);
        graph_allocation_release(allocation);
    }
}

CUresult graph_allocation_free(struct allocation *allocation)
{
    REQUIRE(allocation->live);
    set_live(allocation, false);
    return CUDA_SUCCESS;
}

static CUresult reserve(CUdevice device, uint64_t bytes)
{
    struct reserve *own = &reserves[device];

    if (bytes <= own->reserved)
        return CUDA_SUCCESS;
    uint64_t growth = round_up(bytes - own->reserved, POOL_STEP);
    if (!pools_take_capacity(device, growth))
        return CUDA_ERROR_OUT_OF_MEMORY;
    own->reserved += growth;
    if (own->reserved > own->reserved_high)
        own->reserved_high = own->reserved;
    return CUDA_SUCCESS;
}

/* The most that is live at once on the device while the nodes run. */
static uint64_t peak_of(const struct nodes *order, CUdevice device)
{
    int64_t level = (int64_t)reserves[device].live, peak = level;

    for (size_t i = 0; i < order->count; i++) {
        const struct operation *operation = &order->at[i]->operation;
        if (!operation->allocation || operation->allocation->device != device)
            continue;
        if (operation->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            level -= (int64_t)size_of(operation->allocation);
        else if (!operation->allocation->live)
            level += (int64_t)size_of(operation->allocation);
        peak = level > peak ? level : peak;
    }
    return (uint64_t)peak;
}

CUresult graph_memory_map(const struct nodes *order, bool auto_free, bool launch)
{
    for (size_t i = 0; launch && i < order->count; i++) {
        const struct operation *operation = &order->at[i]->operation;
        const struct allocation *allocation = operation->allocation;
        if (operation->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            REQUIRE(!allocation->live || auto_free);
        else if (allocation)
            REQUIRE(allocation->live || allocation->freed_in == allocation->owner);
    }
    for (CUdevice device = 0; !device_check(device); device++)
        TRY(reserve(device, peak_of(order, device)));
    for (size_t i = 0; launch && i < order->count; i++) {
        const struct operation *operation = &order->at[i]->operation;
        if (operation->allocation)
            set_live(operation->allocation, operation->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    }
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGraphMemTrim, , 11040, NEEDS_INIT, (CUdevice device), (device))
{
    TRY(device_check(device));
    struct reserve *own = &reserves[device];
    uint64_t keep = round_up(own->live, POOL_STEP);
    capacity_return(device, own->reserved - keep);
    own->reserved = keep;
    graph_memory_collect();
    return CUDA_SUCCESS;
}

/* Memory counts as used for as long as it stays mapped for a graph, which is until a trim. */
ENTRY(cuDeviceGetGraphMemAttribute, , 11040, NEEDS_INIT | READS,
      (CUdevice device, CUgraphMem_attribute attribute, void *value), (device, attribute, value))
{
    TRY(device_check(device));
    REQUIRE(attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    bool high = attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ||
                attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
    return GIVE((cuuint64_t *)value,
                high ? reserves[device].reserved_high : reserves[device].reserved);
}

ENTRY(cuDeviceSetGraphMemAttribute, , 11040, NEEDS_INIT,
      (CUdevice device, CUgraphMem_attribute attribute, void *value), (device, attribute, value))
{
    TRY(device_check(device));
    REQUIRE(value && !*(cuuint64_t *)value &&
            (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ||
             attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH));
    reserves[device].reserved_high = reserves[device].reserved;
    return CUDA_SUCCESS;
}
