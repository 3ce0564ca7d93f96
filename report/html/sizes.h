/* A space's requests, by power of two. A zeroed struct has none. */
#ifndef GPUHEAP_REPORT_HTML_SIZES_H
#define GPUHEAP_REPORT_HTML_SIZES_H

#include "report/html/data.h"

struct sizes {
    struct size_class {
        struct amount requested;
        uint64_t smallest;
        uint64_t largest;
        uint64_t cache_hits;
        uint64_t rounding;
    } classes[65];
};

void sizes_add(struct sizes *sizes, const struct block *block, bool cache_hit);
json_t *sizes_json(const struct sizes *sizes);

#endif
