/* An event, as the program emits it and as a trace gives it back. The numbers are stored in traces:
 * add to the lists, and never renumber. */
#ifndef GPUHEAP_FORMAT_EVENT_H
#define GPUHEAP_FORMAT_EVENT_H

#include <stdbool.h>
#include <stdint.h>

/* Memory has three levels, and each piece names its parent. Totals never add two levels. */
enum event_level {
    LEVEL_NONE,
    LEVEL_RESERVATION,   /* what the driver made */
    LEVEL_ALLOCATION,    /* what the program asked for */
    LEVEL_SUBALLOCATION, /* what a framework's cache cut from an allocation: a tensor */
    LEVEL_LOCK,          /* no memory of its own: it keeps an allocation from being reused */
};

enum event_effect {
    EFFECT_NONE,
    EFFECT_OPENS,
    EFFECT_CLOSES, /* what the kind numbered one less opened */
};

/* What stays of old events when a trace reaches its size limit. Each device has a few marks: the
 * events at which each level peaked, and those named below. The state at a mark stays exact, and
 * events that do not stay are added to totals by period and stack. */
enum event_fold {
    FOLD_TOTAL,   /* never stays */
    FOLD_BLOCK,   /* the event that opens and the one that closes stay if open at a mark, or now */
    FOLD_FAILURE, /* the last of its kind is a mark, and stays */
    /* `bytes` is the present value of something that its kind, device, memory, reason and address
     * name together. The highest of its kind is a mark. The latest at each mark, and now, stays. */
    FOLD_STATE,
    FOLD_WITH_BLOCK, /* the latest few stay if the block that their ref names does */
    FOLD_ALWAYS,     /* stays; for what happens a few times in a run */
};

#define FOLD_MAX_WITH_BLOCK 64

/* The kinds of event: symbol, number, name, level, effect, the level of the event that `ref` names,
 * and how it folds. The writer, folding and the SQL views need nothing but this row. What the
 * fields mean:
 *
 *   kind           bytes           ref                  detail
 *   alloc          as requested    the driver_alloc     size of the block
 *   free           as requested    the alloc            nanoseconds spent waiting for the device
 *   lock, unlock   as requested    the alloc
 *   gc             released                             blocks released
 *   eval           of the outputs  number of outputs    number of nodes
 *   oom            as requested    device's capacity    bytes free on the device, after the gc
 *   driver_alloc   reserved                             nanoseconds in the driver
 *   driver_free    reserved        the driver_alloc
 *   bad_free
 *   copy           copied
 *   sample         in use on the device, by anyone      device's capacity
 *   suballoc       its block's     the alloc that holds enum event_framework
 *                                  its first byte
 *   subfree        its block's     the suballoc         enum event_framework
 *   framework_oom  as requested    bytes that the       enum event_framework
 *                                  framework reserves
 *   reserve        that the pool   its release          nanoseconds in the call that grew it
 *                  holds now       threshold
 *   estimate       of contexts or  how many contexts    in use on the device, by anyone, just
 *                  of code, now                         after its first context was made
 *   use, subuse    of dead writes  the block's alloc    the time that its reason names
 *                                  or suballoc
 *   step           none: the program marked the start of a step
 *
 * Every alloc sits on one driver_alloc, cached or not, except in an arena, where its ref is 0. A
 * ref is 0 where the event that it would name came before recording began. A framework_oom is a
 * failure that the framework passed on to its caller; an oom without one was retried. */
#define EVENT_KINDS(X)                                                        \
    X(ALLOC, 1, "alloc", ALLOCATION, OPENS, RESERVATION, BLOCK)               \
    X(FREE, 2, "free", ALLOCATION, CLOSES, ALLOCATION, BLOCK)                 \
    X(LOCK, 3, "lock", LOCK, OPENS, ALLOCATION, BLOCK)                        \
    X(UNLOCK, 4, "unlock", LOCK, CLOSES, ALLOCATION, BLOCK)                   \
    X(GC, 5, "gc", NONE, NONE, NONE, TOTAL)                                   \
    X(EVAL, 6, "eval", NONE, NONE, NONE, TOTAL)                               \
    X(OOM, 7, "oom", ALLOCATION, NONE, NONE, FAILURE)                         \
    X(DRIVER_ALLOC, 8, "driver_alloc", RESERVATION, OPENS, NONE, BLOCK)       \
    X(DRIVER_FREE, 9, "driver_free", RESERVATION, CLOSES, RESERVATION, BLOCK) \
    X(BAD_FREE, 10, "bad_free", NONE, NONE, NONE, TOTAL)                      \
    X(COPY, 11, "copy", NONE, NONE, NONE, TOTAL)                              \
    X(SAMPLE, 12, "sample", NONE, NONE, NONE, TOTAL)                          \
    X(SUBALLOC, 13, "suballoc", SUBALLOCATION, OPENS, ALLOCATION, BLOCK)      \
    X(SUBFREE, 14, "subfree", SUBALLOCATION, CLOSES, SUBALLOCATION, BLOCK)    \
    X(FRAMEWORK_OOM, 15, "framework_oom", SUBALLOCATION, NONE, NONE, FAILURE) \
    X(RESERVE, 16, "reserve", NONE, NONE, NONE, STATE)                        \
    X(ESTIMATE, 17, "estimate", NONE, NONE, NONE, STATE)                      \
    X(USE, 32, "use", NONE, NONE, ALLOCATION, WITH_BLOCK)                     \
    X(SUBUSE, 33, "subuse", NONE, NONE, SUBALLOCATION, WITH_BLOCK)            \
    X(STEP, 48, "step", NONE, NONE, NONE, TOTAL)

/* No context is taken to need more than this. What is in use beyond it is somebody else's. */
#define EVENT_LARGEST_CONTEXT (UINT64_C(3) << 29)

/* Whose cache cut a suballocation. */
#define EVENT_FRAMEWORKS(X)  \
    X(PYTORCH, 1, "pytorch") \
    X(CUPY, 2, "cupy")       \
    X(NVTX, 3, "nvtx") /* any cache that reports through NVTX's memory extension */

/* Only device, pitched and pinned memory is ever cached. An array's or a virtual allocation's
 * address is its handle. */
#define EVENT_MEMORIES(X)          \
    X(DEVICE, 0, "device")         \
    X(PINNED, 1, "pinned")         \
    X(MANAGED, 2, "managed")       \
    X(PITCHED, 3, "pitched")       \
    X(ARRAY, 4, "array")           \
    X(ASYNC, 5, "async")           \
    X(VIRTUAL, 6, "virtual")       \
    X(GRAPH, 7, "graph")           \
    X(REGISTERED, 8, "registered") \
    X(SPILLED, 9, "spilled")

#define EVENT_REASONS(X)                                                                         \
    X(NONE, 0, "")                                                                               \
    X(EXPLICIT, 1, "explicit")            /* gc, eval, lock, unlock: the program asked */        \
    X(OOM, 2, "out_of_memory")            /* gc: before a retry */                               \
    X(LIMIT, 3, "limit")                  /* gc: the cache's; oom: the user's */                 \
    X(HEADROOM, 4, "headroom")            /* gc: the device was nearly full */                   \
    X(CAPTURE, 5, "capture")              /* gc: a graph capture began */                        \
    X(CONTEXT, 6, "context")              /* free, unlock, driver_free: context destroyed */     \
    X(DOUBLE, 7, "double")                /* bad_free */                                         \
    X(INTERIOR, 8, "interior")            /* bad_free */                                         \
    X(UNKNOWN, 9, "unknown")              /* bad_free: no such block */                          \
    X(DEVICE_PTR, 10, "get_device_ptr")   /* eval, lock, copy */                                 \
    X(FREE, 11, "free")                   /* unlock: by free_device */                           \
    X(HOST_READ, 12, "host_read")         /* eval: a copy to the host, or printing */            \
    X(LOCK, 13, "lock")                   /* eval: the array was locked */                       \
    X(DEPTH, 14, "depth")                 /* eval: the expression grew too deep */               \
    X(ARGUMENTS, 15, "arguments")         /* eval: too many kernel arguments */                  \
    X(MEMORY, 16, "memory")               /* eval: it kept too much memory alive */              \
    X(VIEW, 17, "view")                   /* eval: another array needed its buffer */            \
    X(ARRAY, 18, "array")                 /* bad_free: the block is an array's */                \
    X(MODULE, 20, "module")               /* estimate */                                         \
    X(NEVER_USED, 40, "never_used")       /* use */                                              \
    X(FIRST_USE, 41, "first_use")         /* use: begins an account that replaces any earlier */ \
    X(LAST_USE, 42, "last_use")           /* use: ends it */                                     \
    X(GAP_START, 43, "gap_start")         /* use: the one before an idle time */                 \
    X(GAP_END, 44, "gap_end")             /* use: the one after it */                            \
    X(DEAD_WRITE, 45, "dead_write")       /* use: all written over before any read */            \
    X(OVERWRITE, 46, "overwrite")         /* use: what did that */                               \
    X(SECOND_USE, 47, "second_use")       /* use: given beside a dead write */                   \
    X(IN_MEMORY, 48, "in_memory")         /* use: escaped, as an address in data */              \
    X(IN_TENSOR_MAP, 49, "in_tensor_map") /* use: escaped */                                     \
    X(IN_TEXTURE, 50, "in_texture")       /* use: escaped, also to a surface */                  \
    X(IN_GRAPH, 51, "in_graph")           /* use: escaped, to a graph that cannot be read */     \
    X(SHARED, 52, "shared")               /* use: escaped, by IPC, RDMA or multicast */          \
    X(UNSEEN_WORK, 53, "unseen_work")     /* use: escaped, to work that cannot be read */        \
    X(CYCLE, 60, "cycle_collector")       /* subfree: by Python's cycle collector */             \
    X(EXIT, 61, "exit")                   /* subfree: the interpreter is shutting down */

enum event_kind {
#define X(symbol, number, ...) EVENT_##symbol = (number),
    EVENT_KINDS(X)
#undef X
};

enum event_framework {
#define X(symbol, number, name) FRAMEWORK_##symbol = (number),
    EVENT_FRAMEWORKS(X)
#undef X
};

enum event_memory {
#define X(symbol, number, name) MEMORY_##symbol = (number),
    EVENT_MEMORIES(X)
#undef X
};

enum event_reason {
#define X(symbol, number, name) REASON_##symbol = (number),
    EVENT_REASONS(X)
#undef X
};

enum event_flag {
    EVENT_CACHE_HIT = 1,       /* alloc: the driver was not called */
    EVENT_STILL_LOCKED = 2,    /* free: the block stays out of the cache until it is unlocked */
    EVENT_COMPILED = 4,        /* eval: its kernel was in neither cache */
    EVENT_ARENA = 8,           /* alloc: cut from an arena; driver_alloc: a chunk of one */
    EVENT_GRAD_MODE = 16,      /* suballoc: autograd was recording */
    EVENT_WAIT_NEEDLESS = 128, /* free: `--free auto` did not wait in it, or would not have */
};

struct event {
    uint64_t id;      /* from 1, rising, in the order that things happened; holes are lost events */
    uint64_t time_ns; /* since recording began; never falls as id rises */
    uint64_t address;
    uint64_t bytes;
    uint64_t ref;
    uint64_t detail;
    uint64_t correlation; /* 0, or the external id that CUPTI saw around the driver calls */
    uint32_t thread;      /* the kernel's thread id */
    uint32_t stack;       /* 0 when there is none */
    int32_t device;       /* the CUDA ordinal; for pinned memory, that of the owning context */
    uint8_t kind;
    uint8_t memory;
    uint8_t reason;
    uint8_t flags;
};

struct event_kind_info {
    const char *name; /* NULL for a number that this release does not know */
    enum event_level level;
    enum event_effect effect;
    enum event_level ref;
    enum event_fold fold;
};

/* By the number of the kind. */
extern const struct event_kind_info event_kinds[UINT8_MAX + 1];

/* Whether this release knows the event's kind, memory and reason. */
bool event_is_known(const struct event *event);

/* Where its bytes count: MEMORY_DEVICE, MEMORY_PINNED or MEMORY_MANAGED. */
static inline enum event_memory event_memory_class(enum event_memory memory)
{
    if (memory == MEMORY_PINNED || memory == MEMORY_REGISTERED)
        return MEMORY_PINNED;
    return memory == MEMORY_MANAGED ? MEMORY_MANAGED : MEMORY_DEVICE;
}

/* Whether this kind of memory counts towards a device's peak and leaks. */
static inline bool event_memory_on_device(enum event_memory memory)
{
    return event_memory_class(memory) == MEMORY_DEVICE;
}

#endif
