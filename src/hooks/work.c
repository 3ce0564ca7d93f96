#include "hooks/work.h"

#include <stddef.h>

#include "base/spinlock.h"

atomic_uint work_wanted;
atomic_bool work_unseen;

/* Only ever grows, at its head, so it is read with no lock. */
static struct work_observer *_Atomic observers;

/* Threads that race to start the session each subscribe the same observer. */
static struct spinlock lock;

IN_CHILD_OF_FORK(unlock_in_child)
{
    lock = (struct spinlock){0};
}

void work_subscribe(struct work_observer *observer)
{
    const struct work_observer *known;

    spinlock_take(&lock);
    for (known = observers; known && known != observer;)
        known = known->next;
    if (!known) {
        observer->next = observers;
        observers = observer;
        work_wanted |= observer->kinds;
    }
    spinlock_give(&lock);
}

void work_describe(struct work_call *call, enum work_kind kind, bool async, CUstream stream)
{
    static const struct work nothing;

    call->work = nothing;
    call->work.kind = kind;
    call->work.async = async;
    call->work.stream = stream;
    call->piece = NULL;
}

/* `result` is NULL before the driver's call. */
static void tell(const struct work *work, const CUresult *result)
{
    for (const struct work_observer *observer = observers; observer; observer = observer->next) {
        if (!(observer->kinds >> work->kind & 1))
            continue;
        if (!result && observer->before)
            observer->before(work);
        else if (result && observer->after)
            observer->after(work, *result);
    }
}

static void tell_pieces(const struct work_call *call, const CUresult *result)
{
    if (!call->piece) {
        tell(&call->work, result);
        return;
    }
    for (size_t i = 0; i < call->count; i++) {
        struct work work = call->work;

        call->piece(call, i, &work);
        tell(&work, result);
    }
}

void work_before(const struct work_call *call)
{
    tell_pieces(call, NULL);
}

void work_after(const struct work_call *call, CUresult result)
{
    tell_pieces(call, &result);
}
