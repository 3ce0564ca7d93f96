#include "store/write_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far beyond the bytes that SQLite locks. The lock is on the trace because over NFS the program's
 * flock() covers every byte of the spool. */
#define LOCKED_BYTE ((off_t)1 << 40)

/* By device and inode. They stay open, since closing one drops SQLite's locks on its file too. */
static GHashTable *descriptors;

static void close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

void write_lock_close_descriptors(void)
{
    g_clear_pointer(&descriptors, g_hash_table_unref);
}

static int descriptor_of(const char *trace)
{
    struct stat info;

    if (stat(trace, &info))
        return -1;
    if (!descriptors)
        descriptors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_descriptor);
    g_autofree char *key =
        g_strdup_printf("%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    void *known;
    if (g_hash_table_lookup_extended(descriptors, key, NULL, &known))
        return GPOINTER_TO_INT(known);
    int fd = open(trace, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        g_hash_table_insert(descriptors, g_steal_pointer(&key), GINT_TO_POINTER(fd));
    return fd;
}

static struct flock locked_byte(short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = LOCKED_BYTE, .l_len = 1};
}

static int set_lock(int fd, short type)
{
    struct flock lock = locked_byte(type);

    return fcntl(fd, F_OFD_SETLK, &lock);
}

bool write_lock_is_seen(const char *trace)
{
    struct flock lock = locked_byte(F_WRLCK);

    return !fcntl(descriptor_of(trace), F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

/* For a file system without locks. */
static bool noted_writer_runs(const struct spool *spool)
{
    uint64_t pid = spool->notes->writer_pid;

    return pid && (!spool_is_local(spool) || spool_process_runs(pid));
}

enum write_lock write_lock_take(const char *trace, struct spool *spool)
{
    int fd = descriptor_of(trace);

    if (fd < 0)
        return WRITE_LOCK_FAILED;
    if (set_lock(fd, F_WRLCK) && (errno == EAGAIN || errno == EACCES || noted_writer_runs(spool)))
        return WRITE_LOCK_HELD_ELSEWHERE;
    spool->notes->writer_pid = (uint64_t)getpid();
    return WRITE_LOCK_TAKEN;
}

void write_lock_drop(const char *trace, struct spool *spool)
{
    spool->notes->writer_pid = 0;
    set_lock(descriptor_of(trace), F_UNLCK);
}
