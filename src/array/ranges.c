#include "array/ranges.h"

#include <stddef.h>

/* A hash of where the node lies stands in for a treap's random number. */
static uint64_t priority_of(const struct range *range)
{
    uint64_t mixed = (uintptr_t)range * UINT64_C(0x9e3779b97f4a7c15);

    return (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

/* Which child of a node a range belongs under. */
static int side_of(const struct range *node, const struct range *range)
{
    return range->start != node->start ? range->start > node->start
                                       : (uintptr_t)range > (uintptr_t)node;
}

static struct range *updated(struct range *node)
{
    node->highest_end = node->end;
    for (int side = 0; side < 2; side++)
        if (node->children[side] && node->children[side]->highest_end > node->highest_end)
            node->highest_end = node->children[side]->highest_end;
    return node;
}

void ranges_add(struct range **set, struct range *range)
{
    struct range *node = *set;

    if (!node) {
        range->children[0] = range->children[1] = NULL;
        *set = updated(range);
        return;
    }
    int side = side_of(node, range);
    ranges_add(&node->children[side], range);

    struct range *child = node->children[side];
    if (priority_of(child) > priority_of(node)) {
        node->children[side] = child->children[!side];
        child->children[!side] = updated(node);
        *set = child;
    }
    updated(*set);
}

static struct range *joined(struct range *lower, struct range *higher)
{
    if (!lower || !higher)
        return lower ? lower : higher;
    if (priority_of(lower) > priority_of(higher)) {
        lower->children[1] = joined(lower->children[1], higher);
        return updated(lower);
    }
    higher->children[0] = joined(lower, higher->children[0]);
    return updated(higher);
}

void ranges_remove(struct range **set, const struct range *range)
{
    struct range *node = *set;

    if (node == range) {
        *set = joined(node->children[0], node->children[1]);
    } else {
        ranges_remove(&node->children[side_of(node, range)], range);
        updated(node);
    }
}

bool ranges_overlap(const struct range *set, const struct range *range)
{
    if (!set || set->highest_end <= range->start)
        return false;
    if (ranges_overlap(set->children[0], range))
        return true;
    return set->start < range->end &&
           ((set != range && set->end > range->start) || ranges_overlap(set->children[1], range));
}
