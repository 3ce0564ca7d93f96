#include "cli/environment.h"

#include <cuda.h>
#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/frameworks.h"
#include "base/message.h"
#include "base/output.h"
#include "base/paths.h"
#include "sim/settings.h"

#define OUTPUT_VARIABLE "GPUHEAP_OUTPUT"

/* What the loader splits its lists at, or expands. It has no way to quote them. */
#define LOADER_SPECIALS " :;$"

static bool is_own_folder(const char *path)
{
    struct stat info;

    return (!mkdir(path, S_IRWXU) || errno == EEXIST) && !lstat(path, &info) &&
           S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
           !(info.st_mode & (S_IWGRP | S_IWOTH));
}

/* A name for a folder that the loader's lists can hold: its own, or that of a link to it. The link
 * stays, since the program's children may outlive us. */
static char *name_for_loader(const char *folder)
{
    if (!strpbrk(folder, LOADER_SPECIALS))
        return g_strdup(folder);
    const char *tmp = g_get_tmp_dir();
    g_autofree char *links = g_strdup_printf(
        "%s/gpuheap-%u", tmp[0] != '/' || strpbrk(tmp, LOADER_SPECIALS) ? "/tmp" : tmp, geteuid());
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    g_autofree char *link = g_strdup_printf("%s/%.16s", links, digest);

    if (is_own_folder(links) && (!symlink(folder, link) || errno == EEXIST))
        return g_steal_pointer(&link);
    message("the loader cannot take the path %s, and no link to it can be made in %s", folder,
            links);
    return NULL;
}

static void set_list(const char *variable, const char *first, const char *second)
{
    bool both = first && *first && second && *second;
    g_autofree char *list = g_strconcat(first ? first : "", both ? ":" : "", second, NULL);

    setenv(variable, list, 1);
}

bool environment_preload(void)
{
    char library[PATH_MAX];

    if (!paths_library(library)) {
        message("cannot find libgpuheap.so from the place of this command");
        return false;
    }
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *usable = name_for_loader(folder);
    if (!usable)
        return false;
    /* Last, because a sanitizer's runtime insists on being first. */
    g_autofree char *entry = g_build_filename(usable, basename(library), NULL);
    set_list("LD_PRELOAD", getenv("LD_PRELOAD"), entry);
    /* GCC's AddressSanitizer ends a program with any preload, lest that replace malloc(). */
    set_list("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
    return true;
}

bool environment_set_simulator(const char *settings)
{
    const char *source = settings ? "--simulate" : SIMULATOR_VARIABLE;
    struct sim_settings parsed;
    struct option_error error;

    if (!settings)
        settings = getenv(SIMULATOR_VARIABLE);
    if (!sim_settings_parse(&parsed, settings, &error)) {
        message("%s: %s", source, error.text);
        return false;
    }
    g_autofree char *value = g_strdup(settings && *settings ? settings : SIM_DEFAULT_SETTINGS);
    setenv(SIMULATOR_VARIABLE, value, 1);
    return true;
}

bool environment_use_simulator(void)
{
    char folder[PATH_MAX];

    if (!paths_simulator(folder)) {
        message("cannot find the simulated device's libraries from the place of this command");
        return false;
    }
    g_autofree char *usable = name_for_loader(folder);
    if (!usable)
        return false;
    set_list("LD_LIBRARY_PATH", usable, getenv("LD_LIBRARY_PATH"));
    set_list("PYTHONPATH", usable, getenv("PYTHONPATH")); /* for sim/python/sitecustomize.py */
    /* Python's packages find NVIDIA's own copies by an RPATH or a full path, which outrank that. */
    g_autofree char *libraries = g_strdup_printf(
        "%s/libcudart.so.%d:%s/libcupti.so.13:%s/libcublas-sim.so:%s/libcudnn-sim.so", usable,
        CUDA_VERSION / 1000, usable, usable, usable);
    set_list("LD_PRELOAD", getenv("LD_PRELOAD"), libraries);
    return true;
}

void environment_disable_framework_caches(void)
{
    for (const struct framework *framework = framework_table; framework->name; framework++)
        if (framework->variable)
            setenv(framework->variable, framework->value, 1);
}

/* Returns 0 or an errno value. Permissions alone do not tell, as on a read-only mount. */
static int try_creating_in(const char *folder)
{
    g_autofree char *probe = g_build_filename(folder, ".gpuheap-XXXXXX", NULL);
    int fd = mkstemp(probe);

    if (fd < 0)
        return errno;
    close(fd);
    unlink(probe);
    return 0;
}

static int try_output(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);

    return access(path, F_OK) && errno != ENOENT ? errno : try_creating_in(folder);
}

static bool fix_trace(const char *pattern, const char *program)
{
    char path[PATH_MAX];
    const char *why = output_resolve(pattern, program, path);
    int error = why ? 0 : try_output(path);

    if (why || error) {
        message("cannot write the trace %s: %s", strstr(pattern, "%p") ? pattern : path,
                why ? why : strerror(error));
        return false;
    }
    g_autofree char *here = g_get_current_dir();
    g_auto(GStrv) pieces = g_strsplit(here, "%", -1);
    g_autofree char *escaped = g_strjoinv("%%", pieces);
    g_autofree char *absolute = g_build_filename(escaped, pattern, NULL);
    setenv(OUTPUT_VARIABLE, path[0] == '/' ? pattern : absolute, 1);
    return true;
}

static bool fix_spool_folder(const char *folder)
{
    char absolute[PATH_MAX];
    int error = realpath(folder, absolute) ? try_creating_in(absolute) : errno;

    if (error)
        message("cannot write spools in %s: %s", folder, strerror(error));
    else
        setenv("GPUHEAP_SPOOL_DIR", absolute, 1);
    return !error;
}

bool environment_fix_outputs(const struct options *options, const char *program)
{
    return fix_trace(options->output, basename(program)) &&
           (!options->spool_dir[0] || fix_spool_folder(options->spool_dir));
}

const char *environment_output(void)
{
    return getenv(OUTPUT_VARIABLE);
}
