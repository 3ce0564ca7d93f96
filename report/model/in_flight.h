/* The calls to the driver that other threads may have been in while NVML was read, or while an
 * allocation failed.
 *
 * The thread that asks for a reading stands still, but the others do not. A release is recorded
 * before the driver has made it, and a reservation after, so NVML may count one block for each
 * thread that the trace does not. */
#ifndef GPUHEAP_REPORT_MODEL_IN_FLIGHT_H
#define GPUHEAP_REPORT_MODEL_IN_FLIGHT_H

#include <glib.h>

#include "base/clock.h"
#include "base/map.h"
#include "format/event.h"

/* The longest that a thread is taken to lose its processor for, within one call. */
#define IN_FLIGHT_NS NS_PER_SECOND

/* Of one device. Starts zeroed. */
struct in_flight {
    struct map threads; /* the latest event of each */
    uint32_t first_thread;
    bool several; /* threads have had events */
};

/* Call for each event, in order. Returns the time of its thread's event before, or 0. */
uint64_t in_flight_note(struct in_flight *calls, const struct event *event);

struct in_flight_bytes {
    uint64_t leaving; /* their release to the driver is recorded, and may not have been made yet */
    uint64_t moving;  /* those, and the ones that were just freed or are about to be handed out */
};

/* Goes by each thread's latest event. */
struct in_flight_bytes in_flight_bytes(struct in_flight *calls, uint64_t now_ns);

void in_flight_clear(struct in_flight *calls);

#endif
