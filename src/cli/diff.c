#include <stdlib.h>

#include "cli/commands.h"
#include "report/html/document.h"
#include "report/model/diff.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define ROWS_SHOWN 20

static struct figure count_change(uint64_t old, uint64_t new)
{
    struct figure figure = {"0"};

    if (new != old)
        g_snprintf(figure.s, sizeof(figure.s), "%c%s", new > old ? '+' : '-',
                   text_number(new > old ? new - old : old - new).s);
    return figure;
}

static void add_bytes(struct grid *grid, const char *name, uint64_t old, uint64_t new)
{
    GRID_ROW(grid, name, text_bytes(old).s, text_bytes(new).s, text_bytes_change(old, new).s);
}

static void add_count(struct grid *grid, const char *name, uint64_t old, uint64_t new)
{
    GRID_ROW(grid, name, text_number(old).s, text_number(new).s, count_change(old, new).s);
}

static char *row_label(const struct diff_row *row)
{
    if (!row->old_site || !row->new_site)
        return g_strconcat(diff_row_site(row)->label, row->new_site ? " (new)" : " (gone)", NULL);
    if (row->old_site->frame->line == row->new_site->frame->line)
        return g_strdup(row->new_site->label);
    return g_strdup_printf("%s (was line %u)", row->new_site->label, row->old_site->frame->line);
}

static void print_rows(const struct diff *diff, const char *unfreed)
{
    struct grid *grid = grid_new("rrrrl");

    putchar('\n');
    GRID_ROW(grid, "at the peak", unfreed, "allocations", "allocated", "site");
    for (guint i = 0; i < MIN(diff->rows->len, ROWS_SHOWN); i++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
        g_autofree char *label = row_label(row);

        GRID_ROW(grid, text_bytes_change(row->old.at_peak.bytes, row->new.at_peak.bytes).s,
                 text_bytes_change(row->old.unfreed.bytes, row->new.unfreed.bytes).s,
                 count_change(row->old.allocated.blocks, row->new.allocated.blocks).s,
                 text_bytes_change(row->old.allocated.bytes, row->new.allocated.bytes).s, label);
    }
    grid_print(grid, stdout);
    if (diff->rows->len > ROWS_SHOWN)
        printf("  and %s more; --json has them all\n",
               text_count(diff->rows->len - ROWS_SHOWN, "site").s);
    if (diff->unchanged)
        printf("  %s did not change\n", text_count(diff->unchanged, "other site").s);
}

/* Returns whether either run had any of this memory. */
static bool add_class(struct grid *grid, const struct diff *diff, enum memory_class class,
                      const char *unfreed)
{
    const struct totals *before = &diff->old->totals[class], *after = &diff->new->totals[class];
    g_autofree char *peak = g_strconcat(memory_class_name(class), " peak", NULL);
    g_autofree char *left = g_strconcat(memory_class_name(class), " ", unfreed, NULL);

    if (!diff->old->peak[class] && !diff->new->peak[class])
        return false;
    add_bytes(grid, peak, before->at_peak.bytes, after->at_peak.bytes);
    add_bytes(grid, left, before->unfreed.bytes, after->unfreed.bytes);
    return true;
}

static void print_text(const struct diff *diff)
{
    const struct analysis *old = diff->old, *new = diff->new;
    const struct totals *before = &old->totals[CLASS_DEVICE], *after = &new->totals[CLASS_DEVICE];
    const char *unfreed = old->leaks_certain && new->leaks_certain ? "leaked" : "not freed yet";
    struct grid *grid = grid_new("lrrr");
    bool others = false;

    fputs("Old: ", stdout);
    summary_print_heading(old, stdout);
    fputs("New: ", stdout);
    summary_print_heading(new, stdout);
    printf("\n%s\n\n", diff->verdict);
    GRID_ROW(grid, "", "old", "new", "change");
    add_bytes(grid, "peak live", old->peak_live, new->peak_live);
    add_bytes(grid, "peak reserved", old->peak_reserved, new->peak_reserved);
    add_bytes(grid, unfreed, before->unfreed.bytes, after->unfreed.bytes);
    add_count(grid, "allocations", before->allocated.blocks, after->allocated.blocks);
    add_count(grid, "driver calls", old->driver_calls, new->driver_calls);
    if (old->lost_events || new->lost_events)
        add_count(grid, "lost events", old->lost_events, new->lost_events);
    for (int i = CLASS_PINNED; i < MEMORY_CLASSES; i++)
        others |= add_class(grid, diff, i, unfreed);
    grid_print(grid, stdout);
    if (others)
        puts("  Sites of pinned and managed memory are not compared.");
    if (diff->rows->len)
        print_rows(diff, unfreed);
}

static json_t *side_json(const struct site *site, const struct totals *totals)
{
    if (!site)
        return json_null();
    return json_pack("{so? sI sI sI sI}", "line",
                     site->frame->line ? json_integer(site->frame->line) : NULL, "allocations",
                     summary_integer(totals->allocated.blocks), "allocated_bytes",
                     summary_integer(totals->allocated.bytes), "at_peak_bytes",
                     summary_integer(totals->at_peak.bytes), "unfreed_bytes",
                     summary_integer(totals->unfreed.bytes));
}

static json_t *diff_json(const struct diff *diff)
{
    json_t *sites = json_array();

    for (guint i = 0; i < diff->rows->len; i++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
        json_t *site = summary_json_frame((row->new_site ? row->new_site : row->old_site)->frame);

        json_object_set_new(site, "old", side_json(row->old_site, &row->old));
        json_object_set_new(site, "new", side_json(row->new_site, &row->new));
        json_array_append_new(sites, site);
    }
    return json_pack("{so so so sI}", "old", summary_json_totals(diff->old), "new",
                     summary_json_totals(diff->new), "sites", sites, "sites_unchanged",
                     summary_integer(diff->unchanged));
}

static struct analysis *load_side(struct input input, char *path, GError **error)
{
    input.paths = (char *[]){path, NULL};
    return analysis_load(&input, error);
}

static bool compare(const struct input *input, bool json, const char *page, GError **error)
{
    struct analysis *old = load_side(*input, input->paths[0], error);
    struct analysis *new = old ? load_side(*input, input->paths[1], error) : NULL;
    bool done = new;

    if (new) {
        struct diff *diff = diff_new(old, new);

        if (json)
            summary_print_json(diff_json(diff));
        else
            print_text(diff);
        done = !page || diff_write_page(diff, page, error);
        diff_free(diff);
    }
    analysis_free(old);
    analysis_free(new);
    return done;
}

int cmd_diff(int argc, char **argv)
{
    gboolean json = FALSE;
    g_autofree char *page = NULL;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every site that changed"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &page, "Also write an HTML page", "FILE.html"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "diff",
        .operands = "OLD NEW",
        .summary = "Show by site how device memory changed between two runs.",
        .details =
            "Sites are matched by function, file name and order, so the program may have been\n"
            "edited and rebuilt. A time range applies to each run on its own clock.\n\n"
            "Example: gpuheap diff before.sqlite after.sqlite",
        .options = options,
        .traces = 2,
    };
    g_autoptr(GError) error = NULL;
    struct input input;
    bool done;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    done = (!page || document_check_path(page, &error)) && compare(&input, json, page, &error);
    input_clear(&input);
    return done ? EXIT_SUCCESS : input_fail(error);
}
