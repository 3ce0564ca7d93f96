#include "record/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"

#define MAX_CAPACITY (UINT64_C(16) << 20)
#define MIN_CAPACITY (UINT64_C(64) << 10)
#define DISK_SHARE 8 /* the ring takes at most this part of the free space */
#define PREFETCH_BYTES 512
#define POLL_NS (NS_PER_MS / 2)
#define PATIENCE_NS (5 * NS_PER_SECOND)
/* For one reading. All of them together may take this long and a part of the run. */
#define NVML_PATIENCE_NS NS_PER_SECOND
#define NVML_PART_OF_RUN 200

/* Gives the file real blocks, since a write to a hole on a full disk would be a SIGBUS. */
static int preallocate(int fd, uint64_t *capacity)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    struct statvfs disk;
    int error = EFBIG;
    /* The trace, and SQLite's journal, as a rule need the same disk. */
    uint64_t share = fstatvfs(fd, &disk) || !disk.f_blocks
                         ? UINT64_MAX
                         : (uint64_t)disk.f_bavail * disk.f_frsize / DISK_SHARE;

    getrlimit(RLIMIT_FSIZE, &limit); /* passing it would be a SIGXFSZ */
    for (*capacity = MAX_CAPACITY; *capacity >= MIN_CAPACITY; *capacity /= 4) {
        if (SPOOL_HEADER_BYTES + *capacity > limit.rlim_cur ||
            (*capacity > share && *capacity > MIN_CAPACITY))
            continue;
        do
            error = posix_fallocate(fd, 0, (off_t)(SPOOL_HEADER_BYTES + *capacity));
        while (error == EINTR);
        if ((error != ENOSPC && error != EDQUOT) || ftruncate(fd, 0))
            break;
    }
    return error;
}

static int map(struct ring *ring, int fd)
{
    uint64_t capacity;
    int error = preallocate(fd, &capacity);

    if (error)
        return error;
    size_t bytes = SPOOL_HEADER_BYTES + capacity;
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return errno;
    madvise(base, bytes, MADV_DONTFORK);
    ring->header = (struct spool_header *)base;
    ring->header->capacity = capacity;
    ring->header->flocked = flock(fd, LOCK_EX | LOCK_NB) == 0;
    ring->data = base + SPOOL_HEADER_BYTES;
    return 0;
}

/* Opens the file that holds the ring, and names it in `file`. */
static int open_spool(const struct ring *ring, const char *folder, char file[PATH_MAX])
{
    char absolute[PATH_MAX];

    if (!*folder) {
        memcpy(file, ring->path, PATH_MAX);
        return open(file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (!realpath(folder, absolute))
        return -1;
    if (snprintf(file, PATH_MAX, "%s/gpuheap-XXXXXX" SPOOL_SUFFIX, absolute) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return mkostemps(file, strlen(SPOOL_SUFFIX), O_CLOEXEC);
}

int ring_create(struct ring *ring, const char *trace, const char *folder, uint64_t max_trace_bytes)
{
    char file[PATH_MAX];

    memset(ring, 0, sizeof(*ring));
    if (snprintf(ring->path, PATH_MAX, "%s" SPOOL_SUFFIX, trace) >= PATH_MAX)
        return ENAMETOOLONG;
    /* The trace is new, so a spool of its name belongs to one that has been removed. */
    unlink(ring->path);
    int fd = open_spool(ring, folder, file);
    if (fd < 0)
        return errno;
    int error = map(ring, fd);
    close(fd);
    if (!error && *folder && symlink(file, ring->path))
        error = errno;
    if (!ring->header || error) {
        ring_unmap(ring);
        unlink(file);
        return error;
    }

    struct spool_header *header = ring->header;
    header->version = SPOOL_VERSION;
    header->pid = (uint32_t)getpid();
    header->max_trace_bytes = max_trace_bytes;
    header->start_unix_ns = clock_ns(CLOCK_REALTIME);
    header->start_monotonic_ns = clock_ns(CLOCK_MONOTONIC);
    gethostname(header->host, sizeof(header->host) - 1);
    snprintf(header->trace, sizeof(header->trace), "%s", trace);
    atomic_thread_fence(memory_order_release);
    header->magic = SPOOL_MAGIC;
    return 0;
}

void ring_unmap(struct ring *ring)
{
    if (ring->header)
        munmap(ring->header, SPOOL_HEADER_BYTES + ring->header->capacity);
    ring->header = NULL;
}

/* Waits until the tail reaches `position` or the writer is done. */
static bool wait_for_writer(struct ring *ring, uint64_t position)
{
    struct spool_header *header = ring->header;
    uint64_t seen = header->tail + header->progress, idle_ns = 0;

    if (ring->stalled && seen == ring->stalled_at)
        return header->tail >= position;
    spool_wake_writer(header);
    while (header->tail < position && header->writer_state != SPOOL_WRITER_DONE) {
        if (header->writer_state == SPOOL_WRITER_FAILED || idle_ns >= PATIENCE_NS) {
            if (header->writer_state == SPOOL_WRITER_FAILED)
                MESSAGE_ONCE("the trace is incomplete: %.500s", header->writer_error);
            else
                MESSAGE_ONCE("the writer of %s has stalled; the program runs on", header->trace);
            ring->stalled = true;
            ring->stalled_at = seen;
            return false;
        }
        /* Not nanosleep(): a thread must not be cancelled with our locks held. */
        uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);
        syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){0, POLL_NS}, NULL);
        /* A long sleep means that the whole job was suspended, the writer with it. */
        uint64_t slept_ns = clock_ns(CLOCK_MONOTONIC) - before_ns;
        idle_ns += slept_ns < NS_PER_SECOND ? slept_ns : 0;
        if (seen != header->tail + header->progress) {
            seen = header->tail + header->progress;
            idle_ns = 0;
        }
    }
    ring->stalled = false;
    return true;
}

/* Lets the head grow to `end`. It stops at each eighth of the ring, to wake the writer. */
__attribute__((noinline)) static bool make_room(struct ring *ring, uint64_t end)
{
    struct spool_header *header = ring->header;
    uint64_t capacity = header->capacity;

    if (end > header->tail + capacity)
        wait_for_writer(ring, end - capacity);
    else
        spool_wake_writer(header);
    uint64_t limit = header->tail + capacity;
    ring->room_until = end + capacity / 8 < limit ? end + capacity / 8 : limit;
    return end <= limit;
}

static inline bool append(struct ring *ring, enum spool_type type, const void *payload,
                          size_t bytes)
{
    uint64_t capacity = ring->header->capacity;
    struct spool_record record = {(sizeof(record) + bytes + 7) & ~7u, type};
    uint64_t offset = ring->head & (capacity - 1);
    uint64_t padding = offset + record.size > capacity ? capacity - offset : 0;
    uint64_t end = ring->head + padding + record.size;

    if (end > ring->room_until && !make_room(ring, end))
        return false;
    if (padding) {
        memcpy(ring->data + offset, &(struct spool_record){padding, SPOOL_PAD}, sizeof(record));
        offset = 0;
    }
    memset(ring->data + offset + record.size - 8, 0, 8);
    memcpy(ring->data + offset, &record, sizeof(record));
    memcpy(ring->data + offset + sizeof(record), payload, bytes);
    ring->head = end;
    atomic_store_explicit(&ring->header->head, end, memory_order_release);
    return true;
}

bool ring_append(struct ring *ring, enum spool_type type, const void *payload, size_t bytes)
{
    return append(ring, type, payload, bytes);
}

__attribute__((flatten)) bool ring_append_event(struct ring *ring, const struct event *event)
{
    /* The ring is too large for the processor's caches. */
    __builtin_prefetch(ring->data + ((ring->head + PREFETCH_BYTES) & (ring->header->capacity - 1)),
                       1);
    return append(ring, SPOOL_EVENT, event, sizeof(*event));
}

bool ring_wait_drained(struct ring *ring)
{
    return wait_for_writer(ring, ring->head);
}

bool ring_wait_finished(struct ring *ring)
{
    return wait_for_writer(ring, UINT64_MAX);
}

void ring_ask_for_nvml(struct ring *ring)
{
    struct spool_nvml *nvml = &ring->header->nvml;
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), waited_ns = 0;
    uint64_t run_ns = start_ns - ring->header->start_monotonic_ns;
    int saved_errno = errno;

    if (!nvml->device_count || nvml->absent || ring->stalled ||
        ring->nvml_waited_ns > NVML_PATIENCE_NS + run_ns / NVML_PART_OF_RUN)
        return;
    uint32_t asked = ++nvml->asked;
    syscall(SYS_futex, &nvml->asked, FUTEX_WAKE, 1, NULL, NULL, 0);
    for (uint32_t answered;
         (answered = nvml->answered) != asked && !nvml->absent &&
         ring->header->writer_state <= SPOOL_WRITER_RUNNING && waited_ns < NVML_PATIENCE_NS;
         waited_ns = clock_ns(CLOCK_MONOTONIC) - start_ns)
        syscall(SYS_futex, &nvml->answered, FUTEX_WAIT, answered,
                &(struct timespec){.tv_nsec = 10 * NS_PER_MS}, NULL, 0);
    ring->nvml_waited_ns =
        waited_ns < NVML_PATIENCE_NS ? ring->nvml_waited_ns + waited_ns : UINT64_MAX;
    errno = saved_errno;
}
