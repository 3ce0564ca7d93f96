/* Prints the row of src/record/python/layout.c for the Python whose headers it is compiled with. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_runtime.h>

#include <internal/pycore_interp.h>

#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#define ENTRY_OWNER FRAME_OWNED_BY_INTERPRETER
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#define ENTRY_OWNER FRAME_OWNED_BY_CSTACK
#endif

#define THREAD(member) (int)offsetof(PyThreadState, member)
#define CFRAME(member) (int)offsetof(_PyCFrame, member)
#define FRAME(member) (int)offsetof(_PyInterpreterFrame, member)
#define COLLECTOR(member) (int)offsetof(struct _gc_runtime_state, member)
#define CODE(member) (int)offsetof(PyCodeObject, member)

static const int row[] = {
    PY_MINOR_VERSION,
#if PY_MINOR_VERSION == 10
    THREAD(frame),
    THREAD(cframe),
    0,
    offsetof(CFrame, previous),
    offsetof(PyFrameObject, f_code),
    offsetof(PyFrameObject, f_back),
    offsetof(PyFrameObject, f_lasti),
    0,
    0,
    0,
    CODE(co_filename),
    CODE(co_name),
    CODE(co_firstlineno),
    CODE(co_linetable),
    0,
    0,
    sizeof(PyCodeObject),
#else
#if PY_MINOR_VERSION <= 12
    0,
    THREAD(cframe),
    CFRAME(current_frame),
    CFRAME(previous),
    FRAME(f_code),
    FRAME(previous),
    FRAME(prev_instr),
#else
    THREAD(current_frame),
    0,
    0,
    0,
    FRAME(f_executable),
    FRAME(previous),
    FRAME(instr_ptr),
#endif
#if PY_MINOR_VERSION == 11
    FRAME(is_entry),
    FRAME(owner),
    0,
#else
    0,
    FRAME(owner),
    ENTRY_OWNER,
#endif
    CODE(co_filename),
    CODE(co_qualname),
    CODE(co_firstlineno),
    CODE(co_linetable),
    CODE(_co_firsttraceable),
    CODE(co_code_adaptive),
    CODE(co_code_adaptive),
#endif
    sizeof(PyASCIIObject),
    sizeof(PyCompactUnicodeObject),
#if PY_MINOR_VERSION <= 12
    offsetof(PyInterpreterState, gc),
    0,
#else
    0,
    offsetof(_PyRuntimeState, debug_offsets.interpreter_state.gc),
#endif
    COLLECTOR(collecting),
};

_Static_assert(COLLECTOR(enabled) == 12, "PYTHON_GC_ENABLED");
_Static_assert(COLLECTOR(collecting) - COLLECTOR(generation_stats[2].collections) == 24,
               "PYTHON_GC_STATS_BYTES");

int main(void)
{
    for (size_t i = 0; i < sizeof(row) / sizeof(*row); i++)
        printf("%d ", row[i]);
    return puts("") < 0;
}
