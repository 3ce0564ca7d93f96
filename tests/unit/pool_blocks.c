/* What only the `blocks` pool does. */
#include "pool/sizes.h"
#include "tests/unit/pool_mock.h"

START_TEST(a_larger_block_serves_only_while_slack_is_under_one_percent)
{
    uint64_t blocks[8];

    mock_start(POOL_BLOCKS, GIB);
    for (int i = 0; i < 8; i++)
        blocks[i] = ALLOC(12 * MIB);
    for (int i = 0; i < 8; i++)
        FREE(blocks[i]);
    for (int i = 0; i < 8; i++)
        blocks[i] = ALLOC(8 * MIB);
    ck_assert_uint_eq(mock.calls[CALL_ALLOC], 8 + 6); /* two hits make 8 MiB of slack */
    for (int i = 0; i < 8; i++)
        FREE(blocks[i]);
    mock_finish();
}
END_TEST

START_TEST(sizes_at_the_drivers_steps_cost_what_they_would_uncached)
{
    uint64_t sizes[] = {1, 512, 513, MIB - 512, MIB - 1, MIB, 2 * MIB, 2 * MIB + 1};

    mock_start(POOL_BLOCKS, 80 * GIB);
    uint64_t address = ALLOC(sizes[_i]);
    ck_assert(mock_can_reach(0, address, sizes[_i]));
    ck_assert_uint_eq(pool_usage(pool, 0).reserved_bytes, mock.used[0]);
    ck_assert_uint_le(mock.used[0], driver_size(sizes[_i]) + 512);
    FREE(address);
    mock_finish();
}
END_TEST

START_TEST(one_mebibyte_is_asked_for_exactly_and_serves_only_itself)
{
    mock_start(POOL_BLOCKS, GIB);
    FREE(ALLOC(2 * MIB));
    uint64_t exact = ALLOC(MIB);
    ck_assert(mock_can_reach(0, exact, MIB) && !mock_can_reach(0, exact, MIB + 1));
    FREE(exact);
    ck_assert_uint_eq(ALLOC(MIB), exact);
    FREE(exact);
    uint64_t larger = ALLOC(MIB + 1);
    ck_assert_uint_ne(larger, exact);
    FREE(larger);
    ck_assert_uint_eq(ALLOC(MIB), exact);
    FREE(exact);
    mock_finish();
}
END_TEST

START_TEST(a_growing_buffer_seldom_reaches_the_driver)
{
    mock_start(POOL_BLOCKS, 80 * GIB);
    for (uint64_t bytes = 100 * MIB; bytes < 400 * MIB; bytes += MIB)
        FREE(ALLOC(bytes));
    ck_assert_uint_lt(mock.calls[CALL_ALLOC], 40);
    ck_assert_uint_lt(mock.used[0], 520 * MIB);
    mock_finish();
}
END_TEST

START_TEST(trimming_takes_a_large_block_before_older_small_ones)
{
    uint64_t blocks[100];

    mock_start(POOL_BLOCKS, 80 * GIB);
    for (int i = 0; i < 100; i++)
        blocks[i] = ALLOC(KIB);
    for (int i = 0; i < 100; i++)
        FREE(blocks[i]);
    FREE(ALLOC(GIB));
    FREE(ALLOC(2 * GIB));
    ck_assert_uint_eq(mock.calls[CALL_FREE], 1);
    ck_assert_uint_eq(mock.used[0], 2 * GIB + 100 * KIB);
    mock_finish();
}
END_TEST

START_TEST(a_shared_block_is_really_freed)
{
    mock_start(POOL_BLOCKS, GIB);
    uint64_t address = ALLOC(MIB);
    pool_mark_shared(pool, address + 100);
    FREE(address);
    ck_assert_uint_eq(mock.used[0], 0);
    mock_finish();
}
END_TEST

START_TEST(a_free_refused_during_a_capture_keeps_the_block)
{
    mock_start(POOL_BLOCKS, GIB);
    mock.publishes_early = _i;
    uint64_t address = ALLOC(MIB);
    struct account *paused = pool_pause(pool, CONTEXT(0));
    mock.countdown = 1;
    ck_assert_int_eq(TRY_FREE(address, .forward = mock_free), FAULT);
    ck_assert_uint_eq(mock.live_in_trace, MIB);
    ck_assert_uint_eq(mock.events[EVENT_ALLOC], 1 + mock.publishes_early);
    pool_resume(pool, paused);
    mock_reset(CONTEXT(0));
    pool_forget_context(pool, CONTEXT(0));
    mock_finish();
}
END_TEST

START_TEST(a_block_freed_behind_its_back_is_dropped_when_the_address_returns)
{
    mock_start(POOL_BLOCKS, GIB);
    uint64_t address = ALLOC(MIB);
    mock_free(address, NULL);
    ck_assert_uint_eq(ALLOC(4 * MIB), address);
    ck_assert_uint_eq(mock.live_in_trace, 4 * MIB);
    FREE(address);
    mock_finish();
}
END_TEST

START_TEST(contexts_of_one_device_share_no_block)
{
    mock_start(POOL_BLOCKS, GIB);
    uint64_t first = ALLOC(MIB);
    FREE(first);
    uint64_t second = ALLOC(MIB, .context = CONTEXT(2));
    ck_assert_uint_ne(second, first);
    FREE(second);
    mock_finish();
}
END_TEST

START_TEST(room_to_grow_never_lets_fewer_blocks_share_a_slab)
{
    mock_start(POOL_BLOCKS, 80 * GIB);
    FREE(ALLOC(660000));
    uint64_t address = ALLOC(690000);
    ck_assert_uint_gt(pool_usage(pool, 0).used_bytes, driver_size(690000));
    ck_assert_uint_le(3 * pool_usage(pool, 0).used_bytes, SLAB_BYTES);
    FREE(address);
    mock_finish();
}
END_TEST

#define SLABS 100
#define PER_SLAB 16

/* Frees a block of each slab in turn, so that the newest idle blocks lie in different slabs. */
START_TEST(hits_do_not_pin_more_slabs_than_the_slack_allows)
{
    const uint64_t size = SLAB_BYTES / PER_SLAB, base = UINT64_C(1) << 40;
    uint64_t kept[SLABS], pinned = 0;
    bool in_use[SLABS] = {0};

    mock_start(POOL_BLOCKS, GIB);
    mock_pack_slabs();
    for (uint64_t i = 0; i < SLABS * PER_SLAB; i++) {
        mock.next_address = base + i * size;
        ALLOC(size);
    }
    for (uint64_t i = 0; i < SLABS * PER_SLAB; i++)
        FREE(base + i % SLABS * SLAB_BYTES + i / SLABS * size);
    ck_assert_uint_eq(pool_releasable(pool, 0), SLABS * SLAB_BYTES);

    for (int i = 0; i < SLABS; i++) {
        uint64_t slab = ((kept[i] = ALLOC(size)) - base) / SLAB_BYTES;

        ck_assert_uint_lt(slab, SLABS);
        pinned += in_use[slab] ? 0 : SLAB_BYTES;
        in_use[slab] = true;
    }
    ck_assert_uint_le(pinned, round_up(SLABS * size, SLAB_BYTES) + GIB / 100);
    ck_assert_uint_eq(pool_releasable(pool, 0), SLABS * SLAB_BYTES - pinned);
    for (int i = 0; i < SLABS; i++)
        FREE(kept[i]);
    mock_finish();
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, room_to_grow_never_lets_fewer_blocks_share_a_slab);
    tcase_add_test(tests, hits_do_not_pin_more_slabs_than_the_slack_allows);
    tcase_add_test(tests, a_larger_block_serves_only_while_slack_is_under_one_percent);
    tcase_add_loop_test(tests, sizes_at_the_drivers_steps_cost_what_they_would_uncached, 0, 8);
    tcase_add_test(tests, one_mebibyte_is_asked_for_exactly_and_serves_only_itself);
    tcase_add_test(tests, a_growing_buffer_seldom_reaches_the_driver);
    tcase_add_test(tests, trimming_takes_a_large_block_before_older_small_ones);
    tcase_add_test(tests, a_shared_block_is_really_freed);
    tcase_add_loop_test(tests, a_free_refused_during_a_capture_keeps_the_block, 0, 2);
    tcase_add_test(tests, a_block_freed_behind_its_back_is_dropped_when_the_address_returns);
    tcase_add_test(tests, contexts_of_one_device_share_no_block);
}
