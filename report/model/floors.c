#include "report/model/floors.h"

#include "base/clock.h"
#include "report/model/table.h"

#define HALF 4              /* of the periods that are compared */
#define KEPT (2 * HALF + 1) /* with the present one */
#define PER_DOUBLING 8      /* periods, until they are as long as they get */
#define SHORTEST_SHIFT 16   /* 66 us */
#define LONGEST_SHIFT 36    /* 69 s */

struct history {
    uint64_t period; /* the present one */
    uint64_t live;
    uint64_t floors[KEPT]; /* by period, in a ring */
};

static uint64_t period_at(uint64_t time_ns)
{
    int top = time_ns ? 63 - __builtin_clzll(time_ns) : 0;
    int shift = CLAMP(top - __builtin_ctz(PER_DOUBLING), SHORTEST_SHIFT, LONGEST_SHIFT);

    return (uint64_t)(shift - SHORTEST_SHIFT) * PER_DOUBLING + (time_ns >> shift);
}

static uint64_t start_of(uint64_t period)
{
    uint64_t doublings =
        MIN(saturating_sub(period / PER_DOUBLING, 1), LONGEST_SHIFT - SHORTEST_SHIFT);

    return (period - doublings * PER_DOUBLING) << (SHORTEST_SHIFT + doublings);
}

/* Through periods without an event, it held what it holds now. */
static void advance(struct history *history, uint64_t period)
{
    history->period = MAX(history->period, saturating_sub(period, KEPT));
    while (history->period < period)
        history->floors[++history->period % KEPT] = history->live;
}

void floors_note(struct floors *floors, const struct change *change)
{
    if (!change->allocated && !change->freed)
        return;

    const struct usage *usage = change->block->usage;
    struct history *history = map_get(&floors->of_usage, (uintptr_t)usage);
    if (!history)
        table_put(&floors->of_usage, (uintptr_t)usage, history = g_new0(struct history, 1));
    advance(history, period_at(change->event->time_ns));
    history->live = usage->totals.live.bytes;

    uint64_t *floor = &history->floors[history->period % KEPT];
    *floor = MIN(*floor, history->live);
}

static uint64_t lowest_from(const struct history *history, uint64_t first)
{
    uint64_t lowest = UINT64_MAX;

    for (uint64_t period = first; period < first + HALF; period++)
        lowest = MIN(lowest, history->floors[period % KEPT]);
    return lowest;
}

double floors_growth(struct floors *floors, const struct usage *usage, uint64_t now_ns,
                     uint64_t folded_ns)
{
    struct history *history = map_get(&floors->of_usage, (uintptr_t)usage);
    const struct totals *totals = &usage->totals;

    if (!history)
        return 0;
    advance(history, period_at(now_ns));
    if (history->period < KEPT)
        return 0;

    uint64_t middle = history->period - HALF, first = middle - HALF;
    uint64_t span_ns = start_of(middle) - start_of(first);
    /* Long-lived blocks that replaced others, which have been folded away, would look like growth.
     */
    if (start_of(first) <= folded_ns && totals->freed.blocks &&
        totals->lifetime_ns / totals->freed.blocks > span_ns / HALF)
        return 0;
    return (double)saturating_sub(lowest_from(history, middle), lowest_from(history, first)) *
           NS_PER_SECOND / (double)span_ns;
}

void floors_clear(struct floors *floors)
{
    table_free_values(&floors->of_usage);
}
