#include "driver/libraries.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/spinlock.h"

/* A reader may be waiting for the list's lock, and the forking thread may be the one that has it.
 */
#define FORK_PATIENCE_NS (10 * NS_PER_SECOND)

static atomic_int readers, forks;
static _Thread_local int
    depth; /* also raised in a forking thread, which must not wait for itself */

void libraries_begin_reading(void)
{
    if (depth++)
        return;
    for (readers++; forks; readers++) {
        readers--;
        while (forks)
            spinlock_nap();
    }
}

void libraries_end_reading(void)
{
    if (!--depth)
        readers--;
}

int libraries_each(int (*visit)(struct dl_phdr_info *library, size_t size, void *data), void *data)
{
    libraries_begin_reading();
    int result = dl_iterate_phdr(visit, data);
    libraries_end_reading();
    return result;
}

static void before_fork(void)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + FORK_PATIENCE_NS;
    int own = depth++ > 0;

    forks++;
    while (readers > own && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        spinlock_nap();
}

static void in_parent(void)
{
    depth--;
    forks--;
}

static void in_child(void)
{
    readers = --depth > 0;
    forks = 0;
}

/* Registered this early, before_fork() runs after the program's own handlers. Those may take locks
 * that a thread holds while it waits in libraries_begin_reading(). */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
