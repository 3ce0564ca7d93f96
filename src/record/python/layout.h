/* Finding a CPython in the process, and where it keeps what a stack needs. */
#ifndef GPUHEAP_RECORD_PYTHON_LAYOUT_H
#define GPUHEAP_RECORD_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Offsets in CPython's structures, named after its members. 0 is a member that a version lacks. */
struct python_layout {
    int minor;
    struct {
        uint16_t frame, cframe;
    } thread;
    /* What each call of the evaluation loop keeps on the C stack, up to 3.12. */
    struct {
        uint16_t frame, previous;
    } cframe;
    struct {
        uint16_t code, previous, instruction, is_entry, owner;
        uint8_t entry_owner; /* from 3.12, of the frame that the loop keeps on the C stack */
    } frame;
    struct {
        uint16_t filename, name, first_line, line_table, first_traceable, instructions, size;
    } code;
    struct {
        uint16_t ascii, compact;
    } text;
    struct {
        /* Of the collector in the interpreter's state. From 3.13, `published` says instead where
         * the runtime keeps that offset for debuggers, as it may differ between patch releases. */
        uint16_t state, published;
        uint16_t collecting;
    } collector;
};

/* The same in all of them. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16,
    PYTHON_BYTES_DATA = 32,
    PYTHON_TEXT_STATE = 32,
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_GC_ENABLED = 12,
    /* The oldest generation's statistics, which start with its count, lie before `collecting`. */
    PYTHON_GC_STATS_BYTES = 24,
};

struct python {
    char version[32];
    const struct python_layout *layout; /* NULL for an interpreter that cannot be read */
    const void *code_type;
    const char *collector; /* the main interpreter's, or NULL */
    bool has_own_file;     /* false where it is linked into a program that does other things */
    /* Neither needs the GIL. */
    const char *(*thread_state)(void);
    int (*is_finalizing)(void);
};

/* Looks for an interpreter, unless one is known. Call it with no lock held, at first and after
 * libraries have been loaded. */
void python_look_for_interpreter(void);

/* NULL until one is found. */
const struct python *python_interpreter(void);

static inline const char *python_pointer(const char *object, size_t offset)
{
    const char *pointer;

    memcpy(&pointer, object + offset, sizeof(pointer));
    return pointer;
}

static inline size_t python_size(const char *object, size_t offset)
{
    return (size_t)python_pointer(object, offset);
}

static inline int python_int(const char *object, size_t offset)
{
    int value;

    memcpy(&value, object + offset, sizeof(value));
    return value;
}

#endif
