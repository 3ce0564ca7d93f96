/* Stacks, interned so that an event carries one number. See also record_capture_stack(). */
#ifndef GPUHEAP_RECORD_STACK_H
#define GPUHEAP_RECORD_STACK_H

struct python_stack;

/* Calls `use` with this thread's Python frames, under the lock of the stacks. */
void record_with_python_frames(void (*use)(const struct python_stack *));

/* For a new trace: every stack will be described again. */
void stack_restart(void);

/* For the child of a fork. */
void stack_abandon(void);

#endif
