/* --track-use: learning from the arguments of launches, copies and fills when each block is used.
 * docs/use.md has the method. Everything here runs inside a hook, with no lock held. */
#ifndef GPUHEAP_HOOKS_USE_USE_H
#define GPUHEAP_HOOKS_USE_USE_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdint.h>

#include "format/event.h"

extern atomic_bool use_tracking;

/* Starts tracking if the options ask for it. Call it as the session starts, once the trace has. */
void use_start(void);

/* Brings the trace up to date on every live block, in case this failure is the program's end. */
void use_note_out_of_memory(void);

/* These say that an address, an array or a handle of virtual memory is now known in a place where
 * its use cannot be seen. One that is shared exposes its whole allocation, with all its tensors. */
void use_escape(uint64_t address, enum event_reason how);
void use_escape_array(const void *array);
void use_escape_resource(const CUDA_RESOURCE_DESC *resource);
void use_share(uint64_t address);
void use_share_handle(uint64_t handle);

/* Bodies for the table: `statement` runs after a call that succeeded, if use is tracked. */
#define NOTE_AND(call, statement, BODY, ...)                                  \
    BODY(call, __VA_ARGS__);                                                  \
    if (!result && atomic_load_explicit(&use_tracking, memory_order_acquire)) \
    statement

#define NOTE(call, statement) NOTE_AND(call, statement, WATCH, )
#define NOTE_AND_IS_VITAL true
#define NOTE_IS_VITAL false

#endif
