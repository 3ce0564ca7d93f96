#include "base/clock.h"
#include "record/join.h"
#include "record/spool.h"
#include "tests/unit/unit.h"

#define T0 (100 * NS_PER_SECOND)

static uint64_t links[16]; /* our correlation, by CUPTI's */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
bool __wrap_spool_append(enum spool_type type, const void *payload, size_t bytes);
bool __wrap_spool_append(enum spool_type type, const void *payload, size_t bytes)
/* NOLINTEND(bugprone-reserved-identifier) */
{
    const struct spool_link *link = payload;

    ck_assert(type == SPOOL_LINK && bytes == sizeof(*link));
    links[link->cupti_correlation] = link->correlation;
    return true;
}

static void allocate(uint64_t correlation, uint64_t address, uint64_t from_ns, uint64_t to_ns)
{
    join_call_begins(correlation, T0 + from_ns);
    join_call_ends(correlation, T0 + to_ns);
    join_add_event(&(struct event){
        .kind = EVENT_DRIVER_ALLOC, .address = address, .correlation = correlation});
}

START_TEST(a_dropped_record_does_not_shift_the_later_ones)
{
    allocate(1, 512, 10, 20);
    allocate(2, 512, 30, 40);
    allocate(3, 512, 50, 60);
    join_add_record(13, 512, false, T0 + 55);
    join_add_record(12, 512, false, T0 + 35);
    join_write_links(T0 + 100, false);
    ck_assert(links[12] == 2 && links[13] == 3);
}
END_TEST

START_TEST(a_record_may_come_before_its_event)
{
    join_add_record(11, 512, false, T0 + 15);
    join_write_links(T0 + 16, false);
    allocate(1, 512, 10, 20);
    join_write_links(T0 + 100, false);
    ck_assert_uint_eq(links[11], 1);
}
END_TEST

START_TEST(a_record_stamped_just_outside_the_call_joins_once_it_has_waited)
{
    allocate(1, 512, 1000, 2000);
    allocate(2, 1024, 3000, 4000);
    join_add_record(11, 512, false, T0 + 900);
    join_add_record(12, 1024, false, T0 + 5 * NS_PER_MS);
    join_write_links(T0 + NS_PER_SECOND / 2, false);
    ck_assert_uint_eq(links[11], 0);
    join_write_links(T0 + 2 * NS_PER_SECOND, false);
    ck_assert(links[11] == 1 && !links[12]);
}
END_TEST

START_TEST(memory_that_passed_the_hooks_by_takes_no_event_from_its_successor)
{
    join_add_record(11, 512, false, T0 + 5);
    allocate(1, 512, 10, 20);
    join_add_record(12, 512, false, T0 + 15);
    join_write_links(T0 + 100, true);
    ck_assert(!links[11] && links[12] == 1);
}
END_TEST

START_TEST(a_handle_joins_by_time_alone)
{
    allocate(1, 3, 10, 20);
    join_add_record(11, 512, true, T0 + 12);
    join_add_record(12, 512, false, T0 + 15);
    join_write_links(T0 + 100, true);
    ck_assert(!links[11] && links[12] == 1);
}
END_TEST

START_TEST(a_free_whose_thread_lost_its_processor_keeps_its_own_record)
{
    /* The first is done at 15 but returns only at 116, while others reuse the address. */
    for (uint64_t i = 1; i <= 11; i++) {
        join_call_begins(i, T0 + 10 * i);
        join_call_ends(i, T0 + (i == 1 ? 116 : 10 * i + 8));
        join_add_event(
            &(struct event){.kind = EVENT_DRIVER_FREE, .address = 512, .correlation = i});
        join_add_record(i, 512, true, T0 + 10 * i + 5);
    }
    join_write_links(T0 + 200, false);
    for (uint64_t i = 1; i <= 11; i++)
        ck_assert_uint_eq(links[i], i);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, a_dropped_record_does_not_shift_the_later_ones);
    tcase_add_test(tests, a_record_may_come_before_its_event);
    tcase_add_test(tests, a_record_stamped_just_outside_the_call_joins_once_it_has_waited);
    tcase_add_test(tests, memory_that_passed_the_hooks_by_takes_no_event_from_its_successor);
    tcase_add_test(tests, a_free_whose_thread_lost_its_processor_keeps_its_own_record);
    tcase_add_test(tests, a_handle_joins_by_time_alone);
}
