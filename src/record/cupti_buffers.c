#include "record/cupti_buffers.h"

#include <cupti_activity.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define BUFFER_BYTES ((size_t)1 << 20)
#define MAX_BUFFERS 1024
#define SPARE_BYTES ((size_t)64 << 10)
#define SPARE_BUFFERS 16

/* A client that we did not notice can have its buffers delivered to us. We must not free those. */
static uint8_t *_Atomic issued[MAX_BUFFERS];

static bool swap_issued(uint8_t *from, uint8_t *to)
{
    for (size_t i = 0; i < MAX_BUFFERS; i++) {
        uint8_t *expected = from;
        if (issued[i] == from && atomic_compare_exchange_strong(&issued[i], &expected, to))
            return true;
    }
    return false;
}

/* For when there is no memory: before 12.9, CUPTI may crash if it is refused a buffer. */
static _Alignas(ACTIVITY_RECORD_ALIGNMENT) uint8_t spares[SPARE_BUFFERS][SPARE_BYTES];
static atomic_bool spare_issued[SPARE_BUFFERS];

void cupti_buffer_give(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
    /* With the table full the buffer leaks, which is safer than refusing CUPTI one. */
    if (*buffer)
        swap_issued(NULL, *buffer);
    for (size_t i = 0; !*buffer && i < SPARE_BUFFERS; i++) {
        if (!atomic_exchange(&spare_issued[i], true)) {
            *buffer = spares[i];
            *bytes = SPARE_BYTES;
        }
    }
}

void cupti_buffer_drop(uint8_t *buffer)
{
    if (buffer && swap_issued(buffer, NULL))
        free(buffer);
    for (size_t i = 0; i < SPARE_BUFFERS; i++)
        if (buffer == spares[i])
            spare_issued[i] = false;
}
