/* What the stand-in CUPTI's client has asked for, and the parts that act on it. */
#ifndef GPUHEAP_SIM_CUPTI_CLIENT_H
#define GPUHEAP_SIM_CUPTI_CLIENT_H

#include <stdatomic.h>

#include "sim/cupti/buffers.h"

struct client {
    atomic_bool kinds[CUPTI_ACTIVITY_KIND_COUNT];
    atomic_bool driver_calls[CUPTI_DRIVER_TRACE_CBID_SIZE];
    atomic_bool runtime_calls[CUPTI_RUNTIME_TRACE_CBID_SIZE];
    atomic_bool system_thread_ids;
    _Atomic(CUpti_TimestampCallbackFunc) clock;
};

extern struct client client;

/* The time, by the client's clock. */
uint64_t client_now(void);

/* calls.c: the id of the call that this thread is in. */
uint32_t calls_correlation(void);

void calls_driver_begins(const char *symbol, _Atomic uint32_t *id);
void calls_driver_ends(int result);
void calls_runtime_begins(const char *symbol, _Atomic uint32_t *id);
void calls_runtime_ends(int result);

/* activity.c */
uint64_t activity_add(const struct sim_activity *activity);
void activity_reaches(uint64_t ticket, bool end);

#endif
