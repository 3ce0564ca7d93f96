#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/store_helpers.h"

#define LIMIT (1 << 20)
#define KINDS 16

static int64_t trace_bytes(void)
{
    GStatBuf info;

    ck_assert_int_eq(g_stat(TRACE, &info), 0);
    return info.st_size;
}

static void store(GArray *events, unsigned commit_every)
{
    struct ingest *ingest = open_ingest(LIMIT);

    for (unsigned i = 0; i < events->len; i++) {
        ingest_event(ingest, &g_array_index(events, struct event, i));
        if (i % commit_every)
            continue;
        MUST(ingest_commit(ingest, i, &error));
        ck_assert_int_le(trace_bytes(), LIMIT);
    }
    MUST(ingest_finish(ingest, &error));
    ck_assert_int_le(trace_bytes(), LIMIT);
}

/* What a replay finds for the device memory of device 1. */
struct replay {
    uint64_t level[2]; /* live, reserved */
    uint64_t peak[2];
    uint64_t peak_id[2];
    uint64_t owners, owners_at_peak; /* the sum of the live blocks' ids */
    uint64_t count[KINDS], bytes[KINDS], detail[KINDS], hits;
};

static void replay_one(struct replay *replay, const struct event *event)
{
    int which = event->kind >= EVENT_DRIVER_ALLOC;

    replay->count[event->kind]++;
    replay->bytes[event->kind] += event->bytes;
    replay->detail[event->kind] += event->detail;
    replay->hits += event->flags & EVENT_CACHE_HIT;
    if (event->device != 1 || event->memory != MEMORY_DEVICE)
        return;
    if (event->kind == EVENT_ALLOC || event->kind == EVENT_DRIVER_ALLOC) {
        replay->level[which] += event->bytes;
        replay->owners += event->id;
    } else if (event->kind == EVENT_FREE || event->kind == EVENT_DRIVER_FREE) {
        replay->level[which] -= event->bytes;
        replay->owners -= event->ref;
    }
    if (replay->level[which] > replay->peak[which]) {
        replay->peak[which] = replay->level[which];
        replay->peak_id[which] = event->id;
        replay->owners_at_peak = which ? replay->owners_at_peak : replay->owners;
    }
}

static struct replay replay_all(GArray *events)
{
    struct replay replay = {0};

    for (unsigned i = 0; i < events->len; i++)
        replay_one(&replay, &g_array_index(events, struct event, i));
    return replay;
}

static void add_total(const struct folded_total *total, void *data)
{
    struct replay *replay = data;

    replay->count[total->kind] += total->count;
    replay->bytes[total->kind] += total->bytes;
    replay->detail[total->kind] += total->detail;
    replay->hits += total->flags & EVENT_CACHE_HIT ? total->count : 0;
}

struct timeline {
    GArray *events;
    unsigned next;
    uint64_t until_id;
    struct replay replay;
    unsigned periods;
};

static void check_level(const struct folded_level *level, void *data)
{
    struct timeline *timeline = data;
    uint64_t *live = &timeline->replay.level[0];
    uint64_t low = *live, high = *live;

    if (level->device != 1 || level->memory != MEMORY_DEVICE)
        return;
    for (; timeline->next < timeline->until_id; timeline->next++) {
        struct event *event = &g_array_index(timeline->events, struct event, timeline->next);

        if (event->time_ns >= level->end_ns)
            break;
        replay_one(&timeline->replay, event);
        low = MIN(low, *live);
        high = MAX(high, *live);
    }
    ck_assert_uint_eq(level->live_min, low);
    ck_assert_uint_eq(level->live_max, high);
    ck_assert_uint_eq(level->live_end, *live);
    ck_assert_uint_eq(level->reserved_end, timeline->replay.level[1]);
    timeline->periods++;
}

START_TEST(folding_keeps_the_peaks_the_live_blocks_the_totals_and_the_timeline)
{
    g_autoptr(GArray) events = make_events(_i, 200000);

    store(events, _i ? 7001 : 60000);
    g_autoptr(GArray) kept = scan_events(0);
    struct reader *reader = open_reader();
    struct replay whole = replay_all(events), folded = replay_all(kept);
    struct timeline timeline = {events, 0, reader_fold(reader).until_id};

    MUST(reader_folded_totals(reader, add_total, &folded, &error));
    ck_assert_mem_eq(&folded, &whole, sizeof(whole));
    MUST(reader_folded_levels(reader, check_level, &timeline, &error));
    ck_assert_uint_gt(timeline.periods, 100);
    reader_close(reader);

    ck_assert_uint_gt(timeline.until_id, 150000);
    g_autoptr(GArray) latest = scan_events(timeline.until_id);
    ck_assert_uint_eq(latest->len, events->len - timeline.until_id);
    ck_assert_uint_gt(latest->len, 10000);
    for (unsigned i = 0; i < kept->len; i++) {
        struct event *event = &g_array_index(kept, struct event, i);
        ck_assert(
            !memcmp(event, &g_array_index(events, struct event, event->id - 1), sizeof(*event)));
    }
    ck_assert_str_eq(ask("SELECT count(*) FROM events WHERE allocation_id NOT IN "
                         "(SELECT id FROM allocations)"),
                     "0");
    ck_assert_str_eq(ask("PRAGMA integrity_check"), "ok");
}
END_TEST

static uint64_t add(GArray *events, struct event event)
{
    event.id = event.time_ns = events->len + 1;
    g_array_append_val(events, event);
    return event.id;
}

static uint64_t allocate(GArray *events, uint64_t address, uint64_t bytes)
{
    return add(events, (struct event){.kind = EVENT_ALLOC, .address = address, .bytes = bytes});
}

static void follow_with(GArray *events, enum event_kind kind, uint64_t alloc, uint8_t reason)
{
    struct event event = g_array_index(events, struct event, alloc - 1);

    event.kind = kind;
    event.ref = alloc;
    event.reason = reason;
    add(events, event);
}

START_TEST(a_forgotten_lock_an_oom_and_a_leak_behind_a_reset_stay)
{
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));

    follow_with(events, EVENT_FREE, allocate(events, 1, 9000), 0); /* the peak */
    follow_with(events, EVENT_FREE, allocate(events, 1, 1), 0);
    uint64_t locked = allocate(events, 2, 20);
    follow_with(events, EVENT_LOCK, locked, 0);
    follow_with(events, EVENT_FREE, locked, 0);
    uint64_t at_oom = allocate(events, 3, 30);
    add(events, (struct event){.kind = EVENT_GC, .reason = REASON_OOM, .bytes = 31});
    add(events, (struct event){.kind = EVENT_OOM, .bytes = 32});
    follow_with(events, EVENT_FREE, at_oom, 0);
    follow_with(events, EVENT_FREE, allocate(events, 4, 40), REASON_CONTEXT);
    for (int i = 0; i < 100000; i++)
        add(events, (struct event){.kind = EVENT_COPY, .bytes = 1});
    store(events, 10000);

    ck_assert_str_eq(ask("SELECT kind, bytes FROM events WHERE id < 100 ORDER BY id"),
                     "alloc|9000;free|9000;alloc|20;lock|20;free|20;alloc|30;gc|31;oom|32;free|30;"
                     "alloc|40;free|40");
    ck_assert_str_eq(ask("SELECT sum(count) FROM folded_events WHERE kind = 'alloc'"), "1");
}
END_TEST

START_TEST(the_peak_of_tensors_and_the_values_at_each_peak_stay)
{
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
    struct event reserve = {.kind = EVENT_RESERVE, .memory = MEMORY_ASYNC};
    uint64_t segment = allocate(events, 4096, 9000);

    for (uint64_t step = 0; step < 30000; step++) {
        /* The tensors are highest at step 100, and the pool's reserve at step 200. */
        struct event tensor = {
            .kind = EVENT_SUBALLOC, .ref = segment, .bytes = step == 100 ? 700 : 1 + step % 50};
        uint64_t first = add(events, tensor), second = add(events, tensor);

        follow_with(events, EVENT_SUBFREE, first, 0);
        follow_with(events, EVENT_SUBFREE, second, 0);
        reserve.bytes = step == 200 ? 5000 : 1000 + step % 300;
        add(events, reserve);
    }
    store(events, 10000);

    ck_assert_str_eq(ask("SELECT bytes FROM suballocations WHERE id < 5000"), "700;700");
    ck_assert_str_eq(ask("SELECT bytes FROM events WHERE kind = 'reserve' AND id < 5000"),
                     "1099;5000");
    ck_assert_str_eq(ask("SELECT max(tensor_max), max(live_max) FROM fold_levels"), "1400|9000");
    ck_assert_str_eq(ask("SELECT sum(count) + (SELECT count(*) FROM suballocations) "
                         "FROM folded_events WHERE kind = 'suballoc'"),
                     "60000");
}
END_TEST

START_TEST(the_latest_uses_of_a_block_stay_if_it_does)
{
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
    uint64_t peak = allocate(events, 1, 9000);

    follow_with(events, EVENT_FREE, peak, 0);
    follow_with(events, EVENT_USE, peak, REASON_NEVER_USED);
    uint64_t lasting = allocate(events, 2, 20);
    for (int i = 0; i < 30000; i++) {
        uint64_t brief = allocate(events, 3, 30);

        follow_with(events, EVENT_USE, brief, REASON_LAST_USE);
        follow_with(events, EVENT_FREE, brief, 0);
        follow_with(events, EVENT_USE, lasting, REASON_LAST_USE);
    }
    store(events, 10000);

    ck_assert_str_eq(ask("SELECT bytes, count(*) FROM events, fold_progress "
                         "WHERE kind = 'use' AND id <= until_id AND bytes != 30 GROUP BY 1"),
                     "20|" G_STRINGIFY(FOLD_MAX_WITH_BLOCK) ";9000|1");
    ck_assert_str_eq(ask("SELECT count(*) FROM events WHERE id < 50000"), "4");
}
END_TEST

START_TEST(ranges_that_never_close_stay_within_the_limit)
{
    struct ingest *ingest = open_ingest(LIMIT);

    for (uint64_t i = 1; i <= 100000; i++)
        ingest_record(ingest, SPOOL_RANGE, (uint64_t[4]){i, i}, 32);
    MUST(ingest_finish(ingest, &error));

    ck_assert_int_le(trace_bytes(), LIMIT);
    ck_assert_str_eq(
        ask("SELECT value + (SELECT count(*) FROM ranges), (SELECT max(id) FROM ranges) "
            "FROM meta WHERE key = 'folded_ranges'"),
        "100000|100000");
}
END_TEST

START_TEST(a_folded_trace_of_format_1_keeps_its_peak_and_its_oom_as_it_folds_on)
{
    g_autofree char *fixture =
        g_build_filename(getenv("GPUHEAP_SOURCE"), "tests/fixtures/format1.sqlite.xz", NULL);
    char *unpack[] = {"sh", "-c", "xz -dc \"$0\" >\"$1\"", fixture, TRACE, NULL};

    MUST(g_spawn_sync(NULL, unpack, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL,
                      &error));
    struct ingest *ingest = open_ingest(LIMIT);
    for (uint64_t id = 100001; id < 200000; id += 2) {
        ingest_event(ingest, &(struct event){.id = id, .kind = EVENT_ALLOC, .bytes = 9000});
        ingest_event(ingest,
                     &(struct event){.id = id + 1, .kind = EVENT_FREE, .bytes = 9000, .ref = id});
    }
    MUST(ingest_finish(ingest, &error));

    ck_assert_str_eq(ask("SELECT until_id > 100000 FROM fold_progress"), "1");
    ck_assert_str_eq(ask("SELECT kind FROM events WHERE bytes = 1 << 20 AND kind = 'alloc' OR "
                         "kind = 'oom' ORDER BY id"),
                     "alloc;oom");
    ck_assert_str_eq(ask("SELECT max(live_max) FROM fold_levels WHERE memory = 0"), "1052672");
}
END_TEST

START_TEST(cupti_records_and_ranges_stay_within_the_limit_too)
{
    struct ingest *ingest = open_ingest(LIMIT);

    for (uint32_t i = 1; i <= 40000; i++) {
        uint64_t activity[8] = {i, i + 1, [4] = i, [5] = ACTIVITY_KERNEL};
        uint64_t range[8] = {i, i};

        ingest_event(ingest, &(struct event){.id = i, .kind = EVENT_EVAL, .correlation = i});
        ingest_record(ingest, SPOOL_LINK, &(struct spool_link){i, i}, sizeof(struct spool_link));
        ingest_record(ingest, SPOOL_ACTIVITY, activity, sizeof(activity));
        snprintf((char *)range + sizeof(struct spool_range), 32, "step %u", i);
        ingest_record(ingest, SPOOL_RANGE, range, sizeof(range));
        if (i > 1)
            ingest_record(ingest, SPOOL_RANGE,
                          (uint64_t[4]){i, i + 1, (uint64_t)SPOOL_RANGE_END << 32}, 32);
    }
    MUST(ingest_finish(ingest, &error));

    ck_assert_int_le(trace_bytes(), LIMIT);
    ck_assert_str_eq(ask("SELECT value + (SELECT count(*) FROM cupti_activity) FROM meta "
                         "WHERE key = 'folded_activities'"),
                     "40000");
    ck_assert_str_eq(ask("SELECT name FROM ranges WHERE id IN (1, 2, 40000)"), "step 1;step 40000");
    ck_assert_str_eq(ask("SELECT count(*) > 1000 FROM events JOIN cupti_activity "
                         "USING (correlation_id)"),
                     "1");
}
END_TEST

START_TEST(live_blocks_stay_even_past_the_limit)
{
    struct ingest *ingest = open_ingest(LIMIT);

    for (uint64_t id = 1; id <= 80000; id++)
        ingest_event(ingest, &(struct event){.id = id, .kind = EVENT_ALLOC, .bytes = 8});
    MUST(ingest_finish(ingest, &error));
    ck_assert_str_eq(ask("SELECT count(*) FROM allocations WHERE free_ns IS NULL"), "80000");
}
END_TEST

START_TEST(a_vast_hole_among_the_ids_is_folded_over)
{
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));

    for (uint64_t i = 1; i <= 100000; i++) {
        struct event event = {.id = i + (i / 50000 << 58), .kind = EVENT_COPY};
        g_array_append_val(events, event);
    }
    store(events, 10000);
    ck_assert_str_eq(ask("SELECT sum(count) + (SELECT count(*) FROM events) FROM folded_events"),
                     "100000");
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, the_latest_uses_of_a_block_stay_if_it_does);
    tcase_add_test(tests, ranges_that_never_close_stay_within_the_limit);
    tcase_add_test(tests, the_peak_of_tensors_and_the_values_at_each_peak_stay);
    tcase_add_test(tests, a_folded_trace_of_format_1_keeps_its_peak_and_its_oom_as_it_folds_on);
    tcase_add_loop_test(tests, folding_keeps_the_peaks_the_live_blocks_the_totals_and_the_timeline,
                        0, 3);
    tcase_add_test(tests, a_forgotten_lock_an_oom_and_a_leak_behind_a_reset_stay);
    tcase_add_test(tests, cupti_records_and_ranges_stay_within_the_limit_too);
    tcase_add_test(tests, a_vast_hole_among_the_ids_is_folded_over);
    tcase_add_test(tests, live_blocks_stay_even_past_the_limit);
}
