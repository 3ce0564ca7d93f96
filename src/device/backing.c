#include "device/backing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/lock_order.h"
#include "device/memory.h"

/* What the last array's release does. */
enum ending {
    END_NOTHING,  /* the memory is the user's */
    END_FREE,     /* the arrays hold the block */
    END_UNLOCK,   /* the user has unlocked a block that only its lock keeps */
    END_ALLOCATOR /* it goes back to the user's allocator */
};

struct backing {
    struct context *context;
    uint64_t address;
    bool in_pool; /* a whole block, whose lock is then the pool's */
    bool pinned;
    gpuheap_allocator allocator;

    /* Under the lock below. */
    size_t users;
    enum ending ending;
    bool other_streams;
    bool locked; /* outside the pool, and for END_ALLOCATOR, where it keeps a backing without users
                  */
};

/* Never held over a call that takes a stack. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map backings; /* by address */
atomic_bool backing_ever_made;

/* A backing from before a reset says nothing about what is at its address now. */
static struct backing *find(uint64_t address)
{
    struct backing *backing = map_get(&backings, address);

    return backing && !backing->context->ended ? backing : NULL;
}

/* Drops a backing from the table if nothing keeps it, and then returns true. */
static bool retire(struct backing *backing)
{
    if (backing->users || (backing->locked && backing->ending == END_ALLOCATOR))
        return false;
    if (map_get(&backings, backing->address) == backing)
        map_remove(&backings, backing->address);
    return true;
}

/* Does what the backing's ending says. A failure here is a fault of the device, which the next call
 * that waits for it reports. */
static void end(const struct backing *backing)
{
    const struct platform *platform = platform_get();
    bool alive = context_alive(backing->context);
    struct pool_release release = {
        .address = backing->address,
        .pinned = backing->pinned,
        .unguard = true,
        .order = backing->other_streams ? POOL_ORDER_HOST : POOL_ORDER_LIBRARY,
    };

    if (backing->ending == END_ALLOCATOR && backing->allocator.free) {
        if (alive)
            platform->backend->sync(backing->context);
        backing->allocator.free((void *)backing->address, backing->allocator.user);
    } else if (backing->ending == END_FREE && alive) {
        pool_free(platform->pool, &release);
    } else if (backing->ending == END_UNLOCK && alive) {
        pool_set_lock(platform->pool, backing->address, false, REASON_EXPLICIT);
    }
}

/* Adds a user to a copy of the model, or for borrowed memory to the backing that it already has. */
static gpuheap_status join(struct backing **backing, const struct backing *model)
{
    mutex_take(&lock, LOCK_BACKINGS);
    struct backing *found = model->ending == END_NOTHING ? find(model->address) : NULL;
    if (!found && (found = malloc(sizeof(*found)))) {
        *found = *model;
        atomic_store_explicit(&backing_ever_made, true, memory_order_relaxed);
        if (!map_put(&backings, found->address, found)) {
            free(found);
            found = NULL;
        }
    }
    if (found)
        found->users++;
    mutex_give(&lock, LOCK_BACKINGS);
    *backing = found;
    return found ? GPUHEAP_OK : FAIL_HOST_MEMORY();
}

/* Finds the pool's block under the user's memory, and checks that arrays may use it. `room` stays 0
 * if there is none. */
static gpuheap_status find_block(struct pool_block_info *block, uint64_t *room,
                                 const struct device *device, uint64_t address)
{
    if (!memory_find(block, address))
        return GPUHEAP_OK;
    if (!block->held && !block->locked)
        return FAIL(POINTER, "the memory at 0x%" PRIx64 " has been freed", address);
    if (block->memory != MEMORY_PINNED && block->device != device->ordinal)
        return memory_is_elsewhere(address, device);
    if (address >= block->address + block->bytes)
        return FAIL(LAYOUT, "the memory at 0x%" PRIx64 " is past the end of its block", address);
    *room = block->address + block->bytes - address;
    return GPUHEAP_OK;
}

gpuheap_status backing_new(struct backing **backing, uint64_t *room, struct context *context,
                           uint64_t bytes, const gpuheap_allocator *allocator)
{
    struct backing model = {.context = context, .in_pool = true, .ending = END_FREE};
    gpuheap_status status = GPUHEAP_OK;
    struct pool_block_info block;

    *room = allocator ? 0 : bytes;
    if (allocator) {
        model.allocator = *allocator;
        model.ending = END_ALLOCATOR;
        model.address = (uintptr_t)allocator->alloc(bytes, allocator->user);
        if (!model.address)
            return FAIL(OUT_OF_MEMORY, "the array's allocator failed to give %" PRIu64 " bytes",
                        bytes);
        status = find_block(&block, room, context->device, model.address);
        model.in_pool = *room && block.address == model.address;
    } else {
        TRY(memory_alloc(&model.address, context,
                         &(struct pool_request){.bytes = bytes, .order = POOL_ORDER_LIBRARY}));
        pool_guard(platform_get()->pool, model.address);
    }
    if (!status)
        status = join(backing, &model);
    if (status)
        end(&model);
    return status;
}

gpuheap_status backing_borrow(struct backing **backing, uint64_t *room, struct context *context,
                              uint64_t address)
{
    struct backing model = {.context = context, .address = address};
    struct pool_block_info block;

    *room = 0;
    TRY(find_block(&block, room, context->device, address));
    if (*room) {
        model.address = block.address;
        model.in_pool = true;
        model.pinned = block.memory == MEMORY_PINNED;
    }
    return join(backing, &model);
}

void backing_release(struct backing *backing)
{
    mutex_take(&lock, LOCK_BACKINGS);
    backing->users--;
    bool over = retire(backing);
    mutex_give(&lock, LOCK_BACKINGS);
    if (over) {
        end(backing);
        free(backing);
    }
}

uint64_t backing_address(const struct backing *backing)
{
    return backing->address;
}

bool backing_is_exclusive(const struct backing *backing)
{
    mutex_take(&lock, LOCK_BACKINGS);
    bool exclusive = backing->ending == END_FREE && backing->users == 1;
    mutex_give(&lock, LOCK_BACKINGS);
    return exclusive;
}

bool backing_is_locked(const struct backing *backing)
{
    struct pool_block_info block;

    mutex_take(&lock, LOCK_BACKINGS);
    bool locked = backing->locked;
    if (backing->in_pool)
        locked = backing->ending != END_UNLOCK &&
                 pool_find(platform_get()->pool, backing->address, &block) && block.locked;
    mutex_give(&lock, LOCK_BACKINGS);
    return locked;
}

gpuheap_status backing_set_lock(uint64_t address, bool locked, enum event_reason reason)
{
    struct pool_block_info block;
    bool in_block = memory_find(&block, address);
    bool tell_pool = true, over = false;
    int result = POOL_OK;

    mutex_take(&lock, LOCK_BACKINGS);
    struct backing *backing = find(address);
    if (backing) {
        bool orphan = backing->in_pool && in_block && !block.held;

        if (orphan && backing->ending != END_ALLOCATOR)
            backing->ending = locked ? END_NOTHING : END_UNLOCK;
        backing->locked = locked;
        tell_pool = backing->in_pool && backing->ending != END_UNLOCK;
        over = retire(backing);
    }
    mutex_give(&lock, LOCK_BACKINGS);

    if (tell_pool && in_block && block.address != address)
        result = POOL_INTERIOR;
    else if (tell_pool)
        result = pool_set_lock(platform_get()->pool, address, locked, reason);
    if (over) {
        end(backing);
        free(backing);
    }
    return memory_status(result, locked ? "lock" : "unlock", address);
}

bool backing_is_listed(uint64_t address)
{
    mutex_take(&lock, LOCK_BACKINGS);
    bool found = find(address);
    mutex_give(&lock, LOCK_BACKINGS);
    return found;
}

bool backing_put_off_free(gpuheap_status *status, uint64_t address, bool other_streams)
{
    struct pool_block_info block = {0};
    bool may_free = false;

    mutex_take(&lock, LOCK_BACKINGS);
    struct backing *backing = find(address);
    if (backing && backing->in_pool)
        pool_find(platform_get()->pool, address, &block);
    if (backing && backing->ending == END_NOTHING && !block.held && !block.locked)
        backing = NULL; /* not ours to free, which the pool will say */
    if (backing) {
        /* Of a block that the arrays own, the user has only the lock to give back. */
        may_free =
            backing->ending == END_NOTHING ||
            (backing->ending != END_UNLOCK && (backing->in_pool ? block.locked : backing->locked));
        if (backing->ending == END_NOTHING && block.held) {
            backing->ending = END_FREE;
            pool_guard(platform_get()->pool, address);
        }
        backing->other_streams |= may_free && other_streams;
    }
    mutex_give(&lock, LOCK_BACKINGS);

    if (may_free)
        *status = backing_set_lock(address, false, REASON_FREE);
    else if (backing)
        *status = FAIL(POINTER, "cannot free 0x%" PRIx64 ": it belongs to an array", address);
    return backing != NULL;
}
