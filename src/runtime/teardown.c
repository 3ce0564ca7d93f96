#include "runtime/teardown.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/spinlock.h"
#include "driver/driver.h"
#include "record/release.h"

/* A teardown waits for its context's work, which might be waiting for the thread that we hold back.
 * So one teardown holds threads back for this long at most. */
#define PATIENCE_NS (5 * NS_PER_SECOND)

struct teardown {
    struct teardown *_Atomic next;
    CUcontext context;
    pthread_t thread;
    uint64_t began_ns;
    uint64_t first_awaited_ns; /* or 0 */
};

static struct spinlock lock;
static struct teardown *_Atomic under_way;

IN_CHILD_OF_FORK(abandon_in_child)
{
    lock = (struct spinlock){0};
    under_way = NULL;
}

struct teardown *teardown_begin(CUcontext context)
{
    struct teardown *teardown = record_active ? malloc(sizeof(*teardown)) : NULL;

    if (!teardown)
        return NULL;
    *teardown = (struct teardown){
        .context = context, .thread = pthread_self(), .began_ns = clock_ns(CLOCK_MONOTONIC)};
    spinlock_take(&lock);
    teardown->next = under_way;
    under_way = teardown;
    spinlock_give(&lock);
    return teardown;
}

void teardown_end(struct teardown *teardown)
{
    struct teardown *_Atomic *link = &under_way;

    if (!teardown)
        return;
    spinlock_take(&lock);
    while (*link && *link != teardown)
        link = &(*link)->next;
    if (*link)
        *link = teardown->next;
    spinlock_give(&lock);
    free(teardown);
}

/* Not for a teardown that began after the memory was given, nor for one that this thread is inside
 * of, through a callback. Nor for that of its own context, which waits for this thread's block. */
static bool must_wait(CUcontext own, uint64_t given_ns)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    bool must = false;

    spinlock_take(&lock);
    for (struct teardown *at = under_way; at; at = at->next) {
        if (at->began_ns > given_ns || at->context == own ||
            pthread_equal(at->thread, pthread_self()))
            continue;
        if (!at->first_awaited_ns)
            at->first_awaited_ns = now_ns;
        must |= now_ns < at->first_awaited_ns + PATIENCE_NS;
    }
    spinlock_give(&lock);
    return must;
}

void teardown_await_frees(void)
{
    /* A teardown leaves the list only after its events, so an empty list needs no lock. */
    if (under_way) {
        uint64_t given_ns = clock_ns(CLOCK_MONOTONIC);
        CUcontext own = NULL;

        driver_get()->cuCtxGetCurrent(&own);
        while (must_wait(own, given_ns))
            spinlock_nap();
    }
    release_record_all();
}
