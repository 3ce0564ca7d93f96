/* A set of ranges of addresses, which may overlap. It is a treap in which each node knows the
 * highest end below it, so every call takes logarithmic time. Not thread-safe. */
#ifndef GPUHEAP_ARRAY_RANGES_H
#define GPUHEAP_ARRAY_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* The caller sets the first two, and leaves them alone while the range is in a set. */
struct range {
    uint64_t start, end;
    uint64_t highest_end;
    struct range *children[2];
};

/* A set is a pointer to its root, and NULL when empty. */
void ranges_add(struct range **set, struct range *range);
void ranges_remove(struct range **set, const struct range *range);

/* Whether any other range of the set overlaps this one. */
bool ranges_overlap(const struct range *set, const struct range *range);

#endif
