/* The `arena` pool: one range of addresses for each context, with chunks of memory mapped into it.
 *
 * The range is tiled by *spans*, which are struct block: in use, idle, or holes with nothing
 * mapped. Spans and chunks have unrelated edges. A request takes the best idle span. Failing that
 * it maps more into a hole: new chunks up to a budget, and past it idle chunks from elsewhere.
 *
 * The rules of core.h hold. */
#ifndef GPUHEAP_POOL_ARENA_ARENA_H
#define GPUHEAP_POOL_ARENA_ARENA_H

#include "pool/core.h"

struct chunk {
    uint64_t address;
    uint64_t size;
    uint64_t handle;
    uint64_t event;         /* its driver_alloc */
    uint64_t first_address; /* as in that event */
};

struct arena {
    struct block whole; /* the range, of size 0 if there is none; the model for its spans */
    struct block *lists[BLOCK_HOLE + 1]; /* the idle spans by state, and the holes */
    struct block *lowest; /* splits and joins keep the lower node, so this stays the first */
    struct block *spare;  /* through `higher` */
    struct address_tree by_range; /* the spans in use, if `ranged` */
    bool ranged; /* few programs ask about the inside of a block, so this waits for the first */
    uint64_t granule;
    bool refused; /* the device has no virtual memory */

    /* Only the thread that has set `busy` changes these or the holes. */
    bool busy;
    bool may_wait, has_asked; /* for arena_may_wait() */
    struct chunk *chunks;     /* those that are mapped, by address */
    size_t chunk_count, chunk_room;
    uint64_t largest_chunk;
    uint64_t peers;       /* the devices that have been offered access, by bit */
    uint64_t unreachable; /* those that cannot have it */

    struct shelf shelf;
};

/* Calls the mapper without the lock, tied to the task's events. It is several statements. */
#define CALL_MAPPER(task, result, request)           \
    backend_enter(task);                             \
    result = (task)->pool->backend->mapper->request; \
    backend_leave(task)

/* spans.c: bookkeeping alone. */

/* From idle or a hole to BLOCK_MOVING, and back. They merge nothing. */
void span_leave(struct block *span);
void span_enter(struct block *span, enum block_state state);

/* Makes sure that there are nodes for the next cut, or two splits. False without host memory. */
bool span_stock(struct arena *arena);

/* Takes a part out of an idle span or a hole, and returns it BLOCK_MOVING. */
struct block *span_cut(struct block *span, uint64_t address, uint64_t size);

/* Leaves `size` bytes in a moving span, and returns the rest as another. */
struct block *span_split(struct block *span, uint64_t size);

/* Joins the next span to this one. Both are BLOCK_MOVING. */
void span_join(struct block *span);

/* Makes a moving span idle or a hole, and merges it with those of its neighbours that allow it. */
void span_put(struct block *span, enum block_state state);

struct block *span_best_fit(const struct arena *arena, uint64_t size, enum pool_order order);

/* Cuts this size from the best fit, and returns it BLOCK_MOVING; or NULL. */
struct block *span_take_fit(struct arena *arena, uint64_t size, enum pool_order order);

/* Enters a span in the pool's indexes before it is handed out, or is false without host memory. */
bool span_index(struct pool *pool, struct block *span);
void span_unindex(struct pool *pool, struct block *span);

/* The span in use that contains an address of the arena, or NULL. */
struct block *span_containing(struct arena *arena, uint64_t address);
void span_forget_ranges(struct arena *arena);

/* ready.c: learning that idle spans are ready. Call these inside device_enter(). */

/* Asks about fences, oldest first: all of them, or until one is not complete. */
void ready_ask_fences(const struct task *task, bool all);

/* Asks about the library's stream. */
void ready_ask_stream(const struct task *task);

/* Waits for the context, unless all is ready. */
void ready_wait(const struct task *task);

/* Whether that would free enough to be worth the wait. */
bool ready_wait_is_worthwhile(const struct arena *arena);

/* chunks.c */

struct event chunk_event(const struct arena *arena, const struct chunk *chunk,
                         enum event_kind kind);

/* The chunks that lie wholly in a span: the first, and their number. */
size_t chunks_within(const struct arena *arena, const struct block *span, size_t *first);

/* Whether there is a chunk that no work or block uses. */
bool chunk_is_idle(const struct arena *arena);

/* Unmaps such a chunk. False if there is none. */
bool chunk_take_idle(const struct task *task, struct chunk *chunk);

int chunk_create(const struct task *task, uint64_t size, struct chunk *chunk);
void chunk_release(const struct task *task, const struct chunk *chunk, enum event_reason reason);

/* Maps a chunk that is not mapped; on failure it releases the chunk. */
int chunk_map(const struct task *task, struct chunk *chunk, uint64_t address);

/* Unmaps and releases the chunks of a range. */
void chunks_drop(const struct task *task, uint64_t address, uint64_t size,
                 enum event_reason reason);

/* Lets other devices reach a mapped range. */
void chunks_grant_peers(const struct task *task, uint64_t address, uint64_t size, uint64_t devices);

/* grow.c */

/* Maps enough for a span of this size, and returns that span BLOCK_MOVING; or NULL. */
struct block *arena_grow(const struct task *task, uint64_t size, enum pool_order order);

/* arena.c */

/* Whether the thread that has made the arena busy may wait or unmap. It asks the device once. */
bool arena_may_wait(const struct task *task);

/* inspect.c: for the allocator's table. */

struct block *arena_find(struct pool *pool, uint64_t address);
void arena_each_idle(const struct context *context, void (*visit)(const struct block *, void *),
                     void *data);
int64_t arena_stranded(const struct pool *pool, const struct account *device);
const char *arena_check(struct pool *pool, const struct context *context, uint64_t *reserved);

#endif
