#include "report/model/autopsy.h"

#include "report/model/table.h"
#include "report/model/text.h"

#define AUTOPSIES_KEPT 16
#define HOLDERS_KEPT 10

/* Every context costs some memory, and every block some rounding. Neither is to blame until it is
 * more than this part of the device. */
#define OTHERS_PART 10
#define ROUNDING_PART 50

struct share {
    struct holder holder;
    uint64_t largest;
};

static void add_share(struct map *shares, const struct stack *stack, struct amount amount,
                      bool locked)
{
    uint64_t key = (uint64_t)stack->site->index << 1 | locked;
    struct share *share = map_get(shares, key);

    if (!share)
        table_put(shares, key, share = g_new0(struct share, 1));
    if (amount.bytes >= share->largest) {
        share->largest = amount.bytes;
        share->holder.stack = stack;
    }
    share->holder.locked = locked;
    amount_add(&share->holder.amount, amount);
}

static int compare_holders(gconstpointer left, gconstpointer right)
{
    const struct holder *a = left, *b = right;

    return falling(a->amount.bytes, b->amount.bytes);
}

static GArray *find_holders(const struct space *space)
{
    GArray *holders = g_array_new(FALSE, FALSE, sizeof(struct holder));
    struct map shares = {0};
    const struct share *share;
    const struct block *block;

    TABLE_EACH (struct usage, usage, space->usages)
        if (usage->totals.live.blocks)
            add_share(&shares, usage->stack, usage->totals.live, false);
    for (size_t cursor = 0; (block = map_next(&space->trace->blocks, &cursor));)
        if (!block->held && block->lock && block->usage->space == space)
            add_share(&shares, block->lock->stack, (struct amount){1, block->bytes}, true);
    for (size_t cursor = 0; (share = map_next(&shares, &cursor));)
        g_array_append_val(holders, share->holder);
    table_free_values(&shares);
    g_array_sort(holders, compare_holders);
    return g_array_set_size(holders, MIN(holders->len, HOLDERS_KEPT));
}

static enum oom_cause find_cause(const struct autopsy *autopsy)
{
    const struct levels *levels = &autopsy->levels;
    uint64_t shortfall = saturating_sub(autopsy->request, autopsy->free);
    uint64_t unusable = levels->rounding + levels->cached;

    if (!autopsy->capacity)
        return levels->locked >= autopsy->request ? OOM_LOCKS : OOM_LIVE_DATA;
    if (autopsy->request > autopsy->capacity)
        return OOM_TOO_LARGE;
    if (!shortfall)
        return OOM_FRAGMENTATION;
    if (levels->locked >= shortfall)
        return OOM_LOCKS;
    if (levels->besides >= shortfall && levels->besides > autopsy->capacity / OTHERS_PART)
        return OOM_OTHER_PROCESS;
    if (unusable >= shortfall && unusable > autopsy->capacity / ROUNDING_PART)
        return OOM_FRAGMENTATION;
    return OOM_LIVE_DATA;
}

void autopsy_perform(struct space *space, const struct event *event, uint64_t recovered,
                     const struct phase *phase)
{
    struct trace *trace = space->trace;
    const struct stack *stack = trace_stack(trace, event->stack);
    struct autopsy *autopsy;

    trace->failures++;
    TABLE_EACH (struct autopsy, earlier, trace->autopsies) {
        if (earlier->space == space && earlier->stack == stack) {
            earlier->failures++;
            return;
        }
    }
    if (trace->autopsies->len == AUTOPSIES_KEPT)
        return;
    autopsy = g_new(struct autopsy, 1);
    *autopsy = (struct autopsy){
        .space = space,
        .stack = stack,
        .phase = phase,
        .time_ns = event->time_ns,
        .failures = 1,
        .request = event->bytes,
        .recovered = recovered,
        .levels = space->now,
        .holders = find_holders(space),
    };
    if (space->class == CLASS_DEVICE && event->ref) {
        autopsy->capacity = event->ref;
        autopsy->free = event->detail;
        autopsy->levels.besides = saturating_sub(event->ref, event->detail + space->now.reserved);
    }
    autopsy->cause = find_cause(autopsy);
    g_ptr_array_add(trace->autopsies, autopsy);
}

void autopsy_free(void *autopsy)
{
    g_array_unref(((struct autopsy *)autopsy)->holders);
    g_free(autopsy);
}

const char *oom_cause_name(enum oom_cause cause)
{
    static const char *const names[] = {
        [OOM_LIVE_DATA] = "live_data",         [OOM_LOCKS] = "locks",
        [OOM_FRAGMENTATION] = "fragmentation", [OOM_OTHER_PROCESS] = "other_process",
        [OOM_TOO_LARGE] = "too_large",
    };

    return names[cause];
}

static void name_holder(GString *text, const struct autopsy *autopsy, bool locked)
{
    uint64_t whole = locked ? autopsy->levels.locked : autopsy->levels.live;

    for (guint i = 0; i < autopsy->holders->len; i++) {
        const struct holder *holder = &g_array_index(autopsy->holders, struct holder, i);

        if (holder->locked == locked) {
            g_string_append_printf(
                text, ", %s of it %s %s",
                holder->amount.bytes == whole ? "all" : text_bytes(holder->amount.bytes).s,
                locked ? "locked by" : "from", holder->stack->site->label);
            return;
        }
    }
}

char *autopsy_explain(const struct autopsy *autopsy)
{
    const struct levels *levels = &autopsy->levels;
    GString *text = g_string_new(NULL);

    switch (autopsy->cause) {
    case OOM_TOO_LARGE:
        g_string_printf(text, "The request is larger than the whole device, which has %s",
                        text_bytes(autopsy->capacity).s);
        break;
    case OOM_LOCKS:
        g_string_printf(text, "The cause is locks: %s stayed locked after its owner let go",
                        text_bytes(levels->locked).s);
        name_holder(text, autopsy, true);
        break;
    case OOM_OTHER_PROCESS:
        g_string_printf(text,
                        "The likely cause is another process: %s of the device's %s was in use "
                        "outside this one's allocations",
                        text_bytes(levels->besides).s, text_bytes(autopsy->capacity).s);
        break;
    case OOM_FRAGMENTATION:
        g_string_printf(text,
                        "The cause is fragmentation: %s was free and %s more held no data, but not "
                        "in a piece that the driver could hand out",
                        text_bytes(autopsy->free).s,
                        text_bytes(levels->rounding + levels->cached).s);
        break;
    case OOM_LIVE_DATA:
        g_string_printf(text, "The cause is live data: the program held %s",
                        text_bytes(levels->live).s);
        name_holder(text, autopsy, false);
        break;
    }
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}
