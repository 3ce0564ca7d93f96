#include <string.h>

#include "store/db.h"
#include "tests/unit/store_helpers.h"

#define EVENT(ingest, ...) ck_assert(ingest_event(ingest, &(struct event){__VA_ARGS__}))

static bool add_with_text(struct ingest *ingest, enum spool_type type, const void *fixed,
                          size_t bytes, const char *text)
{
    uint64_t buffer[64] = {0};

    memcpy(buffer, fixed, bytes);
    g_strlcpy((char *)buffer + bytes, text, sizeof(buffer) - bytes);
    return ingest_record(ingest, type, buffer, bytes + strlen(text) + 1);
}

START_TEST(a_scan_gives_back_every_field_of_every_event)
{
    static const unsigned commit_every[] = {1000000, 40000, 777};
    g_autoptr(GArray) events = make_events(_i, 150000);
    struct ingest *ingest = open_ingest(0);

    for (unsigned i = 0; i < events->len; i++) {
        ingest_event(ingest, &g_array_index(events, struct event, i));
        if (i % commit_every[_i] == 0)
            MUST(ingest_commit(ingest, i, &error));
    }
    MUST(ingest_finish(ingest, &error));

    for (uint64_t after = 0; after <= events->len; after += 37500) {
        g_autoptr(GArray) back = scan_events(after);
        ck_assert_uint_eq(back->len, events->len - after);
        ck_assert(!back->len || !memcmp(back->data, &g_array_index(events, struct event, after),
                                        back->len * sizeof(struct event)));
    }
    ck_assert_str_eq(ask("SELECT count(DISTINCT id), max(id) FROM events"), "150000|150000");
    ck_assert_str_eq(ask("SELECT (SELECT total(free_ns) FROM allocations) = "
                         "(SELECT total(time_ns) FROM events WHERE kind = 'free')"),
                     "1");
}
END_TEST

START_TEST(the_views_are_the_same_whether_a_free_is_early_or_late)
{
    struct ingest *ingest = open_ingest(0);

    EVENT(ingest, .id = 1, .kind = EVENT_ALLOC, .time_ns = 10, .address = 4096, .bytes = 100,
          .thread = 7, .stack = 3, .device = 1, .memory = MEMORY_PINNED, .flags = EVENT_CACHE_HIT);
    if (_i)
        MUST(ingest_commit(ingest, 0, &error));
    EVENT(ingest, .id = 2, .kind = EVENT_FREE, .time_ns = 25, .address = 4096, .bytes = 100,
          .thread = 5, .device = 1, .memory = MEMORY_PINNED, .ref = 1, .correlation = 9);
    EVENT(ingest, .id = 3, .kind = EVENT_GC, .time_ns = 30, .reason = REASON_OOM);
    MUST(ingest_finish(ingest, &error));

    ck_assert_str_eq(ask("SELECT * FROM events ORDER BY id"),
                     "1|10|alloc|7|1|4096|100|3|NULL|pinned|NULL|1|NULL|NULL;"
                     "2|25|free|5|1|4096|100|NULL|9|pinned|NULL|1|NULL|NULL;"
                     "3|30|gc|0|0|0|0|NULL|NULL|device|out_of_memory|NULL|NULL|NULL");
    ck_assert_str_eq(ask("SELECT id, memory, device, address, bytes, alloc_ns, free_ns, stack_id, "
                         "cache_hit FROM allocations"),
                     "1|pinned|1|4096|100|10|25|3|1");
}
END_TEST

START_TEST(a_reset_hides_no_leak_unless_the_program_goes_on)
{
    struct ingest *ingest = open_ingest(0);

    EVENT(ingest, .id = 1, .kind = EVENT_ALLOC);
    if (_i)
        MUST(ingest_commit(ingest, 0, &error));
    EVENT(ingest, .id = 2, .kind = EVENT_FREE, .ref = 1, .time_ns = 5, .reason = REASON_CONTEXT);
    MUST(ingest_commit(ingest, 0, &error));
    ck_assert_str_eq(ask("SELECT free_ns FROM allocations"), "NULL");

    EVENT(ingest, .id = 3, .kind = EVENT_ALLOC);
    MUST(ingest_finish(ingest, &error));
    ck_assert_str_eq(ask("SELECT free_ns FROM allocations"), "5;NULL");
}
END_TEST

START_TEST(activity_joins_to_its_event_across_the_wrap_of_cupti_ids)
{
    static const uint32_t ids[] = {5, 0x70000000, 0xe0000000, 5};
    struct ingest *ingest = open_ingest(0);

    for (unsigned i = 0; i < G_N_ELEMENTS(ids); i++) {
        struct spool_link link = {100 + i, ids[i]};
        struct spool_activity activity = {.kind = ACTIVITY_KERNEL, .cupti_correlation = ids[i]};

        activity.bytes = i + 1;
        EVENT(ingest, .id = i + 1, .kind = EVENT_EVAL, .correlation = link.correlation);
        if (i % 2)
            ingest_record(ingest, SPOOL_LINK, &link, sizeof(link));
        add_with_text(ingest, SPOOL_ACTIVITY, &activity, sizeof(activity), "_Z4axpyPfi");
        if (!(i % 2))
            ingest_record(ingest, SPOOL_LINK, &link, sizeof(link));
    }
    struct spool_activity alone = {
        .kind = ACTIVITY_MEMCPY, .cupti_correlation = 6, .device = -1, .start_ns = 4, .end_ns = 9};
    add_with_text(ingest, SPOOL_ACTIVITY, &alone, sizeof(alone), "");
    MUST(ingest_finish(ingest, &error));

    ck_assert_str_eq(ask("SELECT e.id, a.bytes FROM events e JOIN cupti_activity a "
                         "USING (correlation_id) WHERE name = 'axpy(float*, int)' ORDER BY 1"),
                     "1|1;2|2;3|3;4|4");
    ck_assert_str_eq(ask("SELECT name, start_ns, end_ns, device, correlation_id "
                         "FROM cupti_activity WHERE kind = 'memcpy'"),
                     "NULL|4|9|NULL|NULL");
}
END_TEST

START_TEST(devices_ranges_gaps_and_stacks_are_stored_as_text)
{
    struct ingest *ingest = open_ingest(0);
    struct spool_device device = {80, {0xab, [15] = 1}, 2, "it's"};

    ingest_record(ingest, SPOOL_DEVICE, &device, sizeof(device));
    add_with_text(ingest, SPOOL_RANGE, &(struct spool_range){1, 10, 7, SPOOL_RANGE_PUSH},
                  sizeof(struct spool_range), "'); DROP");
    add_with_text(ingest, SPOOL_RANGE, &(struct spool_range){2, 11, 7, SPOOL_RANGE_START},
                  sizeof(struct spool_range), "all");
    add_with_text(ingest, SPOOL_RANGE, &(struct spool_range){1, 20, 7, SPOOL_RANGE_END},
                  sizeof(struct spool_range), "");
    ingest_record(ingest, SPOOL_GAP, &(struct spool_gap){3, 40, 17}, sizeof(struct spool_gap));
    ingest_stack(ingest, 4, (struct ingest_frame[]){{"f", "a.cu", 3, "/app"}, {0}}, 2);
    MUST(ingest_finish(ingest, &error));

    ck_assert_str_eq(ask("SELECT * FROM devices"),
                     "2|it's|GPU-ab000000-0000-0000-0000-000000000001|80");
    ck_assert_str_eq(ask("SELECT * FROM ranges"), "1|'); DROP|7|10|20;2|all|NULL|11|NULL");
    ck_assert_str_eq(ask("SELECT * FROM meta"),
                     "end_ns|40;ended|running;gap_open|0;lost_events|17");
    ck_assert_str_eq(ask("SELECT * FROM stack_frames"),
                     "4|0|f|a.cu|3|/app|NULL;4|1|NULL|NULL|NULL|NULL|NULL");
}
END_TEST

START_TEST(a_bad_record_is_counted_and_the_rest_is_kept)
{
    struct ingest *ingest = open_ingest(0);
    _Alignas(8) char unterminated[16] = "key\0valuevalueva";

    EVENT(ingest, .id = 5, .kind = EVENT_ALLOC);
    ck_assert(!ingest_event(ingest, &(struct event){.id = 5, .kind = EVENT_ALLOC}));
    ck_assert(!ingest_event(ingest, &(struct event){.id = 6, .kind = 0}));
    ck_assert(!ingest_event(ingest, &(struct event){.id = 6, .kind = EVENT_GC, .reason = 200}));
    ck_assert(!ingest_record(ingest, SPOOL_EVENT, unterminated, sizeof(unterminated)));
    ck_assert(!ingest_record(ingest, SPOOL_META, unterminated, sizeof(unterminated)));
    ck_assert(!ingest_record(ingest, SPOOL_STACK, &(struct spool_stack){1, 1}, 8));
    ck_assert(!ingest_record(ingest, 99, unterminated, sizeof(unterminated)));
    EVENT(ingest, .id = 6, .kind = EVENT_OOM, .bytes = UINT64_MAX);
    MUST(ingest_finish(ingest, &error));

    ck_assert_str_eq(ask("SELECT id, bytes FROM events"), "5|0;6|9223372036854775807");
    ck_assert_str_eq(ask("SELECT value FROM meta WHERE key IN ('gap_open', 'lost_events')"), "1;7");
}
END_TEST

START_TEST(a_commit_that_a_reader_blocks_can_be_made_again)
{
    struct ingest *ingest = open_ingest(0);
    struct reader *reader = open_reader();
    g_autoptr(GError) blocked = NULL;

    EVENT(ingest, .id = 1, .kind = EVENT_ALLOC);
    ck_assert(!ingest_commit(ingest, 72, &blocked));
    ck_assert(g_error_matches(blocked, STORE_ERROR, STORE_ERROR_BUSY));
    ck_assert_uint_eq(ingest_position(ingest), 0);
    ck_assert(!ingest_can_commit(ingest));

    reader_close(reader);
    ck_assert(ingest_can_commit(ingest));
    EVENT(ingest, .id = 1, .kind = EVENT_ALLOC);
    MUST(ingest_commit(ingest, 72, &error));
    ingest_close(ingest);
    ingest = open_ingest(0);
    ck_assert_uint_eq(ingest_position(ingest), 72);
    ingest_close(ingest);
    ck_assert_str_eq(ask("SELECT id FROM events"), "1");
}
END_TEST

START_TEST(a_suballocation_has_its_parent_and_its_end_whether_that_is_early_or_late)
{
    struct ingest *ingest = open_ingest(0);
    struct event tensor = {.id = 2,
                           .kind = EVENT_SUBALLOC,
                           .time_ns = 10,
                           .address = 4608,
                           .bytes = 512,
                           .ref = 1,
                           .detail = FRAMEWORK_PYTORCH,
                           .stack = 3};

    EVENT(ingest, .id = 1, .kind = EVENT_ALLOC, .address = 4096, .bytes = 2048);
    ck_assert(ingest_event(ingest, &tensor));
    if (_i)
        MUST(ingest_commit(ingest, 0, &error));
    EVENT(ingest, .id = 3, .kind = EVENT_SUBFREE, .time_ns = 25, .address = 4608, .bytes = 512,
          .ref = 2, .detail = FRAMEWORK_PYTORCH);
    EVENT(ingest, .id = 4, .kind = EVENT_SUBALLOC, .time_ns = 30, .bytes = 8,
          .detail = FRAMEWORK_NVTX);
    MUST(ingest_finish(ingest, &error));

    ck_assert_str_eq(ask("SELECT * FROM suballocations"),
                     "2|1|pytorch|0|4608|512|10|25|3;4|NULL|nvtx|0|0|8|30|NULL|NULL");
    ck_assert_str_eq(ask("SELECT kind, allocation_id, suballocation_id FROM events ORDER BY id"),
                     "alloc|1|NULL;suballoc|1|2;subfree|NULL|2;suballoc|NULL|4");
    ck_assert_str_eq(ask("SELECT count(*) FROM event_rows"), _i ? "4" : "3");
    ck_assert_str_eq(ask("SELECT id FROM allocations"), "1");
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(
        tests, a_suballocation_has_its_parent_and_its_end_whether_that_is_early_or_late, 0, 2);
    tcase_add_loop_test(tests, a_scan_gives_back_every_field_of_every_event, 0, 3);
    tcase_add_loop_test(tests, the_views_are_the_same_whether_a_free_is_early_or_late, 0, 2);
    tcase_add_loop_test(tests, a_reset_hides_no_leak_unless_the_program_goes_on, 0, 2);
    tcase_add_test(tests, activity_joins_to_its_event_across_the_wrap_of_cupti_ids);
    tcase_add_test(tests, devices_ranges_gaps_and_stacks_are_stored_as_text);
    tcase_add_test(tests, a_bad_record_is_counted_and_the_rest_is_kept);
    tcase_add_test(tests, a_commit_that_a_reader_blocks_can_be_made_again);
}
