/* The driver's own stream-ordered allocator. A pool is an account: it never fragments. */
#include <stdlib.h>

#include "sim/driver/objects.h"

#define GROWTH_STEP (32 * MIB)
#define COST_WARM_CALL 400
#define COST_GROW 165400 /* to create, map and grant access */
#define COST_SHRINK 63000

struct CUmemPoolHandle_st {
    CUdevice device;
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
    keep = round_up(keep > pool->used ? keep : pool->used, LARGE_STEP);
    if (keep < pool->reserved) {
        capacity_return(pool->device, pool->reserved - keep);
        pool->reserved = keep;
        charge(COST_SHRINK);
    }
}

void pools_settle(void)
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
    if (pool->used + bytes <= pool->reserved)
        return true;
    uint64_t growth = round_up(pool->used + bytes - pool->reserved, step);
    if (!capacity_take(pool->device, growth))
        return false;
    pool->reserved += growth;
    if (pool->reserved > pool->reserved_high)
        pool->reserved_high = pool->reserved;
    charge(COST_GROW);
    return true;
}

CUresult pool_take(CUmemoryPool pool, struct allocation *allocation)
{
    uint64_t bytes = round_up(allocation->bytes, 512);

    if (!make_room(pool, bytes, GROWTH_STEP)) {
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

ENTRY(cuMemPoolSetAttribute, , 11020, NEEDS_INIT,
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

ENTRY(cuMemPoolGetAttribute, , 11020, NEEDS_INIT | READS,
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
    TRY(allocation_new(&allocation, FAMILY_POOLED, bytes, pool));
    charge(COST_WARM_CALL);
    allocation->of_graph = stream->capture;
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

    if (allocation && allocation->id == pending->id)
        allocation_release(allocation);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemFreeAsync, , _ptsz, 11020, NEEDS_INIT, (CUdeviceptr address, CUstream stream),
             (address, stream))
{
    TRY(stream_use(&stream));
    if (!address)
        return CUDA_SUCCESS;
    if (!stream->capture)
        work_end(stream);
    struct allocation *allocation = allocation_at(address);
    REQUIRE(allocation &&
            (allocation->family == FAMILY_POOLED || allocation->family == FAMILY_PLAIN));
    REQUIRE(!stream->capture || allocation->of_graph);
    charge(COST_WARM_CALL);
    allocation->freeing = true;
    if (stream->capture) {
        capture_keep(stream, allocation);
    } else if (!stream->first) {
        allocation_release(allocation);
    } else {
        struct free_work *pending = work_new(sizeof(*pending), run_free);
        pending->address = address;
        pending->id = allocation->id;
        TRY(work_submit(stream, &pending->work));
        stream->last_free = stream->submitted;
    }
    return CUDA_SUCCESS;
}
