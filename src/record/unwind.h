/* Taking the calling thread's return addresses. */
#ifndef GPUHEAP_RECORD_UNWIND_H
#define GPUHEAP_RECORD_UNWIND_H

#include <stdint.h>

struct unwind_frame {
    uintptr_t address;
    uintptr_t stack_pointer; /* at the call that returns there */
};

/* Loads libunwind, and returns the name of the unwinder that will be used. */
const char *unwind_load(void);

/* Innermost first. Returns how many. May take the loader's lock. */
int unwind_here(void **addresses, int capacity);

/* The same with stack pointers, for a stack that is new. */
int unwind_slowly(struct unwind_frame *frames, int capacity);

/* Call this once code that was on a stack has been unloaded. */
void unwind_forget(uintptr_t start, uintptr_t end);

#endif
