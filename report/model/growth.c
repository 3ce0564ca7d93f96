#include "report/model/growth.h"

#include <stdlib.h>

#include "base/clock.h"
#include "report/model/table.h"

#define FLOORS_KEPT 32
#define FLOORS_NEEDED 12
#define SLICES 32
#define SLICES_NEEDED 8
#define SURVIVORS_NEEDED 8
#define LEAST_GROWTH 4096
#define NS_PER_HOUR 3600e9

struct floor {
    uint64_t live;
    struct pace pace; /* at the first allocation of the stretch */
};

/* A site's survivors in one space, by the slice of time in which they were allocated. */
struct cohorts {
    struct amount slices[SLICES];
    uint64_t longest_ns; /* younger blocks may yet be freed */
    const struct usage *usage;
    uint64_t late_blocks; /* that usage's survivors from the second half */
};

void growth_note(struct usage *usage, const struct pace *pace)
{
    struct floor new = {usage->totals.live.bytes, *pace};
    struct floor *floors;

    if (!usage->floors) {
        usage->floors = g_array_new(FALSE, FALSE, sizeof(struct floor));
        usage->floor_stride = 1;
    }
    floors = (struct floor *)(void *)usage->floors->data;
    if ((usage->totals.allocated.blocks - 1) & (usage->floor_stride - 1)) {
        floors[usage->floors->len - 1].live = MIN(floors[usage->floors->len - 1].live, new.live);
        return;
    }
    if (usage->floors->len == FLOORS_KEPT) {
        for (size_t i = 0; i < FLOORS_KEPT / 2; i++)
            floors[i] =
                (struct floor){MIN(floors[2 * i].live, floors[2 * i + 1].live), floors[2 * i].pace};
        g_array_set_size(usage->floors, FLOORS_KEPT / 2);
        usage->floor_stride *= 2;
    }
    g_array_append_val(usage->floors, new);
}

/* In a run this short, times say more about the machine's load than about the program. */
static bool is_brief(const struct trace *trace)
{
    return saturating_sub(trace->last_call_ns, trace->first_alloc_ns) < NS_PER_SECOND &&
           saturating_sub(trace->until_ns, trace->first_alloc_ns) < 3 * NS_PER_SECOND;
}

/* Loading a model also rises, but it stops early; and in a brief run, it frees nothing meanwhile.
 */
static bool lasts_to_the_end(const struct usage *usage, const struct floor *floors, guint count,
                             const struct pace *end)
{
    const struct trace *trace = usage->space->trace;
    const struct pace *first = &floors[0].pace, *last = &floors[count - 1].pace;
    uint64_t duration = saturating_sub(trace->until_ns, trace->first_alloc_ns);
    uint64_t span = saturating_sub(usage->last_ns, first->time_ns);
    uint64_t to_middle = saturating_sub(floors[count / 2].pace.time_ns, first->time_ns);

    if (is_brief(trace))
        return last->allocs - first->allocs >= end->allocs / 2 &&
               end->allocs - last->allocs <= end->allocs / 5 &&
               last->frees - first->frees >= count / 2;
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
    g_array_append_val(trace->growths, growth);
}

static void check_floors(const struct usage *usage, const struct pace *end)
{
    guint count = usage->floors ? usage->floors->len : 0;
    const struct floor *floors;
    struct growth growth;

    if (count < FLOORS_NEEDED)
        return;
    floors = &g_array_index(usage->floors, struct floor, 0);
    if (!rises_steadily(floors, count) || !lasts_to_the_end(usage, floors, count, end))
        return;
    growth = (struct growth){
        .usage = usage,
        .first_ns = floors[0].pace.time_ns,
        .last_ns = floors[count - 1].pace.time_ns,
        .bytes = floors[count - 1].live - floors[0].live,
    };
    growth.bytes_per_iteration = growth.bytes / ((count - 1) * usage->floor_stride);
    add_growth(usage->space->trace, growth, growth.bytes, growth.last_ns - growth.first_ns);
}

static int compare_sizes(const void *a, const void *b)
{
    return falling(*(const uint64_t *)b, *(const uint64_t *)a);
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
    qsort(sizes, filled, sizeof(*sizes), compare_sizes);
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
    growth.first_ns = trace->first_alloc_ns + (uint64_t)(start - 1) * slice_ns;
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

        if (!block->held || block->alloc_ns < trace->first_alloc_ns ||
            saturating_sub(trace->until_ns, block->alloc_ns) <= usage->longest_ns ||
            usage->longest_ns > slice_ns * SLICES / 4)
            continue;
        if (!cohorts)
            table_put(sites, site_key(usage), cohorts = g_new0(struct cohorts, 1));
        slice = MIN((block->alloc_ns - trace->first_alloc_ns) / slice_ns, SLICES - 1);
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

void growth_find(struct trace *trace, const struct pace *end)
{
    uint64_t slice_ns = saturating_sub(trace->until_ns, trace->first_alloc_ns) / SLICES + 1;
    struct map sites = {0}, explained = {0};
    struct cohorts *cohorts;

    /* Where frees may be missing, everything seems to grow. */
    if (trace->gap_open || trace->first_alloc_ns == NEVER)
        return;
    if (!is_brief(trace))
        sort_survivors(trace, &sites, slice_ns);
    for (size_t cursor = 0; (cohorts = map_next(&sites, &cursor));)
        if (check_cohorts(trace, cohorts, slice_ns))
            table_put(&explained, site_key(cohorts->usage), cohorts);
    TABLE_EACH (struct space, space, trace->spaces)
        TABLE_EACH (struct usage, usage, space->usages)
            if (!map_get(&explained, site_key(usage)))
                check_floors(usage, end);
    map_clear(&explained);
    table_free_values(&sites);
}
