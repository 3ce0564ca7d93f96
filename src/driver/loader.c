#include "driver/loader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "driver/driver.h"
#include "driver/libraries.h"

_Thread_local bool loader_inside;
_Atomic int loader_preload_answer = -1;

/* Sanitizers call dlsym() before they are ready to run instrumented code. */
__attribute__((no_sanitize("address", "thread", "undefined"))) dlsym_function *
loader_real_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static dlsym_function *volatile found; /* every thread would store the same value */

    for (size_t i = 0; !found && i < sizeof(versions) / sizeof(*versions); i++)
        found = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

void *driver_dlsym(void *handle, const char *name)
{
    /* Volatile keeps this from being a tail call: RTLD_NEXT starts from the caller's library. */
    void *volatile symbol = loader_real_dlsym()(handle, name);

    return symbol;
}

void *loader_driver(bool load)
{
    static void *_Atomic driver;

    if (!driver && (load || loader_is_mapped("libcuda.so", NULL))) {
        void *handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | (load ? 0 : RTLD_NOLOAD));
        if (handle)
            driver = handle;
    }
    return driver;
}

/* A lookup of ours that fails must not show up in the program's next dlerror(). */
static void *quietly(void *handle, const char *symbol)
{
    void *address = driver_dlsym(handle, symbol);

    if (!address)
        dlerror();
    return address;
}

void *loader_direct(const char *symbol)
{
    void *driver = loader_driver(false);

    return driver ? quietly(driver, symbol) : NULL;
}

void *loader_next(const char *symbol)
{
    void *address = quietly(RTLD_NEXT, symbol);

    return address ? address : loader_direct(symbol);
}

const char *loader_file_of(const void *address)
{
    Dl_info info;

    return dladdr(address, &info) && info.dli_fname ? basename(info.dli_fname) : "";
}

struct search {
    const char *prefix;
    char *path;
};

static int match_library(struct dl_phdr_info *info, size_t size, void *data)
{
    const struct search *search = data;

    (void)size;
    if (strncmp(basename(info->dlpi_name), search->prefix, strlen(search->prefix)) != 0)
        return 0;
    if (search->path)
        snprintf(search->path, PATH_MAX, "%s", info->dlpi_name);
    return 1;
}

bool loader_is_mapped(const char *prefix, char *path)
{
    return libraries_each(match_library, &(struct search){prefix, path});
}

static bool listed_in_preload_file(const char *name)
{
    char text[4096] = "";
    int fd = open("/etc/ld.so.preload", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof(text) - 1);
    close(fd);
    return length > 0 && strstr(text, name);
}

bool loader_decide_preloaded(void)
{
    const char *name = loader_file_of(&loader_preload_answer);
    const char *list = getenv("LD_PRELOAD");

    loader_preload_answer = *name && ((list && strstr(list, name)) || listed_in_preload_file(name));
    return loader_preload_answer;
}

/* Before the program can change its environment, and before our other constructors read it. */
__attribute__((constructor(101))) static void read_environment(void)
{
    environment_keep(loader_preloaded());
}
