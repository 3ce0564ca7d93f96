/* The driver's own stream-ordered allocator. A pool is an account: it never fragments. What a
 * stream frees, that stream can have again at once, and others when the free has run. */
#include <stdlib.h>

#include "sim/driver/objects.h"

#define COST_WARM_CALL 400
#define COST_GROW_PER_MIB 19000
#define COST_SHRINK_PER_MIB 9500

/* The frees that one stream has queued. */
struct queued {
    uint64_t bytes, reusable;
};

struct CUmemPoolHandle_st {
    CUdevice device;
    struct map queued; /* by the id of their stream */
    uint64_t held;     /* the sum of what is reusable in those */
    uint64_t used, reserved, used_high, reserved_high, threshold;
    int reuse[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD]; /* the three policies, which change nothing */
    uint8_t access[SIM_MAX_DEVICES];
    bool destroyed;
    CUmemoryPool next;
};

struct free_work {
    struct work work;
    CUdeviceptr address;
    uint64_t id;
    CUmemoryPool pool;
    uint64_t stream_id, bytes;
};

static CUmemoryPool pools;
static CUmemoryPool defaults[SIM_MAX_DEVICES], currents[SIM_MAX_DEVICES];

static CUmemoryPool pool_new(CUdevice device)
{
    CUmemoryPool pool = handle_add(HANDLE_POOL, zeroed(sizeof(*pool)));

    pool->device = device;
    pool->access[device] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    for (size_t i = 0; i < SIM_COUNT(pool->reuse); i++)
        pool->reuse[i] = 1;
    pool->next = pools;
    return pools = pool;
}

static void trim(CUmemoryPool pool, uint64_t keep)
{
    if (keep >= pool->reserved)
        return;
    keep = round_up(keep > pool->used + pool->held ? keep : pool->used + pool->held, POOL_STEP);
    if (keep < pool->reserved) {
        capacity_return(pool->device, pool->reserved - keep);
        charge(cost_to_unmap(pool->reserved - keep) +
               (pool->reserved - keep) / MIB * COST_SHRINK_PER_MIB);
        pool->reserved = keep;
    }
}

void pools_release_surplus(void)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        trim(pool, pool->threshold);
}

static void finish_frees(void *object, void *unused)
{
    CUstream stream = object;

    (void)unused;
    work_finish((struct mark){stream, stream->last_free});
}

static void give_way(void)
{
    handle_each(HANDLE_STREAM, finish_frees, NULL);
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        trim(pool, 0);
}

bool pools_take_capacity(CUdevice device, uint64_t bytes)
{
    if (capacity_take(device, bytes))
        return true;
    if (settings.pools_yield)
        give_way();
    return capacity_take(device, bytes);
}

static bool make_room(CUmemoryPool pool, uint64_t bytes, uint64_t step)
{
    bytes += pool->held;
    if (pool->used + bytes <= pool->reserved)
        return true;
    uint64_t growth = round_up(pool->used + bytes - pool->reserved, step);
    if (!capacity_take(pool->device, growth))
        return false;
    pool->reserved += growth;
    if (pool->reserved > pool->reserved_high)
        pool->reserved_high = pool->reserved;
    charge(cost_to_map(growth) + growth / MIB * COST_GROW_PER_MIB);
    return true;
}

CUresult pool_take(CUmemoryPool pool, struct allocation *allocation)
{
    uint64_t bytes = round_up(allocation->bytes, 512);

    if (!make_room(pool, bytes, POOL_STEP)) {
        give_way();
        if (!make_room(pool, bytes, LARGE_STEP))
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pool->used += bytes;
    if (pool->used > pool->used_high)
        pool->used_high = pool->used;
    allocation->pool = pool;
    allocation->device = pool->device;
    allocation->taken = bytes;
    return CUDA_SUCCESS;
}

void pool_return(struct allocation *allocation)
{
    allocation->pool->used -= allocation->taken;
    allocation->taken = 0;
    if (allocation->pool->destroyed)
        trim(allocation->pool, 0);
}

ENTRY(cuDeviceGetDefaultMemPool, , 11020, NEEDS_INIT, (CUmemoryPool * pool, CUdevice device),
      (pool, device))
{
    TRY(device_check(device));
    if (!defaults[device])
        defaults[device] = pool_new(device);
    return GIVE(pool, defaults[device]);
}

ENTRY(cuDeviceGetMemPool, , 11020, NEEDS_INIT, (CUmemoryPool * pool, CUdevice device),
      (pool, device))
{
    TRY(run_cuDeviceGetDefaultMemPool(pool, device));
    return currents[device] ? GIVE(pool, currents[device]) : CUDA_SUCCESS;
}

ENTRY(cuDeviceSetMemPool, , 11020, NEEDS_INIT, (CUdevice device, CUmemoryPool pool), (device, pool))
{
    REQUIRE(!handle_check(HANDLE_POOL, pool) && pool->device == device);
    currents[device] = pool;
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolCreate, , 11020, NEEDS_INIT, (CUmemoryPool * pool, const CUmemPoolProps *properties),
      (pool, properties))
{
    REQUIRE(properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(!device_check(properties->location.id));
    return GIVE(pool, pool_new(properties->location.id));
}

/* What was allocated from it stays valid until it is freed. */
ENTRY(cuMemPoolDestroy, , 11020, NEEDS_INIT, (CUmemoryPool pool), (pool))
{
    REQUIRE(!handle_check(HANDLE_POOL, pool) && pool != defaults[pool->device]);
    handle_remove(HANDLE_POOL, pool);
    if (currents[pool->device] == pool)
        currents[pool->device] = NULL;
    pool->destroyed = true;
    trim(pool, 0);
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolTrimTo, , 11020, NEEDS_INIT, (CUmemoryPool pool, size_t keep), (pool, keep))
{
    REQUIRE(!handle_check(HANDLE_POOL, pool));
    trim(pool, keep);
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolSetAttribute, , 11020, NEEDS_INIT | UNSAFE_IN_CAPTURE,
      (CUmemoryPool pool, CUmemPool_attribute attribute, void *value), (pool, attribute, value))
{
    REQUIRE(!handle_check(HANDLE_POOL, pool) && value);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
        pool->reuse[attribute] = *(int *)value;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        pool->threshold = *(cuuint64_t *)value;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        REQUIRE(!*(cuuint64_t *)value);
        pool->reserved_high = pool->reserved;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        REQUIRE(!*(cuuint64_t *)value);
        pool->used_high = pool->used;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

ENTRY(cuMemPoolGetAttribute, , 11020, NEEDS_INIT | READS | UNSAFE_IN_CAPTURE,
      (CUmemoryPool pool, CUmemPool_attribute attribute, void *value), (pool, attribute, value))
{
    cuuint64_t *bytes = value;

    REQUIRE(!handle_check(HANDLE_POOL, pool));
    switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
        return GIVE((int *)value, pool->reuse[attribute]);
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return GIVE(bytes, pool->threshold);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return GIVE(bytes, pool->reserved);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return GIVE(bytes, pool->reserved_high);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return GIVE(bytes, pool->used);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return GIVE(bytes, pool->used_high);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

/* Access is remembered and not enforced. A pool's own device cannot give it up. */
ENTRY(cuMemPoolSetAccess, , 11020, NEEDS_INIT,
      (CUmemoryPool pool, const CUmemAccessDesc *grants, size_t count), (pool, grants, count))
{
    REQUIRE(!handle_check(HANDLE_POOL, pool) && (grants || !count));
    for (const CUmemAccessDesc *grant = grants; count--; grant++) {
        REQUIRE(grant->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
        TRY(device_check(grant->location.id));
        if (grant->location.id == pool->device &&
            grant->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
            return CUDA_ERROR_INVALID_DEVICE;
        pool->access[grant->location.id] = (uint8_t)grant->flags;
    }
    return CUDA_SUCCESS;
}

ENTRY(cuMemPoolGetAccess, , 11020, NEEDS_INIT | READS,
      (CUmemAccess_flags * flags, CUmemoryPool pool, CUmemLocation *location),
      (flags, pool, location))
{
    REQUIRE(!handle_check(HANDLE_POOL, pool) && location &&
            location->type == CU_MEM_LOCATION_TYPE_DEVICE);
    TRY(device_check(location->id));
    return GIVE(flags, pool->access[location->id]);
}

static CUresult capture_allocation(CUdeviceptr *address, size_t bytes, CUdevice device,
                                   CUstream stream)
{
    CUgraphNodeParams node = {
        CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        .alloc = {.poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}},
                  .bytesize = bytes}};

    TRY(capture_add_node(stream, &node));
    return GIVE(address, node.alloc.dptr);
}

static void release_queued(CUmemoryPool pool, struct queued *queued, uint64_t bytes)
{
    bytes = bytes < queued->reusable ? bytes : queued->reusable;
    queued->reusable -= bytes;
    pool->held -= bytes;
}

static void reuse(CUmemoryPool pool, CUstream stream, uint64_t bytes)
{
    struct queued *queued = map_get(&pool->queued, stream->id);

    if (queued)
        release_queued(pool, queued, bytes);
}

STREAM_ENTRY(cuMemAllocFromPoolAsync, , _ptsz, 11020, NEEDS_INIT | ALLOCATES,
             (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
             (address, bytes, pool, stream))
{
    struct allocation *allocation;

    REQUIRE(address && !handle_check(HANDLE_POOL, pool));
    TRY(stream_use(&stream));
    *address = 0;
    if (!bytes)
        return CUDA_SUCCESS;
    if (stream->capture)
        return capture_allocation(address, bytes, pool->device, stream);
    reuse(pool, stream, round_up(bytes, 512));
    TRY(allocation_new(&allocation, FAMILY_POOLED, bytes, pool));
    charge(COST_WARM_CALL);
    *address = allocation->address;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemAllocAsync, , _ptsz, 11020, NEEDS_INIT | ALLOCATES,
             (CUdeviceptr * address, size_t bytes, CUstream stream), (address, bytes, stream))
{
    CUmemoryPool pool;

    TRY(stream_find(&stream));
    TRY(run_cuDeviceGetMemPool(&pool, stream->context->device));
    return run_cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}

static CUresult run_free(struct work *work)
{
    const struct free_work *pending = (struct free_work *)work;
    struct allocation *allocation = allocation_holding(pending->address);
    CUmemoryPool pool = pending->pool;

    if (pool) {
        struct queued *queued = map_get(&pool->queued, pending->stream_id);
        queued->bytes -= pending->bytes;
        if (queued->reusable > queued->bytes)
            release_queued(pool, queued, queued->reusable - queued->bytes);
        if (!queued->bytes)
            free(map_remove(&pool->queued, pending->stream_id));
    }
    if (allocation && allocation->id == pending->id)
        allocation_release(allocation);
    return CUDA_SUCCESS;
}

static CUresult queue_free(struct allocation *allocation, CUstream stream)
{
    struct free_work *pending = work_new(sizeof(*pending), run_free);
    CUmemoryPool pool = allocation->pool;

    *pending = (struct free_work){pending->work, allocation->address, allocation->id,
                                  pool,          stream->id,          allocation->taken};
    if (pool) {
        struct queued *queued = map_get(&pool->queued, stream->id);
        if (!queued)
            table_put(&pool->queued, stream->id, queued = zeroed(sizeof(*queued)));
        queued->bytes += allocation->taken;
        queued->reusable += allocation->taken;
        pool->held += allocation->taken;
        pool_return(allocation);
    }
    allocation->freeing = true;
    TRY(work_submit(stream, &pending->work));
    stream->last_free = stream->submitted;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemFreeAsync, , _ptsz, 11020, NEEDS_INIT, (CUdeviceptr address, CUstream stream),
             (address, stream))
{
    TRY(stream_use(&stream));
    if (!address)
        return CUDA_SUCCESS;
    if (stream->capture)
        return capture_add_node(
            stream, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}});
    work_begin(stream);
    struct allocation *allocation = allocation_at(address);
    REQUIRE(allocation && allocation->family <= FAMILY_GRAPH &&
            allocation->family != FAMILY_MANAGED);
    charge(COST_WARM_CALL);
    if (allocation->family == FAMILY_GRAPH)
        return graph_allocation_free(allocation);
    if (stream->first)
        return queue_free(allocation, stream);
    allocation_release(allocation);
    return CUDA_SUCCESS;
}
