#include "report/model/curve.h"

#include <stdlib.h>

#include "report/model/table.h"

#define EACH_STRETCH(name, array)                                   \
    for (struct stretch * (name) = (struct stretch *)(array)->data; \
         (name) && (name) < (struct stretch *)(array)->data + (array)->len; (name)++)

static uint32_t index_of(const struct curve *curve, uint64_t place)
{
    uint32_t low = 0, high = curve->count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (curve->places[middle] < place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct curve *curve_new(const GPtrArray *arrays)
{
    struct curve *curve = g_new0(struct curve, 1);
    size_t all = 0;

    TABLE_EACH (GArray, stretches, arrays)
        all += 2 * (size_t)stretches->len;
    curve->places = g_new(uint64_t, all + 1);
    all = 0;
    TABLE_EACH (GArray, stretches, arrays)
        EACH_STRETCH(stretch, stretches)
        {
            curve->places[all++] = stretch->from;
            curve->places[all++] = stretch->to;
        }
    qsort(curve->places, all, sizeof(uint64_t), rising_numbers);
    for (size_t i = 0; i < all; i++)
        if (!curve->count || curve->places[i] != curve->places[curve->count - 1])
            curve->places[curve->count++] = curve->places[i];
    TABLE_EACH (GArray, stretches, arrays)
        EACH_STRETCH(stretch, stretches)
        {
            stretch->first = index_of(curve, stretch->from);
            stretch->end = index_of(curve, stretch->to);
        }
    curve->changes = g_new0(uint64_t, curve->count + 1);
    return curve;
}

void curve_free(struct curve *curve)
{
    g_free(curve->places);
    g_free(curve->changes);
    g_free(curve);
}

/* The sums wrap, so that no size in a damaged trace can overflow them. */
void curve_add(struct curve *curve, const GArray *stretches, int sign)
{
    EACH_STRETCH(stretch, stretches)
    {
        curve->changes[stretch->first] += (uint64_t)sign * stretch->bytes;
        curve->changes[stretch->end] -= (uint64_t)sign * stretch->bytes;
    }
}

struct summit curve_summit(const struct curve *curve)
{
    struct summit summit = {0};
    uint64_t level = 0;

    for (uint32_t i = 0; i < curve->count; i++)
        if ((level += curve->changes[i]) > summit.bytes)
            summit = (struct summit){level, i};
    return summit;
}

uint64_t curve_level(const struct curve *curve, uint32_t index)
{
    uint64_t level = 0;

    for (uint32_t i = 0; i <= index; i++)
        level += curve->changes[i];
    return level;
}

uint64_t stretches_at(const GArray *stretches, uint32_t index)
{
    uint64_t bytes = 0;

    EACH_STRETCH(stretch, stretches)
    {
        if (stretch->first <= index && index < stretch->end)
            bytes += stretch->bytes;
    }
    return bytes;
}
