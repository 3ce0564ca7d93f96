/* What every pool does. Each test runs once for each of them. */
#include <stdlib.h>

#include "base/clock.h"
#include "tests/unit/pool_mock.h"

#define SIZE (8 * MIB)

static uint64_t target;

static unsigned driver_calls(void)
{
    return mock.calls[CALL_ALLOC] + mock.calls[CALL_FREE] + mock.calls[CALL_CREATE] +
           mock.calls[CALL_RELEASE];
}

START_TEST(a_freed_block_serves_the_next_request)
{
    mock_start(_i, GIB);
    uint64_t first = ALLOC(1000);
    ck_assert(!(mock.last[EVENT_ALLOC].flags & EVENT_CACHE_HIT));
    FREE(first);

    unsigned calls = driver_calls();
    ck_assert_uint_eq(ALLOC(900), first);
    ck_assert_uint_eq(driver_calls(), calls);
    ck_assert(mock.last[EVENT_ALLOC].flags & EVENT_CACHE_HIT);
    ck_assert_uint_eq(mock.last[EVENT_ALLOC].bytes, 900);
    ck_assert_uint_eq(mock.last[EVENT_ALLOC].detail, 1024);
    FREE(first);
    mock_finish();
}
END_TEST

START_TEST(the_block_just_freed_serves_only_its_own_kind)
{
    const struct pool_request others[] = {
        {.bytes = SIZE}, /* work may still use it */
        {.bytes = SIZE, .order = POOL_ORDER_LIBRARY, .context = CONTEXT(2)},
        {.bytes = SIZE, .order = POOL_ORDER_LIBRARY, .memory = MEMORY_PINNED},
    };

    for (size_t i = 0; i < sizeof(others) / sizeof(*others); i++) {
        mock_start(_i, GIB);
        FREE(ALLOC(SIZE)); /* from here on, a free finds nothing to trim */
        uint64_t freed = mock_busy_block(0, SIZE);
        FREE(freed, .order = POOL_ORDER_LIBRARY);
        uint64_t other = mock_must_alloc(others[i]);
        ck_assert_uint_ne(other, freed);
        ck_assert_int_eq(TRY_FREE(other, .context = CONTEXT(1)), POOL_UNKNOWN);
        FREE(other, .pinned = others[i].memory == MEMORY_PINNED);
        mock_finish();
    }
}
END_TEST

START_TEST(a_free_waits_for_the_owning_context_and_its_peers)
{
    mock_start(_i, GIB);
    uint64_t address = mock_busy_block(1, SIZE);
    mock_queue_work(STREAM(1, 1), 1, 1);
    FREE(address);
    ck_assert(mock_is_safe(address, SIZE, NULL));
    ck_assert(!mock_is_safe(1, 1, NULL));

    pool_add_peer(pool, CONTEXT(0), CONTEXT(1));
    for (int i = 0; i < 2; i++) {
        address = ALLOC(SIZE << i);
        ck_assert(mock_can_reach(1, address, SIZE << i));
        mock_queue_work(STREAM(1, 1), address, SIZE);
        FREE(address, .order = i ? POOL_ORDER_CONTEXT : POOL_ORDER_HOST);
        ck_assert(mock_is_safe(address, SIZE, NULL));
    }
    mock_finish();
}
END_TEST

START_TEST(a_lock_keeps_a_freed_block)
{
    struct pool_block_info info;

    mock_start(_i, GIB);
    uint64_t address = mock_busy_block(1, SIZE);
    ck_assert_int_eq(pool_set_lock(pool, address, true, REASON_EXPLICIT), POOL_OK);
    FREE(address);
    ck_assert(mock_is_safe(address, SIZE, NULL));
    ck_assert(mock.last[EVENT_FREE].flags & EVENT_STILL_LOCKED);
    ck_assert(pool_find(pool, address + SIZE - 1, &info) && info.locked && !info.held);
    ck_assert_uint_eq(info.address, address);
    ck_assert_int_eq(TRY_FREE(address), POOL_DOUBLE_FREE);
    ck_assert_uint_eq(mock_gc(0), 0);

    mock_queue_work(STREAM(0, 2), address, SIZE);
    ck_assert_int_eq(pool_set_lock(pool, address, false, REASON_EXPLICIT), POOL_OK);
    ck_assert(mock_is_safe(address, SIZE, NULL));
    ck_assert_int_eq(pool_set_lock(pool, address, true, REASON_EXPLICIT), POOL_UNKNOWN);
    ck_assert_uint_eq(mock_gc(0), SIZE);

    address = ALLOC(SIZE);
    ck_assert_int_eq(pool_set_lock(pool, address, true, REASON_EXPLICIT), POOL_OK);
    FREE(address, .unlock = true);
    ck_assert_int_eq(mock.last[EVENT_UNLOCK].reason, REASON_FREE);
    mock_finish();
}
END_TEST

START_TEST(bad_frees_change_nothing)
{
    mock_start(_i, GIB);
    uint64_t kept = ALLOC(5000), before = ALLOC(5000), freed = ALLOC(5000);
    FREE(before);
    FREE(freed);

    unsigned calls = mock.all_calls;
    ck_assert_int_eq(TRY_FREE(freed), POOL_DOUBLE_FREE);
    ck_assert_int_eq(mock.last[EVENT_BAD_FREE].reason, REASON_DOUBLE);
    ck_assert_int_eq(TRY_FREE(kept + 4999), POOL_INTERIOR);
    ck_assert_int_eq(mock.last[EVENT_BAD_FREE].reason, REASON_INTERIOR);
    ck_assert_uint_eq(mock.last[EVENT_BAD_FREE].address, kept + 4999);
    ck_assert_int_eq(TRY_FREE(kept, .pinned = true), POOL_UNKNOWN);
    ck_assert_int_eq(TRY_FREE(4096), POOL_UNKNOWN);
    ck_assert_int_eq(TRY_FREE(UINT64_MAX), POOL_UNKNOWN);
    ck_assert_uint_eq(mock.all_calls, calls);
    FREE(kept);
    mock_finish();
}
END_TEST

static void meddle_with_target(void)
{
    ck_assert_int_eq(TRY_FREE(target), POOL_DOUBLE_FREE);
    ck_assert_int_eq(pool_set_lock(pool, target, true, REASON_EXPLICIT), POOL_UNKNOWN);
    ck_assert_uint_eq(mock_gc(0), 0);

    uint64_t other = ALLOC(SIZE);
    ck_assert_uint_ne(other, target);
    FREE(other, .order = POOL_ORDER_LIBRARY);
    mock_check();
}

START_TEST(a_block_is_nobodys_while_its_free_waits)
{
    mock_start(_i, GIB);
    target = mock_busy_block(1, SIZE);
    mock.during[CALL_WAIT] = meddle_with_target;
    FREE(target);
    ck_assert(!mock.during[CALL_WAIT]);
    mock_finish();
}
END_TEST

START_TEST(gc_and_usage_go_by_device)
{
    struct pool_block_info *blocks;
    size_t count;

    mock_start(_i, GIB);
    uint64_t kept = ALLOC(SIZE - 1);
    FREE(ALLOC(SIZE, .context = CONTEXT(1)));
    FREE(mock_busy_block(0, SIZE), .order = POOL_ORDER_LIBRARY);

    struct pool_usage usage = pool_usage(pool, 0);
    ck_assert(usage.reserved_bytes == 2 * SIZE && usage.reserved_blocks == 2);
    ck_assert(usage.used_bytes == SIZE && usage.used_blocks == 1 && usage.capacity == GIB);
    ck_assert_int_eq(pool_list(pool, 0, &blocks, &count), POOL_OK);
    ck_assert(count == 2 && blocks[0].address == kept && blocks[0].bytes == SIZE - 1);
    ck_assert(blocks[0].held && !blocks[1].held && blocks[1].size == SIZE);
    free(blocks);

    ck_assert_uint_eq(mock_gc(0), SIZE);
    ck_assert_uint_eq(mock.events[EVENT_GC], 1);
    ck_assert_uint_eq(mock.last[EVENT_GC].bytes, SIZE);
    ck_assert(mock.used[0] == SIZE && mock.used[1] == SIZE && !mock.unwaited_frees);
    FREE(kept);
    mock_finish();
}
END_TEST

START_TEST(the_cache_limit_bounds_idle_memory)
{
    uint64_t blocks[8];

    mock_start(_i, GIB);
    FREE(ALLOC(SIZE));
    settings.cache_limit = 0;
    pool_configure(pool, &settings);
    FREE(ALLOC(SIZE));
    ck_assert_uint_eq(mock.used[0], 0);

    settings.cache_limit = 2 * SIZE;
    pool_configure(pool, &settings);
    for (int i = 0; i < 8; i++)
        blocks[i] = ALLOC(SIZE);
    for (int i = 0; i < 8; i++)
        FREE(blocks[i]);
    ck_assert_uint_eq(mock.used[0], 2 * SIZE);
    ck_assert_int_eq(mock.last[EVENT_GC].reason, REASON_LIMIT);
    mock_finish();
}
END_TEST

START_TEST(trimming_is_put_off_while_the_device_is_busy)
{
    mock_start(_i, GIB);
    settings.cache_limit = 0;
    pool_configure(pool, &settings);
    pool_add_peer(pool, CONTEXT(0), CONTEXT(1));
    for (int busy = 0; busy < 2; busy++) {
        uint64_t first = ALLOC(SIZE), second = ALLOC(SIZE);

        mock_queue_work(STREAM(busy, 1), 1, 1);
        FREE(first, .order = POOL_ORDER_LIBRARY);
        ck_assert_uint_eq(mock.used[0], 2 * SIZE);
        mock_finish_work(STREAM(busy, 1));
        mock.now_ns += NS_PER_SECOND;
        FREE(second, .order = POOL_ORDER_LIBRARY);
        ck_assert_uint_eq(mock.used[0], 0);
    }
    mock_finish();
}
END_TEST

START_TEST(an_old_spike_is_forgotten)
{
    mock_start(_i, 80 * GIB);
    FREE(ALLOC(4 * GIB));
    for (int second = 0; second < 70; second++) {
        ck_assert(second > 25 || mock.used[0] >= 4 * GIB);
        mock.now_ns += NS_PER_SECOND;
        FREE(ALLOC(SIZE));
    }
    ck_assert_uint_lt(mock.used[0], 100 * MIB);
    mock_finish();
}
END_TEST

START_TEST(the_cache_leaves_room_for_others)
{
    mock_start(_i, GIB);
    FREE(ALLOC(512 * MIB));
    mock.used[0] += 500 * MIB;
    pool_keep_headroom(pool, CONTEXT(0));
    ck_assert_uint_ge(GIB - mock.used[0], 64 * MIB);
    ck_assert_int_eq(mock.last[EVENT_GC].reason, REASON_HEADROOM);
    mock.used[0] -= 500 * MIB;
    mock_finish();
}
END_TEST

START_TEST(out_of_memory_empties_the_cache_and_retries)
{
    uint64_t address;

    mock_start(_i, GIB);
    FREE(ALLOC(32 * MIB, .context = CONTEXT(2)));
    mock.used[0] += 900 * MIB; /* since the pool last looked */
    address = ALLOC(124 * MIB - 1);
    ck_assert_uint_eq(mock.events[EVENT_OOM], 0);
    FREE(address);

    uint64_t sizes[] = {126 * MIB, 2 * GIB, UINT64_C(1) << 50, UINT64_MAX};
    for (unsigned i = 0; i < 4; i++) {
        ck_assert_int_eq(TRY_ALLOC(&address, sizes[i]), POOL_OUT_OF_MEMORY);
        ck_assert_uint_eq(mock.events[EVENT_OOM], i + 1);
        ck_assert_uint_eq(mock.last[EVENT_OOM].bytes, sizes[i]);
        ck_assert_uint_eq(mock.last[EVENT_OOM].detail, 124 * MIB);
    }
    mock.used[0] -= 900 * MIB;
    mock_finish();
}
END_TEST

START_TEST(a_library_free_serves_the_library_at_once_and_the_host_later)
{
    mock_start(_i, GIB);
    uint64_t address = mock_busy_block(0, SIZE);
    FREE(address, .order = POOL_ORDER_LIBRARY);
    ck_assert_uint_eq(ALLOC(SIZE, .order = POOL_ORDER_LIBRARY), address);
    FREE(address, .order = POOL_ORDER_LIBRARY);

    uint64_t other = ALLOC(SIZE);
    ck_assert(mock_is_safe(other, SIZE, NULL));
    ck_assert_uint_eq(mock.calls[CALL_WAIT], 0);
    mock_finish_work(STREAM(0, 0));
    ck_assert_uint_eq(ALLOC(SIZE), address);
    FREE(address);
    FREE(other);
    mock_finish();
}
END_TEST

START_TEST(a_fence_stands_for_the_wait)
{
    mock_start(_i, GIB);
    uint64_t address = mock_busy_block(1, SIZE);
    FREE(address, .order = POOL_ORDER_STREAM, .stream = STREAM(0, 1));
    ck_assert_uint_eq(ALLOC(SIZE, .order = POOL_ORDER_STREAM, .stream = STREAM(0, 2)), address);
    ck_assert(mock_is_safe(address, SIZE, STREAM(0, 2)));
    FREE(address, .order = POOL_ORDER_CONTEXT);
    ck_assert_uint_eq(mock.reused_fences, 1);

    uint64_t other = ALLOC(SIZE);
    ck_assert(mock_is_safe(other, SIZE, NULL));
    ck_assert_uint_eq(mock.calls[CALL_WAIT], 0);
    mock_finish_work(STREAM(0, 2));
    ck_assert_uint_eq(ALLOC(SIZE), address);
    FREE(address);
    FREE(other);
    mock_finish();
}
END_TEST

START_TEST(a_refused_stream_leaves_the_block_with_its_owner)
{
    mock_start(_i, GIB);
    uint64_t address = ALLOC(SIZE);
    mock.countdown = 1;
    ck_assert_int_eq(TRY_FREE(address, .order = POOL_ORDER_STREAM, .stream = STREAM(0, 1)), FAULT);
    FREE(address);
    mock_finish();
}
END_TEST

START_TEST(a_fault_is_reported_and_ends_caching)
{
    uint64_t address;

    mock_start(_i, GIB);
    address = ALLOC(SIZE);
    FREE(ALLOC(SIZE));
    mock.countdown = 1;
    ck_assert_int_eq(TRY_FREE(address), FAULT);
    ck_assert_uint_eq(mock.live_in_trace, 0);
    mock.countdown = 1;
    ck_assert_int_eq(TRY_ALLOC(&address, SIZE), FAULT);
    mock_finish();
}
END_TEST

START_TEST(pinned_memory_goes_by_flags_and_waits_for_every_context)
{
    mock_start(_i, GIB);
    uint64_t address = ALLOC(SIZE, .memory = MEMORY_PINNED, .flags = 1);
    mock_queue_work(STREAM(1, 2), address, SIZE);
    ck_assert_int_eq(TRY_FREE(address), POOL_UNKNOWN);
    FREE(address, .pinned = true, .order = POOL_ORDER_LIBRARY);
    ck_assert(mock_is_safe(address, SIZE, NULL));

    FREE(ALLOC(SIZE, .memory = MEMORY_PINNED, .flags = 2), .pinned = true);
    FREE(ALLOC(SIZE, .memory = MEMORY_PINNED, .flags = 1), .pinned = true);
    ck_assert_uint_eq(mock.pinned, 2 * SIZE);
    FREE(ALLOC(SIZE, .memory = MEMORY_PINNED, .flags = 4), .pinned = true);
    ck_assert_uint_eq(mock.calls[CALL_FREE], 1);
    ck_assert_uint_eq(pool_usage(pool, 0).reserved_bytes, 0);
    mock_finish();
}
END_TEST

START_TEST(fills_come_after_pending_work)
{
    static unsigned char host[512];

    mock_start(_i, GIB);
    FREE(mock_busy_block(0, SIZE), .order = POOL_ORDER_LIBRARY);
    settings.fill = FILL_POISON;
    pool_configure(pool, &settings);
    FREE(ALLOC(SIZE, .order = POOL_ORDER_LIBRARY));
    ck_assert(mock.calls[CALL_FILL] == 1 && mock.filled_with == 0xff);

    mock.next_address = (uintptr_t)host;
    FREE(ALLOC(100, .memory = MEMORY_PINNED), .pinned = true);
    ck_assert(host[0] == 0xff && host[99] == 0xff && host[100] == 0);
    mock_finish();
}
END_TEST

START_TEST(turned_off_it_only_records)
{
    mock_start(_i, GIB);
    uint64_t early = mock_busy_block(0, SIZE);
    settings.pool = POOL_OFF;
    pool_configure(pool, &settings);
    FREE(early, .order = POOL_ORDER_LIBRARY);
    mock_finish_work(STREAM(0, 0));
    mock.now_ns += NS_PER_SECOND;
    FREE(ALLOC(1000));
    ck_assert(!mock.used[0] && !mock.unwaited_frees && mock.events[EVENT_FREE] == 2);
    mock_finish();
}
END_TEST

START_TEST(a_capture_leaves_the_cache_of_a_busy_device_until_memory_runs_out)
{
    mock_start(_i, GIB);
    FREE(ALLOC(512 * MIB));
    mock_queue_work(STREAM(0, 1), 1, 1);
    struct account *paused = pool_pause(pool, CONTEXT(0));
    ck_assert_uint_ge(mock.used[0], 512 * MIB);
    uint64_t large = ALLOC(600 * MIB);
    ck_assert(!mock_is_safe(1, 1, NULL));
    pool_resume(pool, paused);
    FREE(large);
    mock_finish();
}
END_TEST

START_TEST(memory_that_others_take_is_asked_about_only_near_the_headroom)
{
    mock_start(_i, GIB);
    FREE(ALLOC(512 * MIB));
    unsigned before = mock.calls[CALL_INFO];
    for (int i = 0; i < 250; i++) {
        mock.used[0] += 2 * MIB;
        pool_note_taken(pool, CONTEXT(0), 2 * MIB);
        ck_assert(i > 200 || mock.calls[CALL_INFO] == before);
        ck_assert_uint_ge(GIB - mock.used[0], 64 * MIB);
    }
    mock.used[0] -= 500 * MIB;
    mock_finish();
}
END_TEST

static bool owe_wait(void *context, uint8_t *event_flags)
{
    ck_assert_ptr_eq(context, CONTEXT(0));
    *event_flags |= 128;
    return true;
}

START_TEST(a_wait_that_the_caller_owes_is_made_only_when_the_block_leaves_its_order)
{
    for (int way_out = 0; way_out < 4; way_out++) {
        mock_start(_i, GIB);
        mock_observing = way_out % 2;
        FREE(ALLOC(SIZE));
        uint64_t address = mock_busy_block(1, SIZE);
        unsigned calls = mock.all_calls;
        FREE(address, .owe_wait = owe_wait);
        ck_assert_uint_eq(ALLOC(SIZE), address);
        FREE(address, .owe_wait = owe_wait);
        ck_assert_uint_eq(mock.all_calls, calls);
        ck_assert(!mock_observing || mock.last[EVENT_FREE].flags == 128);

        settings.fill = way_out < 2 ? FILL_NONE : FILL_ZERO;
        pool_configure(pool, &settings);
        if (settings.fill)
            FREE(ALLOC(SIZE), .owe_wait = owe_wait);
        mock_finish();
        ck_assert(mock_is_safe(address, SIZE, NULL) && !mock.unwaited_frees);
    }
}
END_TEST

START_TEST(a_free_that_could_owe_its_wait_makes_it_when_the_cache_is_over_its_limit)
{
    mock_start(_i, GIB);
    settings.cache_limit = SIZE;
    pool_configure(pool, &settings);
    uint64_t blocks[] = {mock_busy_block(1, SIZE), mock_busy_block(1, SIZE),
                         mock_busy_block(1, SIZE)};
    for (int i = 0; i < 3; i++)
        FREE(blocks[i], .owe_wait = owe_wait);
    ck_assert_uint_eq(mock.used[0], SIZE);
    mock_finish();
}
END_TEST

START_TEST(a_lock_can_end_with_its_owners_free)
{
    mock_start(_i, GIB);
    uint64_t address = ALLOC(SIZE);
    pool_set_lock(pool, address, true, REASON_EXPLICIT);
    pool_end_lock_with_free(pool, address);
    FREE(address);
    ck_assert_uint_eq(ALLOC(SIZE), address);
    pool_set_lock(pool, address, true, REASON_EXPLICIT);
    FREE(address);
    ck_assert_uint_eq(pool_usage(pool, 0).used_bytes, SIZE);
    FREE(address, .unlock = true);
    mock_finish();
}
END_TEST

void unit_suite(TCase *tests)
{
    const TTest *all[] = {
        a_freed_block_serves_the_next_request,
        the_block_just_freed_serves_only_its_own_kind,
        a_free_waits_for_the_owning_context_and_its_peers,
        a_lock_keeps_a_freed_block,
        bad_frees_change_nothing,
        a_block_is_nobodys_while_its_free_waits,
        gc_and_usage_go_by_device,
        the_cache_limit_bounds_idle_memory,
        an_old_spike_is_forgotten,
        the_cache_leaves_room_for_others,
        out_of_memory_empties_the_cache_and_retries,
        a_library_free_serves_the_library_at_once_and_the_host_later,
        a_fence_stands_for_the_wait,
        a_refused_stream_leaves_the_block_with_its_owner,
        a_fault_is_reported_and_ends_caching,
        pinned_memory_goes_by_flags_and_waits_for_every_context,
        trimming_is_put_off_while_the_device_is_busy,
        fills_come_after_pending_work,
        turned_off_it_only_records,
        a_capture_leaves_the_cache_of_a_busy_device_until_memory_runs_out,
        memory_that_others_take_is_asked_about_only_near_the_headroom,
        a_wait_that_the_caller_owes_is_made_only_when_the_block_leaves_its_order,
        a_free_that_could_owe_its_wait_makes_it_when_the_cache_is_over_its_limit,
        a_lock_can_end_with_its_owners_free,
        NULL,
    };

    for (const TTest **test = all; *test; test++)
        tcase_add_loop_test(tests, *test, 0, POOL_OFF);
}
