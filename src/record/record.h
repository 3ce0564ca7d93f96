/* Recording, inside the program. Everything here is thread-safe, and cheap while recording is off.
 *
 * Lock order: the pool's lock, then the spool's. Only record_emit() may be called under a lock. */
#ifndef GPUHEAP_RECORD_RECORD_H
#define GPUHEAP_RECORD_RECORD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/options.h"
#include "format/event.h"
#include "format/spool.h"

/* One call of the program into gpuheap. The events that it causes share a stack and, from its first
 * driver call on, a correlation id. */
struct record_call {
    uint64_t correlation;
    uint32_t stack;
    bool on;
};

extern atomic_bool record_active;

/* Whether these options ask this process for a trace. */
bool record_wanted(const struct options *options);

/* Starts recording if the options ask for it; only the first call in a process does anything. Call
 * it once there is a device: after cuInit() has succeeded, or with `cuda` false for the cpu. */
void record_start_if_wanted(bool cuda);

/* Starts a trace named by the `output` option. Returns NULL, or why it could not, in a buffer that
 * lasts until the next start. */
const char *record_start(bool cuda);

/* The absolute path of the open trace. False if there is none. */
bool record_trace_path(char path[PATH_MAX]);

/* The last id that record_emit() gave before this trace began. */
uint64_t record_last_old_event(void);

/* Waits until everything so far is in the trace. False if the writer has stalled or failed. */
bool record_flush(void);

/* Completes the trace. A later record_start() begins another. */
void record_stop(void);

uint32_t record_capture_stack(void);

/* Takes the caller's stack. Must be called with no lock held. */
static inline struct record_call record_call_begin(void)
{
    if (!atomic_load_explicit(&record_active, memory_order_acquire))
        return (struct record_call){0};
    return (struct record_call){.stack = record_capture_stack(), .on = true};
}

/* Fills in id, time, thread, stack and correlation, and appends the event. Returns its id, or 0
 * when it is not recorded. May wait for the writer. */
uint64_t record_emit(const struct record_call *call, struct event event);

/* Counts an allocation that cannot be recorded for lack of host memory, and says so once. */
void record_count_lost(void);

/* Bracket driver calls, so that CUPTI ties their records to this call's events. */
void record_driver_enter(struct record_call *call);
void record_driver_leave(const struct record_call *call);

/* Has CUPTI record the kernels launched between record_driver_enter() and _leave() from now on. */
void record_want_kernels(void);

/* Hands over CUPTI's finished records. Call it before a context is destroyed. */
void record_flush_activity(void);

/* Describes a device. CUDA's devices are described without being asked. */
void record_device(const struct spool_device *device);

/* Has the writer follow a CUDA device through NVML from now on. */
void record_watch_device(int ordinal, const uint8_t uuid[16]);

/* Has it take a reading now, and holds all events back until then. Call it with no spinlock. */
void record_ask_for_nvml(void);

void record_meta(const char *key, const char *value);

#endif
