/* The API's allocators. */
#include "device/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/lock_order.h"
#include "base/speed.h"
#include "device/backing.h"
#include "device/cuda_context.h"

static pthread_mutex_t host_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map host_blocks; /* so that a bad free is an error, not a crash */

static gpuheap_status check_size(uint64_t bytes)
{
    if (bytes > INT64_MAX)
        return FAIL(OVERFLOW, "cannot allocate %" PRIu64 " bytes: the size has overflowed", bytes);
    return GPUHEAP_OK;
}

SLOW_PATH static gpuheap_status alloc_failure(int result, const struct device *device,
                                              const struct pool_request *request)
{
    if (result < 0)
        return FAIL_HOST_MEMORY();
    if (result != POOL_OUT_OF_MEMORY)
        return cuda_status((CUresult)result, "allocate");
    if (request->memory == MEMORY_PINNED)
        return FAIL(OUT_OF_MEMORY, "out of memory: cannot pin %" PRIu64 " bytes", request->bytes);
    return FAIL(OUT_OF_MEMORY,
                "out of memory: cannot allocate %" PRIu64 " bytes on device %d, which has %" PRIu64
                ", with %" PRIu64 " held or locked",
                request->bytes, device->id, device->memory,
                pool_usage(platform_get()->pool, device->ordinal).used_bytes);
}

gpuheap_status memory_alloc(uint64_t *address, struct context *context,
                            struct pool_request *request)
{
    *address = 0;
    TRY(check_size(request->bytes));
    if (!request->bytes)
        return GPUHEAP_OK;
    request->context = context->handle;

    int result = pool_alloc(platform_get()->pool, request, address);
    return result ? alloc_failure(result, context->device, request) : GPUHEAP_OK;
}

bool memory_find(struct pool_block_info *info, uint64_t address)
{
    struct pool *pool = platform_get()->pool;

    if (!pool_find(pool, address, info))
        return false;

    struct device *device = device_with_ordinal(info->device);
    struct context *before = device ? device->context : NULL;
    return !before || device_peek(device) == before || pool_find(pool, address, info);
}

gpuheap_status memory_is_elsewhere(uint64_t address, const struct device *current)
{
    return FAIL(DEVICE, "the memory at 0x%" PRIx64 " is not on the current device, %d", address,
                current->id);
}

SLOW_PATH gpuheap_status memory_status(int result, const char *action, uint64_t address)
{
    const char *why;

    switch (result) {
    case POOL_UNKNOWN:
        why = "no such block is in use";
        break;
    case POOL_DOUBLE_FREE:
        why = "it has been freed already";
        break;
    case POOL_INTERIOR:
        why = "it is inside a block, not at its start";
        break;
    case POOL_GUARDED:
        why = "it belongs to an array";
        break;
    case POOL_NO_HOST_MEMORY:
        return FAIL_HOST_MEMORY();
    default:
        return cuda_status((CUresult)result, action);
    }
    return FAIL(POINTER, "cannot %s 0x%" PRIx64 ": %s", action, address, why);
}

static gpuheap_status alloc_on_current_device(void **ptr, struct pool_request *request)
{
    struct context *context;
    uint64_t address;

    TRY(device_open(&context, GPUHEAP_CURRENT_DEVICE));
    TRY(memory_alloc(&address, context, request));
    *ptr = (void *)address;
    return GPUHEAP_OK;
}

FAST_PATH gpuheap_status gpuheap_alloc_device(void **ptr, size_t bytes)
{
    REQUIRE(ptr);
    return alloc_on_current_device(
        ptr, &(struct pool_request){.bytes = bytes, .order = POOL_ORDER_LIBRARY});
}

FAST_PATH gpuheap_status gpuheap_alloc_device_async(void **ptr, size_t bytes, gpuheap_stream stream)
{
    REQUIRE(ptr);
    return alloc_on_current_device(
        ptr, &(struct pool_request){.bytes = bytes, .order = POOL_ORDER_STREAM, .stream = stream});
}

gpuheap_status gpuheap_alloc_pinned(void **ptr, size_t bytes)
{
    REQUIRE(ptr);
    return alloc_on_current_device(ptr, &(struct pool_request){.bytes = bytes,
                                                               .memory = MEMORY_PINNED,
                                                               .flags = CU_MEMHOSTALLOC_PORTABLE});
}

/* Whether a block's context has a library stream. A cudaMalloc block's may not. */
static bool has_library_stream(const struct pool_block_info *block)
{
    const struct device *device = device_with_ordinal(block->device);
    const struct context *context = device ? device->context : NULL;

    return context && context->handle == block->context;
}

SLOW_PATH static gpuheap_status free_any_block(struct pool_release release)
{
    struct pool_block_info block;
    gpuheap_status status;

    release.context = NULL;
    bool found = memory_find(&block, release.address);
    if (found && release.pinned != (block.memory == MEMORY_PINNED))
        return FAIL(POINTER, "cannot free %p: it is %s memory", (void *)release.address,
                    release.pinned ? "not pinned" : "pinned");
    if (backing_put_off_free(&status, release.address, release.order != POOL_ORDER_LIBRARY))
        return status;
    if (found && release.order == POOL_ORDER_LIBRARY && !has_library_stream(&block))
        release.order = POOL_ORDER_HOST;
    return memory_status(pool_free(platform_get()->pool, &release), "free", release.address);
}

/* Most blocks are of the current device and under no array, and need not be looked up twice. */
static gpuheap_status free_block(void *ptr, struct pool_release *release)
{
    int result = POOL_UNKNOWN;

    if (!ptr)
        return GPUHEAP_OK;
    if (!platform_get())
        TRY(gpuheap_init());
    release->address = (uintptr_t)ptr;
    release->unlock = true;

    const struct context *context = device_peek(device_last_used());
    if (context && !backing_exists(release->address)) {
        release->context = context->handle;
        result = pool_free(platform_get()->pool, release);
    }
    if (result == POOL_UNKNOWN)
        return free_any_block(*release);
    return result ? memory_status(result, "free", release->address) : GPUHEAP_OK;
}

FAST_PATH gpuheap_status gpuheap_free_device(void *ptr)
{
    return free_block(ptr, &(struct pool_release){.order = POOL_ORDER_LIBRARY});
}

FAST_PATH gpuheap_status gpuheap_free_device_async(void *ptr, gpuheap_stream stream)
{
    return free_block(ptr, &(struct pool_release){.order = POOL_ORDER_STREAM, .stream = stream});
}

gpuheap_status gpuheap_free_pinned(void *ptr)
{
    return free_block(ptr, &(struct pool_release){.pinned = true, .order = POOL_ORDER_HOST});
}

gpuheap_status gpuheap_alloc_host(void **ptr, size_t bytes)
{
    REQUIRE(ptr);
    TRY(check_size(bytes));

    void *block = bytes ? malloc(bytes) : NULL;
    mutex_take(&host_lock, LOCK_LEAF);
    bool made = !bytes || (block && map_put(&host_blocks, (uintptr_t)block, block));
    mutex_give(&host_lock, LOCK_LEAF);
    if (!made) {
        free(block);
        return FAIL(OUT_OF_MEMORY, "out of host memory: cannot allocate %zu bytes", bytes);
    }
    *ptr = block;
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_free_host(void *ptr)
{
    mutex_take(&host_lock, LOCK_LEAF);
    void *block = map_remove(&host_blocks, (uintptr_t)ptr);
    mutex_give(&host_lock, LOCK_LEAF);
    if (ptr && !block)
        return FAIL(POINTER, "cannot free %p: it is not host memory from gpuheap, or is freed",
                    ptr);
    free(block);
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_device_gc(void)
{
    struct device *device;

    TRY(device_find(&device, GPUHEAP_CURRENT_DEVICE));
    TRY(gpuheap_sync(device->id));

    int result = pool_gc(platform_get()->pool, device->ordinal, REASON_EXPLICIT, NULL);
    return result < 0 ? FAIL_HOST_MEMORY() : cuda_status((CUresult)result, "collect idle blocks");
}

gpuheap_status gpuheap_lock_pointer(void *ptr)
{
    REQUIRE(ptr);
    TRY(gpuheap_init());
    return backing_set_lock((uintptr_t)ptr, true, REASON_EXPLICIT);
}

gpuheap_status gpuheap_unlock_pointer(void *ptr)
{
    REQUIRE(ptr);
    TRY(gpuheap_init());
    return backing_set_lock((uintptr_t)ptr, false, REASON_EXPLICIT);
}

gpuheap_status gpuheap_unlock_on_free(void *ptr)
{
    struct pool_block_info block;

    TRY(gpuheap_init());
    if (memory_find(&block, (uintptr_t)ptr))
        pool_end_lock_with_free(platform_get()->pool, block.address);
    return GPUHEAP_OK;
}
