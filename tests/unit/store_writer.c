#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/writer.h"
#include "tests/unit/store_helpers.h"
#include "tests/unit/store_producer.h"

#define SPOOL TRACE SPOOL_SUFFIX
#define RING_BYTES 65536
#define EVENT_BYTES (sizeof(struct spool_record) + sizeof(struct event))

static void produce(struct spool_header *header, GArray *events, unsigned from, unsigned to)
{
    for (unsigned i = from; i < to; i++)
        while (!producer_append(header, SPOOL_EVENT, &g_array_index(events, struct event, i),
                                sizeof(struct event)))
            g_usleep(100);
}

static void assert_complete(GArray *events)
{
    g_autoptr(GArray) stored = scan_events(0);

    ck_assert_uint_eq(stored->len, events->len);
    ck_assert(!memcmp(stored->data, events->data, events->len * sizeof(struct event)));
    ck_assert_str_eq(ask("PRAGMA integrity_check"), "ok");
    ck_assert_str_eq(ask("SELECT value FROM meta WHERE key = 'lost_events'"), "0");
    ck_assert(!g_file_test(SPOOL, G_FILE_TEST_EXISTS));
}

static void assert_meta(const char *key, const char *value)
{
    struct reader *reader = open_reader();

    ck_assert_str_eq(reader_meta(reader, key), value);
    reader_close(reader);
}

/* A process of its own, started from a fresh image so that it shares no state of SQLite's. */
static pid_t start_writer(struct spool_header *header)
{
    g_autofree char *command = g_build_filename(getenv("GPUHEAP_BUILD"), "gpuheap", NULL);
    pid_t writer = fork();

    if (!writer)
        _exit(execl(command, command, SPOOL_WRITER_COMMAND, SPOOL, NULL));
    while (header->writer_state == SPOOL_WRITER_ABSENT)
        g_usleep(100);
    return writer;
}

static bool drain(void)
{
    struct spool *spool = spool_open(SPOOL, NULL);
    bool done = writer_drain(spool, TRACE, WRITER_CATCH_UP, NULL);

    spool_close(spool);
    return done;
}

START_TEST(readers_drain_a_ring_that_has_no_writer)
{
    g_autoptr(GArray) events = make_events(1, 5000);
    struct spool_header *header = producer_start(TRACE, RING_BYTES);

    for (unsigned i = 0; i < events->len; i += 500) {
        produce(header, events, i, i + 500);
        assert_meta("ended", "running");
    }
    header->exit_status = 7;
    header->program_state = _i ? SPOOL_PROGRAM_EXITED : SPOOL_PROGRAM_RUNNING;
    producer_vanish(header);
    assert_complete(events);
    assert_meta("ended", _i ? "exit 7" : "unknown");
}
END_TEST

START_TEST(a_writer_that_died_before_it_moved_the_tail_stores_nothing_twice)
{
    g_autoptr(GArray) events = make_events(1, 800);
    struct spool_header *header = producer_start(TRACE, RING_BYTES);

    produce(header, events, 0, 400);
    ck_assert(drain());
    header->tail = 0;
    produce(header, events, 400, 800);
    producer_vanish(header);
    assert_complete(events);
}
END_TEST

START_TEST(a_reader_that_stays_costs_no_event)
{
    g_autoptr(GArray) events = make_events(2, 20000);
    struct spool_header *header = producer_start(TRACE, RING_BYTES);
    pid_t writer = start_writer(header);

    produce(header, events, 0, 100);
    struct reader *reader = reader_look(TRACE, NULL);
    ck_assert_uint_eq(reader_last_id(reader), 100);
    produce(header, events, 100, 4000); /* several times the ring */
    if (_i) {
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);
    }
    reader_close(reader);
    if (_i)
        g_array_set_size(events, 4000);
    produce(header, events, 4000, events->len);
    producer_vanish(header);
    assert_complete(events);
}
END_TEST

static void fill_ring(struct spool_header *header)
{
    while (producer_append(header, SPOOL_EVENT, &(struct event){0}, sizeof(struct event)))
        ;
}

START_TEST(a_backlog_ends_under_a_faster_program_and_never_holds_it_up_for_long)
{
    struct spool_header *header = producer_start(TRACE, RING_BYTES);
    struct spool *spool = spool_open(SPOOL, NULL);

    for (int i = 0; i < 64; i++) {
        fill_ring(header);
        spool_set_aside(spool, 0, true);
    }
    uint64_t backlog = header->tail, program_moved_at = 0;
    ck_assert_uint_ge(backlog, 30 * RING_BYTES);

    for (uint64_t committed = 0; committed < header->tail; committed += RING_BYTES / 4) {
        uint64_t tail = header->tail;

        fill_ring(header);
        spool_set_aside(spool, committed, false);
        if (header->tail != tail)
            program_moved_at = committed;
        ck_assert_uint_le(committed - program_moved_at, 2 * RING_BYTES);
        ck_assert_uint_le(header->tail, 2 * backlog);
    }
    spool_close(spool);
    producer_vanish(header);
}
END_TEST

static int writes_left;
static enum {
    FAIL_ONCE,
    FAIL_FROM_THEN_ON,
    DIE_HALF_WAY
} failure;

static ssize_t faulty_pwrite(int fd, const void *bytes, size_t count, off_t offset)
{
    if (--writes_left > 0 || (writes_left < 0 && failure == FAIL_ONCE))
        return pwrite(fd, bytes, count, offset);
    if (failure == DIE_HALF_WAY)
        _exit(pwrite(fd, bytes, count / 2, offset) < 0);
    errno = failure == FAIL_ONCE ? EIO : ENOSPC;
    return -1;
}

static void fail_write(int number)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    const char *name = vfs->xGetSystemCall(vfs, "pwrite64") ? "pwrite64" : "pwrite";

    writes_left = number;
    vfs->xSetSystemCall(vfs, name, number ? (sqlite3_syscall_ptr)faulty_pwrite : NULL);
}

/* In a child: true if the work was done before that write. */
static bool drain_failing(GArray *events, int number)
{
    struct spool_header *header = producer_start(TRACE, RING_BYTES);
    int status;

    produce(header, events, 0, events->len);
    producer_vanish(header);
    if (!fork()) {
        fail_write(number);
        bool done = drain();
        _exit(done && writes_left > 0 ? 2 : 0);
    }
    wait(&status);
    ck_assert(WIFEXITED(status));
    return WEXITSTATUS(status) == 2;
}

START_TEST(whichever_write_fails_the_next_reader_completes_the_trace)
{
    g_autoptr(GArray) events = make_events(3, 600);
    int number = 1;

    for (failure = _i; !drain_failing(events, number); number++)
        assert_complete(events);
    ck_assert_int_gt(number, 30);
}
END_TEST

START_TEST(what_a_full_disk_keeps_out_is_read_from_the_spool)
{
    g_autoptr(GArray) events = make_events(4, 700);
    struct spool_header *header = producer_start(TRACE, RING_BYTES);

    produce(header, events, 0, 100);
    ck_assert(drain());
    produce(header, events, 100, 700);
    header->lost = 5;
    producer_vanish(header);

    failure = FAIL_FROM_THEN_ON;
    fail_write(1);
    assert_meta("lost_events", "5");
    ck_assert_str_eq(ask("SELECT count(*) FROM events"), "700");
    ck_assert(g_file_test(SPOOL, G_FILE_TEST_EXISTS));
    assert_meta("ended", "unknown");
    fail_write(0);
    assert_meta("lost_events", "5");
    ck_assert_str_eq(ask("SELECT count(*) FROM events"), "700");
}
END_TEST

START_TEST(a_record_that_was_overwritten_costs_only_itself)
{
    g_autoptr(GArray) events = make_events(5, 100);
    struct spool_header *header = producer_start(TRACE, RING_BYTES);

    produce(header, events, 0, 100);
    memset((char *)header + SPOOL_HEADER_BYTES + 40 * EVENT_BYTES, _i ? 0xff : 0, 2 * EVENT_BYTES);
    producer_vanish(header);
    ck_assert_str_eq(ask("SELECT count(*), sum(id IN (41, 42)) FROM events"), "98|0");
    assert_meta("lost_events", "2");
    assert_meta("gap_open", "1");
}
END_TEST

START_TEST(the_spool_of_another_run_is_left_out)
{
    g_autoptr(GArray) events = make_events(6, 200);
    struct spool_header *header = producer_start(TRACE, RING_BYTES);

    produce(header, events, 0, 100);
    ck_assert(drain());
    produce(header, events, 100, 200);
    header->start_unix_ns++;
    producer_vanish(header);
    ck_assert_str_eq(ask("SELECT count(*) FROM events"), "100");
    ck_assert(g_file_test(SPOOL, G_FILE_TEST_EXISTS));
}
END_TEST

static int fcntl_without_locks(int fd, int command, ...)
{
    (void)fd, (void)command;
    errno = ENOSYS;
    return -1;
}

START_TEST(a_file_system_without_locks_holds_a_trace)
{
    g_autoptr(GArray) events = make_events(7, 300);
    struct spool_header *header = producer_start(TRACE, RING_BYTES);
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);

    vfs->xSetSystemCall(vfs, "fcntl", (sqlite3_syscall_ptr)fcntl_without_locks);
    header->flocked = 0;
    produce(header, events, 0, 300);
    assert_meta("ended", "running");
    header->pid = INT32_MAX;
    assert_complete(events);
    ck_assert_str_eq(ask("PRAGMA journal_mode"), "delete");
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, readers_drain_a_ring_that_has_no_writer, 0, 2);
    tcase_add_test(tests, a_writer_that_died_before_it_moved_the_tail_stores_nothing_twice);
    tcase_add_loop_test(tests, a_reader_that_stays_costs_no_event, 0, 2);
    tcase_add_test(tests, a_backlog_ends_under_a_faster_program_and_never_holds_it_up_for_long);
    tcase_add_loop_test(tests, whichever_write_fails_the_next_reader_completes_the_trace, 0, 3);
    tcase_add_test(tests, what_a_full_disk_keeps_out_is_read_from_the_spool);
    tcase_add_loop_test(tests, a_record_that_was_overwritten_costs_only_itself, 0, 2);
    tcase_add_test(tests, the_spool_of_another_run_is_left_out);
    tcase_add_test(tests, a_file_system_without_locks_holds_a_trace);
}
