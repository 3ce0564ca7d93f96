/* Spare stacks. A thread with room stays on its own stack, because a garbage collector that stops
 * it, such as Boehm's, expects to find it there. */
#include "base/guest.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* As much as a default thread has, since the driver's compiler may run here. Only the pages that
 * are touched take memory. */
#define SPARE_BYTES ((size_t)8 << 20)
#define GUARD_BYTES ((size_t)64 << 10)
#define IDLE_SPARES 16

/* Returned in two registers, to guest_call.S. */
struct destination {
    void (*function)(void);
    char *stack_top;
};

void guest_call(void);
struct destination guest_destination(void);

_Thread_local struct guest_room guest_room;
static _Thread_local bool measured;
static _Thread_local const struct guest_spare *last_taken;

/* Spare stacks belong to calls and not to threads, so a thread's end leaves nothing to free. */
static char *_Atomic idle[IDLE_SPARES];

static struct guest_room room_in(const void *stack, size_t bytes)
{
    return (struct guest_room){(uintptr_t)stack + GUEST_STACK_BYTES,
                               bytes > GUEST_STACK_BYTES ? bytes - GUEST_STACK_BYTES : 0};
}

/* A fiber's stack lies outside this range. Its size is unknown, so it counts as too small. */
static void measure_thread(void)
{
    pthread_attr_t attributes;
    void *stack;
    size_t bytes;

    measured = true;
    if (pthread_getattr_np(pthread_self(), &attributes))
        return;
    if (!pthread_attr_getstack(&attributes, &stack, &bytes))
        guest_room = room_in(stack, bytes);
    pthread_attr_destroy(&attributes);
}

static char *take_stack(void)
{
    char *stack;

    for (size_t i = 0; i < IDLE_SPARES; i++)
        if (idle[i] && (stack = atomic_exchange(&idle[i], NULL)))
            return stack;
    stack = mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return NULL;
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    return stack;
}

bool guest_spare_take(struct guest_spare *spare, void (*function)(void))
{
    GUEST_NO_CANCEL;
    int saved_errno = errno;

    if (!measured)
        measure_thread();
    *spare = (struct guest_spare){guest_call, function, guest_lacks_stack() ? take_stack() : NULL,
                                  guest_room};
    if (spare->stack) {
        guest_room = room_in(spare->stack + GUARD_BYTES, SPARE_BYTES - GUARD_BYTES);
        last_taken = spare;
    }
    errno = saved_errno;
    return spare->stack;
}

struct destination guest_destination(void)
{
    return (struct destination){last_taken->function, last_taken->stack + SPARE_BYTES};
}

void guest_spare_return(const struct guest_spare *spare)
{
    if (!spare->stack)
        return;
    guest_room = spare->room_before;
    for (size_t i = 0; i < IDLE_SPARES; i++)
        if (!idle[i] && atomic_compare_exchange_strong(&idle[i], &(char *){NULL}, spare->stack))
            return;
    munmap(spare->stack, SPARE_BYTES);
}
