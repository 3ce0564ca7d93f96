/* Joins CUPTI's memory records to our events by address and time.
 *
 * CUPTI reports our external id only with the record of an API call. A driver call made inside the
 * runtime has none, and its memory record bears the id of the runtime's call. So for most programs
 * this is the only join. Its lock comes after CUPTI's and before the spool's. */
#ifndef GPUHEAP_RECORD_JOIN_H
#define GPUHEAP_RECORD_JOIN_H

#include <stdbool.h>
#include <stdint.h>

#include "format/event.h"

/* Times are CLOCK_MONOTONIC. */

/* Around each call to the driver. Several may share a correlation. */
void join_call_begins(uint64_t correlation, uint64_t now_ns);
void join_call_ends(uint64_t correlation, uint64_t now_ns);

/* An event that has a correlation. */
void join_add_event(const struct event *event);

void join_add_record(uint32_t cupti_correlation, uint64_t address, bool release, uint64_t time_ns);

/* Whether so many events wait for their records that CUPTI should be flushed. */
bool join_is_due(void);

/* Writes a SPOOL_LINK for each record whose event is known. With `last`, no more will come. */
void join_write_links(uint64_t now_ns, bool last);

#endif
