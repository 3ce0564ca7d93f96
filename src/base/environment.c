#include "base/environment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char **_Atomic kept;
static _Atomic bool only_kept_options;

/* The text is copied too: a program that changes its title writes over the original. */
void environment_keep(bool preloaded)
{
    size_t count = 0, bytes = 0;

    for (; environ && environ[count]; count++)
        bytes += strlen(environ[count]) + 1;
    char **copy = malloc((count + 1) * sizeof(*copy) + bytes);
    if (!copy)
        return;
    char *text = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = text;
        text = stpcpy(text, environ[i]) + 1;
    }
    copy[count] = NULL;
    kept = copy;
    only_kept_options = preloaded;
}

static const char *kept_value(const char *name)
{
    size_t length = strlen(name);

    for (char **entry = kept; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

const char *environment_value(const char *name)
{
    const char *value = getenv(name);

    return value ? value : kept_value(name);
}

const char *environment_option(const char *name)
{
    if (getauxval(AT_SECURE))
        return NULL;
    return only_kept_options ? kept_value(name) : environment_value(name);
}

char *const *environment_at_start(void)
{
    return kept ? kept : environ;
}
