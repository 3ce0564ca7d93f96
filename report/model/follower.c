#include "report/model/follower.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "report/model/autopsy.h"
#include "report/model/counts.h"
#include "report/model/floors.h"
#include "report/model/scan.h"
#include "report/model/table.h"
#include "report/model/text.h"

/* The trace's clock moves only when its writer commits, and may not have since the last look. A
 * rate waits until it has moved this far. */
#define LEAST_RATE_NS (10 * NS_PER_MS)

/* What is remembered of a site between looks, by its text, which outlasts a new start. */
struct memory {
    uint64_t bytes;
    uint64_t allocations; /* at follower.rates_ns */
    double rate;
};

struct follower {
    const struct input *input;
    struct analysis *analysis;
    struct trace *trace;
    struct scan *scan;
    struct floors floors;
    uint64_t last_id;
    uint64_t folded_ns; /* when the scan began */
    GHashTable *memories;
    uint64_t rates_ns;
    struct progress progress;
    struct look look;
};

static void on_event(struct change *change, void *state)
{
    struct follower *follower = state;

    follower->look.events++;
    floors_note(&follower->floors, change);
}

static const struct pass following_pass = {.early = true, .event = on_event};

struct follower *follower_new(const struct input *input)
{
    struct follower *follower = g_new0(struct follower, 1);

    follower->input = input;
    follower->progress = progress_begin(1);
    follower->memories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    follower->look.spaces = g_array_new(FALSE, TRUE, sizeof(struct look_space));
    follower->look.sites = g_array_new(FALSE, TRUE, sizeof(struct look_site));
    return follower;
}

static void forget_scan(struct follower *follower)
{
    g_clear_pointer(&follower->scan, scan_free);
    g_clear_pointer(&follower->analysis, analysis_free);
    follower->trace = NULL;
    floors_clear(&follower->floors);
}

void follower_free(struct follower *follower)
{
    forget_scan(follower);
    g_hash_table_unref(follower->memories);
    g_array_unref(follower->look.spaces);
    g_array_unref(follower->look.sites);
    g_free(follower);
}

static bool start_scan(struct follower *follower, GError **error)
{

    if (!(follower->analysis = analysis_open(follower->input, error)))
        return false;
    struct trace *trace = follower->trace = follower->analysis->traces->pdata[0];
    if (trace->until_ns < trace->folded_ns) {
        g_set_error(error, REPORT_ERROR, 0,
                    "events before %s were folded into totals, so that moment cannot be shown; "
                    "'gpuheap summary --until' gives the totals",
                    text_duration(trace->folded_ns).s);
        return false;
    }
    follower->folded_ns = trace->folded_ns;
    follower->scan = scan_new(trace, &following_pass, follower, &follower->progress);
    bool read = scan_advance(follower->scan, error) && trace_add_folded(trace, error);
    progress_end(&follower->progress);
    follower->progress.terminal = false;
    return read;
}

static bool catch_up(struct follower *follower, GError **error)
{
    struct trace *trace = follower->trace;

    if (!trace)
        return start_scan(follower, error);
    uint64_t run = trace->process.start_unix_ns;
    if (!trace_resume(trace, error)) {
        trace_pause(trace);
        return false;
    }
    follower->analysis->until_ns = trace->until_ns;
    if (run == trace->process.start_unix_ns &&
        reader_fold(trace->reader).until_id <= follower->last_id)
        return reader_last_id(trace->reader) == follower->last_id ||
               scan_advance(follower->scan, error);

    /* Events that we have not seen were folded away, or another run has taken the file's name. */
    if (run != trace->process.start_unix_ns) {
        g_hash_table_remove_all(follower->memories);
        follower->rates_ns = 0;
    }
    forget_scan(follower);
    return start_scan(follower, error);
}

static void add_space(struct look *look, const struct space *space)
{
    struct look_space row = {space, MAX(space->at_peak.live, space->now.live),
                             .failures = space_failures(space)};

    TABLE_EACH (struct usage, usage, space->usages) {
        row.allocations += usage->totals.allocated.blocks;
        row.cache_hits += usage->totals.cache_hits;
    }
    if (space->usages->len || row.failures)
        g_array_append_val(look->spaces, row);
}

static void add_sites(struct follower *follower, const struct space *space)
{
    GArray *sites = follower->look.sites;
    struct map places = {0}; /* in `sites`, from 1 */

    TABLE_EACH (struct usage, usage, space->usages) {
        const struct site *site = usage->stack->site;
        guint place = GPOINTER_TO_UINT(map_get(&places, site->index));

        if (usage->has_tensors || (!usage->totals.allocated.blocks && !usage->totals.live.blocks))
            continue;
        if (!place) {
            struct look_site row = {site, space->parent ? space->parent : space, space->parent};

            place = g_array_append_val(sites, row)->len;
            table_put(&places, site->index, GUINT_TO_POINTER(place));
        }
        struct look_site *row = &g_array_index(sites, struct look_site, place - 1);
        amount_add(&row->live, usage->totals.live);
        row->allocations += usage->totals.allocated.blocks;
        row->growth +=
            floors_growth(&follower->floors, usage, follower->trace->until_ns, follower->folded_ns);
    }
    map_clear(&places);
}

static void compare_with_before(struct follower *follower)
{
    const struct trace *trace = follower->trace;
    uint64_t passed_ns = saturating_sub(trace->until_ns, MAX(follower->rates_ns, trace->since_ns));
    bool timed = passed_ns >= LEAST_RATE_NS;

    for (guint i = 0; i < follower->look.sites->len; i++) {
        struct look_site *row = &g_array_index(follower->look.sites, struct look_site, i);
        const struct frame *frame = row->site->frame;
        g_autofree char *key = g_strdup_printf("%d %d %s %s %s", row->device->device, row->tensors,
                                               row->site->label, frame->file, frame->function);
        struct memory *memory = g_hash_table_lookup(follower->memories, key);

        if (!memory) {
            memory = g_new(struct memory, 1);
            *memory = (struct memory){.rate = NAN};
            g_hash_table_insert(follower->memories, g_steal_pointer(&key), memory);
        }
        if (timed) {
            memory->rate = (double)saturating_sub(row->allocations, memory->allocations) *
                           NS_PER_SECOND / (double)passed_ns;
            memory->allocations = row->allocations;
        }
        row->rate = memory->rate;
        row->has_before = follower->look.count > 1;
        row->bytes_before = memory->bytes;
        memory->bytes = row->live.bytes;
    }
    if (timed)
        follower->rates_ns = trace->until_ns;
}

static int compare_sites(gconstpointer left, gconstpointer right)
{
    const struct look_site *a = left, *b = right;

    return a->live.bytes != b->live.bytes ? falling(a->live.bytes, b->live.bytes)
                                          : falling(a->allocations, b->allocations);
}

const struct look *follower_look(struct follower *follower, GError **error)
{
    struct look *look = &follower->look;

    look->events = 0;
    if (!catch_up(follower, error)) {
        /* If the trace could not even be opened, what has been read of it still holds. */
        if (!follower->trace || follower->trace->reader)
            forget_scan(follower);
        return NULL;
    }
    follower->last_id = reader_last_id(follower->trace->reader);
    trace_pause(follower->trace);

    look->analysis = follower->analysis;
    look->trace = follower->trace;
    look->count++;
    g_array_set_size(look->spaces, 0);
    g_array_set_size(look->sites, 0);
    TABLE_EACH (struct space, space, follower->trace->spaces) {
        if (space->class != CLASS_TENSOR)
            add_space(look, space);
        if (space->class == CLASS_DEVICE || space->class == CLASS_TENSOR)
            add_sites(follower, space);
    }
    compare_with_before(follower);
    g_array_sort(look->sites, compare_sites);
    return look;
}
