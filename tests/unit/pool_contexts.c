/* How every pool meets a context's end and a pause, also while another thread is inside it. */
#include <pthread.h>
#include <sched.h>

#include "base/clock.h"
#include "tests/unit/pool_mock.h"

#define SIZE (8 * MIB)

static uint64_t target;
static struct account *paused;

START_TEST(a_destroyed_context_is_forgotten)
{
    struct pool_block_info info;

    mock_start(_i, GIB);
    uint64_t generation = pool_context_generation(pool, CONTEXT(0));
    uint64_t kept = ALLOC(SIZE, .context = CONTEXT(2)), lost = 0;
    for (int i = 0; i < 200; i++)
        lost = ALLOC(100);
    pool_set_lock(pool, lost, true, REASON_EXPLICIT);
    FREE(mock_busy_block(1, SIZE), .order = POOL_ORDER_CONTEXT);
    ALLOC(100, .memory = MEMORY_PINNED);

    mock_reset(CONTEXT(0));
    pool_forget_context(pool, CONTEXT(0));
    ck_assert(!mock.calls[CALL_FREE] && mock.used[0] == SIZE && mock.live_in_trace == SIZE);
    ck_assert_int_eq(mock.last[EVENT_FREE].reason, REASON_CONTEXT);
    ck_assert(!pool_find(pool, lost, &info) && TRY_FREE(lost) == POOL_UNKNOWN);
    ck_assert_uint_eq(pool_context_generation(pool, CONTEXT(0)), 0);

    FREE(ALLOC(100));
    ck_assert_uint_gt(pool_context_generation(pool, CONTEXT(0)), generation);
    FREE(kept);
    mock_finish();
}
END_TEST

static void destroy_context_0(void)
{
    mock_reset(CONTEXT(0));
    pool_forget_context(pool, CONTEXT(0));
}

START_TEST(no_block_joins_a_context_that_died_meanwhile)
{
    uint64_t address;

    mock_start(_i, GIB);
    mock.during[CALL_ALLOC] = destroy_context_0;
    ck_assert_int_eq(TRY_ALLOC(&address, SIZE, .memory = MEMORY_PINNED), POOL_CONTEXT_GONE);
    mock_reset(CONTEXT(0));
    mock_finish();
}
END_TEST

START_TEST(a_paused_pool_does_nothing_of_its_own_accord)
{
    mock_start(_i, GIB);
    uint64_t address = mock_busy_block(1, SIZE);
    FREE(ALLOC(SIZE));
    paused = pool_pause(pool, CONTEXT(0));
    paused = pool_pause(pool, CONTEXT(0));
    pool_resume(pool, paused);

    unsigned calls = mock.all_calls, frees = mock.calls[CALL_FREE];
    mock.now_ns += 1000 * NS_PER_SECOND;
    FREE(address, .forward = mock_free);
    address = ALLOC(SIZE);
    ck_assert(mock_is_safe(address, SIZE, NULL));
    ck_assert_uint_eq(mock_gc(-1), 0);
    pool_keep_headroom(pool, CONTEXT(0));
    ck_assert_uint_eq(mock.all_calls - calls, 1 + mock.calls[CALL_FREE] - frees);
    pool_resume(pool, paused);
    FREE(address);
    mock_finish();
}
END_TEST

static pthread_t helper;
static atomic_bool helper_done;
static void (*helper_job)(void);

static atomic_bool helper_has_slept;

/* The pool sleeps through this whenever it waits for another thread. */
void __wrap_spinlock_nap(void);
void __wrap_spinlock_nap(void)
{
    helper_has_slept = true;
    sched_yield();
}

static void *run_helper(void *unused)
{
    helper_job();
    helper_done = true;
    return unused;
}

static void start_helper_and_see_it_wait(void)
{
    ck_assert_int_eq(pthread_create(&helper, NULL, run_helper, NULL), 0);
    while (!helper_has_slept && !helper_done)
        sched_yield();
    ck_assert(!helper_done);
}

static void pause_pool(void)
{
    paused = pool_pause(pool, CONTEXT(0));
}

START_TEST(pausing_waits_for_a_free_under_way_and_collects_it)
{
    mock_start(_i, GIB);
    target = mock_busy_block(1, SIZE);
    helper_job = pause_pool;
    mock.during[CALL_WAIT] = start_helper_and_see_it_wait;
    FREE(target);
    pthread_join(helper, NULL);
    ck_assert_uint_eq(mock.used[0], 0);
    pool_resume(pool, paused);
    mock_finish();
}
END_TEST

static void take_the_whole_device(void)
{
    FREE(ALLOC(GIB));
}

START_TEST(out_of_memory_outwaits_a_teardown)
{
    mock_start(_i, GIB);
    FREE(ALLOC(SIZE));
    paused = pool_begin_teardown(pool, CONTEXT(0));
    ck_assert_uint_eq(mock_gc(0), 0); /* this thread must not wait for itself */
    helper_job = take_the_whole_device;
    start_helper_and_see_it_wait();
    pool_end_teardown(pool, paused);
    pthread_join(helper, NULL);
    mock_finish();
}
END_TEST

static void forget_context_0(void)
{
    pool_forget_context(pool, CONTEXT(0));
}

/* A pause would send this free to the back end, and would leave the cache full on out-of-memory. */
static void use_context_1_while_forgetting(void)
{
    start_helper_and_see_it_wait();
    FREE(target);
    ck_assert_uint_eq(pool_usage(pool, 1).reserved_bytes, SIZE);
}

START_TEST(forgetting_waits_for_a_gc_and_disturbs_no_other_context)
{
    mock_start(_i, GIB);
    target = ALLOC(SIZE, .context = CONTEXT(1));
    FREE(mock_busy_block(0, SIZE), .order = POOL_ORDER_LIBRARY);
    helper_job = forget_context_0;
    mock.during[CALL_WAIT] = use_context_1_while_forgetting;
    ck_assert_uint_eq(mock_gc(0), SIZE);
    pthread_join(helper, NULL);
    mock_finish();
}
END_TEST

void unit_suite(TCase *tests)
{
    const TTest *all[] = {
        a_destroyed_context_is_forgotten,
        no_block_joins_a_context_that_died_meanwhile,
        a_paused_pool_does_nothing_of_its_own_accord,
        pausing_waits_for_a_free_under_way_and_collects_it,
        out_of_memory_outwaits_a_teardown,
        forgetting_waits_for_a_gc_and_disturbs_no_other_context,
        NULL,
    };

    for (const TTest **test = all; *test; test++)
        tcase_add_loop_test(tests, *test, 0, POOL_OFF);
}
