#include "report/model/counts.h"

#include "report/model/table.h"

/* Call before a usage's live bytes change. If the peak has risen since its last change, they are
 * its share of that peak; so the peak's owners are known without copying anything at each rise. */
static void update_share_of_peak(struct usage *usage)
{
    if (usage->peaks_seen != usage->space->peaks) {
        usage->peaks_seen = usage->space->peaks;
        usage->totals.at_peak = usage->totals.live;
    }
}

static void mark_peak(struct space *space, uint64_t time_ns, uint64_t id, const struct phase *phase)
{
    space->at_peak = space->now;
    space->peak_ns = time_ns;
    space->peak_event = id;
    space->peak_phase = phase;
    space->peaks++;
}

static void begin(struct trace *trace, void *counts)
{
    ((struct counts *)counts)->first_alloc_ns = NEVER;
    TABLE_EACH (struct space, space, trace->spaces) {
        mark_peak(space, trace->since_ns, 0, NULL);
        space->peak_reserved = space->now.reserved;
    }
}

static void count_allocation(const struct change *change, struct counts *counts)
{
    const struct event *event = change->event;
    struct usage *usage = change->block->usage;
    struct amount amount = {1, event->bytes};

    update_share_of_peak(usage);
    amount_add(&usage->totals.live, amount);
    usage->memory = event->memory;
    usage->stream_ordered = event->memory == MEMORY_ASYNC || event->memory == MEMORY_GRAPH;
    if (!change->in_range)
        return;
    if (!usage->totals.allocated.blocks)
        usage->first_ns = event->time_ns;
    usage->last_ns = counts->last_call_ns = event->time_ns;
    totals_add(&usage->totals, &(struct totals){.allocated = amount,
                                                .cache_hits = (event->flags & EVENT_CACHE_HIT) != 0,
                                                .smallest = event->bytes,
                                                .largest = event->bytes});
    counts->first_alloc_ns = MIN(counts->first_alloc_ns, event->time_ns);
}

static void count_free(const struct change *change, struct counts *counts)
{
    const struct event *event = change->event;
    const struct block *block = change->block;
    struct usage *usage = block->usage;
    uint64_t lifetime = saturating_sub(event->time_ns, block->alloc_ns);

    update_share_of_peak(usage);
    usage->totals.live.blocks--;
    usage->totals.live.bytes -= block->bytes;
    if (!change->in_range || event->reason == REASON_CONTEXT)
        return;
    amount_add(&usage->totals.freed, (struct amount){1, block->bytes});
    usage->totals.lifetime_ns = saturating_add(usage->totals.lifetime_ns, lifetime);
    if (event->kind == EVENT_FREE)
        usage->totals.wait_ns += event->detail;
    usage->longest_ns = MAX(usage->longest_ns, lifetime);
    counts->last_call_ns = event->time_ns;
}

static void follow_peaks(struct space *space, const struct change *change)
{
    if (space->now.live > space->at_peak.live)
        mark_peak(space, change->event->time_ns, change->event->id, change->phase);
    space->peak_reserved = MAX(space->peak_reserved, space->now.reserved);
}

static void on_event(struct change *change, void *state)
{
    const struct event *event = change->event;
    struct space *space = change->space;
    struct counts *counts = state;

    if (change->allocated)
        count_allocation(change, counts);
    else if (change->freed)
        count_free(change, counts);
    if (!change->in_range)
        return;
    counts->events++;
    counts->of_kind[event->kind]++;
    if (event->kind == EVENT_DRIVER_ALLOC) {
        space->driver_allocs++;
        space_usage(space, event->stack)->totals.driver_ns += event->detail;
    } else if (event->kind == EVENT_DRIVER_FREE && event->reason != REASON_CONTEXT) {
        space->driver_frees++;
    }
    follow_peaks(space, change);
    if (space->tensors)
        follow_peaks(space->tensors, change);
}

static bool end(struct trace *trace, G_GNUC_UNUSED void *state, GError **error)
{
    if (!trace_add_folded(trace, error))
        return false;
    TABLE_EACH (struct space, space, trace->spaces) {
        struct space **peak = &trace->peak[space->class];

        TABLE_EACH (struct usage, usage, space->usages) {
            update_share_of_peak(usage);
            totals_add(&space->totals, &usage->totals);
        }
        totals_add(&trace->totals[space->class], &space->totals);
        if (space->at_peak.live > (*peak ? (*peak)->at_peak.live : 0))
            *peak = space;
    }
    for (int i = 0; i < MEMORY_CLASSES; i++)
        if (trace->peak[i])
            trace->totals[i].at_peak = trace->peak[i]->totals.at_peak;
    return true;
}

const struct pass totals_pass = {
    .size = sizeof(struct counts), .early = true, .begin = begin, .event = on_event, .end = end};
