#include "report/html/process.h"

#include "report/html/activity.h"
#include "report/html/tables.h"
#include "report/model/autopsy.h"
#include "report/model/counts.h"
#include "report/model/leaks.h"
#include "report/model/steps.h"
#include "report/model/table.h"
#include "report/model/text.h"

#define STEP_EDGES 4096 /* for all the processes of a page together */

struct space_views *process_views_space(struct process_views *views, const struct space *space)
{
    while (views->spaces->len <= space->index)
        g_ptr_array_add(
            views->spaces,
            space_views_new(views->trace->spaces->pdata[views->spaces->len], views->share));
    return views->spaces->pdata[space->index];
}

static void add_folded_level(const struct folded_level *level, void *data)
{
    struct process_views *views = data;
    struct trace *trace = views->trace;
    struct space *space = trace_folded_space(trace, level);
    struct folded_level period = *level;

    if (!space || level->end_ns <= trace->since_ns || level->start_ns > trace->until_ns)
        return;
    period.start_ns = MAX(level->start_ns, trace->since_ns);
    period.end_ns = MIN(level->end_ns - 1, trace->until_ns);
    timeline_add_folded(process_views_space(views, space)->timeline, &period);
    if (!space->tensors)
        return;
    /* Folding keeps no level of segments, so all allocations stand in for them. */
    period.reserved_max = period.live_max;
    period.reserved_end = period.live_end;
    period.live_min = period.tensor_min;
    period.live_max = period.tensor_max;
    period.live_end = period.tensor_end;
    timeline_add_folded(process_views_space(views, space->tensors)->timeline, &period);
}

struct process_views *process_views_new(struct trace *trace, double share, GError **error)
{
    struct process_views *views = g_new0(struct process_views, 1);

    views->trace = trace;
    views->share = share;
    views->spaces = g_ptr_array_new_with_free_func(space_views_free);
    activity_init(views);
    TABLE_EACH (struct space, space, trace->spaces) {
        struct space_views *own = process_views_space(views, space);

        if (trace->since_ns >= trace->folded_ns)
            timeline_add(own->timeline, trace->since_ns, &space->now);
        moments_pin(own->moments, trace->since_ns);
    }
    reader_folded_levels(trace->reader, add_folded_level, views, error);
    return views;
}

void process_views_free(void *views)
{
    struct process_views *own = views;

    g_ptr_array_unref(own->spaces);
    activity_clear(own);
    g_free(own);
}

void process_views_event(struct process_views *views, const struct change *change)
{
    const struct space *tensors = change->space->tensors;

    space_views_event(process_views_space(views, change->space), change->event, change->block);
    if (tensors)
        space_views_follow(process_views_space(views, tensors), change->event, NULL);
}

/* A space in which nothing happens takes next to no room. */
static bool is_busy(const struct space *space)
{
    return space->totals.allocated.blocks > 64;
}

bool process_views_finish(struct process_views *views, GError **error)
{
    struct trace *trace = views->trace;
    bool gathered = activity_gather(views, error);
    const struct block *block;
    unsigned busy = 0;

    if (!trace->spaces->len)
        trace_space(trace, MEMORY_DEVICE, 0);
    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));)
        if (block->held)
            lifetimes_add(process_views_space(views, block->usage->space)->lifetimes, block, NEVER);
    TABLE_EACH (struct space, space, trace->spaces)
        busy += is_busy(space);
    TABLE_EACH (struct space, space, trace->spaces)
        space_views_finish(process_views_space(views, space),
                           views->share / (is_busy(space) ? busy : trace->spaces->len));
    return gathered;
}

static json_t *meta_json(const struct trace *trace)
{
    static const char *const keys[][2] = {
        {"pid", "Process id"},
        {"pool", "Pool"},
        {"free", "Frees"},
        {"backend", "Back end"},
        {"driver_version", "Driver version"},
        {"cupti", "CUPTI"},
        {"cupti_dropped", "CUPTI records dropped"},
        {"simulated", "Simulated device"},
    };
    json_t *object = json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_set_new(object, keys[i][1], data_text(reader_meta(trace->reader, keys[i][0])));
    return object;
}

/* Pairs of a time and a step, counted from 1. With too many, steps are taken in equal runs. */
static json_t *steps_json(const struct steps *steps, size_t limit)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < steps->count; i += steps->count / limit + 1)
        DATA_ROW(rows, steps->edges[i].time_ns, i + 1);
    if (steps->count)
        DATA_ROW(rows, steps->edges[steps->count].time_ns, steps->count + 1);
    return rows;
}

/* The space of the main class with the highest peak; failing that, any that was used. */
static uint32_t fullest_space(const struct trace *trace, enum memory_class main_class)
{
    if (trace->peak[main_class])
        return trace->peak[main_class]->index;
    for (int class = 0; class < MEMORY_CLASSES; class ++)
        if (trace->peak[class])
            return trace->peak[class]->index;
    return 0;
}

json_t *process_views_json(struct process_views *views, enum memory_class main_class,
                           struct catalog *catalog)
{
    const struct trace *trace = views->trace;
    json_t *omitted = json_object();
    const struct data_field fields[] = {
        {"label", data_text(trace->process.label)},
        {"program", data_text(trace->process.program)},
        {"command", data_text(trace->process.command)},
        {"host", data_text(trace->process.host)},
        {"ended", data_text(trace->process.ended)},
        {"trace", data_text(text_base_name(trace->path))},
        {"startedMs", data_number(trace->process.start_unix_ns / 1000000)},
        {"offset", data_number(trace->offset_ns)},
        {"start", data_number(trace->since_ns)},
        {"end", data_number(MAX(trace->until_ns, trace->since_ns + 1))},
        {"events", data_number(trace_counts(trace)->events)},
        {"lostEvents", data_number(trace->lost_events)},
        {"foldedUntil", data_number(trace->folded_ns)},
        {"leaksCertain", json_boolean(trace_leaks_certain(trace))},
        {"meta", meta_json(trace)},
        {"totals", data_totals(&trace->totals[CLASS_DEVICE])},
        {"fullest", data_number(fullest_space(trace, main_class))},
        {"failures", data_number(trace_failures(trace)->count)},
        {"steps", steps_json(trace_steps(trace), share_of(STEP_EDGES, views->share))},
        {"omitted", omitted},
    };
    json_t *object = DATA_OBJECT(fields);

    json_object_set_new(object, "autopsies", tables_autopsies(trace, views->share, catalog));
    json_object_set_new(object, "tallies", tables_tallies(trace, views->share, catalog, omitted));
    json_object_set_new(object, "phases", tables_phases(trace, views->share, omitted));
    json_object_set_new(object, "kernels", activity_kernels(views, omitted));
    json_object_set_new(object, "lanes", activity_lanes(views, omitted));
    return object;
}

json_t *process_views_spaces_json(struct process_views *views, struct catalog *catalog)
{
    json_t *spaces = json_array();

    TABLE_EACH (struct space_views, space, views->spaces)
        json_array_append_new(spaces, space_views_json(space, catalog));
    return spaces;
}
