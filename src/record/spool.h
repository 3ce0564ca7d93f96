/* The process's spool: the ring, its backlog and the lock that orders all records. */
#ifndef GPUHEAP_RECORD_SPOOL_H
#define GPUHEAP_RECORD_SPOOL_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/options.h"
#include "format/spool.h"

/* Creates the spool of a trace. Returns 0 or an errno value. */
int spool_create(const char *trace, const struct options *options);

/* TRACE.spool, as an absolute path. */
const char *spool_path(void);

/* Tells the spool that no writer will come, so that nothing waits for one. */
void spool_give_up_on_writer(const char *why);

/* Says how recording ended, and waits for the writer to complete the trace. */
void spool_finish(enum spool_program_state state, int exit_status);

/* For the child of a fork, which does not inherit the mapping. */
void spool_abandon(void);

/* False if the record will never reach the trace. At most SPOOL_RECORD_MAX bytes with its header.
 */
bool spool_append(enum spool_type type, const void *payload, size_t bytes);

/* Stamps the event and appends it. Returns its id, or 0 without a spool. Ids here and in `ref` run
 * on across the traces of a process; each trace counts its own from 1. */
uint64_t spool_append_event(struct event *event);

extern _Atomic uint64_t spool_last_id;

/* How many events the process has had. It needs no lock. */
static inline uint64_t spool_event_count(void)
{
    return atomic_load_explicit(&spool_last_id, memory_order_relaxed);
}

/* Waits until the writer has stored everything. False if it has stalled or failed. */
bool spool_flush(void);

/* A CLOCK_MONOTONIC time on the events' clock; 0 if it is earlier than the trace. */
uint64_t spool_time(uint64_t monotonic_ns);

/* The kernel's id of the calling thread. */
uint32_t spool_thread(void);

#endif
