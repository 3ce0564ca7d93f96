/* Adds what a trace's size limit has folded away to what its scan has counted. */
#include "report/model/autopsy.h"
#include "report/model/counts.h"
#include "report/model/gain.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

/* A period counts whole, or not at all. */
static bool in_range(const struct trace *trace, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t middle = MIN(start_ns / 2 + end_ns / 2, trace->folded_ns);

    return middle >= trace->since_ns && middle <= trace->until_ns;
}

static void add_allocations(struct space *space, const struct folded_total *total)
{
    struct usage *usage = space_usage(space, total->stack);
    struct amount amount = {total->count, total->bytes};
    uint64_t mean = total->bytes / MAX(total->count, 1);
    struct counts *counts = trace_counts(space->trace);
    bool first = !usage->totals.allocated.blocks;

    usage->first_ns = first ? total->start_ns : MIN(usage->first_ns, total->start_ns);
    usage->last_ns = MAX(usage->last_ns, total->start_ns);
    usage->stream_ordered = total->memory == MEMORY_ASYNC || total->memory == MEMORY_GRAPH;
    totals_add(&usage->totals,
               &(struct totals){.allocated = amount,
                                .freed = amount,
                                .cache_hits = total->flags & EVENT_CACHE_HIT ? total->count : 0,
                                .lifetime_ns = total->lifetime_ns,
                                .smallest = mean,
                                .largest = MAX(mean, total->largest)});
    counts->first_alloc_ns =
        MIN(counts->first_alloc_ns, MAX(total->start_ns, space->trace->since_ns));
}

static void add_total(const struct folded_total *total, void *data)
{
    struct trace *trace = data;
    struct space *space;

    if (!in_range(trace, total->start_ns, total->end_ns) ||
        !trace_reads_device(trace, total->device))
        return;
    space = trace_space(trace, total->memory, total->device);
    gain_add_folded(trace, total);
    trace_counts(trace)->events += total->count;
    trace_counts(trace)->of_kind[total->kind] += total->count;
    if (total->kind == EVENT_ALLOC) {
        failures_add_folded(trace, total);
        add_allocations(space, total);
    } else if (total->kind == EVENT_SUBALLOC && space->class == CLASS_DEVICE) {
        add_allocations(space_tensors(space), total);
    } else if (total->kind == EVENT_DRIVER_ALLOC) {
        space->driver_allocs += total->count;
        space_usage(space, total->stack)->totals.driver_ns += total->detail;
    } else if (total->kind == EVENT_DRIVER_FREE) {
        space->driver_frees += total->reason == REASON_CONTEXT ? 0 : total->count;
    } else {
        tallies_add_folded(trace, total);
        failures_add_folded(trace, total);
    }
}

struct space *trace_folded_space(struct trace *trace, const struct folded_level *level)
{
    struct space *space;

    if (!trace_reads_device(trace, level->device))
        return NULL;
    space = trace_space(trace, level->memory, level->device);
    if (level->tensor_max && space->class == CLASS_DEVICE)
        space_tensors(space);
    return space;
}

/* The blocks of the whole run's peak are kept, but not those of a lower one in a time range. */
static void raise_peak(struct space *space, uint64_t time_ns, uint64_t live, uint64_t reserved)
{
    space->peak_reserved = MAX(space->peak_reserved, reserved);
    if (live <= space->at_peak.live)
        return;
    space->at_peak = (struct levels){
        .live = live,
        .cached = saturating_sub(reserved, live),
        .reserved = MAX(reserved, live),
    };
    space->peak_ns = MAX(time_ns, space->trace->since_ns);
    space->peak_event = 0;
    space->peak_phase = NULL;
    space->peak_folded = true;
}

struct level_walk {
    struct trace *trace;
    struct map before; /* struct folded_level, by space: the last period before the range */
};

/* Every period that touches the range counts, so its peak is never too low. */
static void add_level(const struct folded_level *level, void *data)
{
    struct level_walk *walk = data;
    struct trace *trace = walk->trace;
    struct space *space = trace_folded_space(trace, level);
    struct folded_level *before = space ? map_get(&walk->before, space->index) : NULL;

    if (!space)
        return;
    if (level->end_ns <= trace->since_ns) {
        if (!before)
            table_put(&walk->before, space->index, before = g_new(struct folded_level, 1));
        *before = *level;
    } else if (level->start_ns <= trace->until_ns) {
        raise_peak(space, level->start_ns, level->live_max, level->reserved_max);
        if (space->tensors)
            raise_peak(space->tensors, level->start_ns, level->tensor_max, level->tensor_max);
    }
}

static bool add_levels(struct trace *trace, GError **error)
{
    struct level_walk walk = {trace};
    bool read = reader_folded_levels(trace->reader, add_level, &walk, error);

    /* There is no period where nothing happened. */
    TABLE_EACH (struct space, space, trace->spaces) {
        const struct folded_level *before = map_get(&walk.before, space->index);

        if (!before || trace->since_ns > trace->folded_ns)
            continue;
        raise_peak(space, trace->since_ns, before->live_end, before->reserved_end);
        if (space->tensors)
            raise_peak(space->tensors, trace->since_ns, before->tensor_end, before->tensor_end);
    }
    table_free_values(&walk.before);
    return read;
}

bool trace_add_folded(struct trace *trace, GError **error)
{
    if (!reader_fold(trace->reader).until_id)
        return true;
    if (!reader_folded_totals(trace->reader, add_total, trace, error))
        return false;
    failures_end_folded(trace);
    return add_levels(trace, error);
}
