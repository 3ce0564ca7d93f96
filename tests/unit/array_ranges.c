#include <stdlib.h>

#include "array/ranges.h"
#include "tests/unit/unit.h"

#define FEW 60
#define MANY 50000

static struct range ranges[MANY];

START_TEST(random_changes_agree_with_a_search_of_all)
{
    struct range *set = NULL;
    unsigned seed = 1;

    for (int step = 0; step < 20000; step++) {
        struct range *range = &ranges[rand_r(&seed) % FEW];
        bool overlaps = false;

        if (range->end)
            ranges_remove(&set, range);
        range->start = (uint64_t)rand_r(&seed) % 2000;
        range->end = range->start + 1 + (uint64_t)rand_r(&seed) % (1u << rand_r(&seed) % 8);
        ranges_add(&set, range);
        for (const struct range *other = ranges; other < ranges + FEW; other++)
            overlaps |= other != range && other->start < range->end && range->start < other->end;
        if (ranges_overlap(set, range) != overlaps)
            ck_abort_msg("step %d", step);
    }
}
END_TEST

static int depth_of(const struct range *node)
{
    int lower = node ? depth_of(node->children[0]) : -1;
    int higher = node ? depth_of(node->children[1]) : -1;

    return 1 + (lower > higher ? lower : higher);
}

START_TEST(ranges_that_come_in_order_make_a_shallow_tree)
{
    struct range *set = NULL;

    for (uint64_t i = 0; i < MANY; i++) {
        ranges[i] = (struct range){i * 16, i * 16 + 16};
        ranges_add(&set, &ranges[i]);
    }
    ck_assert_int_lt(depth_of(set), 100);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, random_changes_agree_with_a_search_of_all);
    tcase_add_test(tests, ranges_that_come_in_order_make_a_shallow_tree);
}
