/* IPython keeps the numbers in a dict, which may be read only under the GIL. The thread that
 * allocates may not have it, and may hold a framework's lock that the GIL's holder waits for. So
 * the interpreter is asked to call us back, between two instructions of its main thread. */
#include "record/python/cells.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"
#include "driver/driver.h"
#include "record/spool.h"

/* All are part of CPython's stable ABI. */
#define FUNCTIONS(X)                                          \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))      \
    X(void *, PyImport_GetModuleDict, (void))                 \
    X(void *, PyDict_GetItemString, (void *, const char *))   \
    X(void *, PyObject_GetAttrString, (void *, const char *)) \
    X(long, PyLong_AsLong, (void *))                          \
    X(void, Py_IncRef, (void *))                              \
    X(void, Py_DecRef, (void *))                              \
    X(void, PyErr_Clear, (void))

static struct {
#define X(result, name, parameters) __typeof__(result parameters) *(name);
    FUNCTIONS(X)
#undef X
} api;

static atomic_bool bound;

void python_cells_bind(void *library)
{
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    bool all = !atomic_flag_test_and_set(&taken);

#define X(result, name, parameters) \
    all = all && (api.name = (__typeof__(api.name))driver_dlsym(library, #name));
    FUNCTIONS(X)
#undef X
    if (all)
        bound = true;
}

/* 0 if there is no shell, or it keeps no such dict. */
static long number_of_cell(const char *file)
{
    static const char *const path[] = {"InteractiveShell", "_instance", "compile", "_filename_map"};
    void *object =
        api.PyDict_GetItemString(api.PyImport_GetModuleDict(), "IPython.core.interactiveshell");

    api.Py_IncRef(object);
    for (size_t i = 0; object && i < sizeof(path) / sizeof(*path); i++) {
        void *parent = object;

        object = api.PyObject_GetAttrString(parent, path[i]);
        api.Py_DecRef(parent);
    }
    void *item = object ? api.PyDict_GetItemString(object, file) : NULL;
    long number = item ? api.PyLong_AsLong(item) : 0;
    api.Py_DecRef(object);
    api.PyErr_Clear();
    return number;
}

static void record_cell(const struct spool_cell *cell)
{
    GUEST_NO_CANCEL;

    spool_append(SPOOL_CELL, cell, sizeof(*cell) + strlen(cell->file) + 1);
}

/* On the interpreter's main thread, with the GIL. */
static int name_cell(void *data)
{
    struct spool_cell *cell = data;
    long number = number_of_cell(cell->file);

    cell->number = (uint32_t)number;
    if (number > 0)
        record_cell(cell);
    free(cell);
    return 0;
}

void python_cells_note(const char *file)
{
    bool may_be_cell =
        (strstr(file, "ipykernel") || strstr(file, "/xpython_")) && !strstr(file, "-packages/");
    size_t bytes = strlen(file) + 1;
    struct spool_cell *cell = may_be_cell && bound ? malloc(sizeof(*cell) + bytes) : NULL;

    if (!cell)
        return;
    memcpy(cell->file, file, bytes);
    if (api.Py_AddPendingCall(name_cell, cell))
        free(cell);
}
