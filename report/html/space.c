#include "report/html/space.h"

#include "report/html/account.h"
#include "report/html/plan.h"
#include "report/model/phases.h"
#include "report/model/table.h"

/* For all the spaces of a page together. With the catalog, they keep it under 10 MB. */
#define TIMELINE_POINTS 16384
#define MOMENTS 2048
#define LIFETIMES 20000
#define LANE_SPANS 2048
#define USAGES 8000
#define CURVE_POINTS 8192

#define LEAST_SHARE 8
#define FAILURES_PINNED 16

size_t share_of(size_t limit, double share)
{
    return MAX((size_t)((double)limit * share), LEAST_SHARE);
}

const char *reason_name(enum event_reason reason)
{
    static const char *const names[] = {
#define X(symbol, number, name) [number] = (name),
        EVENT_REASONS(X)
#undef X
    };

    return reason < G_N_ELEMENTS(names) ? names[reason] : "";
}

struct space_views *space_views_new(const struct space *space, double share)
{
    static const char *const kinds[SPACE_LANES] = {
        [LANE_KERNEL] = "kernel", [LANE_COPY] = "copy",         [LANE_EVAL] = "eval",
        [LANE_GC] = "gc",         [LANE_BAD_FREE] = "bad_free", [LANE_OOM] = "oom",
    };
    struct space_views *views = g_new0(struct space_views, 1);

    views->space = space;
    views->timeline = timeline_new(share_of(TIMELINE_POINTS, share));
    views->moments = moments_new(space, share_of(MOMENTS, share));
    views->lifetimes = lifetimes_new(space, share_of(LIFETIMES, share));
    for (int lane = 0; lane < SPACE_LANES; lane++)
        views->lanes[lane] = (struct lane){kinds[lane], share_of(LANE_SPANS, share)};
    return views;
}

void space_views_free(void *views)
{
    struct space_views *own = views;

    timeline_free(own->timeline);
    moments_free(own->moments);
    lifetimes_free(own->lifetimes);
    for (int lane = 0; lane < SPACE_LANES; lane++)
        lane_clear(&own->lanes[lane]);
    map_clear(&own->failed);
    g_free(own);
}

static void mark(struct lane *lane, const struct event *event)
{
    lane_add(lane, event->time_ns, event->time_ns, event->bytes, reason_name(event->reason));
}

static void note_failure(struct space_views *views, const struct event *event)
{
    mark(&views->lanes[LANE_OOM], event);
    lifetimes_note_failure(views->lifetimes, event);
    if (views->failed.count < FAILURES_PINNED && !map_get(&views->failed, event->stack)) {
        table_put(&views->failed, event->stack, views);
        moments_pin(views->moments, event->time_ns);
    }
}

void space_views_follow(struct space_views *views, const struct event *event,
                        const struct block *block)
{
    if (event->time_ns >= views->space->trace->folded_ns)
        timeline_add(views->timeline, event->time_ns, &views->space->now);
    moments_event(views->moments, event, block);
}

void space_views_event(struct space_views *views, const struct event *event,
                       const struct block *block)
{
    space_views_follow(views, event, block);
    switch (event->kind) {
    case EVENT_ALLOC:
    case EVENT_SUBALLOC:
        if (block)
            sizes_add(&views->sizes, block, event->flags & EVENT_CACHE_HIT);
        break;
    case EVENT_FREE:
    case EVENT_SUBFREE:
        if (block)
            lifetimes_add(views->lifetimes, block, event->time_ns);
        break;
    case EVENT_EVAL:
        mark(&views->lanes[LANE_EVAL], event);
        break;
    case EVENT_GC:
        mark(&views->lanes[LANE_GC], event);
        break;
    case EVENT_BAD_FREE:
        mark(&views->lanes[LANE_BAD_FREE], event);
        break;
    case EVENT_OOM:
    case EVENT_FRAMEWORK_OOM:
        note_failure(views, event);
        break;
    default:
        break;
    }
}

void space_views_finish(struct space_views *views, double share)
{
    const struct block *block;

    views->share = share;
    moments_pin(views->moments, views->space->trace->until_ns);
    for (size_t cursor = 0;
         views->space->parent && (block = map_next(&views->space->trace->blocks, &cursor));)
        if (block->held && block->usage->space == views->space)
            moments_add_kind(views->moments, block);
    moments_shrink(views->moments, share_of(MOMENTS, share));
    timeline_shrink(views->timeline, share_of(TIMELINE_POINTS, share));
    lifetimes_shrink(views->lifetimes, share_of(LIFETIMES, share));
}

/* A row for each of the page's stacks. Those beyond the limit are summed under -1. */
static json_t *usages_json(const struct space_views *views, struct catalog *catalog)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    size_t limit = share_of(USAGES, views->share);
    struct map sums = {0};
    json_t *rows = json_array();

    TABLE_EACH (struct usage, usage, views->space->usages)
        if (usage->totals.allocated.blocks || usage->totals.at_peak.blocks)
            g_ptr_array_add(ranked, usage);
    g_ptr_array_sort(ranked, usage_by_weight);
    TABLE_EACH (struct usage, usage, ranked) {
        uint64_t stack = (uint64_t)catalog_stack(catalog, usage->stack);

        if (!map_get(&sums, stack) && sums.count >= limit)
            stack = (uint64_t)-1;
        if (!map_get(&sums, stack))
            table_put(&sums, stack, g_new0(struct totals, 1));
        totals_add(map_get(&sums, stack), &usage->totals);
    }
    for (size_t i = 0; i < sums.capacity; i++) {
        const struct totals *sum = sums.slots[i].value;

        if (sum)
            DATA_ROW(rows, sums.slots[i].key, sum->at_peak.blocks, sum->at_peak.bytes,
                     sum->leaked.blocks, sum->leaked.bytes, sum->allocated.blocks,
                     sum->allocated.bytes);
    }
    table_free_values(&sums);
    return rows;
}

static json_t *name_json(const struct space *space)
{
    g_autofree char *device =
        g_strdup_printf("GPU %d%s", space->device, space->parent ? " tensors" : "");

    if (space->device >= 0)
        return json_string(device);
    return json_string(space->class == CLASS_PINNED ? "Pinned" : "Managed");
}

json_t *space_views_json(struct space_views *views, struct catalog *catalog)
{
    const struct space *space = views->space;
    json_t *lanes = json_array();
    const struct data_field fields[] = {
        {"name", name_json(space)},
        {"tensors", json_boolean(space->parent)},
        {"parent", json_integer(space->parent ? (int)space->parent->index : -1)},
        {"hasLayout", json_boolean(space->parent || (space->has_arena && !space->tensors))},
        {"plan", plan_page_json(space, share_of(CURVE_POINTS, views->share), catalog)},
        {"account", account_page_json(space)},
        {"model", data_text(space->name)},
        {"capacity", data_number(space->capacity)},
        {"peakPhase", data_text(space->peak_phase ? space->peak_phase->name : "")},
        {"peakFolded", json_boolean(space->peak_folded)},
        {"timeline", timeline_json(views->timeline)},
        {"usages", usages_json(views, catalog)},
        {"blocks", lifetimes_json(views->lifetimes, catalog)},
        {"sizes", sizes_json(&views->sizes)},
        {"lanes", lanes},
    };
    json_t *object = DATA_OBJECT(fields);

    for (int lane = 0; lane < SPACE_LANES; lane++)
        lane_describe(&views->lanes[lane], share_of(LANE_SPANS, views->share), lanes);
    moments_describe(views->moments, catalog, object);
    return object;
}
