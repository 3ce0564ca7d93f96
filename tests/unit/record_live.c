#include "record/release.h"
#include "tests/unit/unit.h"

static int closings;

static void mark(enum live_table table, struct live_block *block)
{
    (void)table;
    block->data = &closings;
}

static void count(enum live_table table, const struct live_block *block)
{
    struct live_block found;

    ck_assert_ptr_eq(block->data, &closings);
    ck_assert(!live_lookup(table, block->address, &found));
    closings++;
}

static void open_block(enum live_table table, uint64_t address, uint64_t size, uint64_t id)
{
    static const struct live_watcher watcher = {mark, count};

    live_watch(&watcher);
    ck_assert(
        live_open(table, &(struct live_block){.address = address, .size = size, .event.id = id}));
}

static uint64_t id_at(enum live_table table, uint64_t address)
{
    struct live_block found;

    return live_lookup(table, address, &found) ? found.event.id : 0;
}

static struct release *begin_release(uint64_t address)
{
    live_lock();
    struct live_block *block = live_take_out(LIVE_ALLOCATIONS, address);
    live_unlock();
    return release_begin(&(struct record_call){0}, LIVE_ALLOCATIONS, block,
                         &(struct event){.kind = EVENT_FREE, .address = address}, 1);
}

START_TEST(each_level_has_its_own_answer_for_an_interior_address)
{
    open_block(LIVE_ALLOCATIONS, 4096, 1000, 1);
    open_block(LIVE_SUBALLOCATIONS, 4608, 100, 2);
    ck_assert_uint_eq(id_at(LIVE_ALLOCATIONS, 4095), 0);
    ck_assert_uint_eq(id_at(LIVE_ALLOCATIONS, 4650), 1);
    ck_assert_uint_eq(id_at(LIVE_SUBALLOCATIONS, 4650), 2);
    ck_assert_uint_eq(id_at(LIVE_ALLOCATIONS, 5095), 1);
    ck_assert_uint_eq(id_at(LIVE_ALLOCATIONS, 5096), 0);
    ck_assert(!live_close(LIVE_ALLOCATIONS, 4097, NULL));
    ck_assert(live_close(LIVE_ALLOCATIONS, 4096, NULL));
    ck_assert_int_eq(closings, 1);
}
END_TEST

START_TEST(closing_a_range_spares_its_neighbours)
{
    for (uint64_t i = 1; i <= 5; i++)
        open_block(LIVE_SUBALLOCATIONS, i * 100, 100, i);
    while (live_close_within(LIVE_SUBALLOCATIONS, 299, 201, NULL))
        ;
    ck_assert_int_eq(closings, 3);
    ck_assert_uint_eq(id_at(LIVE_SUBALLOCATIONS, 199), 1);
    ck_assert_uint_eq(id_at(LIVE_SUBALLOCATIONS, 500), 5);
}
END_TEST

START_TEST(a_refused_free_leaves_the_block_as_it_was)
{
    open_block(LIVE_ALLOCATIONS, 4096, 1000, 1);
    struct release *release = begin_release(4096);
    ck_assert_uint_eq(id_at(LIVE_ALLOCATIONS, 4096), 0);
    ck_assert(release_end(release, true));
    ck_assert_uint_eq(id_at(LIVE_ALLOCATIONS, 4096), 1);
    ck_assert_int_eq(closings, 0);
    ck_assert(!release_was_recent(LIVE_ALLOCATIONS, 4096, &(struct event){0}));
}
END_TEST

START_TEST(new_memory_closes_the_frees_that_are_under_way)
{
    open_block(LIVE_ALLOCATIONS, 4096, 1000, 1);
    open_block(LIVE_ALLOCATIONS, 8192, 1000, 2);
    struct release *first = begin_release(4096), *second = begin_release(8192);
    release_record_all();
    ck_assert_int_eq(closings, 2);
    ck_assert(release_end(first, false));
    ck_assert(!release_end(second, true));
    ck_assert_int_eq(closings, 2);
    ck_assert(release_was_recent(LIVE_ALLOCATIONS, 4096, &(struct event){0}));
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, each_level_has_its_own_answer_for_an_interior_address);
    tcase_add_test(tests, closing_a_range_spares_its_neighbours);
    tcase_add_test(tests, a_refused_free_leaves_the_block_as_it_was);
    tcase_add_test(tests, new_memory_closes_the_frees_that_are_under_way);
}
