/* Marks for the few paths that every allocation and free takes. */
#ifndef GPUHEAP_BASE_SPEED_H
#define GPUHEAP_BASE_SPEED_H

/* Compiled as one piece with all that it calls in its own file, but for what is SLOW_PATH. */
#define FAST_PATH __attribute__((flatten))
#define SLOW_PATH __attribute__((noinline))

/* The address of a thread's variable. A shared library makes a call to find that, and without this
 * the compiler repeats the call at each use. */
#define THREAD_ADDRESS(variable)                      \
    __extension__({                                   \
        __typeof__(variable) *address_ = &(variable); \
        __asm__("" : "+r"(address_));                 \
        address_;                                     \
    })

#endif
