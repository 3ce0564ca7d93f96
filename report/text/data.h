/* Shorthand for building JSON. Each of these takes over the reference to a value that it is given.
 */
#ifndef GPUHEAP_REPORT_TEXT_DATA_H
#define GPUHEAP_REPORT_TEXT_DATA_H

#include <jansson.h>

#include "report/model/stacks.h"

struct data_field {
    const char *key;
    json_t *value; /* NULL leaves the field out */
};

/* Sets an array of fields in an object, or in a new one, and returns it. */
#define DATA_SET(object, fields) data_set(object, fields, G_N_ELEMENTS(fields))
#define DATA_OBJECT(fields) DATA_SET(json_object(), fields)
json_t *data_set(json_t *object, const struct data_field *fields, size_t count);

/* Appends signed numbers to an array, and returns it. */
#define DATA_APPEND(array, ...)                        \
    data_append(array, (const int64_t[]){__VA_ARGS__}, \
                sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
json_t *data_append(json_t *array, const int64_t *values, size_t count);

/* Appends an array of numbers to an array. */
#define DATA_ROW(rows, ...) json_array_append_new(rows, DATA_APPEND(json_array(), __VA_ARGS__))

/* It stops at the largest signed number. */
json_t *data_number(uint64_t number);

/* null for 0. */
json_t *data_optional(uint64_t number);

/* Valid UTF-8, whole; null if it is NULL or empty. */
json_t *data_name(const char *text);

/* Any bytes, or NULL, as printable text of at most `most` characters and an ellipsis. */
json_t *data_clipped(const char *text, long most);

/* The same, with room for any sensible name or sentence. */
json_t *data_text(const char *text);

/* function, file, line and module, each null where it is unknown. */
json_t *data_frame(const struct frame *frame);

/* Prints it on stdout. */
void data_print(json_t *json);

#endif
