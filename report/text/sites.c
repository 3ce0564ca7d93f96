/* The summary's section on who held memory. */
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define SITES_SHOWN 10
#define SITES_SHOWN_OF_EACH_DEVICE 5

static struct grid *new_table(const struct analysis *analysis, enum memory_class class)
{
    struct grid *grid = grid_new("rrrrl");

    GRID_ROW(grid, "at the peak", summary_left_heading(analysis, class),
             class == CLASS_TENSOR ? "tensors" : "allocations", "allocated", "site");
    return grid;
}

static void add_row(struct grid *grid, const struct analysis *analysis, enum memory_class class,
                    const struct site *site, const struct totals *totals)
{
    GRID_ROW(grid, text_bytes(totals->at_peak.bytes).s,
             text_bytes(summary_left(analysis, class, totals).bytes).s,
             text_number(totals->allocated.blocks).s, text_bytes(totals->allocated.bytes).s,
             site->label);
}

static void print_lead(const char *lead, FILE *out)
{
    fputc('\n', out);
    summary_print_paragraph("", lead, out);
    fputc('\n', out);
}

/* Over all traces and devices. */
static void print_class(const struct analysis *analysis, enum memory_class class, const char *lead,
                        FILE *out)
{
    g_autoptr(GPtrArray) sites = analysis_sites(analysis, class);
    struct grid *grid;

    if (!sites->len)
        return;
    print_lead(lead, out);
    grid = new_table(analysis, class);
    for (guint i = 0; i < MIN(sites->len, SITES_SHOWN); i++) {
        const struct site *site = sites->pdata[i];

        add_row(grid, analysis, class, site, &site->totals[class]);
    }
    grid_print(grid, out);
    summary_print_more(sites->len, SITES_SHOWN, "site", out);
}

static void print_space(const struct verdict *verdict, const struct space *space, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;
    g_autoptr(GArray) shares = space_sites(space);
    g_autofree char *lead = verdict_describe_peak(analysis, space);
    struct grid *grid;

    if (!shares->len)
        return;
    print_lead(space == analysis->peak[analysis->main_class] ? verdict->peak_text : lead, out);
    grid = new_table(analysis, space->class);
    for (guint i = 0; i < MIN(shares->len, SITES_SHOWN_OF_EACH_DEVICE); i++) {
        const struct site_share *share = &g_array_index(shares, struct site_share, i);

        add_row(grid, analysis, space->class, share->site, &share->totals);
    }
    grid_print(grid, out);
    summary_print_more(shares->len, SITES_SHOWN_OF_EACH_DEVICE, "site", out);
}

/* Each device has a peak of its own, and so gets a table of its own. */
static void print_devices(const struct verdict *verdict, enum memory_class class, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;
    const struct space *peak = analysis->peak[class];
    g_autofree char *lead = peak ? verdict_describe_peak(analysis, peak) : NULL;

    if (analysis->traces->len > 1 || analysis->gpus->len < 2 || !peak) {
        print_class(analysis, class,
                    class == analysis->main_class || !lead ? verdict->peak_text : lead, out);
        return;
    }
    TABLE_EACH (struct space, space, peak->trace->spaces)
        if (space->class == class)
            print_space(verdict, space, out);
}

static void print(const struct verdict *verdict, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;

    print_devices(verdict, analysis->main_class, out);
    print_devices(verdict, analysis->main_class == CLASS_TENSOR ? CLASS_DEVICE : CLASS_TENSOR, out);
    /* Where it is most of the program's memory, its owners matter as much. */
    for (int class = CLASS_PINNED; class <= CLASS_MANAGED; class ++)
        if (analysis_peak(analysis, class) > analysis->peak_live)
            print_class(analysis, class,
                        class == CLASS_PINNED ? "Pinned memory:" : "Managed memory:", out);
}

json_t *summary_json_site(const struct site *site, enum memory_class class,
                          const struct totals *totals)
{
    const struct data_field fields[] = {
        {"memory", data_name(memory_class_name(class == CLASS_TENSOR ? CLASS_DEVICE : class))},
        {"via", site->inner ? data_frame(site->inner) : json_null()},
        {"tensors", json_boolean(class == CLASS_TENSOR)},
        {"allocations", data_number(totals->allocated.blocks)},
        {"allocated_bytes", data_number(totals->allocated.bytes)},
        {"cache_hits", data_number(totals->cache_hits)},
        {"at_peak_bytes", data_number(totals->at_peak.bytes)},
        {"unfreed_bytes", data_number(totals->unfreed.bytes)},
        {"unfreed_blocks", data_number(totals->unfreed.blocks)},
        {"leaked_bytes", data_number(totals->leaked.bytes)},
    };

    return DATA_SET(data_frame(site->frame), fields);
}

static void add_class(json_t *rows, const struct analysis *analysis, enum memory_class class)
{
    g_autoptr(GPtrArray) sites = analysis_sites(analysis, class);

    TABLE_EACH (struct site, site, sites)
        json_array_append_new(rows, summary_json_site(site, class, &site->totals[class]));
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    const struct analysis *analysis = verdict->analysis;
    json_t *rows = json_array();

    add_class(rows, analysis, analysis->main_class);
    for (int class = 0; class < MEMORY_CLASSES; class ++)
        if (class != (int)analysis->main_class)
            add_class(rows, analysis, class);
    json_object_set_new(object, "sites", rows);
}

const struct summary_section sites_section = {print, add_json};
