/* The one place where every call that queues work on a device describes itself, before the driver
 * hears of it and after. The rows are in rows/copies.h, rows/launches.h and rows/graphs.h.
 *
 * Observers run in the program's thread, inside the hook, with no lock held. What they are given is
 * valid only during the call, and the driver has not checked it yet: any address may be junk. */
#ifndef GPUHEAP_HOOKS_WORK_H
#define GPUHEAP_HOOKS_WORK_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum work_kind {
    WORK_COPY,          /* reads `from` and writes `to` */
    WORK_FILL,          /* writes `to` */
    WORK_KERNEL,        /* see arguments.h */
    WORK_GRAPH,         /* may hold work of any kind */
    WORK_HOST_FUNCTION, /* the driver will call the program back */
    WORK_VALUE,         /* waits for a word at `from`, or stores `value` at `to` */
    WORK_MIGRATE,       /* prefetches, discards or attaches the managed memory at `from` */
    WORK_EXTERNAL,      /* a semaphore or a resource that is shared with a graphics API */
    WORK_ORDER,         /* records an event, or has a stream wait for one */
    WORK_MEMORY,        /* allocates, frees or uploads in a stream's order */
    WORK_UNKNOWN,       /* may touch memory that is not described */
    WORK_KINDS
};

#define WORK_ALL ((1U << WORK_KINDS) - 1)

/* Where the call says that a range is. Managed or mapped memory can be passed as any of them. */
enum work_space {
    SPACE_NONE,
    SPACE_DEVICE,
    SPACE_HOST,
    SPACE_UNIFIED, /* either: the address decides */
    SPACE_ARRAY,   /* `address` is a CUarray */
};

struct work_range {
    uint64_t address;
    uint64_t bytes; /* from its first byte to its last; at least 1 where the size is not known */
    enum work_space space;
    bool whole; /* every one of those bytes is touched, where a pitched copy skips some */
};

struct work {
    enum work_kind kind;
    bool async;      /* the call's ...Async form, or one that has no other */
    CUstream stream; /* never 0, but CU_STREAM_LEGACY or CU_STREAM_PER_THREAD */
    struct work_range from, to;
    uint64_t value;
    CUfunction function; /* or a CUkernel */
    void **values, **extra;
    CUgraphExec graph;
};

/* A batch is heard piece by piece: `before` for each, the driver's call, and `after` for each. */
struct work_observer {
    unsigned kinds; /* a bit for each enum work_kind that it wants, or WORK_ALL */
    void (*before)(const struct work *work);                 /* or NULL */
    void (*after)(const struct work *work, CUresult result); /* or NULL */
    struct work_observer *next;                              /* for work.c */
};

/* For the rest of the process. Call it as the session starts, before any context exists. */
void work_subscribe(struct work_observer *observer);

/* Set once the program has made a call that may queue work and that has no hook. */
extern atomic_bool work_unseen;

/* The rest is for the hooks. */

/* One call of the program. A batch has `piece`, which fills in a copy of `work` from the lists. */
struct work_call {
    struct work work;
    void (*piece)(const struct work_call *call, size_t index, struct work *work);
    size_t count;
    const void *lists[3];
};

extern atomic_uint work_wanted;

void work_before(const struct work_call *call);
void work_after(const struct work_call *call, CUresult result);

/* A body for the table: BODY, with the work described around it. `described` is an expression that
 * fills in `queued`, and is not evaluated unless somebody observes that kind. */
#define WORK_AND(call, KIND, is_async, its_stream, described, BODY, ...)                         \
    struct work_call queued;                                                                     \
    bool observed = atomic_load_explicit(&work_wanted, memory_order_acquire) >> WORK_##KIND & 1; \
    if (observed) {                                                                              \
        work_describe(&queued, WORK_##KIND, is_async, NAMED(its_stream));                        \
        described;                                                                               \
        work_before(&queued);                                                                    \
    }                                                                                            \
    BODY(call, __VA_ARGS__);                                                                     \
    if (observed)                                                                                \
    work_after(&queued, result)

#define WORK(call, KIND, stream, described) WORK_AND(call, KIND, true, stream, described, WATCH, )
#define FILL(call, described) WORK_AND(call, FILL, false, (CUstream)NULL, described, WATCH, )
#define COPY(call, described) WORK_AND(call, COPY, false, (CUstream)NULL, described, WATCH, )
#define COPY_ASYNC(call, stream, described) WORK(call, COPY, stream, described)

/* The pool must hear of a copy, which can cross from one context to another. */
#define WORK_AND_IS_VITAL true
#define WORK_IS_VITAL false
#define FILL_IS_VITAL false
#define COPY_IS_VITAL true
#define COPY_ASYNC_IS_VITAL true

void work_describe(struct work_call *call, enum work_kind kind, bool async, CUstream stream);

#endif
