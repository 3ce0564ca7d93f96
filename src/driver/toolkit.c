#include "driver/toolkit.h"

#include "config.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/environment.h"
#include "driver/driver.h"
#include "driver/libraries.h"
#include "driver/loader.h"

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)getpagesize();
}

/* Whether the loader has made a page read-only after relocating it. */
static int is_protected(struct dl_phdr_info *info, size_t size, void *page)
{
    (void)size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_GNU_RELRO && page_of(start) <= (uintptr_t)page &&
            (uintptr_t)page < page_of(start + segment->p_memsz))
            return 1;
    }
    return 0;
}

/* The loader answers a need for libcupti.so.12 with any library of that soname that it has already.
 * A later `import torch` would so get our choice and not its wheel's, and fail on a missing symbol.
 * Here the soname, in memory, loses its first letter. The program then finds what it would have
 * found without us, and shares our copy only if that is the same file. */
static void hide_soname(void *handle)
{
    struct link_map *library;

    if (dlinfo(handle, RTLD_DI_LINKMAP, &library))
        return;
    for (ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        void *page = (void *)page_of((uintptr_t)&entry->d_un);

        if (entry->d_tag != DT_SONAME || mprotect(page, 1, PROT_READ | PROT_WRITE))
            continue;
        entry->d_un.d_val++;
        if (libraries_each(is_protected, page))
            mprotect(page, 1, PROT_READ);
    }
}

/* By its path, because the loader also remembers the name by which a library was asked for. */
static void *open_path(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);

    if (!handle && (handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        hide_soname(handle);
    return handle;
}

static void *open_in(const char *folder, const char *below, const char *file)
{
    char path[PATH_MAX];

    if (!folder || snprintf(path, sizeof(path), "%s%s/%s", folder, below, file) >= PATH_MAX)
        return NULL;
    return access(path, R_OK) ? NULL : open_path(path);
}

/* The program's run path, LD_LIBRARY_PATH and the system's folders. */
static void *open_on_search_path(const char *file)
{
    void *program = dlopen(NULL, RTLD_LAZY), *handle = NULL;
    Dl_serinfo size, *folders;

    if (!program || dlinfo(program, RTLD_DI_SERINFOSIZE, &size) || !size.dls_cnt ||
        !(folders = malloc(size.dls_size)))
        return NULL;
    folders->dls_size = size.dls_size;
    folders->dls_cnt = size.dls_cnt;
    if (!dlinfo(program, RTLD_DI_SERINFO, folders))
        for (const Dl_serpath *at = folders->dls_serpath;
             !handle && at < folders->dls_serpath + size.dls_cnt; at++)
            handle = open_in(at->dls_name, "", file);
    free(folders);
    return handle;
}

static void *open_in_toolkit(const char *home, const char *file)
{
    static const char *const folders[] = {"/lib64", "/lib", "/extras/CUPTI/lib64"};
    void *handle = NULL;

    for (size_t i = 0; !handle && i < sizeof(folders) / sizeof(*folders); i++)
        handle = open_in(home, folders[i], file);
    return handle;
}

/* Only loading a library shows where ldconfig's cache has it. */
static void *open_from_cache(const char *file)
{
    void *handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    char folder[PATH_MAX];

    if (!handle || dlinfo(handle, RTLD_DI_ORIGIN, folder))
        return handle;
    dlclose(handle);
    return open_in(folder, "", file);
}

void *driver_open_toolkit_version(const char *name, int major)
{
    const char *homes[] = {environment_option("CUDA_HOME"), GPUHEAP_CUDA_HOME, "/usr/local/cuda"};
    char file[64], path[PATH_MAX];

    snprintf(file, sizeof(file), "lib%s.so.%d", name, major);

    void *handle = loader_is_mapped(file, path) ? open_path(path) : NULL;
    if (!handle)
        handle = open_on_search_path(file);
    for (size_t i = 0; !handle && i < sizeof(homes) / sizeof(*homes); i++)
        handle = open_in_toolkit(homes[i], file);
    if (!handle)
        handle = open_from_cache(file);
    dlerror();
    return handle;
}

void *driver_open_toolkit_library(const char *name)
{
    const struct driver *driver = driver_get();
    char file[64], path[PATH_MAX];
    int version = 13000;
    void *handle = NULL;

    snprintf(file, sizeof(file), "lib%s.so", name);
    if (loader_is_mapped(file, path))
        return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);

    /* A library from a newer major version than the driver's does not work with it. */
    if (driver)
        driver->cuDriverGetVersion(&version);
    for (int major = version < 13000 ? 12 : 13; !handle && major >= 12; major--)
        handle = driver_open_toolkit_version(name, major);
    return handle;
}
