/* `--free auto`: a free that returns at once, and owes the wait that the driver's would have made.
 *
 * That wait has three effects, and each is kept or paid for:
 *
 * - Later work starts after earlier work. The first call that queues work after the free records an
 *   event, and the whole context waits for it on the device. While every call has gone to the
 *   legacy stream, that stream's own order is enough.
 * - The host sees the results. So a free does wait if *visible* work has been queued since the last
 *   wait: work whose effect the host, or anything else, could observe without a driver call.
 * - Queries succeed, and what the work used may be destroyed. Such calls pay first, by waiting for
 *   the event, which covers none of the work that came after the free.
 *
 * hooks/auto_free.c says which call is which. All of this holds for one context: work in a second
 * one ends it. Under `--free sync` the same books are kept and nothing is owed, so that a trace can
 * say which waits were needless. */
#ifndef GPUHEAP_RUNTIME_OWED_WAIT_H
#define GPUHEAP_RUNTIME_OWED_WAIT_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* Until this is called, every free waits. `owing` is false to keep the books alone. */
void owed_wait_start(bool owing);

/* For a free in `context` that is about to wait: true if it may owe that instead. It takes no lock,
 * and calls nothing. */
bool owed_wait_decide(void *context, uint8_t *event_flags);

/* Whether a free has been deferred since work was last queued. */
bool owed_wait_is_fresh(void);

/* Before work is queued. `context` is the stream's, or NULL if the process has had only one. */
void owed_wait_order(CUcontext context, CUstream stream);

/* Both before and after visible work is queued, since another thread may free in between. */
void owed_wait_note_visible(void);

/* Around a wait for all of a context's work: pass what the first returned to the second. */
uint64_t owed_wait_before_sync(void);
void owed_wait_after_sync(CUcontext context, uint64_t ticket);

/* Returns once the work that earlier frees would have waited for is done. */
void owed_wait_pay(void);

/* Pays, and has every free wait until the matching resume. For a graph capture, which an event or a
 * wait of ours would break. */
void owed_wait_suspend(void);
void owed_wait_resume(void);

/* Pays, and has every free wait from now on. The reason completes "frees wait because ...", and
 * goes into the trace if it is the first. */
void owed_wait_give_up(const char *reason);

/* The context has been destroyed, and our event with it. */
void owed_wait_forget_context(CUcontext context);

#endif
