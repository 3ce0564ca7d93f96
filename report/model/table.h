/* Conveniences for the containers that the analysis uses. */
#ifndef GPUHEAP_REPORT_MODEL_TABLE_H
#define GPUHEAP_REPORT_MODEL_TABLE_H

#include <glib.h>

#include "base/map.h"

/* Runs a statement with `name` pointing at each element of a GPtrArray, none of which is NULL. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `name` are parts of a declaration.
#define TABLE_EACH(type, name, array)                                                            \
    for (type * name, **name##_at = (type **)(array)->pdata;                                     \
         name##_at && name##_at < (type **)(array)->pdata + (array)->len && (name = *name##_at); \
         name##_at++)
// NOLINTEND(bugprone-macro-parentheses)

/* Out of memory, it ends the command, as GLib's containers do. */
static inline void table_put(struct map *map, uint64_t key, void *value)
{
    if (!map_put(map, key, value))
        g_error("out of memory");
}

static inline void table_free_values(struct map *map)
{
    void *value;

    for (size_t cursor = 0; (value = map_next(map, &cursor));)
        g_free(value);
    map_clear(map);
}

/* For sorting: the larger comes first. */
static inline int falling(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

/* For qsort() and g_array_sort() on uint64_t: the smaller comes first. */
static inline int rising_numbers(const void *a, const void *b)
{
    return falling(*(const uint64_t *)b, *(const uint64_t *)a);
}

#endif
