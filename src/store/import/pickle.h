/* Reads the plain data in a Python pickle: numbers, text, lists, tuples and dictionaries. A pickle
 * that names a class or a function is refused, so nothing in it is ever run. */
#ifndef GPUHEAP_STORE_IMPORT_PICKLE_H
#define GPUHEAP_STORE_IMPORT_PICKLE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PICKLE_MAX_DEPTH 32

enum pickle_type {
    PICKLE_OTHER, /* None, a float, bytes, or an integer that is negative or too large */
    PICKLE_NUMBER,
    PICKLE_TEXT,
    PICKLE_LIST, /* or a tuple */
    PICKLE_DICT,
};

/* Values are shared, and a container may even hold itself: walk them to a fixed depth only. */
struct pickle_value {
    uint8_t type;
    uint8_t depth;
    uint32_t length; /* in bytes, or in items; a dictionary's are its keys and values by turns */
    union {
        uint64_t number;
        const char *text; /* with no NUL at its end */
        struct pickle_value **items;
    };
};

struct pickle;

/* The file may be compressed with gzip. An error's text does not name it. */
struct pickle *pickle_read(const char *path, GError **error);
void pickle_free(struct pickle *pickle);

const struct pickle_value *pickle_root(const struct pickle *pickle);

/* The value of a key, or NULL if `dict` is no dictionary, lacks the key or has another type there.
 */
const struct pickle_value *pickle_get(const struct pickle_value *dict, const char *key,
                                      enum pickle_type type);

/* False for NULL. */
bool pickle_is_text(const struct pickle_value *value, const char *text);

#endif
