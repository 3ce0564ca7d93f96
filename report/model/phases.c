#include "report/model/phases.h"

#include "report/model/table.h"

/* Programs put counters in names. Past this many, names that differ in their numbers are one phase;
 * past twice as many, all new names are. */
#define NAMES_KEPT_APART 200

struct range {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t phase;
    uint32_t thread; /* 0 for the whole process */
};

struct phases {
    struct trace *trace;
    GHashTable *by_name;
    GArray *ranges;     /* by rising start */
    guint next;         /* the first that has not opened */
    GSequence *by_end;  /* the open ones */
    struct map threads; /* a GPtrArray of each thread's ranges, the latest last; some have closed */
    GPtrArray *open;    /* struct phase */
    uint64_t now_ns;
    uint64_t due_ns;
};

static char *without_numbers(const char *name)
{
    GString *text = g_string_new(NULL);

    for (const char *at = name; *at; at++)
        if (!g_ascii_isdigit(*at) || !g_ascii_isdigit(at[1]))
            g_string_append_c(text, g_ascii_isdigit(*at) ? '#' : *at);
    return g_string_free(text, FALSE);
}

static struct phase *phase_named(struct phases *phases, const char *name)
{
    GPtrArray *all = phases->trace->phases;
    struct phase *phase = g_hash_table_lookup(phases->by_name, name);
    g_autofree char *general = NULL;

    if (!phase && all->len >= NAMES_KEPT_APART) {
        general = without_numbers(name);
        phase = g_hash_table_lookup(phases->by_name, name = general);
    }
    if (!phase && all->len >= 2 * NAMES_KEPT_APART)
        phase = g_hash_table_lookup(phases->by_name, name = "(other ranges)");
    if (phase)
        return phase;
    phase = g_new0(struct phase, 1);
    phase->name = symbols_text(phases->trace->symbols, name);
    phase->index = all->len;
    g_ptr_array_add(all, phase);
    g_hash_table_insert(phases->by_name, (gpointer)phase->name, phase);
    return phase;
}

static void add_range(const char *name, uint64_t start_ns, uint64_t end_ns, uint32_t thread,
                      void *data)
{
    struct phases *phases = data;
    struct phase *phase = phase_named(phases, name);
    struct range range = {MAX(start_ns, phases->trace->since_ns),
                          MIN(end_ns, phases->trace->until_ns), phase->index, thread};

    phase->ranges++;
    g_array_append_val(phases->ranges, range);
}

struct phases *phases_load(struct trace *trace, GError **error)
{
    struct phases *phases = g_new(struct phases, 1);

    *phases = (struct phases){
        .trace = trace,
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct range)),
        .by_end = g_sequence_new(NULL),
        .open = g_ptr_array_new(),
    };
    if (trace_each_range(trace, add_range, phases, error))
        return phases;
    phases_free(phases);
    return NULL;
}

void phases_free(struct phases *phases)
{
    GPtrArray *ranges;

    if (!phases)
        return;
    for (size_t cursor = 0; (ranges = map_next(&phases->threads, &cursor));)
        g_ptr_array_unref(ranges);
    map_clear(&phases->threads);
    g_hash_table_unref(phases->by_name);
    g_array_unref(phases->ranges);
    g_sequence_free(phases->by_end);
    g_ptr_array_unref(phases->open);
    g_free(phases);
}

static int compare_ends(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return falling(((const struct range *)b)->end_ns, ((const struct range *)a)->end_ns);
}

/* The last of a thread's ranges that is open at `time_ns`, dropping the closed ones after it. */
static const struct range *latest_open(GPtrArray *ranges, uint64_t time_ns)
{
    while (ranges && ranges->len) {
        const struct range *range = ranges->pdata[ranges->len - 1];

        if (range->end_ns >= time_ns)
            return range;
        g_ptr_array_remove_index(ranges, ranges->len - 1);
    }
    return NULL;
}

static void enter_range(struct phases *phases, struct range *range, uint64_t live)
{
    struct phase *phase = phases->trace->phases->pdata[range->phase];
    GPtrArray *ranges = map_get(&phases->threads, range->thread);

    if (!ranges)
        table_put(&phases->threads, range->thread, ranges = g_ptr_array_new());
    latest_open(ranges, range->start_ns);
    g_ptr_array_add(ranges, range);
    g_sequence_insert_sorted(phases->by_end, range, compare_ends, NULL);
    phase->peak_live = MAX(phase->peak_live, live);
    if (phase->open++ == 0) {
        phase->opened_ns = range->start_ns;
        g_ptr_array_add(phases->open, phase);
    }
}

static void leave_range(struct phases *phases, const struct range *range)
{
    struct phase *phase = phases->trace->phases->pdata[range->phase];

    if (--phase->open == 0) {
        phase->time_ns += saturating_sub(range->end_ns, phase->opened_ns);
        g_ptr_array_remove_fast(phases->open, phase);
    }
}

bool phases_due(const struct phases *phases, uint64_t time_ns)
{
    return time_ns >= phases->due_ns;
}

void phases_advance(struct phases *phases, uint64_t time_ns, uint64_t live)
{
    phases->now_ns = time_ns;
    for (;;) {
        GSequenceIter *first = g_sequence_get_begin_iter(phases->by_end);
        struct range *closing = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
        struct range *opening = phases->next < phases->ranges->len
                                    ? &g_array_index(phases->ranges, struct range, phases->next)
                                    : NULL;
        uint64_t closes = closing ? closing->end_ns + 1 : NEVER;
        uint64_t opens = opening ? opening->start_ns : NEVER;

        phases->due_ns = MIN(closes, opens);
        if (closing && closes <= MIN(opens, time_ns)) {
            leave_range(phases, closing);
            g_sequence_remove(first);
        } else if (opening && opens <= time_ns) {
            enter_range(phases, opening, live);
            phases->next++;
        } else {
            return;
        }
    }
}

void phases_finish(struct phases *phases, uint64_t live)
{
    phases_advance(phases, NEVER, live);
}

void phases_note_live(struct phases *phases, uint64_t live)
{
    TABLE_EACH (struct phase, phase, phases->open)
        phase->peak_live = MAX(phase->peak_live, live);
}

struct phase *phases_at(struct phases *phases, uint32_t thread)
{
    const struct range *own = latest_open(map_get(&phases->threads, thread), phases->now_ns);
    const struct range *shared = latest_open(map_get(&phases->threads, 0), phases->now_ns);

    if (!own || (shared && shared > own))
        own = shared;
    return own ? phases->trace->phases->pdata[own->phase] : NULL;
}
