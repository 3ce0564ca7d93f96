/* Frees that are inside the driver.
 *
 * The driver may give the memory to another thread before its free has returned, so the free must
 * be in the trace by then, or two blocks would seem live at once. But the driver may also refuse.
 * So the events wait here. They are recorded when the free succeeds, or sooner by any thread that
 * is about to record new memory from the driver. */
#ifndef GPUHEAP_RECORD_RELEASE_H
#define GPUHEAP_RECORD_RELEASE_H

#include <stddef.h>

#include "record/live.h"
#include "record/record.h"

/* An unlock, a free and a driver_free. */
#define RELEASE_MAX_EVENTS 3

struct release;

/* Call it before the driver's free. `block` is from live_take_out(), or NULL. Without host memory
 * it records at once and returns NULL, which release_end() accepts. */
struct release *release_begin(const struct record_call *call, enum live_table table,
                              struct live_block *block, const struct event *events, size_t count);

/* Records the events or, if the driver has refused, drops them and puts the block back. False if it
 * has refused and they are recorded already: the caller must then open the block anew. */
bool release_end(struct release *release, bool refused);

/* The same, with the nanoseconds that the driver took, for the driver_free's detail. */
bool release_end_timed(struct release *release, bool refused, uint64_t ns);

/* Call it once the driver has given memory, and before recording that. */
void release_record_all(void);

/* Whether one of the last thousand releases was at this address; if so, `event` gets its
 * address, device and memory. */
bool release_was_recent(enum live_table table, uint64_t address, struct event *event);

#endif
