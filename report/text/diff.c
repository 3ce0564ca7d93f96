#include "report/text/diff.h"

#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define ROWS_SHOWN 20

static void add_bytes(struct grid *grid, const char *name, uint64_t old, uint64_t new)
{
    GRID_ROW(grid, name, text_bytes(old).s, text_bytes(new).s, text_bytes_change(old, new).s);
}

static void add_count(struct grid *grid, const char *name, uint64_t old, uint64_t new)
{
    GRID_ROW(grid, name, text_number(old).s, text_number(new).s, text_number_change(old, new).s);
}

static char *row_label(const struct diff_row *row)
{
    if (!row->old_site || !row->new_site)
        return g_strconcat(diff_row_site(row)->label, row->new_site ? " (new)" : " (gone)", NULL);
    if (row->old_site->frame->line == row->new_site->frame->line)
        return g_strdup(row->new_site->label);
    return g_strdup_printf("%s (was line %u)", row->new_site->label, row->old_site->frame->line);
}

static void add_row(struct grid *grid, const struct diff_row *row)
{
    bool tensors = row->class == CLASS_TENSOR;
    g_autofree char *label = row_label(row);

    GRID_ROW(grid, text_bytes_change(row->old.at_peak.bytes, row->new.at_peak.bytes).s,
             tensors ? text_bytes_change(row->old.unfreed.bytes, row->new.unfreed.bytes).s
                     : text_bytes_change(row->old.leaked.bytes, row->new.leaked.bytes).s,
             text_number_change(row->old.allocated.blocks, row->new.allocated.blocks).s,
             text_bytes_change(row->old.allocated.bytes, row->new.allocated.bytes).s, label);
}

static void print_rows(const struct diff *diff, enum memory_class class, const char *left)
{
    struct grid *grid = NULL;
    unsigned count = 0;

    for (guint i = 0; i < diff->rows->len; i++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);

        if (row->class != class || count++ >= ROWS_SHOWN)
            continue;
        if (!grid) {
            grid = grid_new("rrrrl");
            GRID_ROW(grid, "at the peak", left, class == CLASS_TENSOR ? "tensors" : "allocations",
                     "allocated", "site");
        }
        add_row(grid, row);
    }
    if (!grid)
        return;
    putchar('\n');
    grid_print(grid, stdout);
    summary_print_more(count, ROWS_SHOWN, "site", stdout);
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
    add_bytes(grid, left, before->leaked.bytes, after->leaked.bytes);
    return true;
}

void diff_print(const struct diff *diff)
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
    if (old->peak[CLASS_TENSOR] || new->peak[CLASS_TENSOR])
        add_bytes(grid, "peak of tensors", analysis_peak(old, CLASS_TENSOR),
                  analysis_peak(new, CLASS_TENSOR));
    add_bytes(grid, "peak live", old->peak_live, new->peak_live);
    add_bytes(grid, "peak reserved", old->peak_reserved, new->peak_reserved);
    add_bytes(grid, unfreed, before->leaked.bytes, after->leaked.bytes);
    add_count(grid, "allocations", before->allocated.blocks, after->allocated.blocks);
    add_count(grid, "driver calls", old->driver_calls, new->driver_calls);
    if (old->lost_events || new->lost_events)
        add_count(grid, "lost events", old->lost_events, new->lost_events);
    for (int i = CLASS_PINNED; i <= CLASS_MANAGED; i++)
        others |= add_class(grid, diff, i, unfreed);
    grid_print(grid, stdout);
    if (others)
        puts("  Sites of pinned and managed memory are not compared.");
    if (!old->shows_leaks || !new->shows_leaks)
        puts("  A run that failed, or lost its frees, counts nothing as leaked.");
    print_rows(diff, CLASS_TENSOR, "live at the end");
    print_rows(diff, CLASS_DEVICE, unfreed);
    if (diff->rows->len && diff->unchanged)
        printf("  %s did not change\n", text_count(diff->unchanged, "other site").s);
}

static json_t *side_json(const struct site *site, const struct totals *totals)
{
    if (!site)
        return json_null();
    const struct data_field fields[] = {
        {"line", data_optional(site->frame->line)},
        {"allocations", data_number(totals->allocated.blocks)},
        {"allocated_bytes", data_number(totals->allocated.bytes)},
        {"at_peak_bytes", data_number(totals->at_peak.bytes)},
        {"unfreed_bytes", data_number(totals->unfreed.bytes)},
        {"leaked_bytes", data_number(totals->leaked.bytes)},
    };
    return DATA_OBJECT(fields);
}

static json_t *row_json(const struct diff_row *row)
{
    const struct data_field fields[] = {
        {"tensors", json_boolean(row->class == CLASS_TENSOR)},
        {"old", side_json(row->old_site, &row->old)},
        {"new", side_json(row->new_site, &row->new)},
    };

    return DATA_SET(data_frame(diff_row_site(row)->frame), fields);
}

void diff_print_json(const struct diff *diff)
{
    json_t *sites = json_array();
    const struct data_field fields[] = {
        {"old", summary_json_totals(diff->old)},
        {"new", summary_json_totals(diff->new)},
        {"sites", sites},
        {"sites_unchanged", data_number(diff->unchanged)},
    };

    for (guint i = 0; i < diff->rows->len; i++)
        json_array_append_new(sites, row_json(&g_array_index(diff->rows, struct diff_row, i)));
    data_print(DATA_OBJECT(fields));
}
