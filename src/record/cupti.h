/* CUPTI: attaching to it, and tying its records to our events. See also record.h. */
#ifndef GPUHEAP_RECORD_CUPTI_H
#define GPUHEAP_RECORD_CUPTI_H

#include "base/options.h"
#include "format/event.h"

/* Loads the library. Call it before cupti_start(), with no lock held. */
void cupti_load(void);

/* Attaches on first use, and says in the trace how that went. Call it after cuInit(). */
void cupti_start(enum cupti_mode mode);

/* The program is about to use CUPTI itself. Detaches for good, and says in the trace when. */
void cupti_yield(void);

/* Call it for each event that has a correlation. Unlike the rest, it may be called under a lock. */
void cupti_note_event(const struct event *event);

/* Has CUPTI report kernels even where none is stored, for cupti_kernels_seen() to count. */
void cupti_count_kernels(bool on);

/* The program's kernels that CUPTI has reported so far: those of graphs, or all others. */
uint64_t cupti_kernels_seen(bool in_graphs);

/* Has CUPTI hand over all records, even unfinished ones. */
void cupti_finish(void);

/* For the child of a fork, where CUPTI's threads are gone. */
void cupti_abandon(void);

#endif
