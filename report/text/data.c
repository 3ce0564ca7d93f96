#include "report/text/data.h"

#include "report/model/text.h"

#define LONGEST_TEXT 2000

json_t *data_set(json_t *object, const struct data_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fields[i].value)
            json_object_set_new(object, fields[i].key, fields[i].value);
    return object;
}

json_t *data_append(json_t *array, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(values[i]));
    return array;
}

json_t *data_number(uint64_t number)
{
    return json_integer((json_int_t)MIN(number, INT64_MAX));
}

json_t *data_optional(uint64_t number)
{
    return number ? data_number(number) : json_null();
}

json_t *data_name(const char *text)
{
    return text && *text ? json_string(text) : json_null();
}

json_t *data_clipped(const char *text, long most)
{
    g_autofree char *clean = text_clean(text);

    if (g_utf8_strlen(clean, -1) <= most)
        return json_string(clean);
    *g_utf8_offset_to_pointer(clean, most) = '\0';
    return json_pack("s+", clean, "…");
}

json_t *data_text(const char *text)
{
    return data_clipped(text, LONGEST_TEXT);
}

json_t *data_frame(const struct frame *frame)
{
    const struct data_field fields[] = {
        {"function", data_name(frame->function)},
        {"file", data_name(frame->file)},
        {"line", data_optional(frame->line)},
        {"module", data_name(frame->module)},
    };

    return DATA_OBJECT(fields);
}

void data_print(json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(json);
}
