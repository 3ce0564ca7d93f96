#include "report/model/totals.h"

#include "report/model/table.h"

void totals_add(struct totals *sum, const struct totals *part)
{
    if (part->allocated.blocks && (!sum->allocated.blocks || part->smallest < sum->smallest))
        sum->smallest = part->smallest;
    if (part->largest > sum->largest)
        sum->largest = part->largest;
    amount_add(&sum->allocated, part->allocated);
    amount_add(&sum->freed, part->freed);
    amount_add(&sum->live, part->live);
    amount_add(&sum->at_peak, part->at_peak);
    amount_add(&sum->unfreed, part->unfreed);
    amount_add(&sum->leaked, part->leaked);
    sum->cache_hits += part->cache_hits;
    sum->lifetime_ns = saturating_add(sum->lifetime_ns, part->lifetime_ns);
    sum->driver_ns += part->driver_ns;
    sum->wait_ns += part->wait_ns;
}

int totals_compare(const struct totals *a, const struct totals *b)
{
    int order =
        falling(MAX(a->at_peak.bytes, a->leaked.bytes), MAX(b->at_peak.bytes, b->leaked.bytes));

    return order ? order : falling(a->allocated.bytes, b->allocated.bytes);
}

const char *memory_class_name(enum memory_class class)
{
    static const char *const names[MEMORY_CLASSES] = {"device", "pinned", "managed", "tensor"};

    return names[class];
}
