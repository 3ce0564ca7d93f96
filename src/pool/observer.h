/* Who hears of what a pool does. As with the back end, the pool calls these with its lock given up,
 * so they may wait. It holds other threads off the block meanwhile, which keeps one block's events
 * in order, and it reports a free before the block can be reused. */
#ifndef GPUHEAP_POOL_OBSERVER_H
#define GPUHEAP_POOL_OBSERVER_H

#include <stdatomic.h>
#include <stddef.h>

#include "format/event.h"

/* The most events that end one block: an unlock, a free and a driver_free. */
#define POOL_ENDING_EVENTS 3

/* One call into the pool. The pool reads only `on`; the rest is the observer's. */
struct pool_call {
    uint64_t correlation;
    uint32_t stack;
    bool on;
};

struct pool_observer {
    /* While this is false, the observer hears only of the end of blocks that it saw begin. */
    const atomic_bool *active;
    struct pool_call (*begin)(void);

    /* Returns the id by which later events name this one, or 0. Ids rise. */
    uint64_t (*event)(const struct pool_call *call, const struct event *event);

    /* These bracket the back end's calls that take or return memory. */
    void (*enter_backend)(struct pool_call *call);
    void (*leave_backend)(const struct pool_call *call);

    /* These bracket the back end's free, which may be refused, or may let another thread have the
     * memory before it returns. `ns` is the driver_free's detail. The second returns false if the
     * free was refused but its events have been published: the pool then reports the block anew. */
    void *(*freeing)(const struct pool_call *call, const struct event *events, size_t count);
    bool (*freed)(void *token, bool refused, uint64_t ns);
};

#endif
