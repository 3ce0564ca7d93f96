#include "report/text/grid.h"

#include <string.h>

struct grid {
    const char *columns;
    size_t count;
    GPtrArray *cells;
    int widths[];
};

static int width_of(const char *text)
{
    int width = 0;

    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);

        width += g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
    }
    return width;
}

struct grid *grid_new(const char *columns)
{
    struct grid *grid = g_malloc0(sizeof(*grid) + strlen(columns) * sizeof(int));

    grid->columns = columns;
    grid->count = strlen(columns);
    grid->cells = g_ptr_array_new_with_free_func(g_free);
    return grid;
}

void grid_add(struct grid *grid, const char *const *cells)
{
    for (size_t i = 0; i < grid->count; i++) {
        grid->widths[i] = MAX(grid->widths[i], width_of(cells[i]));
        g_ptr_array_add(grid->cells, g_strdup(cells[i]));
    }
}

void grid_print(struct grid *grid, FILE *out)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (size_t i = 0, column = 0; i < grid->cells->len; i++) {
        const char *cell = grid->cells->pdata[i];
        int padding = grid->widths[column] - width_of(cell);
        int before = grid->columns[column] == 'r' ? padding : 0;

        g_string_append_printf(line, "  %*s%s%*s", before, "", cell, padding - before, "");
        if (++column == grid->count) {
            fprintf(out, "%s\n", g_strchomp(line->str));
            g_string_truncate(line, 0);
            column = 0;
        }
    }
    g_ptr_array_unref(grid->cells);
    g_free(grid);
}
