/* The allocator. As `blocks`, every address that it hands out is one whole allocation of its back
 * end. As `arena`, device memory is cut from a range of virtual memory where it can be (arena.h).
 *
 * A block is *held* while its owner uses it, and *locked* while the user has pinned it; with either
 * flag it is neither reused nor collected. All calls are thread-safe and tell the observer their
 * events. They return POOL_OK, another pool_status, or a back end's own positive code. */
#ifndef GPUHEAP_POOL_POOL_H
#define GPUHEAP_POOL_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/options.h"
#include "format/event.h"
#include "pool/backend.h"
#include "pool/observer.h"

struct account;
struct pool;

/* What work a free comes after, or an allocation before. */
enum pool_order {
    /* The host's: a free waits for the device, and a new block is safe for any stream. */
    POOL_ORDER_HOST,
    /* The library's stream: nothing waits. Pinned memory takes this as POOL_ORDER_HOST. */
    POOL_ORDER_LIBRARY,
    /* The stream that the caller names. */
    POOL_ORDER_STREAM,
    /* For frees: all work queued so far in the block's context, without a wait on the host. */
    POOL_ORDER_CONTEXT,
};

struct pool_request {
    void *context;  /* the back end's handle; not NULL */
    uint64_t bytes; /* not 0 */
    enum event_memory
        memory;     /* MEMORY_DEVICE, MEMORY_PINNED, or MEMORY_PITCHED, which is device memory */
    unsigned flags; /* cuMemHostAlloc's, for pinned memory */
    enum pool_order order;
    void *stream;
};

struct pool_release {
    uint64_t address;
    bool pinned;  /* a block of the other kind is POOL_UNKNOWN */
    bool unlock;  /* clear the lock too, and accept a block that only its lock keeps */
    bool unguard; /* this is the free that pool_guard() was for */
    enum pool_order order;
    void *stream;
    /* If set, all but the start of one of this context's blocks is POOL_UNKNOWN, with no event. */
    void *context;
    /* If set, this is the program's own call, which frees a block that cannot be cached. */
    int (*forward)(uint64_t address, void *stream);
    /* If set, a POOL_ORDER_HOST free of cached device memory asks this before it waits, perhaps
     * twice. True means that the caller keeps the device's order itself and owes the wait, so the
     * block serves any later request at once. The pool still waits before it fills, unmaps or frees
     * it. It is not asked during a capture, under a fill, with peers, or when a trim is due. It
     * runs under the pool's spinlock, and may add to the flags of the free's event. */
    bool (*owe_wait)(void *context, uint8_t *event_flags);
};

struct pool_block_info {
    uint64_t address;
    uint64_t bytes; /* as last requested */
    uint64_t size;  /* as reserved */
    void *context;
    int device;
    enum event_memory memory;
    bool held;
    bool locked;
    bool in_arena;
};

/* A device's own memory: no pinned blocks, and nothing that the pool only records. */
struct pool_usage {
    uint64_t reserved_bytes, reserved_blocks; /* in use plus cached */
    uint64_t used_bytes, used_blocks;         /* held or locked, by reserved size */
    uint64_t capacity;                        /* 0 until the first allocation */
    uint64_t peak_used_bytes, peak_reserved_bytes;
    uint64_t hits, misses; /* requests served without the back end, and with it */
};

/* The pool reads `pool`, `cache_limit` and `fill` from the options now and in pool_configure().
 * The observer may be NULL. */
struct pool *pool_new(const struct pool_backend *backend, const struct pool_observer *observer,
                      const struct options *options);
void pool_configure(struct pool *pool, const struct options *options);

/* Frees the bookkeeping alone, with no call to the back end. */
void pool_destroy(struct pool *pool);

/* On out-of-memory it empties the cache and tries once more. */
int pool_alloc(struct pool *pool, const struct pool_request *request, uint64_t *address);

/* POOL_UNKNOWN for an address in no block. POOL_DOUBLE_FREE, POOL_INTERIOR and POOL_GUARDED change
 * nothing. */
int pool_free(struct pool *pool, const struct pool_release *release);

/* The fast paths of those two: a hit, or a free that needs neither a wait nor a fence, while nobody
 * observes. They hold the lock once, call neither the back end nor the observer, reach no
 * cancellation point and use little stack. False, with nothing changed, for any other call. */
bool pool_alloc_at_once(struct pool *pool, const struct pool_request *request, uint64_t *address);
bool pool_free_at_once(struct pool *pool, const struct pool_release *release);

/* Keeps the held block at `address` for arrays: a free without `unguard` is POOL_GUARDED. */
void pool_guard(struct pool *pool, uint64_t address);

/* For a trace that has just begun: emits the events that made each block what it is, as if they
 * happened now. Events with ids above `last_old_event` are in this trace, and are not repeated. */
void pool_report_existing(struct pool *pool, uint64_t last_old_event);

/* Sets or clears the lock of the block that starts at `address`: POOL_UNKNOWN if there is none in
 * use. Unlocking a block that is no longer held waits for its context, and then frees it. */
int pool_set_lock(struct pool *pool, uint64_t address, bool locked, enum event_reason reason);

/* Has the present lock of a block that its owner still holds, and no array, end with its free. */
void pool_end_lock_with_free(struct pool *pool, uint64_t address);

/* Returns the idle blocks of a device, or of all with -1, to the back end, after waiting for work
 * that may still use them. Pinned blocks count with their context's device. `released` may be NULL.
 */
int pool_gc(struct pool *pool, int device, enum event_reason reason, uint64_t *released);

/* Names the stream that POOL_ORDER_LIBRARY means in a context. */
int pool_set_library_stream(struct pool *pool, void *context, void *stream);

/* Describes the block, in use or cached, that contains `address`. What is not in use in an arena
 * reads as a cached block of size 0. */
bool pool_find(struct pool *pool, uint64_t address, struct pool_block_info *info);

struct pool_usage pool_usage(struct pool *pool, int device);

/* How many pinned blocks are held or locked. Takes no lock. */
uint64_t pool_pinned_in_use(const struct pool *pool);

/* How much of a device's cache a gc would return. */
uint64_t pool_releasable(struct pool *pool, int device);

/* The blocks that pool_usage() counts, by address, in an array to free(). */
int pool_list(struct pool *pool, int device, struct pool_block_info **blocks, size_t *count);

/* 0 for a context that the pool does not know. Otherwise a number that is new each time that the
 * context comes to life, so a change means that its streams, modules and blocks are gone. Takes no
 * lock. */
uint64_t pool_context_generation(struct pool *pool, void *context);

/* Where that number can be read for as long as the context lives. After that it holds another. */
const _Atomic uint64_t *pool_watch_generation(struct pool *pool, void *context);

/* Drops a destroyed context's blocks without freeing them, and releases its arena. */
void pool_forget_context(struct pool *pool, void *context);

/* Makes a context known before its first allocation: freeing pinned memory waits for all of them.
 */
int pool_add_context(struct pool *pool, void *context);

/* Stops caching in a context, as after a fault, until it is forgotten. */
void pool_bypass_context(struct pool *pool, void *context);

/* The same for a context that is never waited for, as a wait for another covers its work. */
void pool_add_green_context(struct pool *pool, void *context);

/* Work in `peer` may touch the memory of `owner`, so from now on its frees wait for both. */
void pool_add_peer(struct pool *pool, void *owner, void *peer);

/* Whether more than one context has been known. Takes no lock. */
bool pool_has_many_contexts(const struct pool *pool);

/* The block that contains `address` is known outside the process: it will really be freed. False
 * for an address in an arena, which cannot be shared. */
bool pool_mark_shared(struct pool *pool, uint64_t address);

/* Something else has taken memory on this context's device: restores the headroom, if the device is
 * idle. */
void pool_keep_headroom(struct pool *pool, void *context);

/* The same when it is known how much. This asks the device only if the headroom may be gone. */
void pool_note_taken(struct pool *pool, void *context, uint64_t bytes);

/* For a graph capture in this context. Until pool_resume(), the pool makes no call of its own
 * accord; nor, on this device, for a gc or for an arena's free, which goes into quarantine. The
 * host's allocations and other frees go straight through. Pausing waits for the calls that are
 * under way on this device alone, and then empties its cache if it is idle. Pauses nest. */
struct account *pool_pause(struct pool *pool, void *context);
void pool_resume(struct pool *pool, struct account *paused);

/* A pause of one device while this thread destroys a context there. That ends by itself, so another
 * thread's gc, or its retry on out-of-memory, waits for the end and is not skipped. */
struct account *pool_begin_teardown(struct pool *pool, void *context);
void pool_end_teardown(struct pool *pool, struct account *paused);

/* For tests: NULL, or the first invariant that does not hold. */
const char *pool_check(struct pool *pool);

#endif
