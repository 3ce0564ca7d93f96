/* Shorthand for the page's data, whose shape is in report/html/web/types.d.ts. Each of these takes
 * over the reference to a JSON value that it is given. */
#ifndef GPUHEAP_REPORT_HTML_DATA_H
#define GPUHEAP_REPORT_HTML_DATA_H

#include <jansson.h>

#include "report/html/layers.h"

struct data_field {
    const char *key;
    json_t *value;
};

/* An object from an array of fields. One whose value is NULL is left out. */
#define DATA_OBJECT(fields) data_object(fields, G_N_ELEMENTS(fields))
json_t *data_object(const struct data_field *fields, size_t count);

/* Appends signed numbers to an array, and returns it. */
#define DATA_APPEND(array, ...)                        \
    data_append(array, (const int64_t[]){__VA_ARGS__}, \
                sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
json_t *data_append(json_t *array, const int64_t *values, size_t count);

/* Appends an array of numbers to an array. */
#define DATA_ROW(rows, ...) json_array_append_new(rows, DATA_APPEND(json_array(), __VA_ARGS__))

json_t *data_number(uint64_t number);

/* Any bytes, or NULL, as printable text of at most `most` characters and an ellipsis. */
json_t *data_clipped(const char *text, long most);

/* The same, with room for any sensible name or sentence. */
json_t *data_text(const char *text);

json_t *data_layers(const struct layers *layers);
json_t *data_totals(const struct totals *totals);

/* Adds to the count of what a page leaves out, under a plural noun. */
void data_omit(json_t *omitted, const char *noun, uint64_t count);

/* For sorting: negative when the first is the greater. */
#define FALLING(first, second) (((first) < (second)) - ((first) > (second)))

#endif
