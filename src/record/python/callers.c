#include "record/python/callers.h"

#include <stdatomic.h>
#include <string.h>

#include "record/stack.h"
#include "record/unwind.h"

/* The engine's loop is near the outer end of a stack, so the whole stack must fit. */
#define MAX_DEPTH 512

enum role {
    ROLE_UNKNOWN,
    ROLE_WORKER,
    ROLE_OTHER
};

static _Atomic uintptr_t loop_start, loop_end;
static atomic_int waiters;
static _Thread_local enum role role;
static _Thread_local bool waiting;

/* Under the lock of the stacks. Its depth is 0 once waits have overlapped, until the next one. */
static struct python_stack lent;

void python_callers_set_loop(uintptr_t start, size_t bytes)
{
    loop_start = start;
    loop_end = start + bytes;
}

/* A waiting thread may run the loop too, but by then its role is known. */
static bool is_worker(void)
{
    if (role == ROLE_UNKNOWN) {
        void *addresses[MAX_DEPTH];
        int depth = unwind_here(addresses, MAX_DEPTH);

        role = ROLE_OTHER;
        for (int i = 0; i < depth; i++)
            if (loop_start < (uintptr_t)addresses[i] && (uintptr_t)addresses[i] <= loop_end)
                role = ROLE_WORKER;
    }
    return role == ROLE_WORKER;
}

static void lend(const struct python_stack *stack)
{
    waiting = true;
    lent.depth = waiters++ ? 0 : stack->depth;
    memcpy(lent.frames, stack->frames, (size_t)lent.depth * sizeof(*lent.frames));
}

void python_callers_begin_wait(void)
{
    python_callers_end_wait();
    if (loop_end && !is_worker())
        record_with_python_frames(lend);
}

void python_callers_end_wait(void)
{
    if (waiting)
        waiters--;
    waiting = false;
}

void python_callers_extend(struct python_stack *stack)
{
    if (!waiters || !is_worker())
        return;
    for (int i = 0; i < lent.depth && stack->depth < PYTHON_MAX_DEPTH; i++) {
        stack->frames[stack->depth] = lent.frames[i];
        stack->anchors[stack->depth++] = UINTPTR_MAX;
    }
}

void python_callers_forget(void)
{
    lent.depth = 0;
}
