/* A table for the terminal, with its columns lined up. */
#ifndef GPUHEAP_REPORT_TEXT_GRID_H
#define GPUHEAP_REPORT_TEXT_GRID_H

#include <glib.h>
#include <stdio.h>

struct grid;

/* `columns` has a letter for each column: 'l' or 'r', for the side that its cells keep to. */
struct grid *grid_new(const char *columns);

/* Takes one string for each column. */
#define GRID_ROW(grid, ...) grid_add(grid, (const char *const[]){__VA_ARGS__})
void grid_add(struct grid *grid, const char *const *cells);

/* Prints the rows, indented, and frees the grid. */
void grid_print(struct grid *grid, FILE *out);

#endif
