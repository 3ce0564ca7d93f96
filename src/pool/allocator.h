/* What the pool's core needs from a way of keeping memory: blocks/ or arena/.
 *
 * The core owns the contexts, the blocks in use, the waits and the events. An allocator owns the
 * idle memory, and the calls that take memory from the back end and return it. Each function here
 * is called with the pool's lock held, and those that take a task may drop it (core.h). */
#ifndef GPUHEAP_POOL_ALLOCATOR_H
#define GPUHEAP_POOL_ALLOCATOR_H

#include "pool/account.h"
#include "pool/pool.h"

/* One call into the pool, at work in one context. */
struct task {
    struct pool *pool;
    struct pool_call *call;
    struct context *context;
};

/* A request, and what became of it. */
struct demand {
    const struct pool_request *request;
    enum pool_order order; /* in place of the request's */
    bool may_cache;
    struct block *block; /* the result, BLOCK_MOVING, with its `need` set */
    bool hit;            /* no memory came from the back end for it */
};

/* A free of a block in use. */
struct freeing {
    const struct pool_release *release;
    struct block *block;
    enum pool_order order; /* in place of the release's */
    enum event_reason unlock_reason;
    uint8_t event_flags;
    bool waited;
    uint64_t waited_ns;
};

/* Idle memory is over a limit, perhaps because a block of `size` for `need` is about to be added.
 */
struct trimming {
    struct account *account;
    uint64_t size, need;
    const struct context *idle; /* one that is known to have no work, or NULL */
    uint64_t excess;            /* stop once `gc` has this many bytes */
    struct event gc;
};

/* What a gc takes. */
enum collect {
    COLLECT_DEVICE = 1,
    COLLECT_PINNED = 2,
    COLLECT_NO_WAIT = 4, /* only what needs no wait: a capture is under way */
};

/* From take(): this allocator cannot serve the request. It stays inside the pool. */
#define POOL_DECLINED (-101)

struct allocator {
    /* Whether it can serve such a request. NULL if it serves all. */
    bool (*serves)(const struct pool *pool, const struct context *context,
                   const struct pool_request *request);

    /* The fast path: an idle block that needs no call to the back end, as in `demand`; or NULL. */
    struct block *(*take_idle)(struct pool *pool, struct context *context,
                               const struct pool_request *request, enum pool_order order);

    /* A block by any means. */
    int (*take)(const struct task *task, struct demand *demand);

    /* Makes a BLOCK_MOVING block idle, at the end of its free. */
    void (*put)(struct pool *pool, struct block *block, enum block_state state);

    /* Frees a block in use to the back end. NULL if a block has no place to go but put(). */
    int (*give_back)(const struct task *task, struct freeing *freeing);

    /* Takes a block out of the pool's books, and leaves it BLOCK_MOVING: its memory is gone. */
    void (*remove)(struct pool *pool, struct block *block);

    /* The block that holds an address, in use or not; or NULL. */
    struct block *(*find)(struct pool *pool, uint64_t address);

    /* Releases the least useful idle memory of an account, while that holds nobody up. */
    void (*trim)(const struct task *task, struct trimming *trimming);

    /* Releases the idle memory of the task's context, and adds it to a gc event. */
    void (*collect)(const struct task *task, enum collect what, struct event *gc);

    /* The context has ended. `removed` lists this allocator's blocks that remove() has taken. */
    void (*close)(const struct task *task, struct block *removed);

    /* The idle bytes of a device that a gc would not give back to it. May be negative. */
    int64_t (*stranded)(const struct pool *pool, const struct account *device);

    /* Frees the bookkeeping alone. */
    void (*destroy)(struct pool *pool);

    /* The rest may be NULL. They are for memory that is not in `pool->by_address`. */

    /* The process has begun to use another device. */
    void (*add_device)(const struct task *task);

    /* Reports reservations, as pool_report_existing() does. */
    void (*report)(const struct task *task, uint64_t last_old_event);

    /* Calls `visit` for each idle block of a context. */
    void (*each_idle)(const struct context *context, void (*visit)(const struct block *, void *),
                      void *data);

    /* NULL or a broken invariant. It adds what the context has reserved to `*reserved`. */
    const char *(*check)(struct pool *pool, const struct context *context, uint64_t *reserved);
};

extern const struct allocator blocks_allocator, arena_allocator;

/* All of them, and NULL. */
#define ALLOCATOR_COUNT 2
extern const struct allocator *const pool_allocators[ALLOCATOR_COUNT + 1];

#define EACH_ALLOCATOR(at) \
    for (const struct allocator *const *(at) = pool_allocators; *(at); (at)++)

#endif
