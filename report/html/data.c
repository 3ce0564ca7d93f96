#include "report/html/data.h"

#include "report/model/text.h"

#define LONGEST_TEXT 2000

json_t *data_object(const struct data_field *fields, size_t count)
{
    json_t *object = json_object();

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
    return number > INT64_MAX ? json_real((double)number) : json_integer((json_int_t)number);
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

json_t *data_layers(const struct layers *layers)
{
    json_t *array = json_array();

    for (int layer = 0; layer < LAYERS; layer++)
        json_array_append_new(array, data_number(layers->top[layer]));
    return array;
}

json_t *data_totals(const struct totals *totals)
{
    const struct data_field fields[] = {
        {"allocations", data_number(totals->allocated.blocks)},
        {"allocatedBytes", data_number(totals->allocated.bytes)},
        {"frees", data_number(totals->freed.blocks)},
        {"peakBlocks", data_number(totals->at_peak.blocks)},
        {"peakBytes", data_number(totals->at_peak.bytes)},
        {"unfreedBlocks", data_number(totals->unfreed.blocks)},
        {"unfreedBytes", data_number(totals->unfreed.bytes)},
        {"cacheHits", data_number(totals->cache_hits)},
        {"lifetime", data_number(totals->lifetime_ns)},
        {"driverTime", data_number(totals->driver_ns)},
        {"waitTime", data_number(totals->wait_ns)},
        {"smallest", data_number(totals->smallest)},
        {"largest", data_number(totals->largest)},
    };

    return DATA_OBJECT(fields);
}

void data_omit(json_t *omitted, const char *noun, uint64_t count)
{
    count += (uint64_t)json_integer_value(json_object_get(omitted, noun));
    if (count)
        json_object_set_new(omitted, noun, data_number(count));
}
