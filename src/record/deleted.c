#include "record/deleted.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record/spool.h"

#define MAX_BYTES ((size_t)256 << 20)
#define PAGEMAP_IS_FILE (UINT64_C(1) << 61)

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* Whether a page is still the file's own: nothing, such as a debugger, has written to it. */
static bool is_unchanged(uintptr_t address, size_t page_bytes)
{
    int fd = open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entry = 0;

    if (fd < 0)
        return false;
    ssize_t got = pread(fd, &entry, sizeof(entry), (off_t)(address / page_bytes * sizeof(entry)));
    close(fd);
    return got == sizeof(entry) && entry & PAGEMAP_IS_FILE;
}

/* The loader maps neither symbols nor line tables. This makes a second mapping of the first page,
 * and grows that over the whole file. The first mapping gets its page from the file again. */
static char *map_again(uintptr_t start, size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize();

    if (!is_unchanged(start, page_bytes))
        return MAP_FAILED;
    char *page =
        mremap((void *)start, page_bytes, page_bytes, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    if (page == MAP_FAILED)
        return page;
    char *whole = mremap(page, page_bytes, bytes, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED)
        munmap(page, page_bytes);
    return whole;
}

/* Only the kernel reads the mapping, so a file shorter than its header says raises no SIGBUS. */
static void write_file(const char *path, const char *contents, size_t bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return;
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(fd, contents + done, bytes - done);

        if (written > 0) {
            done += (size_t)written;
        } else if (!written || errno != EINTR) {
            unlink(path);
            break;
        }
    }
    close(fd);
}

void deleted_library_save(uintptr_t start, uint32_t module_id)
{
    const ElfW(Ehdr) *header = (const void *)start;
    struct rlimit limit; /* passing it would be a SIGXFSZ */
    char path[PATH_MAX];

    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || !header->e_shoff)
        return;
    /* Linkers put the table of sections last. */
    size_t bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (bytes > MAX_BYTES || getrlimit(RLIMIT_FSIZE, &limit) || bytes > limit.rlim_cur ||
        snprintf(path, sizeof(path), "%s.%u", spool_path(), module_id) >= PATH_MAX)
        return;
    char *contents = map_again(start, bytes);
    if (contents == MAP_FAILED)
        return;
    write_file(path, contents, bytes);
    munmap(contents, bytes);
}
