/* The order of the library's locks. A thread takes a lock only while all that it holds come earlier
 * in this list. A build configured with --enable-debug aborts on any other order.
 *
 * The dynamic loader's lock comes before all of them, because a library's constructor may allocate.
 * So nothing loads a library or takes a stack under a lock from LOCK_LIMIT on. A spinlock is
 * never held across a call to the driver or a record, either of which may wait for seconds. */
#ifndef GPUHEAP_BASE_LOCK_ORDER_H
#define GPUHEAP_BASE_LOCK_ORDER_H

#include <pthread.h>
#include <stdbool.h>

enum lock_rank {
    LOCK_PRIMARY,   /* hooks/primary.c: a device's primary context */
    LOCK_GRAPHS,    /* hooks/use/graphs.c: what each graph uses */
    LOCK_DEVICES,   /* device/backend_cuda.c: each device's context */
    LOCK_BACKINGS,  /* device/backing.c: what the arrays hold */
    LOCK_TRACE,     /* record/record.c: starting and stopping a trace */
    LOCK_SETTINGS,  /* base/options.c: changing the options */
    LOCK_STACKS,    /* record/stack.c: the known stacks and modules */
    LOCK_LIMIT,     /* runtime/limit: what counts towards --memory-limit */
    LOCK_RESERVES,  /* one of runtime/reserves.c, runtime/estimates.c and hooks/graph_memory.c */
    LOCK_RELEASES,  /* record/release.c: the frees that are inside the driver */
    LOCK_OWED_WAIT, /* runtime/owed_wait.c: queueing the event that stands for a wait */
    LOCK_JOIN,      /* record/join.c; CUPTI calls in with a lock of its own held */
    LOCK_RANGES,    /* record/ranges.c: the NVTX ranges of the whole process */
    LOCK_SPOOL,     /* record/spool.c; its holder may wait for the trace's writer */

    /* No other lock is taken under any of these. */
    LOCK_LEAF,             /* a mutex over one table, such as the arrays' nodes or NVTX's names */
    LOCK_SPIN = LOCK_LEAF, /* every spinlock, such as the pool's and the live index's */
};

#ifdef GPUHEAP_DEBUG
#define DEBUG_BUILD 1
#else
#define DEBUG_BUILD 0
#endif

void debug_fail(const char *file, int line, const char *condition) __attribute__((noreturn));

/* Checked only in a debug build: a release build never ends the program that it is a guest in. */
#define DEBUG_ASSERT(condition) \
    (DEBUG_BUILD && !(condition) ? debug_fail(__FILE__, __LINE__, #condition) : (void)0)

extern _Thread_local unsigned locks_held; /* by rank; kept only in a debug build */

/* Call this just before taking a lock, and the next just after giving it up. */
static inline void lock_order_enter(enum lock_rank rank)
{
    DEBUG_ASSERT(locks_held >> rank == 0);
    if (DEBUG_BUILD)
        locks_held |= 1u << rank;
}

static inline void lock_order_leave(enum lock_rank rank)
{
    DEBUG_ASSERT(locks_held >> rank & 1);
    if (DEBUG_BUILD)
        locks_held &= ~(1u << rank);
}

/* Defines a function that runs in the child of a fork. Each lock that a child can reach needs one,
 * since the thread that held it is gone, and may have left what it guards half changed. */
#define IN_CHILD_OF_FORK(name)                                  \
    static void name(void);                                     \
    __attribute__((constructor)) static void name##_watch(void) \
    {                                                           \
        pthread_atfork(NULL, NULL, name);                       \
    }                                                           \
    static void name(void)

static inline void mutex_take(pthread_mutex_t *mutex, enum lock_rank rank)
{
    lock_order_enter(rank);
    pthread_mutex_lock(mutex);
}

/* For an error-checking mutex. False if this thread holds it already, as when a signal's handler
 * calls exit() while its thread was recording. */
static inline bool mutex_take_unless_held(pthread_mutex_t *mutex, enum lock_rank rank)
{
    if (pthread_mutex_lock(mutex))
        return false;
    lock_order_enter(rank);
    return true;
}

static inline void mutex_give(pthread_mutex_t *mutex, enum lock_rank rank)
{
    pthread_mutex_unlock(mutex);
    lock_order_leave(rank);
}

#endif
