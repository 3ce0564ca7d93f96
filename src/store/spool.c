#include "store/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/db.h"

#define CHUNK_BYTES (4 << 20)
#define BACKLOG_MAX_BYTES (UINT64_C(1) << 30)
#define EVENT_RECORD_BYTES (sizeof(struct spool_record) + sizeof(struct event))
#define NOTES_OFFSET (SPOOL_HEADER_BYTES - sizeof(struct spool_notes))

/* In a thread's `stat` file, counted from the end of its name; see proc(5). */
#define STAT_STATE 1
#define STAT_FLAGS 7
#define PF_EXITING 4

_Static_assert(sizeof(struct spool_header) <= NOTES_OFFSET, "the header runs into the notes");

/* Returns NULL, or what is wrong. */
static const char *attach(struct spool *spool, const char *path)
{
    struct spool_header *fixed = &spool->fixed;
    struct stat info;

    spool->path = realpath(path, NULL);
    if (!spool->path || stat(spool->path, &info))
        return g_strerror(errno);
    if (!S_ISREG(info.st_mode) || info.st_size < SPOOL_HEADER_BYTES)
        return "not a gpuheap spool";
    spool->fd = open(spool->path, O_RDWR | O_CLOEXEC);
    spool->read_only = spool->fd < 0;
    if (spool->read_only)
        spool->fd = open(spool->path, O_RDONLY | O_CLOEXEC);
    if (spool->fd < 0 || pread(spool->fd, fixed, sizeof(*fixed), 0) < 0)
        return g_strerror(errno);
    if (fixed->magic != SPOOL_MAGIC)
        return "not a gpuheap spool";
    if (fixed->version > SPOOL_VERSION)
        return "the spool is from a newer gpuheap";
    uint64_t room = (uint64_t)info.st_size - SPOOL_HEADER_BYTES;
    if (!fixed->capacity || fixed->capacity % 8 || fixed->capacity > room)
        return "the spool is truncated or damaged";
    fixed->host[sizeof(fixed->host) - 1] = '\0';
    fixed->trace[sizeof(fixed->trace) - 1] = '\0';

    char *pages = mmap(NULL, SPOOL_HEADER_BYTES, PROT_READ | PROT_WRITE,
                       spool->read_only ? MAP_PRIVATE : MAP_SHARED, spool->fd, 0);
    if (pages == MAP_FAILED)
        return g_strerror(errno);
    spool->shared = (struct spool_header *)pages;
    spool->notes = (struct spool_notes *)(pages + NOTES_OFFSET);
    return NULL;
}

struct spool *spool_open(const char *path, GError **error)
{
    struct spool *spool = g_new0(struct spool, 1);

    spool->fd = -1;
    const char *why = attach(spool, path);
    if (!why)
        return spool;
    g_set_error(error, STORE_ERROR, STORE_ERROR_FAILED, "%s: %s", path, why);
    spool_close(spool);
    return NULL;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->shared)
        munmap(spool->shared, SPOOL_HEADER_BYTES);
    if (spool->fd >= 0)
        close(spool->fd);
    free(spool->path);
    g_free(spool);
}

void spool_close_file(struct spool *spool)
{
    close(spool->fd);
    spool->fd = -1;
}

static void remove_copies_of_modules(const char *link)
{
    g_autofree char *folder = g_path_get_dirname(link);
    g_autofree char *name = g_path_get_basename(link);
    g_autofree char *prefix = g_strconcat(name, ".", NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

    for (const char *entry; entries && (entry = g_dir_read_name(entries));)
        if (g_str_has_prefix(entry, prefix) &&
            g_ascii_string_to_unsigned(entry + strlen(prefix), 10, 1, UINT32_MAX, NULL, NULL)) {
            g_autofree char *copy = g_build_filename(folder, entry, NULL);

            unlink(copy);
        }
}

void spool_remove(struct spool *spool, const char *trace)
{
    g_autofree char *link = g_strconcat(trace, SPOOL_SUFFIX, NULL);

    remove_copies_of_modules(link);
    unlink(spool->path);
    if (g_file_test(link, G_FILE_TEST_IS_SYMLINK) && !g_file_test(link, G_FILE_TEST_EXISTS))
        unlink(link);
}

bool spool_is_local(const struct spool *spool)
{
    return !strcmp(spool->fixed.host, g_get_host_name());
}

static bool thread_is_exiting(const char *tasks, const char *thread)
{
    g_autofree char *path = g_build_filename(tasks, thread, "stat", NULL);
    g_autofree char *status = NULL;
    const char *end_of_name =
        g_file_get_contents(path, &status, NULL, NULL) ? strrchr(status, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(end_of_name ? end_of_name : "", " ", STAT_FLAGS + 2);

    return g_strv_length(fields) <= STAT_FLAGS || *fields[STAT_STATE] == 'Z' ||
           g_ascii_strtoull(fields[STAT_FLAGS], NULL, 10) & PF_EXITING;
}

/* By its threads, since the main one may have exited before the others. */
bool spool_process_runs(uint64_t pid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%" G_GUINT64_FORMAT "/task", pid);
    g_autoptr(GDir) threads = g_dir_open(tasks, 0, NULL);

    if (!threads)
        return pid && pid <= INT_MAX && !kill((pid_t)pid, 0);
    for (const char *thread; (thread = g_dir_read_name(threads));)
        if (!thread_is_exiting(tasks, thread))
            return true;
    return false;
}

/* 0, EWOULDBLOCK while the program holds its lock, or why that cannot be told. */
static int try_programs_lock(const struct spool *spool)
{
    int fd = spool->fd >= 0 ? spool->fd : open(spool->path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno;
    int error = flock(fd, LOCK_SH | LOCK_NB) ? errno : flock(fd, LOCK_UN);
    if (fd != spool->fd)
        close(fd);
    return error;
}

bool spool_is_live(struct spool *spool)
{
    if (spool->shared->program_state != SPOOL_PROGRAM_RUNNING)
        return false;
    int error = spool->fixed.flocked ? try_programs_lock(spool) : ENOLCK;
    if (!error || error == EWOULDBLOCK)
        return error;
    return !spool_is_local(spool) || spool_process_runs(spool->fixed.pid);
}

bool spool_waits_for_reader(const struct spool *spool)
{
    return spool->notes->waits_for_reader;
}

void spool_note_ending(struct spool *spool, const char *ending)
{
    g_strlcpy(spool->notes->ending, ending, sizeof(spool->notes->ending));
}

char *spool_ending(const struct spool *spool)
{
    uint32_t state = spool->shared->program_state;

    if (*spool->notes->ending && state != SPOOL_PROGRAM_STOPPED)
        return g_strndup(spool->notes->ending, sizeof(spool->notes->ending));
    switch (state) {
    case SPOOL_PROGRAM_EXITED:
        return g_strdup_printf("exit %d", spool->shared->exit_status & 0xff);
    case SPOOL_PROGRAM_STOPPED:
        return g_strdup("stopped");
    default:
        return g_strdup("unknown");
    }
}

/* Bytes that follow each other both in the stream and in the file. */
struct stretch {
    uint64_t offset;
    uint64_t bytes;
};

static uint64_t backlog_offset(const struct spool *spool, uint64_t position)
{
    return SPOOL_HEADER_BYTES + spool->fixed.capacity + (position - spool->notes->backlog_start);
}

static bool find_stretch(const struct spool *spool, uint64_t position, struct stretch *stretch)
{
    uint64_t capacity = spool->fixed.capacity;
    uint64_t tail = spool->shared->tail;
    uint64_t head = spool->shared->head;

    if ((position | head | tail) % 8 || position > head || tail > head || head > INT64_MAX)
        return false;
    if (position < tail) {
        *stretch = (struct stretch){backlog_offset(spool, position), tail - position};
        return spool->notes->backlog_start <= position;
    }
    *stretch = (struct stretch){SPOOL_HEADER_BYTES + position % capacity,
                                MIN(head - position, capacity - position % capacity)};
    return head - position <= capacity;
}

static bool read_all(int fd, char *buffer, size_t bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, buffer + done, bytes - done, (off_t)(offset + done));

        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

/* After bytes that make no sense: how far it is to the next thing that looks like an event. */
static size_t distance_to_event(const char *bytes, size_t count)
{
    const struct spool_record wanted = {EVENT_RECORD_BYTES, SPOOL_EVENT};
    size_t at = sizeof(wanted);

    while (at < count && memcmp(bytes + at, &wanted, sizeof(wanted)) != 0)
        at += sizeof(wanted);
    return at;
}

/* Visits the records that start in the first `starts` of `count` bytes. Returns where they end. */
static size_t walk(const char *bytes, size_t starts, size_t count, spool_visitor *visit, void *data)
{
    size_t at = 0;

    while (at < starts) {
        const struct spool_record *record = (const struct spool_record *)(bytes + at);
        size_t size = record->size;

        if (size >= sizeof(*record) && size <= MIN(SPOOL_RECORD_MAX, count - at) && size % 8 == 0 &&
            (record->type != SPOOL_EVENT || size == EVENT_RECORD_BYTES)) {
            visit(record->type, record + 1, size - sizeof(*record), data);
        } else {
            size = distance_to_event(bytes + at, count - at);
            for (size_t counted = 0; counted < size; counted += EVENT_RECORD_BYTES)
                visit(SPOOL_DAMAGED, record, 0, data);
        }
        at += size;
    }
    return at;
}

bool spool_read(struct spool *spool, uint64_t *position, spool_visitor *visit, void *data,
                GError **error)
{
    struct stretch stretch = {0};
    bool valid = find_stretch(spool, *position, &stretch);
    size_t count = MIN(stretch.bytes, CHUNK_BYTES + SPOOL_RECORD_MAX);
    char *copy = g_malloc(count);

    valid = valid && read_all(spool->fd, copy, count, stretch.offset);
    if (valid)
        *position += walk(copy, MIN(count, CHUNK_BYTES), count, visit, data);
    else
        g_set_error(error, STORE_ERROR, STORE_ERROR_FAILED, "%s: the spool is damaged",
                    spool->path);
    g_free(copy);
    return valid;
}

static void count_event(uint32_t type, const void *payload, size_t bytes, void *count)
{
    (void)payload, (void)bytes;
    *(uint64_t *)count += type == SPOOL_EVENT || type == SPOOL_DAMAGED;
}

uint64_t spool_count_events(struct spool *spool, uint64_t position)
{
    uint64_t head = spool->shared->head;
    uint64_t count = 0;

    while (position < head)
        if (!spool_read(spool, &position, count_event, &count, NULL))
            return count + 1;
    return count;
}

void spool_release(struct spool *spool, uint64_t committed)
{
    spool->shared->progress++;
    if (committed < spool->shared->tail)
        return;
    spool->shared->tail = committed;
    if (spool->has_backlog)
        spool->has_backlog = ftruncate(spool->fd, SPOOL_HEADER_BYTES + spool->fixed.capacity) != 0;
}

/* What is set aside must still fit into the trace, which as a rule is on the same disk. */
static bool disk_has_room(const struct spool *spool, uint64_t backlog_bytes, uint64_t more)
{
    struct statvfs disk;

    return fstatvfs(spool->fd, &disk) || !disk.f_blocks ||
           (uint64_t)disk.f_bavail * disk.f_frsize >= backlog_bytes + 2 * more;
}

void spool_set_aside(struct spool *spool, uint64_t committed, bool blocked)
{
    uint64_t tail = spool->shared->tail;
    struct stretch stretch;

    if (spool->shared->head - tail < spool->fixed.capacity / 2 ||
        !find_stretch(spool, tail, &stretch))
        return;
    if (committed == tail)
        spool->notes->backlog_start = tail;
    uint64_t backlog_bytes = tail - spool->notes->backlog_start;
    bool may_grow = blocked ? backlog_bytes < BACKLOG_MAX_BYTES
                            : committed - spool->committed_at_set_aside >= 2 * stretch.bytes;
    if (!may_grow || !disk_has_room(spool, backlog_bytes, stretch.bytes))
        return;
    g_autofree char *copy = g_malloc(stretch.bytes);
    spool->has_backlog = true;
    spool->committed_at_set_aside = committed;
    if (read_all(spool->fd, copy, stretch.bytes, stretch.offset) &&
        pwrite(spool->fd, copy, stretch.bytes, (off_t)backlog_offset(spool, tail)) ==
            (ssize_t)stretch.bytes)
        spool->shared->tail = tail + stretch.bytes;
}

void spool_wait(struct spool *spool, uint32_t seen, unsigned milliseconds)
{
    struct timespec limit = {milliseconds / 1000, (long)(milliseconds % 1000 * NS_PER_MS)};

    syscall(SYS_futex, &spool->shared->wake, FUTEX_WAIT, seen, &limit, NULL, 0);
}

void spool_wake(struct spool *spool)
{
    spool_wake_writer(spool->shared);
}

void spool_end_writing(struct spool *spool, const char *failure)
{
    if (failure)
        g_strlcpy(spool->shared->writer_error, failure, sizeof(spool->shared->writer_error));
    spool->shared->writer_state = failure ? SPOOL_WRITER_FAILED : SPOOL_WRITER_DONE;
}

uint64_t spool_pulse(const struct spool *spool)
{
    return spool->shared->tail + spool->shared->progress;
}
