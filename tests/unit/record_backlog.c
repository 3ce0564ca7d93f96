#include "record/backlog.h"
#include "tests/unit/unit.h"

static struct backlog backlog;

static void add(struct event event)
{
    backlog_add(&backlog, SPOOL_EVENT, &event, sizeof(event));
}

/* The ids of the events that are left, as the digits of a number. */
static uint64_t left(void)
{
    uint64_t digits = 0;

    for (const struct backlog_entry *entry = backlog.oldest; entry; entry = entry->next)
        digits = digits * 10 + ((const struct event *)entry->payload)->id;
    return digits;
}

START_TEST(at_every_level_an_opening_stays_until_its_closing)
{
    static const uint8_t kinds[] = {EVENT_DRIVER_ALLOC, EVENT_ALLOC, EVENT_SUBALLOC};

    add((struct event){.id = 2, .kind = kinds[_i]});
    add((struct event){.id = 3, .kind = kinds[_i]});
    add((struct event){.id = 4, .kind = kinds[_i] + 1, .ref = 2});
    add((struct event){.id = 5, .kind = kinds[_i] + 1, .ref = 1}); /* opened before the gap */
    ck_assert_uint_eq(left(), 35);
}
END_TEST

START_TEST(a_block_freed_while_locked_keeps_its_unlock)
{
    add((struct event){.id = 1, .kind = EVENT_ALLOC});
    add((struct event){.id = 2, .kind = EVENT_LOCK, .ref = 1});
    add((struct event){.id = 3, .kind = EVENT_UNLOCK, .ref = 1});
    add((struct event){.id = 4, .kind = EVENT_LOCK, .ref = 1});
    add((struct event){.id = 5, .kind = EVENT_FREE, .ref = 1, .flags = EVENT_STILL_LOCKED});
    add((struct event){.id = 6, .kind = EVENT_UNLOCK, .ref = 1});
    ck_assert_uint_eq(left(), 1456);
}
END_TEST

START_TEST(failures_and_the_latest_of_each_state_stay)
{
    add((struct event){.id = 1, .kind = EVENT_RESERVE, .address = 7});
    add((struct event){.id = 2, .kind = EVENT_RESERVE, .address = 8});
    add((struct event){.id = 3, .kind = EVENT_FRAMEWORK_OOM});
    add((struct event){.id = 4, .kind = EVENT_GC});
    add((struct event){.id = 5, .kind = EVENT_RESERVE, .address = 7});
    ck_assert_uint_eq(left(), 235);
}
END_TEST

START_TEST(the_uses_of_a_block_go_with_it)
{
    add((struct event){.id = 1, .kind = EVENT_ALLOC});
    add((struct event){.id = 2, .kind = EVENT_ALLOC});
    add((struct event){.id = 3, .kind = EVENT_USE, .ref = 1});
    add((struct event){.id = 4, .kind = EVENT_USE, .ref = 2});
    add((struct event){.id = 5, .kind = EVENT_USE, .ref = 1});
    add((struct event){.id = 6, .kind = EVENT_FREE, .ref = 1});
    ck_assert_uint_eq(left(), 24);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, at_every_level_an_opening_stays_until_its_closing, 0, 3);
    tcase_add_test(tests, a_block_freed_while_locked_keeps_its_unlock);
    tcase_add_test(tests, failures_and_the_latest_of_each_state_stay);
    tcase_add_test(tests, the_uses_of_a_block_go_with_it);
}
