/* The program's end of one spool file. The caller serialises all calls. */
#ifndef GPUHEAP_RECORD_RING_H
#define GPUHEAP_RECORD_RING_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "format/spool.h"

struct ring {
    struct spool_header *header;
    char *data;
    uint64_t head;
    uint64_t room_until; /* the head may grow to here without a look at the tail */
    uint64_t stalled_at; /* the writer's progress when it last made us give up */
    bool stalled;
    uint64_t nvml_waited_ns; /* UINT64_MAX once a reading has failed to come */
    char path[PATH_MAX];     /* TRACE.spool */
};

/* Creates and maps the spool of a trace, in `folder` if that is not empty. 0 or an errno value. */
int ring_create(struct ring *ring, const char *trace, const char *folder, uint64_t max_trace_bytes);
void ring_unmap(struct ring *ring);

/* Appends a record, waiting for room while the writer makes progress. False if it made none. */
bool ring_append(struct ring *ring, enum spool_type type, const void *payload, size_t bytes);
bool ring_append_event(struct ring *ring, const struct event *event);

/* Waits, on the same terms, until the writer has stored everything, or has finished. */
bool ring_wait_drained(struct ring *ring);
bool ring_wait_finished(struct ring *ring);

/* Has the writer read NVML, and waits for that unless it takes too much of the program's time. */
void ring_ask_for_nvml(struct ring *ring);

#endif
