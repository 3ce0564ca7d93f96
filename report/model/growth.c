#include "report/model/growth.h"

#include <stdlib.h>

#include "base/clock.h"
#include "report/model/counts.h"
#include "report/model/table.h"

#define FLOORS_KEPT 32
#define FLOORS_NEEDED 12
#define SLICES 32
#define SLICES_NEEDED 8
#define SURVIVORS_NEEDED 8
#define LEAST_GROWTH 4096
#define NS_PER_HOUR 3600e9

/* How far the whole process has come. */
struct pace {
    uint64_t time_ns;
    uint64_t allocs;
    uint64_t frees;
};

struct floor {
    uint64_t live;
    struct pace pace; /* at the first allocation of the stretch */
};

/* One usage's floors, each over `stride` of its allocations. */
struct history {
    uint64_t stride;
    guint count;
    struct floor floors[];
};

struct growths {
    GArray *found;
    struct map histories; /* by usage */
    struct pace pace;
};

/* A site's survivors in one space, by the slice of time in which they were allocated. */
struct cohorts {
    struct amount slices[SLICES];
    uint64_t longest_ns; /* younger blocks may yet be freed */
    const struct usage *usage;
    uint64_t late_blocks; /* that usage's survivors from the second half */
};

extern const struct pass growth_pass;

GArray *trace_growths(const struct trace *trace)
{
    return ((struct growths *)trace_pass_state(trace, &growth_pass))->found;
}

static void note_floor(struct growths *growths, const struct usage *usage)
{
    struct history *history = map_get(&growths->histories, (uintptr_t)usage);
    struct floor new = {usage->totals.live.bytes, growths->pace};
    guint count = history ? history->count : 0;
    struct floor *floors;

    if (history && (usage->totals.allocated.blocks - 1) & (history->stride - 1)) {
        history->floors[count - 1].live = MIN(history->floors[count - 1].live, new.live);
        return;
    }
    /* Most stacks allocate once or twice, so the room grows one floor at a time. */
    if (!history || (history->stride == 1 && count < FLOORS_KEPT)) {
        history = g_realloc(history, sizeof(*history) + (count + 1) * sizeof(struct floor));
        history->stride = 1;
        table_put(&growths->histories, (uintptr_t)usage, history);
    }
    floors = history->floors;
    if (count == FLOORS_KEPT) {
        for (count = 0; count < FLOORS_KEPT / 2; count++) {
            const struct floor *pair = &floors[(size_t)2 * count];

            floors[count] = (struct floor){MIN(pair[0].live, pair[1].live), pair[0].pace};
        }
        history->stride *= 2;
    }
    floors[count] = new;
    history->count = count + 1;
}

static void on_event(struct change *change, void *state)
{
    struct growths *growths = state;

    if (change->space->class == CLASS_TENSOR)
        return;
    if (change->allocated) {
        growths->pace.time_ns = change->event->time_ns;
        growths->pace.allocs++;
        note_floor(growths, change->block->usage);
    } else if (change->freed && change->event->reason != REASON_CONTEXT) {
        growths->pace.frees++;
    }
}

static uint64_t first_alloc_ns(const struct trace *trace)
{
    return trace_counts(trace)->first_alloc_ns;
}

/* In a run this short, times say more about the machine's load than about the program. */
static bool is_brief(const struct trace *trace)
{
    return saturating_sub(trace_counts(trace)->last_call_ns, first_alloc_ns(trace)) <
               NS_PER_SECOND &&
           saturating_sub(trace->until_ns, first_alloc_ns(trace)) < 3 * NS_PER_SECOND;
}

/* Loading a model also rises, but it stops early. */
static bool lasts_to_the_end(const struct usage *usage, const struct floor *floors, guint count,
                             const struct pace *end)
{
    const struct trace *trace = usage->space->trace;
    const struct pace *first = &floors[0].pace, *last = &floors[count - 1].pace;
    uint64_t duration = saturating_sub(trace->until_ns, first_alloc_ns(trace));
    uint64_t span = saturating_sub(usage->last_ns, first->time_ns);
    uint64_t to_middle = saturating_sub(floors[count / 2].pace.time_ns, first->time_ns);

    if (is_brief(trace))
        return last->allocs - first->allocs >= end->allocs / 2 &&
               end->allocs - last->allocs <= end->allocs / 5;
    return span >= duration / 4 &&
           saturating_sub(trace->until_ns, usage->last_ns) <= duration / 5 &&
           to_middle >= span / 10;
}

static bool rises_steadily(const struct floor *floors, guint count)
{
    uint64_t gain = saturating_sub(floors[count - 1].live, floors[0].live);
    uint64_t late_gain = saturating_sub(floors[count - 1].live, floors[count * 3 / 4].live);
    guint rises = 0;

    for (guint i = 1; i < count; i++) {
        if (saturating_sub(floors[i - 1].live, floors[i].live) > gain / 10)
            return false;
        rises += floors[i].live > floors[i - 1].live;
    }
    return gain >= LEAST_GROWTH && rises >= (count - 1) * 3 / 4 && late_gain >= gain / 16;
}

static void add_growth(struct trace *trace, struct growth growth, uint64_t bytes, uint64_t ns)
{
    growth.bytes_per_hour = saturating_cast((double)bytes * NS_PER_HOUR / (double)MAX(ns, 1));
    g_array_append_val(trace_growths(trace), growth);
}

static void check_floors(const struct growths *growths, const struct usage *usage)
{
    const struct history *history = map_get(&growths->histories, (uintptr_t)usage);
    const struct pace *end = &growths->pace;
    guint count = history && !usage->has_tensors ? history->count : 0;
    const struct floor *floors;
    struct growth growth;

    if (count < FLOORS_NEEDED)
        return;
    floors = history->floors;
    if (!rises_steadily(floors, count) || !lasts_to_the_end(usage, floors, count, end))
        return;
    growth = (struct growth){
        .usage = usage,
        .first_ns = floors[0].pace.time_ns,
        .last_ns = floors[count - 1].pace.time_ns,
        .bytes = floors[count - 1].live - floors[0].live,
        /* A loop frees something as it goes, and loading does not. */
        .doubtful = is_brief(usage->space->trace) &&
                    floors[count - 1].pace.frees - floors[0].pace.frees < count / 2,
    };
    growth.bytes_per_iteration = growth.bytes / ((count - 1) * history->stride);
    add_growth(usage->space->trace, growth, growth.bytes, growth.last_ns - growth.first_ns);
}

/* The earliest slice from which most of those before `end` have survivors. */
static int steady_start(const struct amount *slices, int end)
{
    int start = end, filled = 0;

    for (int i = end - 1, empty_run = 0; i >= 0 && empty_run <= SLICES / 6; i--) {
        filled += slices[i].blocks > 0;
        empty_run = slices[i].blocks ? 0 : empty_run + 1;
        if (slices[i].blocks && filled * 3 >= end - i)
            start = i;
    }
    return filled >= SURVIVORS_NEEDED ? start : end;
}

static bool check_cohorts(struct trace *trace, const struct cohorts *cohorts, uint64_t slice_ns)
{
    const struct amount *slices = cohorts->slices;
    const struct usage *usage = cohorts->usage;
    int end = SLICES - (int)((cohorts->longest_ns + slice_ns / 2) / slice_ns);
    /* The first slice is partly before the leak began, and is often the start-up. */
    int start = steady_start(slices, end) + 1;
    uint64_t sizes[SLICES], typical, bytes = 0, used = 0, survivors = 0;
    struct growth growth = {usage};
    size_t filled = 0;

    if (end - start < SLICES_NEEDED || !usage)
        return false;
    for (int i = start; i < end; i++)
        if (slices[i].blocks)
            sizes[filled++] = slices[i].bytes;
    qsort(sizes, filled, sizeof(*sizes), rising_numbers);
    typical = filled ? sizes[filled / 2] : 0;
    for (int i = start; i < end; i++) {
        if (slices[i].bytes / 4 <= typical) {
            bytes += slices[i].bytes;
            used++;
        }
    }
    for (int i = start - 1; i < SLICES; i++)
        survivors += slices[i].bytes;
    if (bytes < LEAST_GROWTH)
        return false;
    growth.first_ns = first_alloc_ns(trace) + (uint64_t)(start - 1) * slice_ns;
    growth.last_ns = trace->until_ns;
    growth.bytes = saturating_cast((double)bytes / (double)used * (SLICES - start + 1));
    growth.bytes = MIN(growth.bytes, survivors);
    if (!usage->totals.freed.blocks && usage->totals.allocated.blocks)
        growth.bytes_per_iteration = usage->totals.allocated.bytes / usage->totals.allocated.blocks;
    add_growth(trace, growth, bytes, used * slice_ns);
    return true;
}

static uint64_t site_key(const struct usage *usage)
{
    return (uint64_t)usage->space->index << 32 | usage->stack->site->index;
}

static void sort_survivors(struct trace *trace, struct map *sites, uint64_t slice_ns)
{
    struct map late = {0};
    const struct block *block;

    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));) {
        const struct usage *usage = block->usage;
        struct cohorts *cohorts = map_get(sites, site_key(usage));
        uint64_t slice, late_blocks;

        if (!block->held || usage->has_tensors || usage->space->class == CLASS_TENSOR ||
            block->alloc_ns < first_alloc_ns(trace) ||
            saturating_sub(trace->until_ns, block->alloc_ns) <= usage->longest_ns ||
            usage->longest_ns > slice_ns * SLICES / 4)
            continue;
        if (!cohorts)
            table_put(sites, site_key(usage), cohorts = g_new0(struct cohorts, 1));
        slice = MIN((block->alloc_ns - first_alloc_ns(trace)) / slice_ns, SLICES - 1);
        amount_add(&cohorts->slices[slice], (struct amount){1, block->bytes});
        cohorts->longest_ns = MAX(cohorts->longest_ns, usage->longest_ns);
        if (slice < SLICES / 2)
            continue;
        late_blocks = (uintptr_t)map_get(&late, (uintptr_t)usage) + 1;
        table_put(&late, (uintptr_t)usage, (void *)(uintptr_t)late_blocks);
        if (late_blocks > cohorts->late_blocks) {
            cohorts->late_blocks = late_blocks;
            cohorts->usage = usage;
        }
    }
    map_clear(&late);
}

static void find_growths(struct trace *trace, const struct growths *growths)
{
    uint64_t slice_ns = saturating_sub(trace->until_ns, first_alloc_ns(trace)) / SLICES + 1;
    struct map sites = {0}, explained = {0};
    struct cohorts *cohorts;

    /* Where frees may be missing, everything seems to grow. */
    if (trace->gap_open || first_alloc_ns(trace) == NEVER)
        return;
    if (!is_brief(trace))
        sort_survivors(trace, &sites, slice_ns);
    for (size_t cursor = 0; (cohorts = map_next(&sites, &cursor));)
        if (check_cohorts(trace, cohorts, slice_ns))
            table_put(&explained, site_key(cohorts->usage), cohorts);
    TABLE_EACH (struct space, space, trace->spaces)
        TABLE_EACH (struct usage, usage, space->usages)
            if (!map_get(&explained, site_key(usage)))
                check_floors(growths, usage);
    map_clear(&explained);
    table_free_values(&sites);
}

static bool finish(struct trace *trace, void *state, G_GNUC_UNUSED GError **error)
{
    struct growths *growths = state;

    growths->found = g_array_new(FALSE, FALSE, sizeof(struct growth));
    find_growths(trace, growths);
    table_free_values(&growths->histories);
    return true;
}

static void clear(void *state)
{
    struct growths *growths = state;

    g_clear_pointer(&growths->found, g_array_unref);
    table_free_values(&growths->histories);
}

const struct pass growth_pass = {
    .size = sizeof(struct growths), .event = on_event, .end = finish, .clear = clear};
