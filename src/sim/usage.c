#include "sim/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHOLE_TABLE USAGE_ROWS

/* Lock N is byte N, whatever is stored there. With F_OFD_GETLK: whether another holds it. */
static bool lock(const struct usage *usage, int command, short type, int number)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    int result;

    while ((result = fcntl(usage->file, command, &range)) && errno == EINTR)
        ;
    return !result && (command != F_OFD_GETLK || range.l_type != F_UNLCK);
}

static int open_own_table(void)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/dev/shm/gpuheap-sim-%u", geteuid());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0 || (!fstat(file, &status) && status.st_uid == geteuid()))
        return file;
    close(file);
    errno = EACCES;
    return -1;
}

bool usage_open(struct usage *usage, const struct sim_settings *settings)
{
    int file = settings->share[0] ? open(settings->share, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                                  : open_own_table();
    if (file < 0)
        return false;
    int error = posix_fallocate(file, 0, sizeof(*usage->table));
    void *table = mmap(NULL, sizeof(*usage->table), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (table == MAP_FAILED) {
        close(file);
        return false;
    }
    *usage = (struct usage){file, table};
    if (!error && (unsigned)usage->table->count <= USAGE_ROWS)
        return true;
    usage_close(usage);
    errno = error ? error : EINVAL;
    return false;
}

void usage_close(struct usage *usage)
{
    if (usage->table) {
        munmap(usage->table, sizeof(*usage->table));
        close(usage->file);
    }
    usage->table = NULL;
}

struct usage_row *usage_join(struct usage *usage)
{
    struct usage_row *row = NULL;

    usage_lock(usage);
    for (int number = 0; !row && number < USAGE_ROWS; number++) {
        if (!lock(usage, F_OFD_SETLK, F_WRLCK, number))
            continue;
        row = &usage->table->rows[number];
        *row = (struct usage_row){.pid = getpid()};
        if (number >= usage->table->count)
            usage->table->count = number + 1;
    }
    usage_unlock(usage);
    return row;
}

bool usage_is_held(const struct usage *usage, int row)
{
    return lock(usage, F_OFD_GETLK, F_WRLCK, row);
}

void usage_lock(const struct usage *usage)
{
    lock(usage, F_OFD_SETLKW, F_WRLCK, WHOLE_TABLE);
}

void usage_unlock(const struct usage *usage)
{
    lock(usage, F_OFD_SETLK, F_UNLCK, WHOLE_TABLE);
}
