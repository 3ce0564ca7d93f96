#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/launcher.h"

#define RANKED_PATTERN "gpuheap.%e.%h.rank%r.%p.sqlite"

/* The value of the field that starts after a '%' at *cursor, which moves past it; or NULL. */
static const char *field_value(const char **cursor, const char *program, pid_t pid,
                               char scratch[NAME_MAX])
{
    const char *value;
    size_t length;

    switch (*(*cursor)++) {
    case '%':
        return "%";
    case 'e':
        return program;
    case 'p':
        snprintf(scratch, NAME_MAX, "%d", (int)pid);
        return scratch;
    case 'h':
        return gethostname(scratch, NAME_MAX) ? "unknown" : scratch;
    case 'r':
        value = launcher_rank();
        return value ? value : "0";
    case 'q':
        length = strcspn(*cursor, "}");
        if (**cursor != '{' || !(*cursor)[length] || length < 2 || length > NAME_MAX)
            return NULL;
        snprintf(scratch, NAME_MAX, "%.*s", (int)length - 1, *cursor + 1);
        *cursor += length + 1;
        value = environment_value(scratch);
        return value ? value : "";
    default:
        return NULL;
    }
}

bool output_is_default(const char *pattern)
{
    return !strcmp(basename(pattern), OUTPUT_DEFAULT_PATTERN);
}

const char *output_expand(const char *pattern, const char *program, pid_t pid, char path[PATH_MAX])
{
    const char *replaced = output_is_default(pattern) && launcher_rank() ? basename(pattern) : NULL;
    size_t used = 0;

    path[0] = '\0';
    while (*pattern) {
        if (pattern == replaced)
            pattern = RANKED_PATTERN;

        char scratch[NAME_MAX] = {*pattern++};
        const char *text =
            scratch[0] == '%' ? field_value(&pattern, program, pid, scratch) : scratch;

        if (!text)
            return "has a % that is not %e, %p, %h, %r, %q{VAR} or %%";
        used += (size_t)snprintf(path + used, PATH_MAX - used, "%s", text);
        if (used >= PATH_MAX)
            return "is too long for a path";
    }
    return used && path[used - 1] == '/' ? "names a folder, not a file" : NULL;
}

const char *output_resolve(const char *pattern, const char *program, char path[PATH_MAX])
{
    const char *why = output_expand(pattern, program, getpid(), path);
    struct stat info;

    if (why || stat(path, &info) || S_ISREG(info.st_mode))
        return why;
    return S_ISDIR(info.st_mode) ? "it is a folder" : "it is not a regular file";
}

const char *output_extension(const char *path)
{
    const char *name = basename(path);
    const char *extension = strrchr(name, '.');

    return extension && extension != name ? extension : name + strlen(name);
}

int output_create(char path[PATH_MAX])
{
    char folder[PATH_MAX] = "";
    char candidate[PATH_MAX];

    if (path[0] != '/' && !getcwd(folder, sizeof(folder)))
        return errno;
    const char *extension = output_extension(path);

    for (unsigned attempt = 0;; attempt++) {
        char suffix[16] = "";

        if (attempt)
            snprintf(suffix, sizeof(suffix), ".%u", attempt);
        if (snprintf(candidate, sizeof(candidate), "%s%s%.*s%s%s", folder, *folder ? "/" : "",
                     (int)(extension - path), path, suffix, extension) >= PATH_MAX)
            return ENAMETOOLONG;
        int fd = open(candidate, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0) {
            close(fd);
            memcpy(path, candidate, strlen(candidate) + 1);
            return 0;
        }
        if (errno != EEXIST)
            return errno;
    }
}
