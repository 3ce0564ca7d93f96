#include "report/html/timeline.h"

#include <string.h>

struct point {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t crest_ns; /* when live memory was first at its highest */
    uint64_t low;
    struct layers high;
    struct layers last;
    uint64_t merged; /* how many changes it stands for beyond one */
};

struct timeline {
    GArray *points;
    size_t limit;
    unsigned shift; /* a step is 1 << shift nanoseconds */
};

struct timeline *timeline_new(size_t limit)
{
    struct timeline *timeline = g_new0(struct timeline, 1);

    timeline->points = g_array_new(FALSE, FALSE, sizeof(struct point));
    timeline->limit = limit;
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    g_array_unref(timeline->points);
    g_free(timeline);
}

static struct point *point_at(const struct timeline *timeline, size_t index)
{
    return &g_array_index(timeline->points, struct point, index);
}

/* Merges a point into the one before it, if they share a step. */
static bool absorb(const struct timeline *timeline, struct point *into, const struct point *next)
{
    if (into->start_ns >> timeline->shift != next->start_ns >> timeline->shift)
        return false;
    if (next->high.top[LAYER_LIVE] > into->high.top[LAYER_LIVE])
        into->crest_ns = next->crest_ns;
    for (int layer = 0; layer < LAYERS; layer++)
        into->high.top[layer] = MAX(into->high.top[layer], next->high.top[layer]);
    into->low = MIN(into->low, next->low);
    into->end_ns = next->end_ns;
    into->last = next->last;
    into->merged += next->merged + 1;
    return true;
}

void timeline_shrink(struct timeline *timeline, size_t limit)
{
    while (timeline->points->len > MAX(limit, 2)) {
        guint kept = 0;

        timeline->shift++;
        for (guint i = 1; i < timeline->points->len; i++)
            if (!absorb(timeline, point_at(timeline, kept), point_at(timeline, i)))
                *point_at(timeline, ++kept) = *point_at(timeline, i);
        g_array_set_size(timeline->points, kept + 1);
    }
}

static void add_point(struct timeline *timeline, struct point point)
{
    struct point *last =
        timeline->points->len ? point_at(timeline, timeline->points->len - 1) : NULL;

    if (last) {
        point.start_ns = MAX(point.start_ns, last->end_ns);
        point.end_ns = MAX(point.end_ns, point.start_ns);
        point.crest_ns = MAX(point.crest_ns, point.start_ns);
        if (absorb(timeline, last, &point))
            return;
    }
    g_array_append_val(timeline->points, point);
    timeline_shrink(timeline, timeline->limit);
}

static struct layers latest_layers(const struct timeline *timeline)
{
    guint count = timeline->points->len;

    return count ? point_at(timeline, count - 1)->last : (struct layers){0};
}

void timeline_add(struct timeline *timeline, uint64_t time_ns, const struct levels *levels)
{
    struct layers now = layers_of(levels), before = latest_layers(timeline);

    if (memcmp(&now, &before, sizeof now) != 0)
        add_point(timeline, (struct point){time_ns, time_ns, time_ns, levels->live, now, now});
}

void timeline_add_folded(struct timeline *timeline, const struct folded_level *period)
{
    struct layers before = latest_layers(timeline);
    struct levels high = {.live = period->live_max,
                          .reserved = MAX(period->reserved_max, period->live_max)};
    struct levels last = {.live = period->live_end,
                          .reserved = MAX(period->reserved_end, period->live_end)};

    high.others = period->used_max ? period->used_max - MIN(period->used_max, high.reserved)
                                   : before.top[LAYER_DEVICE] - before.top[LAYER_RESERVED];
    last.others = high.others;
    add_point(timeline, (struct point){period->start_ns, period->end_ns, period->start_ns,
                                       period->live_min, layers_of(&high), layers_of(&last)});
}

/* A column of numbers that leaves off its trailing zeros. */
struct column {
    json_t *array;
    size_t zeros;
    uint64_t before;
};

static void column_add(struct column *column, uint64_t value)
{
    if (!value) {
        column->zeros++;
        return;
    }
    for (; column->zeros; column->zeros--)
        DATA_APPEND(column->array, 0);
    DATA_APPEND(column->array, (int64_t)value);
}

static void column_add_step(struct column *column, uint64_t value)
{
    column_add(column, value - column->before);
    column->before = value;
}

static json_t *thicknesses(const struct timeline *timeline, bool high)
{
    json_t *columns = json_array();

    for (int layer = 0; layer < LAYERS; layer++) {
        struct column column = {json_array()};

        for (guint i = 0; i < timeline->points->len; i++) {
            const struct point *point = point_at(timeline, i);
            const uint64_t *top = high ? point->high.top : point->last.top;

            column_add_step(&column, top[layer] - (layer ? top[layer - 1] : 0));
        }
        json_array_append_new(columns, column.array);
    }
    return columns;
}

json_t *timeline_json(const struct timeline *timeline)
{
    struct column length = {json_array()}, crest = {json_array()}, low = {json_array()};
    struct column merged = {json_array()};
    json_t *start = json_array();
    const struct data_field fields[] = {
        {"step", data_number(UINT64_C(1) << timeline->shift)},
        {"start", start},
        {"length", length.array},
        {"crest", crest.array},
        {"low", low.array},
        {"merged", merged.array},
        {"high", thicknesses(timeline, true)},
        {"last", thicknesses(timeline, false)},
    };

    for (guint i = 0; i < timeline->points->len; i++) {
        const struct point *point = point_at(timeline, i);

        DATA_APPEND(start, point->start_ns - (i ? point[-1].start_ns : 0));
        column_add(&length, point->end_ns - point->start_ns);
        column_add(&crest, point->crest_ns - point->start_ns);
        column_add(&merged, point->merged);
        column_add_step(&low, point->low);
    }
    return DATA_OBJECT(fields);
}
