/* A lock for sections of a few dozen instructions. Releasing it is a plain store, which makes it
 * half the price of a mutex. A waiter keeps away from it for longer and longer, and soon sleeps, so
 * a holder that is preempted or blocked costs little. It is not fair. Zeroed, it is open. */
#ifndef GPUHEAP_BASE_SPINLOCK_H
#define GPUHEAP_BASE_SPINLOCK_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/lock_order.h"

struct spinlock {
    atomic_bool taken;
};

void spinlock_contend(struct spinlock *lock);

static inline void spinlock_take(struct spinlock *lock)
{
    lock_order_enter(LOCK_SPIN);
    if (__builtin_expect(atomic_exchange_explicit(&lock->taken, true, memory_order_acquire), 0))
        spinlock_contend(lock);
}

static inline bool spinlock_try(struct spinlock *lock)
{
    bool taken = !atomic_load_explicit(&lock->taken, memory_order_relaxed) &&
                 !atomic_exchange_explicit(&lock->taken, true, memory_order_acquire);

    if (taken)
        lock_order_enter(LOCK_SPIN);
    return taken;
}

static inline void spinlock_give(struct spinlock *lock)
{
    atomic_store_explicit(&lock->taken, false, memory_order_release);
    lock_order_leave(LOCK_SPIN);
}

/* A short sleep, for a thread that has let go of a lock to poll for something slow and rare. */
void spinlock_nap(void);

#endif
