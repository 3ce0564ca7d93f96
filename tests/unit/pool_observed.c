/* What every pool's observer hears, and when. */
#include "base/clock.h"
#include "tests/unit/pool_mock.h"

#define SIZE (8 * MIB)

static uint64_t target, other;

static void allocate_another(void)
{
    other = ALLOC(SIZE);
}

START_TEST(a_block_is_not_reused_before_its_free_is_reported)
{
    mock_start(_i, GIB);
    target = ALLOC(SIZE);
    mock.during[CALL_EVENT] = allocate_another;
    FREE(target, .order = POOL_ORDER_LIBRARY);
    ck_assert(other && other != target);
    FREE(other);
    mock_finish();
}
END_TEST

START_TEST(a_trace_that_begins_hears_of_each_block_once)
{
    mock_start(_i, GIB);
    mock_observing = false;
    uint64_t held = ALLOC(SIZE), locked = ALLOC(2 * SIZE);
    FREE(ALLOC(3 * SIZE));
    pool_set_lock(pool, locked, true, REASON_EXPLICIT);
    FREE(locked);

    mock_observing = true;
    for (int i = 0; i < 2; i++) {
        pool_report_existing(pool, 0);
        ck_assert_uint_eq(mock.events[EVENT_ALLOC], 2);
        ck_assert_uint_eq(mock.live_in_trace, SIZE);
        ck_assert_uint_eq(mock.reserved_in_trace, 6 * SIZE);
    }
    FREE(held);
    FREE(locked, .unlock = true);
    mock_finish();
}
END_TEST

START_TEST(unobserved_pairs_still_make_room_for_others)
{
    mock_start(_i, GIB);
    mock_observing = false;
    FREE(ALLOC(512 * MIB));
    mock.used[0] += 500 * MIB;
    mock.now_ns += NS_PER_SECOND;
    FREE(ALLOC(512 * MIB, .order = POOL_ORDER_LIBRARY), .order = POOL_ORDER_LIBRARY);
    ck_assert_uint_ge(GIB - mock.used[0], 64 * MIB);
    mock.used[0] -= 500 * MIB;
    mock_finish();
}
END_TEST

START_TEST(the_peak_and_the_hits_are_counted_without_an_observer)
{
    mock_start(_i, GIB);
    mock_observing = false;
    uint64_t first = ALLOC(SIZE), second = ALLOC(SIZE);
    FREE(first);
    FREE(second);
    for (int i = 0; i < 5; i++)
        FREE(ALLOC(SIZE));
    struct pool_usage usage = pool_usage(pool, 0);
    ck_assert(usage.hits == 5 && usage.misses == 2 && usage.peak_used_bytes == 2 * SIZE);
    mock_finish();
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_block_is_not_reused_before_its_free_is_reported, 0, POOL_OFF);
    tcase_add_loop_test(tests, a_trace_that_begins_hears_of_each_block_once, 0, POOL_OFF);
    tcase_add_loop_test(tests, unobserved_pairs_still_make_room_for_others, 0, POOL_OFF);
    tcase_add_loop_test(tests, the_peak_and_the_hits_are_counted_without_an_observer, 0, POOL_OFF);
}
