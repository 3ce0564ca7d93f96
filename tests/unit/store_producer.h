/* Plays the program's part on a spool, so that a test decides what is in it and when it ends. */
#ifndef GPUHEAP_TESTS_STORE_PRODUCER_H
#define GPUHEAP_TESTS_STORE_PRODUCER_H

#include <stddef.h>

#include "format/spool.h"

/* Creates the trace, empty, and its spool, which counts as live until producer_vanish(). */
struct spool_header *producer_start(const char *trace, uint64_t capacity);
void producer_vanish(struct spool_header *header);

/* False when the ring is full. */
bool producer_append(struct spool_header *header, uint32_t type, const void *payload, size_t bytes);

#endif
