#include "base/host_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_BYTES 4096

/* The two versions of control groups. `marker` starts the group's path in /proc/self/cgroup. */
static const struct hierarchy {
    const char *marker, *mount, *limit, *usage, *cached[2];
} hierarchies[] = {
    {"\n0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"\ninactive_file ", "\nactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_inactive_file ", "\ntotal_active_file "}},
};

/* A newline and then the start of the file, so that every line follows one. */
static const char *read_text(const char *folder, const char *name, char text[TEXT_BYTES])
{
    int length = snprintf(text, TEXT_BYTES, "%s/%s", folder, name);
    int fd = length < TEXT_BYTES ? open(text, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t bytes = fd < 0 ? 0 : read(fd, text + 1, TEXT_BYTES - 2);

    if (fd >= 0)
        close(fd);
    text[0] = '\n';
    text[1 + (bytes > 0 ? bytes : 0)] = '\0';
    return text;
}

static uint64_t number_after(const char *text, const char *key, uint64_t unit, uint64_t otherwise)
{
    const char *at = strstr(text, key);
    char *end;

    if (!at)
        return otherwise;
    at += strlen(key);
    uint64_t number = strtoull(at, &end, 10);
    return end == at ? otherwise : number * unit;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void apply_group(struct host_memory *memory, const struct hierarchy *hierarchy,
                        const char *folder, char text[TEXT_BYTES])
{
    uint64_t limit = number_after(read_text(folder, hierarchy->limit, text), "\n", 1, UINT64_MAX);

    if (limit == UINT64_MAX)
        return;
    uint64_t used = number_after(read_text(folder, hierarchy->usage, text), "\n", 1, 0);
    read_text(folder, "memory.stat", text);
    for (size_t i = 0; i < 2; i++)
        used -= least(used, number_after(text, hierarchy->cached[i], 1, 0));
    memory->total = least(memory->total, limit);
    memory->available = least(memory->available, limit - least(limit, used));
}

/* Every group above the process's own limits it too. In a container the path may be the host's,
 * and then only the top of the mount exists. */
static void apply_groups(struct host_memory *memory, const struct hierarchy *hierarchy,
                         const char *root, char text[TEXT_BYTES])
{
    const char *path = strstr(read_text(root, "proc/self/cgroup", text), hierarchy->marker);
    size_t top = strlen(root) + strlen(hierarchy->mount);
    char folder[PATH_MAX];

    if (!path)
        return;
    path += strlen(hierarchy->marker);
    snprintf(folder, sizeof(folder), "%s%s%.*s", root, hierarchy->mount, (int)strcspn(path, "\n"),
             path);
    for (char *end = strchr(folder, '\0'); end && end >= folder + top; end = strrchr(folder, '/')) {
        *end = '\0';
        apply_group(memory, hierarchy, folder, text);
    }
}

struct host_memory host_memory_read(const char *root)
{
    int saved_errno = errno;
    char text[TEXT_BYTES];

    read_text(root, "proc/meminfo", text);
    struct host_memory memory = {number_after(text, "\nMemTotal:", 1024, UINT64_MAX),
                                 number_after(text, "\nMemAvailable:", 1024, UINT64_MAX)};
    for (size_t i = 0; i < sizeof(hierarchies) / sizeof(*hierarchies); i++)
        apply_groups(&memory, &hierarchies[i], root, text);
    errno = saved_errno;
    return memory;
}
