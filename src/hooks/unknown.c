#include "hooks/unknown.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/guest.h"
#include "base/spinlock.h"
#include "hooks/session.h"
#include "hooks/work.h"
#include "runtime/owed_wait.h"

/* A trap knows nothing of its call's parameters. It passes on every register that holds an integer
 * or a pointer, and as many words of the stack as make sixteen. No such call has taken a float. */
typedef uintptr_t word;
#define WORDS(type)                                                                         \
    type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, \
        type l, type m, type n, type o, type p

/* clang-format off */
#define TRAPS(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) \
    X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
/* clang-format on */
#define TRAP_COUNT 32

/* A slot is filled under the lock before its trap is handed out, and never changes. */
static struct {
    CUresult (*real)(WORDS(word));
    char name[64];
} slots[TRAP_COUNT];
static struct spinlock lock;

IN_CHILD_OF_FORK(unlock_in_child)
{
    lock = (struct spinlock){0};
}

static bool begins_capture(const char *name)
{
    return !fnmatch("cu*Begin*[Cc]apture*", name, 0);
}

bool unknown_matters(const char *name)
{
    static const char *const queuing[] = {"cuMemcpy*",      "cuMemset*", "cuLaunch*",
                                          "cuGraphLaunch*", "cu*Async",  "cu*Async_*"};

    for (size_t i = 0; i < sizeof(queuing) / sizeof(*queuing); i++)
        if (!fnmatch(queuing[i], name, 0))
            return true;
    return begins_capture(name);
}

void unknown_notice(const char *name)
{
    GUEST_ENTER(unknown_notice, (name));
    work_unseen = true;
    owed_wait_give_up("the program makes a call that is newer than gpuheap");
    /* A free of ours waits for the device, and that would destroy the capture. */
    if (begins_capture(name))
        session_stop_caching("the program begins a capture with %s, which gpuheap cannot follow",
                             name);
}

#define X(number)                              \
    static CUresult trap_##number(WORDS(word)) \
    {                                          \
        unknown_notice(slots[number].name);    \
        return slots[number].real(WORDS());    \
    }
TRAPS(X)
#undef X

void *unknown_trap(const char *name, void *address)
{
#define X(number) trap_##number,
    static void *const traps[TRAP_COUNT] = {TRAPS(X)};
#undef X
    size_t at = 0;

    spinlock_take(&lock);
    while (at < TRAP_COUNT && slots[at].real && slots[at].real != address)
        at++;
    if (at < TRAP_COUNT && !slots[at].real) {
        slots[at].real = address;
        snprintf(slots[at].name, sizeof(slots[at].name), "%s", name);
    }
    spinlock_give(&lock);
    if (at < TRAP_COUNT)
        return traps[at];
    unknown_notice(name);
    return address;
}
