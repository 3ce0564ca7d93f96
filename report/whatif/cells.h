/* The cells of one line of CSV, and the values that an allocation log has in them. */
#ifndef GPUHEAP_REPORT_WHATIF_CELLS_H
#define GPUHEAP_REPORT_WHATIF_CELLS_H

#include <stdbool.h>
#include <stdint.h>

#include "report/model/lines.h"

#define CELLS_MAX 64

struct cells {
    const char *text[CELLS_MAX]; /* unquoted and trimmed */
    int count;
    int filled; /* up to the last that is not empty */
    char buffer[LINES_MAX_LENGTH + 1];
};

/* Returns NULL, or what is wrong with the line. */
const char *cells_split(struct cells *cells, const char *line, char separator);

/* Hexadecimal with or without 0x, or decimal. "(nil)" and an empty cell are 0. Without 0x the
 * number only tells pointers apart. */
bool cell_pointer(const char *text, uint64_t *pointer);

/* Whole bytes, below 2^56. */
bool cell_size(const char *text, uint64_t *bytes);

/* [[H:]M:]S[.FRACTION], perhaps after a date or before AM or PM, as nanoseconds of the day. */
bool cell_time(const char *text, uint64_t *ns);

#endif
