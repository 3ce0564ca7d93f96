/* Running on a thread that belongs to the program. Such a thread brings two dangers:
 *
 * - It may be cancelled. If that happened in a read() or a driver call of ours, the locks and the
 *   half-made changes that we hold would stay for good, and the next thread would hang on them.
 * - Its stack may be as small as 16 KiB, while starting a trace or unwinding takes more than that.
 *
 * So every function that the program, or one of its libraries, can enter starts with GUEST_ENTER.
 */
#ifndef GPUHEAP_BASE_GUEST_H
#define GPUHEAP_BASE_GUEST_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The stack that code below GUEST_ENTER can count on, for itself and the libraries that it calls.
 * tests/system/test_guest.py holds gpuheap's own deepest path to half of it. */
#define GUEST_STACK_BYTES ((uintptr_t)128 << 10)

/* Until the end of the enclosing block, a cancellation of this thread waits. It then takes effect
 * at the program's own next cancellation point. */
#define GUEST_NO_CANCEL                                                              \
    __attribute__((cleanup(guest_restore_cancel), unused)) int cancel_state_before = \
        guest_disable_cancel()

/* If the thread is short of stack, calls `function` again on a spare one and returns its result.
 * `function` is the one that this stands in, and `arguments` are its own, in parentheses. They may
 * take up to 128 bytes beyond the registers. Its frame is made before the test: keep that small. */
#define GUEST_NEED_STACK(function, arguments)                                       \
    do {                                                                            \
        if (__builtin_expect(guest_lacks_stack(), 0)) {                             \
            __attribute__((cleanup(guest_spare_return))) struct guest_spare spare_; \
            if (guest_spare_take(&spare_, (void (*)(void))(function)))              \
                return ((__typeof__(function) *)spare_.call)arguments;              \
        }                                                                           \
    } while (0)

#define GUEST_ENTER(function, arguments) \
    GUEST_NO_CANCEL;                     \
    GUEST_NEED_STACK(function, arguments)

/* The rest serves those three. */

static inline int guest_disable_cancel(void)
{
    int before;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    return before;
}

static inline void guest_restore_cancel(const int *before)
{
    if (*before == PTHREAD_CANCEL_ENABLE)
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &(int){0});
}

/* The stack pointers that have GUEST_STACK_BYTES below them. Empty before a thread's first call. */
struct guest_room {
    uintptr_t lowest, bytes;
};

extern _Thread_local struct guest_room guest_room;

static inline bool guest_lacks_stack(void)
{
    return (uintptr_t)__builtin_frame_address(0) - guest_room.lowest >= guest_room.bytes;
}

struct guest_spare {
    void (*call)(void); /* passes its arguments on to the function, on the spare stack */
    void (*function)(void);
    char *stack; /* NULL if none was taken */
    struct guest_room room_before;
};

/* False if the thread has enough stack after all, or if no spare one can be had. */
bool guest_spare_take(struct guest_spare *spare, void (*function)(void));
void guest_spare_return(const struct guest_spare *spare);

#endif
