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
    GPtrArray *all; /* struct phase */
    GHashTable *by_name;
    GArray *ranges;     /* by rising start */
    guint next;         /* the first that has not opened */
    GSequence *by_end;  /* the open ones */
    struct map threads; /* a GPtrArray of each thread's ranges, the latest last; some have closed */
    GPtrArray *open;    /* struct phase */
    uint64_t now_ns;
    uint64_t due_ns;  /* when the next range opens or closes */
    uint64_t live;    /* on the fullest device, since the last event */
    uint64_t tensors; /* likewise */
};

extern const struct pass phases_pass;

const GPtrArray *trace_phases(const struct trace *trace)
{
    return ((struct phases *)trace_pass_state(trace, &phases_pass))->all;
}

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
    GPtrArray *all = phases->all;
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

static bool open_phases(struct trace *trace, void *phases, GError **error)
{
    *(struct phases *)phases = (struct phases){
        .trace = trace,
        .all = g_ptr_array_new_with_free_func(g_free),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct range)),
        .by_end = g_sequence_new(NULL),
        .open = g_ptr_array_new(),
    };
    return trace_each_range(trace, add_range, phases, error);
}

/* Frees all but the results. */
static void close_phases(struct phases *phases)
{
    GPtrArray *ranges;

    if (!phases->ranges)
        return;
    for (size_t cursor = 0; (ranges = map_next(&phases->threads, &cursor));)
        g_ptr_array_unref(ranges);
    map_clear(&phases->threads);
    g_hash_table_unref(phases->by_name);
    g_clear_pointer(&phases->ranges, g_array_unref);
    g_sequence_free(phases->by_end);
    g_ptr_array_unref(phases->open);
}

static void clear(void *phases)
{
    close_phases(phases);
    g_clear_pointer(&((struct phases *)phases)->all, g_ptr_array_unref);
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

static void raise_peaks(const struct phases *phases, struct phase *phase)
{
    phase->peak_live = MAX(phase->peak_live, phases->live);
    phase->peak_tensors = MAX(phase->peak_tensors, phases->tensors);
}

static void enter_range(struct phases *phases, struct range *range)
{
    struct phase *phase = phases->all->pdata[range->phase];
    GPtrArray *ranges = map_get(&phases->threads, range->thread);

    if (!ranges)
        table_put(&phases->threads, range->thread, ranges = g_ptr_array_new());
    latest_open(ranges, range->start_ns);
    g_ptr_array_add(ranges, range);
    g_sequence_insert_sorted(phases->by_end, range, compare_ends, NULL);
    raise_peaks(phases, phase);
    if (phase->open++ == 0) {
        phase->opened_ns = range->start_ns;
        g_ptr_array_add(phases->open, phase);
    }
}

static void leave_range(struct phases *phases, const struct range *range)
{
    struct phase *phase = phases->all->pdata[range->phase];

    if (--phase->open == 0) {
        phase->time_ns += saturating_sub(range->end_ns, phase->opened_ns);
        g_ptr_array_remove_fast(phases->open, phase);
    }
}

static void advance(struct phases *phases, uint64_t time_ns)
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
            enter_range(phases, opening);
            phases->next++;
        } else {
            return;
        }
    }
}

/* The latest open range that covers the thread, or NULL. */
static struct phase *phase_at(struct phases *phases, uint32_t thread)
{
    const struct range *own = latest_open(map_get(&phases->threads, thread), phases->now_ns);
    const struct range *shared = latest_open(map_get(&phases->threads, 0), phases->now_ns);

    if (!own || (shared && shared > own))
        own = shared;
    return own ? phases->all->pdata[own->phase] : NULL;
}

static void read_levels(struct trace *trace, void *state)
{
    struct phases *phases = state;

    phases->live = phases->tensors = 0;
    TABLE_EACH (struct space, space, trace->spaces) {
        if (space->class == CLASS_DEVICE) {
            phases->live = MAX(phases->live, space->now.live);
            phases->tensors = MAX(phases->tensors, space->now.tensors);
        }
    }
}

static void on_event(struct change *change, void *state)
{
    struct phases *phases = state;
    enum memory_class class = change->space->class;
    struct phase *phase;

    if (!phases->ranges->len)
        return;
    if (change->event->time_ns >= phases->due_ns)
        advance(phases, change->event->time_ns);
    phase = change->phase = phase_at(phases, change->event->thread);
    read_levels(change->trace, phases);
    if (!change->allocated)
        return;
    change->block->phase = phase;
    if (class != CLASS_DEVICE && class != CLASS_TENSOR)
        return;
    if (phase)
        amount_add(class == CLASS_TENSOR ? &phase->tensors : &phase->allocated,
                   (struct amount){1, change->block->bytes});
    TABLE_EACH (struct phase, open, phases->open)
        raise_peaks(phases, open);
}

static bool end(G_GNUC_UNUSED struct trace *trace, void *phases, G_GNUC_UNUSED GError **error)
{
    advance(phases, NEVER);
    close_phases(phases);
    return true;
}

const struct pass phases_pass = {.size = sizeof(struct phases),
                                 .open = open_phases,
                                 .begin = read_levels,
                                 .event = on_event,
                                 .end = end,
                                 .clear = clear};
