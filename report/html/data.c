#include "report/html/data.h"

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
        {"unfreedBlocks", data_number(totals->leaked.blocks)},
        {"unfreedBytes", data_number(totals->leaked.bytes)},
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
