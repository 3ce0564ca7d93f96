/* The driver's lock. Calls that change something take turns. Calls that only read run side by side,
 * and write nothing but their own thread's counter, so they do not slow each other. */
#include <sched.h>

#include "sim/driver/objects.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static _Alignas(64) atomic_bool writing;
static atomic_uint threads;
static struct {
    _Alignas(64) atomic_int count;
} readers[THREAD_SHARDS];

unsigned thread_shard(struct thread *thread)
{
    if (!thread->number)
        thread->number = ++threads;
    return (thread->number - 1) % THREAD_SHARDS;
}

/* A writer raises its flag and then looks at the counters; a reader does the reverse. So at least
 * one of them sees the other. */
static void exclude_readers(void)
{
    writing = true;
    for (unsigned shard = 0; shard < THREAD_SHARDS && shard < threads; shard++) {
        while (readers[shard].count)
            sched_yield();
    }
}

void driver_lock(void)
{
    pthread_mutex_lock(&mutex);
    exclude_readers();
}

void driver_unlock(void)
{
    atomic_store_explicit(&writing, false, memory_order_release);
    pthread_mutex_unlock(&mutex);
}

void driver_lock_to_read(struct thread *thread)
{
    atomic_int *count = &readers[thread_shard(thread)].count;

    thread->reading = true;
    ++*count;
    if (!writing)
        return;
    --*count;
    pthread_mutex_lock(&mutex);
    ++*count;
    pthread_mutex_unlock(&mutex);
}

void driver_unlock_reader(struct thread *thread)
{
    thread->reading = false;
    readers[thread_shard(thread)].count--;
}

bool driver_lock_to_write(void)
{
    if (!this_thread.reading)
        return false;
    driver_unlock_reader(&this_thread);
    driver_lock();
    return true;
}

void driver_await_progress(void)
{
    writing = false;
    pthread_cond_wait(&progress, &mutex);
    exclude_readers();
}

void driver_announce_progress(void)
{
    pthread_cond_broadcast(&progress);
}

void driver_lock_reset(void)
{
    pthread_mutex_init(&mutex, NULL);
    writing = false;
    for (unsigned shard = 0; shard < THREAD_SHARDS; shard++)
        readers[shard].count = 0;
}
