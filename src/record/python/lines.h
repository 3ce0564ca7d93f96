/* CPython's line tables: Objects/lnotab_notes.txt for 3.10, and "Locations" in its internal
 * documentation from 3.11. */
#ifndef GPUHEAP_RECORD_PYTHON_LINES_H
#define GPUHEAP_RECORD_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

struct python_lines {
    const uint8_t *table;
    size_t bytes;
    int first_line;
    int minor; /* of the interpreter's version */
};

/* The line of an instruction, or 0 if it has none. The answer depends on the table's first `*used`
 * bytes alone. The table may hold anything: a program can supply its own. */
int python_line_of(const struct python_lines *lines, int instruction, size_t *used);

#endif
