#include "report/text/top.h"

#include <math.h>

#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define SITES_SHOWN 20
#define LINES_BESIDES_ROWS 11

static const struct look_space *space_row(const struct look *look, guint index)
{
    return &g_array_index(look->spaces, struct look_space, index);
}

static void add_levels(struct grid *grid, const char *name, const struct space *space,
                       uint64_t peak)
{
    const struct levels *now = &space->now;
    bool device = space->class == CLASS_DEVICE;

    GRID_ROW(grid, name, text_bytes(now->live).s, text_bytes(peak).s, text_bytes(now->locked).s,
             text_bytes(now->cached).s, text_bytes(now->reserved).s,
             device ? text_bytes(now->others).s : "", device ? text_bytes(space->capacity).s : "");
}

/* Returns its rows. */
static unsigned print_spaces(const struct look *look, FILE *out)
{
    struct grid *grid = grid_new("lrrrrrrr");
    unsigned rows = 0;

    GRID_ROW(grid, "", "live", "peak", "locked", "cached", "reserved", "others", "capacity");
    for (guint i = 0; i < look->spaces->len; i++) {
        const struct space *space = space_row(look, i)->space;
        g_autofree char *name = space->class == CLASS_DEVICE
                                    ? g_strdup_printf("device %d", space->device)
                                    : g_strdup(memory_class_name(space->class));

        add_levels(grid, name, space, space_row(look, i)->peak);
        if (space->tensors)
            add_levels(grid, "  its tensors", space->tensors, space->tensors->at_peak.live);
        if (space->now.spilled)
            GRID_ROW(grid, "  spilled", text_bytes(space->now.spilled).s, "", "", "", "", "", "");
        rows += 1U + (space->tensors != NULL) + (space->now.spilled != 0);
    }
    fputc('\n', out);
    grid_print(grid, out);
    return rows;
}

static void print_sites(const struct look *look, unsigned room, FILE *out)
{
    struct grid *grid = grid_new("rrrrl");
    unsigned devices = 0;

    for (guint i = 0; i < look->spaces->len; i++)
        devices += space_row(look, i)->space->class == CLASS_DEVICE;
    GRID_ROW(grid, "live", "change", "blocks", "allocations/s", "site");
    for (guint i = 0; i < MIN(look->sites->len, room); i++) {
        const struct look_site *row = &g_array_index(look->sites, struct look_site, i);
        g_autofree char *label =
            devices > 1 ? g_strdup_printf("%s, on device %d", row->site->label, row->device->device)
                        : g_strdup(row->site->label);

        GRID_ROW(grid, text_bytes(row->live.bytes).s,
                 row->has_before ? text_bytes_change(row->bytes_before, row->live.bytes).s : "",
                 text_number(row->live.blocks).s,
                 isnan(row->rate) ? "" : text_number(saturating_cast(row->rate)).s, label);
    }
    fputc('\n', out);
    grid_print(grid, out);
    if (look->sites->len > room)
        fprintf(out, "  and %s more\n", text_count(look->sites->len - room, "site").s);
}

void top_print(const struct look *look, unsigned height, FILE *out)
{
    uint64_t failures = 0;

    for (guint i = 0; i < look->spaces->len; i++)
        failures += space_row(look, i)->failures;
    summary_print_heading(look->analysis, out);
    if (look->trace->lost_events || failures)
        fprintf(out, "%s, %s\n", text_count(failures, "failed allocation").s,
                text_count(look->trace->lost_events, "lost event").s);

    unsigned used = LINES_BESIDES_ROWS + print_spaces(look, out);
    print_sites(look, height ? (unsigned)MAX(saturating_sub(height, used), 1) : SITES_SHOWN, out);
}

static json_t *space_json(const struct look_space *row)
{
    const struct space *space = row->space;
    bool device = space->class == CLASS_DEVICE;
    const struct data_field fields[] = {
        {"device", device ? json_integer(space->device) : NULL},
        {"uuid", device ? data_name(space->uuid) : NULL},
        {"capacity_bytes", device ? data_number(space->capacity) : NULL},
        {"live_bytes", data_number(space->now.live)},
        {"peak_live_bytes", data_number(row->peak)},
        {"reserved_bytes", data_number(space->now.reserved)},
        {"cached_bytes", data_number(space->now.cached)},
        {"tensor_bytes", space->tensors ? data_number(space->now.tensors) : json_null()},
        {"spilled_bytes", data_number(space->now.spilled)},
        {"allocations", data_number(row->allocations)},
        {"cache_hits", data_number(row->cache_hits)},
        {"failures", data_number(row->failures)},
    };

    return DATA_OBJECT(fields);
}

static json_t *site_json(const struct look_site *row)
{
    const struct data_field fields[] = {
        {"device", json_integer(row->device->device)},
        {"tensors", json_boolean(row->tensors)},
        {"live_bytes", data_number(row->live.bytes)},
        {"blocks", data_number(row->live.blocks)},
        {"allocations", data_number(row->allocations)},
        {"allocations_per_second",
         isnan(row->rate) ? json_null() : data_number(saturating_cast(row->rate))},
        {"growth_bytes_per_second", data_number(saturating_cast(row->growth))},
    };

    return DATA_SET(data_frame(row->site->frame), fields);
}

json_t *top_json(const struct look *look)
{
    const struct process *process = &look->trace->process;
    json_t *devices = json_array(), *sites = json_array(), *host[MEMORY_CLASSES] = {0};

    for (guint i = 0; i < look->spaces->len; i++) {
        const struct look_space *row = space_row(look, i);

        if (row->space->class == CLASS_DEVICE)
            json_array_append_new(devices, space_json(row));
        else
            host[row->space->class] = space_json(row);
    }
    for (guint i = 0; i < MIN(look->sites->len, SITES_SHOWN); i++)
        json_array_append_new(sites, site_json(&g_array_index(look->sites, struct look_site, i)));
    const struct data_field fields[] = {
        {"time_ns", data_number(look->trace->until_ns)},
        {"program", data_name(process->program)},
        {"pid", data_number(process->pid)},
        {"ended", data_name(process->ended)},
        {"simulated", json_boolean(process->simulated)},
        {"events_read", data_number(look->events)},
        {"lost_events", data_number(look->trace->lost_events)},
        {"devices", devices},
        {"pinned", host[CLASS_PINNED] ? host[CLASS_PINNED] : json_null()},
        {"managed", host[CLASS_MANAGED] ? host[CLASS_MANAGED] : json_null()},
        {"sites", sites},
        {"sites_omitted", data_number(saturating_sub(look->sites->len, SITES_SHOWN))},
    };
    return DATA_OBJECT(fields);
}
