#include <stdlib.h>

#include "base/address_tree.h"
#include "tests/unit/unit.h"

#define KEYS 300

/* Addresses that differ in their lowest bits, their highest, or in all sorts of places. */
static uint64_t address_at(int spread, uint64_t index)
{
    return spread == 0   ? index
           : spread == 1 ? index << 55
                         : UINT64_C(0x7f0000000000) + index * index * index * 517;
}

START_TEST(random_changes_agree_with_an_array)
{
    struct address_tree tree = {0};
    uint64_t records[KEYS];
    bool present[KEYS] = {0};
    unsigned seed = 1;

    for (uint64_t i = 0; i < KEYS; i++)
        records[i] = address_at(_i, i);
    for (int step = 0; step < 20000; step++) {
        int index = rand_r(&seed) % KEYS;
        bool add = rand_r(&seed) % 8 <= step / 1000 % 8 && !present[index];
        uint64_t asked = records[rand_r(&seed) % KEYS] + (uint64_t)(rand_r(&seed) % 3 - 1);
        void *below = NULL;

        if (add ? !address_tree_add(&tree, &records[index])
                : address_tree_remove(&tree, records[index]) !=
                      (present[index] ? &records[index] : NULL))
            ck_abort_msg("the change of step %d", step);
        present[index] = add;
        for (int i = 0; i < KEYS && records[i] <= asked; i++)
            below = present[i] ? &records[i] : below;
        if (address_tree_below(&tree, asked) != below)
            ck_abort_msg("the search of step %d", step);
    }
    for (int i = 0; i < KEYS; i++)
        address_tree_remove(&tree, records[i]);
    ck_assert_uint_eq(tree.root, 0);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, random_changes_agree_with_an_array, 0, 3);
}
