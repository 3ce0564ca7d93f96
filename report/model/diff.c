#include "report/model/diff.h"

#include <string.h>

#include "report/model/table.h"
#include "report/model/text.h"

/* A function with more sites than this is aligned in pieces, to bound the time and memory. */
#define ALIGNED_AT_ONCE 512

/* The sites of one function in one file, on each side. */
struct group {
    GPtrArray *old;
    GPtrArray *new;
    enum memory_class class;
};

static const struct totals *totals_of(const struct site *site, enum memory_class class)
{
    static const struct totals none;

    return site ? &site->totals[class] : &none;
}

/* Leaves out what a rebuild may change: folders, lines, and the suffixes of optimised clones. */
static char *group_key(const struct frame *frame)
{
    g_autofree char *function = frame_short_function(frame);

    function[strcspn(function, ".")] = '\0';
    return g_strconcat(function, "\n", text_base_name(frame->file), NULL);
}

/* One line may have a site for each autograd node, or for each line of a package that it calls. */
static char *site_group_key(const struct site *site)
{
    g_autofree char *outer = group_key(site->frame);
    g_autofree char *inner = site->inner ? frame_label(site->inner) : NULL;

    return g_strconcat(outer, "\n", inner, NULL);
}

static void group_free(void *data)
{
    struct group *group = data;

    g_ptr_array_unref(group->old);
    g_ptr_array_unref(group->new);
    g_free(group);
}

static void group_sites(GHashTable *groups, const struct analysis *analysis,
                        enum memory_class class, bool new)
{
    TABLE_EACH (struct site, site, analysis->symbols.sites) {
        g_autofree char *key = site_group_key(site);
        struct group *group = g_hash_table_lookup(groups, key);

        if (!totals_any(&site->totals[class]))
            continue;
        if (!group) {
            group = g_new(struct group, 1);
            *group = (struct group){g_ptr_array_new(), g_ptr_array_new(), class};
            g_hash_table_insert(groups, g_steal_pointer(&key), group);
        }
        g_ptr_array_add(new ? group->new : group->old, site);
    }
}

static int compare_positions(gconstpointer left, gconstpointer right)
{
    const struct frame *a = (*(struct site *const *)left)->frame;
    const struct frame *b = (*(struct site *const *)right)->frame;
    int order = falling(b->line, a->line);

    order = order ? order : strcmp(a->function, b->function);
    return order ? order : falling(b->address, a->address);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Any pair scores, so that as many sites as possible find a partner. Where a site was added or
 * removed, those that behave alike stay together. */
static unsigned likeness(const struct site *old, const struct site *new, enum memory_class class)
{
    const struct totals *a = totals_of(old, class), *b = totals_of(new, class);
    uint64_t lines = distance(old->frame->line, new->frame->line);

    return 8 + 8 * (a->largest == b->largest) + 4 * (a->allocated.blocks == b->allocated.blocks) +
           2 * (!a->unfreed.blocks == !b->unfreed.blocks) + (lines == 0) + (lines < 4) +
           2 * (strcmp(old->frame->function, new->frame->function) == 0);
}

static bool are_alike(const struct totals *a, const struct totals *b)
{
    return a->at_peak.bytes == b->at_peak.bytes && a->unfreed.bytes == b->unfreed.bytes &&
           a->allocated.bytes == b->allocated.bytes && a->allocated.blocks == b->allocated.blocks;
}

static void add_row(struct diff *diff, const struct site *old, const struct site *new,
                    enum memory_class class)
{
    struct diff_row row = {old, new, *totals_of(old, class), *totals_of(new, class), class};

    if (are_alike(&row.old, &row.new))
        diff->unchanged++;
    else
        g_array_append_val(diff->rows, row);
}

/* Pairs two lists of sites in order, for the highest sum of likeness. */
static void align(struct diff *diff, void **old, size_t olds, void **new, size_t news,
                  enum memory_class class)
{
    size_t stride = news + 1, i = 0, j = 0;
    g_autofree unsigned *best = g_new0(unsigned, (olds + 1) * stride); /* of the lists' tails */

    for (size_t a = olds; a-- > 0;) {
        for (size_t b = news; b-- > 0;) {
            unsigned *cell = &best[a * stride + b];

            *cell =
                MAX(cell[stride + 1] + likeness(old[a], new[b], class), MAX(cell[stride], cell[1]));
        }
    }
    while (i < olds || j < news) {
        const unsigned *cell = &best[i * stride + j];

        if (i < olds && j < news && *cell == cell[stride + 1] + likeness(old[i], new[j], class))
            add_row(diff, old[i++], new[j++], class);
        else if (j == news || (i < olds && *cell == cell[stride]))
            add_row(diff, old[i++], NULL, class);
        else
            add_row(diff, NULL, new[j++], class);
    }
}

static void compare_group(G_GNUC_UNUSED void *key, void *value, void *diff)
{
    struct group *group = value;
    guint olds = group->old->len, news = group->new->len;

    g_ptr_array_sort(group->old, compare_positions);
    g_ptr_array_sort(group->new, compare_positions);
    for (guint done = 0; done < MAX(olds, news); done += ALIGNED_AT_ONCE)
        align(diff, done < olds ? group->old->pdata + done : NULL,
              MIN(saturating_sub(olds, done), ALIGNED_AT_ONCE),
              done < news ? group->new->pdata + done : NULL,
              MIN(saturating_sub(news, done), ALIGNED_AT_ONCE), group->class);
}

static int64_t change(uint64_t old, uint64_t new)
{
    return (int64_t)(new - old);
}

/* The larger of the changes at the peak and in leaks; a rise beats any fall. */
static int64_t growth_of(const struct diff_row *row)
{
    int64_t peak = change(row->old.at_peak.bytes, row->new.at_peak.bytes);
    int64_t leaked = change(row->old.leaked.bytes, row->new.leaked.bytes);

    return peak > 0 || leaked > 0 ? MAX(peak, leaked) : MIN(peak, leaked);
}

static const char *label_of(const struct diff_row *row)
{
    return (row->new_site ? row->new_site : row->old_site)->label;
}

static int compare_rows(gconstpointer left, gconstpointer right)
{
    const struct diff_row *a = left, *b = right;
    int64_t x = growth_of(a), y = growth_of(b);

    if (x == y) {
        x = change(a->old.allocated.bytes, a->new.allocated.bytes);
        y = change(b->old.allocated.bytes, b->new.allocated.bytes);
    }
    return x != y ? (x < y) - (x > y) : strcmp(label_of(a), label_of(b));
}

static char *make_verdict(const struct diff *diff)
{
    bool tensors = diff->main_class == CLASS_TENSOR;
    uint64_t old = tensors ? analysis_peak(diff->old, CLASS_TENSOR) : diff->old->peak_live;
    uint64_t new = tensors ? analysis_peak(diff->new, CLASS_TENSOR) : diff->new->peak_live;
    const char *peak = tensors ? "The peak of tensors" : "The peak";
    const struct diff_row *first = (const struct diff_row *)(const void *)diff->rows->data;
    GString *text = g_string_new(NULL);

    if (old == new)
        g_string_printf(text, "%s stayed at %s.", peak, text_bytes(new).s);
    else
        g_string_printf(text, "%s %s by %s, to %s.", peak, new > old ? "rose" : "fell",
                        text_bytes(distance(old, new)).s, text_bytes(new).s);
    if (!diff->rows->len)
        g_string_append(text, " No site changed.");
    else if (growth_of(first) > 0)
        g_string_append_printf(text, " What grew most is %s, by %s.", label_of(first),
                               text_bytes((uint64_t)growth_of(first)).s);
    else
        g_string_append(text, " No site holds more than it did.");
    return g_string_free(text, FALSE);
}

static void compare_class(struct diff *diff, enum memory_class class)
{
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, group_free);

    group_sites(groups, diff->old, class, false);
    group_sites(groups, diff->new, class, true);
    g_hash_table_foreach(groups, compare_group, diff);
}

struct diff *diff_new(const struct analysis *old, const struct analysis *new)
{
    struct diff *diff = g_new(struct diff, 1);

    *diff = (struct diff){old, new, g_array_new(FALSE, FALSE, sizeof(struct diff_row))};
    diff->main_class = old->main_class == new->main_class ? old->main_class : CLASS_DEVICE;
    compare_class(diff, CLASS_DEVICE);
    compare_class(diff, CLASS_TENSOR);
    g_array_sort(diff->rows, compare_rows);
    diff->verdict = make_verdict(diff);
    return diff;
}

void diff_free(struct diff *diff)
{
    g_array_unref(diff->rows);
    g_free(diff->verdict);
    g_free(diff);
}

bool diff_helpers_agree(const struct analysis *old, const struct analysis *new)
{
    bool agree = old->helpers->len == new->helpers->len;

    for (guint i = 0; agree && i < old->helpers->len; i++) {
        g_autofree char *a = group_key(((struct site *)old->helpers->pdata[i])->frame);
        g_autofree char *b = group_key(((struct site *)new->helpers->pdata[i])->frame);

        agree = strcmp(a, b) == 0;
    }
    return agree;
}
