#include "hooks/cached.h"

#include "base/message.h"
#include "base/speed.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "hooks/auto_free.h"
#include "hooks/capture.h"
#include "hooks/ledger.h"
#include "hooks/lookup.h"
#include "hooks/session.h"
#include "hooks/spill.h"

/* The pool has already answered out-of-memory with a gc, so only faults are left to notice. */
static CUresult as_result(int status)
{
    if (status > 0 && status != POOL_OUT_OF_MEMORY)
        session_failed((CUresult)status);
    return status < 0 ? CUDA_ERROR_INVALID_VALUE : (CUresult)status;
}

static bool allocate(CUresult *result, struct pool_request *request, uint64_t *address)
{
    struct pool *pool;

    if (!request->bytes || !(request->context = session_context()) || !(pool = session_pool()))
        return false;
    int status = pool_alloc(pool, request, address);
    *result = as_result(status);
    if (status == POOL_NO_HOST_MEMORY)
        record_count_lost();
    return status != POOL_NO_HOST_MEMORY;
}

FAST_PATH bool cached_alloc(CUresult *result, CUdeviceptr *pointer, size_t bytes)
{
    struct pool_request request = {.bytes = bytes, .memory = MEMORY_DEVICE};
    uint64_t address;

    if (!pointer || !allocate(result, &request, &address))
        return false;
    if (!*result)
        *pointer = address;
    return true;
}

bool cached_alloc_pinned(CUresult *result, void **pointer, size_t bytes, unsigned flags)
{
    struct pool_request request = {.bytes = bytes, .memory = MEMORY_PINNED, .flags = flags};
    uint64_t address;

    if (!pointer || !allocate(result, &request, &address))
        return false;
    if (!*result)
        *pointer = (void *)(uintptr_t)address;
    return true;
}

bool cached_alloc_pitched(CUresult *result, CUdeviceptr *pointer, size_t *pitch, size_t width,
                          size_t height, unsigned element_bytes)
{
    struct pool_request request = {.memory = MEMORY_PITCHED};
    size_t known = options_of_process()->pool == POOL_OFF ? 0 : pitch_recall(width, element_bytes);
    uint64_t address;

    if (!pointer || !pitch || __builtin_mul_overflow(known, height, &request.bytes) ||
        !allocate(result, &request, &address))
        return false;
    if (!*result) {
        *pointer = address;
        *pitch = known;
    }
    return true;
}

static int forward_free(uint64_t address, void *stream)
{
    CUresult (*real)(CUdeviceptr) = lookup_next(HOOK_MemFree_v2);

    (void)stream;
    return (int)real(address);
}

static int forward_free_pinned(uint64_t address, void *stream)
{
    CUresult (*real)(void *) = lookup_next(HOOK_MemFreeHost);

    (void)stream;
    return (int)real((void *)(uintptr_t)address);
}

static int forward_free_async(uint64_t address, void *stream)
{
    CUresult (*real)(CUdeviceptr, CUstream) = lookup_next(HOOK_MemFreeAsync);

    return real ? (int)real(address, stream) : CUDA_ERROR_NOT_SUPPORTED;
}

/* Managed, pitched or stream-ordered memory, something that we never saw, or a mistake. */
SLOW_PATH static CUresult free_foreign(struct pool *pool, const struct pool_release *release)
{
    struct pool_block_info ours;

    /* Device memory freed as pinned, or the reverse: the driver must not get to free it. */
    if (pool_find(pool, release->address, &ours)) {
        ledger_note_bad_free(release->address, ours.memory);
        return CUDA_ERROR_INVALID_VALUE;
    }
    /* The driver frees stream-ordered memory at once, and an earlier free may have made that safe.
     */
    if (release->order == POOL_ORDER_HOST)
        owed_wait_pay();
    struct ledger_release noted = ledger_release(LIVE_ALLOCATIONS, release->address);
    noted.memory = release->pinned ? MEMORY_PINNED : MEMORY_DEVICE;
    return ledger_released(&noted, as_result(release->forward(release->address, release->stream)));
}

static bool give_back(CUresult *result, const struct pool_release *release)
{
    struct pool *pool = heap_made;

    if (!pool || !release->address)
        return false;
    int status = pool_free(pool, release);
    *result = status == POOL_UNKNOWN ? free_foreign(pool, release) : as_result(status);
    return true;
}

FAST_PATH bool cached_free(CUresult *result, CUdeviceptr pointer)
{
    bool waits = options_of_process()->free != FREE_ASYNC;

    return give_back(result,
                     &(struct pool_release){.address = pointer,
                                            .order = waits ? POOL_ORDER_HOST : POOL_ORDER_CONTEXT,
                                            .forward = forward_free,
                                            .owe_wait = auto_free_prepare()});
}

bool cached_free_pinned(CUresult *result, void *pointer)
{
    return give_back(result, &(struct pool_release){.address = (uintptr_t)pointer,
                                                    .pinned = true,
                                                    .forward = forward_free_pinned});
}

bool cached_free_async(CUresult *result, CUdeviceptr pointer, CUstream stream)
{
    struct pool *pool = heap_made;
    struct pool_block_info block;

    /* A graph may free only its own allocations. The driver says so, and cannot free a span. */
    if (pool && capture_active(stream) && pool_find(pool, pointer, &block) && block.in_arena)
        return false;
    return give_back(result, &(struct pool_release){.address = pointer,
                                                    .order = POOL_ORDER_STREAM,
                                                    .stream = stream,
                                                    .forward = forward_free_async});
}

/* Only a hook starts the session, so the library is preloaded if this finds a pool. */
static struct pool *pool_for_shortcut(void)
{
    return session_started && !record_active && !loader_inside ? heap_made : NULL;
}

FAST_PATH bool cached_alloc_at_once(CUdeviceptr *pointer, size_t bytes)
{
    struct pool *pool = pool_for_shortcut();
    struct pool_request request = {.bytes = bytes, .memory = MEMORY_DEVICE};
    uint64_t address;

    if (!pool || !pointer || !bytes || spill_has_deferred ||
        !(request.context = session_context()) || !pool_alloc_at_once(pool, &request, &address))
        return false;
    *pointer = address;
    return true;
}

/* The first free after any work has more to look at, and takes the long way. */
FAST_PATH bool cached_free_at_once(CUdeviceptr pointer)
{
    struct pool *pool = pool_for_shortcut();

    return pool && owed_wait_is_fresh() &&
           pool_free_at_once(
               pool, &(struct pool_release){.address = pointer, .owe_wait = owed_wait_decide});
}

bool cached_share(CUresult *result, CUdeviceptr pointer)
{
    struct pool *pool = heap_made;

    if (!pool || pool_mark_shared(pool, pointer))
        return false;
    MESSAGE_ONCE(
        "memory from --pool arena cannot be shared through IPC or dma-buf; use --pool blocks");
    *result = CUDA_ERROR_NOT_SUPPORTED;
    return true;
}

void cached_note_attribute(CUpointer_attribute attribute, CUdeviceptr pointer)
{
    struct pool *pool = heap_made;

    /* Both mean that a network card is about to register the block. */
    if (pool &&
        (attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS ||
         attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS) &&
        !pool_mark_shared(pool, pointer))
        MESSAGE_ONCE("memory from --pool arena cannot be registered for RDMA; use --pool blocks");
}

void cached_add_idle(size_t *available)
{
    struct pool *pool = heap_made;
    CUdevice device;

    if (!pool || !available || driver_get()->cuCtxGetDevice(&device))
        return;
    struct pool_usage usage = pool_usage(pool, device);
    *available += pool_releasable(pool, device);
    /* Another thread may have released some of them since the driver answered. */
    if (usage.capacity && *available > usage.capacity)
        *available = usage.capacity;
}
