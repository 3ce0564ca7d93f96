#include "store/recover.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "store/db.h"
#include "store/write_lock.h"
#include "store/writer.h"

#define NAP_US 2000
/* How long to wait for the latest events of a running program, and for a writer that is still. */
#define FRESHNESS_NS NS_PER_SECOND
#define STALL_NS (5 * NS_PER_SECOND)
/* A writer commits every 10 s. NFS may show that a minute late, and the clocks may differ. */
#define STILL_SECONDS 120
#define ZFS_MAGIC 0x2fc12fc1

/* Waits while the write lock's holder is about to add something that a reader would miss. */
static enum write_lock wait_for_writer(const char *trace, struct spool *spool)
{
    uint64_t wanted = spool->shared->head;
    uint64_t pulse = spool_pulse(spool);
    uint64_t asked_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t moved_ns = asked_ns;
    enum write_lock lock;

    spool_wake(spool);
    while ((lock = write_lock_take(trace, spool)) == WRITE_LOCK_HELD_ELSEWHERE) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);

        if (pulse != spool_pulse(spool)) {
            pulse = spool_pulse(spool);
            moved_ns = now;
        }
        if (spool_is_live(spool) ? spool->shared->tail >= wanted || now - asked_ns > FRESHNESS_NS
                                 : spool_waits_for_reader(spool) || now - moved_ns > STALL_NS)
            break;
        g_usleep(NAP_US);
    }
    return lock;
}

static void take_over(struct recovery *recovery, const char *trace)
{
    switch (wait_for_writer(trace, recovery->spool)) {
    case WRITE_LOCK_TAKEN:
        if (g_file_test(recovery->spool->path, G_FILE_TEST_EXISTS))
            writer_drain(recovery->spool, trace, WRITER_CATCH_UP, &recovery->error);
        write_lock_drop(trace, recovery->spool);
        break;
    case WRITE_LOCK_HELD_ELSEWHERE:
        recovery->has_writer = true;
        break;
    case WRITE_LOCK_FAILED:
        g_set_error(&recovery->error, STORE_ERROR, STORE_ERROR_FAILED, "%s: %s", trace,
                    g_strerror(errno));
    }
}

/* There, a spool with another host's name is a container's or a copy, and its locks tell the truth.
 */
static bool is_on_own_disk(const char *trace)
{
    static const unsigned long types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                          F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                          ZFS_MAGIC};
    struct statfs info = {0};

    statfs(trace, &info);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if ((unsigned long)info.f_type == types[i])
            return true;
    return false;
}

static bool was_written_lately(const char *trace)
{
    struct stat info;

    return !stat(trace, &info) && labs(time(NULL) - info.st_mtime) < STILL_SECONDS;
}

/* Many shared file systems keep some locks, or all, to the host that takes them. So a lock that
 * seems free proves nothing until the trace has gone still. */
static void judge_other_host(struct recovery *recovery, const char *trace)
{
    struct spool *spool = recovery->spool;
    bool in_doubt = !is_on_own_disk(trace) && was_written_lately(trace);

    recovery->unguarded = in_doubt && !write_lock_is_seen(trace);
    recovery->runs_elsewhere =
        spool_is_live(spool) || (in_doubt && spool->shared->program_state == SPOOL_PROGRAM_RUNNING);
}

struct recovery recover(const char *name)
{
    /* The spool lies beside the trace itself, not beside a link to it. */
    g_autofree char *target =
        g_file_test(name, G_FILE_TEST_IS_SYMLINK) ? realpath(name, NULL) : NULL;
    const char *trace = target ? target : name;
    g_autofree char *path = g_strconcat(trace, SPOOL_SUFFIX, NULL);
    struct recovery recovery = {0};

    if (g_file_test(path, G_FILE_TEST_EXISTS))
        recovery.spool = spool_open(path, &recovery.error);
    if (recovery.spool && !spool_is_local(recovery.spool))
        judge_other_host(&recovery, trace);
    /* Another machine's view of the spool is stale, and writing to it would undo the program's. */
    if (recovery.runs_elsewhere || recovery.unguarded)
        recovery.has_writer = true;
    else if (recovery.spool && recovery.spool->read_only)
        recovery.has_writer = write_lock_is_seen(trace);
    else if (recovery.spool)
        take_over(&recovery, trace);

    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        recovery_clear(&recovery);
    else if (g_error_matches(recovery.error, STORE_ERROR, STORE_ERROR_OTHER_RUN))
        g_clear_pointer(&recovery.spool, spool_close);
    recovery.live = recovery.spool && (recovery.runs_elsewhere || spool_is_live(recovery.spool));
    return recovery;
}

void recovery_clear(struct recovery *recovery)
{
    spool_close(recovery->spool);
    g_clear_error(&recovery->error);
    *recovery = (struct recovery){0};
}
