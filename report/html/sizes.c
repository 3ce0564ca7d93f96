#include "report/html/sizes.h"

void sizes_add(struct sizes *sizes, const struct block *block, bool cache_hit)
{
    struct size_class *class = &sizes->classes[g_bit_storage(block->bytes)];

    class->smallest = class->requested.blocks ? MIN(class->smallest, block->bytes) : block->bytes;
    class->largest = MAX(class->largest, block->bytes);
    class->requested.blocks++;
    class->requested.bytes += block->bytes;
    class->cache_hits += cache_hit;
    class->rounding += block->footprint - block->bytes;
}

static json_t *class_json(const struct size_class *class)
{
    const struct data_field fields[] = {
        {"smallest", data_number(class->smallest)},
        {"largest", data_number(class->largest)},
        {"count", data_number(class->requested.blocks)},
        {"bytes", data_number(class->requested.bytes)},
        {"cacheHits", data_number(class->cache_hits)},
        {"rounding", data_number(class->rounding)},
    };

    return DATA_OBJECT(fields);
}

json_t *sizes_json(const struct sizes *sizes)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(sizes->classes); i++)
        if (sizes->classes[i].requested.blocks)
            json_array_append_new(rows, class_json(&sizes->classes[i]));
    return rows;
}
