/* Python frames for threads that work on behalf of a Python thread, which waits for them. */
#ifndef GPUHEAP_RECORD_PYTHON_CALLERS_H
#define GPUHEAP_RECORD_PYTHON_CALLERS_H

#include <stddef.h>

#include "record/python/frames.h"

/* A worker is a thread that has this code on its stack. */
void python_callers_set_loop(uintptr_t start, size_t bytes);

/* Bracket the calling thread's wait. A worker's own waits are ignored. If an exception skips the
 * end, the thread's next wait makes up for it. Call the first with no lock held. */
void python_callers_begin_wait(void);
void python_callers_end_wait(void);

/* On a worker, adds the waiting thread's frames outside its own. While several threads wait, whose
 * work it does is not known, and it gets none. The caller holds the lock of the stacks. */
void python_callers_extend(struct python_stack *stack);

/* For a new trace, in which the frames' ids mean nothing, and for the child of a fork. */
void python_callers_forget(void);

#endif
