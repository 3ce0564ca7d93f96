#include "record/python/layout.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/launcher.h"
#include "base/message.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "record/python/cells.h"

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "CPython's layouts are known for 64-bit little-endian machines only");

/* From the headers of each version: tests/clients/python_layout.c prints a row. */
static const struct python_layout layouts[] = {
    /* clang-format off */
    {10, {24, 48}, {0, 8}, {32, 24, 96, 0, 0, 0}, {104, 112, 40, 120, 0, 0, 176},
     {48, 72}, {616, 0, 200}},
    {11, {0, 56}, {8, 16}, {32, 48, 56, 68, 69, 0}, {112, 128, 72, 136, 168, 184, 184},
     {48, 72}, {648, 0, 200}},
    {12, {0, 56}, {0, 8}, {0, 8, 56, 0, 70, 3}, {112, 128, 68, 136, 176, 192, 192},
     {40, 56}, {112, 0, 200}},
    {13, {72, 0}, {0, 0}, {0, 8, 56, 0, 70, 3}, {112, 128, 68, 136, 184, 200, 200},
     {40, 56}, {0, 80, 200}},
    {14, {72, 0}, {0, 0}, {0, 8, 56, 0, 74, 3}, {112, 128, 68, 136, 192, 208, 208},
     {40, 56}, {0, 88, 192}},
    /* clang-format on */
};

static struct python *_Atomic found;

static const struct python_layout *layout_of(const char *version)
{
    if (strncmp(version, "3.", 2) != 0)
        return NULL;
    char *rest;
    long minor = strtol(version + 2, &rest, 10);

    /* Alphas and betas change the structures at will. */
    for (size_t i = 0; i < sizeof(layouts) / sizeof(*layouts); i++)
        if (layouts[i].minor == minor && !strpbrk(rest, "ab"))
            return &layouts[i];
    return NULL;
}

static bool is_named_python(const void *address)
{
    char program[PATH_MAX] = "";
    const char *name = loader_file_of(address);

    /* For the program, the loader gives argv[0], which Python programs like to change. */
    if (!strstr(name, ".so") && readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
        name = basename(program);
    return !strncmp(name, "python", strlen("python")) ||
           !strncmp(name, "libpython", strlen("libpython"));
}

static const char *find_collector(void *library, const struct python_layout *layout)
{
    const char *(*get_main)(void) =
        (const char *(*)(void))driver_dlsym(library, "PyInterpreterState_Main");
    const char *runtime = driver_dlsym(library, "_PyRuntime");
    const char *interpreter = get_main && runtime ? get_main() : NULL;

    if (!interpreter)
        return NULL;
    return interpreter + (layout->collector.published
                              ? python_size(runtime, layout->collector.published)
                              : layout->collector.state);
}

/* Fills in all but the version. Returns NULL, or why the interpreter cannot be read. */
static const char *examine(void *library, struct python *python)
{
    const struct python_layout *layout = layout_of(python->version);
    void *finalizing = driver_dlsym(library, "Py_IsFinalizing");

    python->code_type = driver_dlsym(library, "PyCode_Type");
    python->thread_state =
        (const char *(*)(void))driver_dlsym(library, "PyGILState_GetThisThreadState");
    python->is_finalizing =
        (int (*)(void))(finalizing ? finalizing : driver_dlsym(library, "_Py_IsFinalizing"));

    if (!layout)
        return "it is not a release of CPython 3.10 to 3.14";
    if (driver_dlsym(library, "_Py_DecRefShared"))
        return "it is a free-threaded build";
    if (driver_dlsym(library, "_Py_NegativeRefcount"))
        return "it is a debug build";
    if (!python->code_type || !python->thread_state || !python->is_finalizing ||
        python_size(python->code_type, PYTHON_TYPE_BASIC_SIZE) != layout->code.size)
        return "its structures are not CPython's";
    python->has_own_file = is_named_python(python->code_type);
    python->collector = find_collector(library, layout);
    python_cells_bind(library);
    python->layout = layout;
    return NULL;
}

static void look_in(void *library)
{
    void *own = driver_dlsym(library, "Py_GetVersion");
    const char *(*get_version)(void) =
        (const char *(*)(void))(own ? own : driver_dlsym(library, "PyPy_GetVersion"));
    struct python *python = get_version ? calloc(1, sizeof(*python)) : NULL;

    if (python) {
        const char *text = get_version();

        snprintf(python->version, sizeof(python->version), "%.*s", (int)strcspn(text, " "), text);
        const char *why = examine(library, python);
        if (!atomic_compare_exchange_strong(&found, &(struct python *){NULL}, python))
            free(python);
        else if (why && launcher_leads())
            message("stacks will not show the frames of Python %s: %s", python->version, why);
    }
    dlerror();
}

void python_look_for_interpreter(void)
{
    static atomic_bool looked_globally;
    char path[PATH_MAX];

    if (found)
        return;
    /* A program may load one late, and locally. Our handle keeps it from being unloaded. */
    void *library =
        loader_is_mapped("libpython", path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library)
        look_in(library);
    if (!found && !looked_globally)
        look_in(RTLD_DEFAULT);
    looked_globally = true;
}

const struct python *python_interpreter(void)
{
    return found;
}
