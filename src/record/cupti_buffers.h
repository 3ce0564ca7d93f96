/* The memory into which CUPTI writes its records. Any thread may call these, under CUPTI's lock. */
#ifndef GPUHEAP_RECORD_CUPTI_BUFFERS_H
#define GPUHEAP_RECORD_CUPTI_BUFFERS_H

#include <stddef.h>
#include <stdint.h>

/* CUPTI's callback for an empty buffer. */
void cupti_buffer_give(uint8_t **buffer, size_t *bytes, size_t *max_records);

/* Frees a buffer that CUPTI has handed back, if it is one of ours. */
void cupti_buffer_drop(uint8_t *buffer);

#endif
