/* The fast way up a stack, on x86-64. For each return address it remembers one rule that leads to
 * the caller's frame. libunwind has such a cache too, but cannot be made to forget it, and a rule
 * is wrong once another library has been loaded at its address. */
#ifndef GPUHEAP_RECORD_WALK_H
#define GPUHEAP_RECORD_WALK_H

#include <stdbool.h>
#include <stdint.h>

enum walk_step {
    WALK_UNKNOWN,     /* not asked yet */
    WALK_FROM_SP,     /* the caller's stack pointer is ours plus `size` */
    WALK_FROM_BP,     /* it is our frame pointer plus `size` */
    WALK_GO,          /* Go has no unwind tables, but chains its frame pointers */
    WALK_END,         /* the outermost frame */
    WALK_UNSUPPORTED, /* such as a signal's frame, or generated code */
};

struct walk_rule {
    int32_t size;
    int16_t
        saved_bp; /* where the caller's frame pointer is, from its stack pointer; 0: unchanged */
    uint16_t step;
};

/* Innermost first, with each frame's stack pointer unless `stack_pointers` is NULL. Returns how
 * many, or -1 if a frame is beyond these rules. `find_rule` is asked about each new address. */
int walk_stack(void **addresses, uintptr_t *stack_pointers, int capacity,
               struct walk_rule (*find_rule)(uintptr_t address));

/* Forgets the rules for code that has been unloaded. */
void walk_forget(uintptr_t start, uintptr_t end);

/* Whether the 8 bytes at an address can be read without a fault. */
bool walk_can_read(uintptr_t address);

/* For the child of a fork. */
void walk_abandon(void);

#endif
