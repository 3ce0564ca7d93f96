/* Whether one stack's tensors stay too long, and why. */
#include "report/model/retention.h"
#include "report/model/stages.h"
#include "report/model/table.h"

#define LEAST_STEPS 3
#define LEAST_EXTENSION (4 << 20)
#define STEADY_PART 3
/* A few graphs go unused in any training, as when a step is skipped for a bad loss. */
#define LEAST_UNUSED_SHARE 10
#define LEAST_UNUSED_GRAPHS 3

static int compare_births(const void *a, const void *b)
{
    return falling(((const struct life *)b)->born, ((const struct life *)a)->born);
}

/* The survivors that the loop made and that were alive at its end, the oldest first. `longest`
 * becomes the age of any that the stack did let go before then. */
static GArray *list_kept(const struct lives *lives, const struct steps *steps, uint64_t *longest)
{
    GArray *kept = g_array_new(FALSE, FALSE, sizeof(struct life));
    uint64_t start = steps->edges[0].id, end = steps->edges[steps->count].id;

    *longest = lives->longest;
    for (guint i = 0; i < lives->survivors->len; i++) {
        const struct life *life = &g_array_index(lives->survivors, struct life, i);

        if (life->died < end || life->by_backward)
            *longest = MAX(*longest, life->died - life->born);
        else if (life->born >= start)
            g_array_append_val(kept, *life);
    }
    g_array_sort(kept, compare_births);
    return kept;
}

/* A window of the latest results, or a list that each epoch empties, also holds tensors from many
 * steps. Growth needs some that are far older than any that the stack ever let go, from several
 * steps, and at about the same pace up to the loop's end. */
static struct retained judge_growth(const struct lives *lives, const struct steps *steps)
{
    uint64_t end = steps->edges[steps->count].id, longest, gain = 0;
    g_autoptr(GArray) kept = list_kept(lives, steps, &longest);
    struct retained found = {lives, RETAINED_TENSORS, steps};
    uint32_t times = 0, old_times = 0, last_old = 0;

    for (guint i = 0; i < kept->len; i++) {
        const struct life *life = &g_array_index(kept, struct life, i);

        amount_add(&found.amount, (struct amount){1, life->bytes});
        found.by_graph |= life->by_graph;
        found.freed |= life->died != NEVER;
        if (life->born >= end)
            continue;
        uint32_t step = (uint32_t)steps_find(steps, life->born);
        if (!times || step != found.last_step) {
            found.first_step = times++ ? found.first_step : step;
            found.last_step = step;
            if (end - life->born > longest) {
                old_times++;
                last_old = step;
            }
        }
        gain += times > 1 ? life->bytes : 0;
    }
    if (times < LEAST_STEPS || old_times < 2 ||
        (end - g_array_index(kept, struct life, 0).born) / 2 < longest)
        return (struct retained){lives};

    found.interval = (last_old - found.first_step + old_times - 2) / (old_times - 1);
    if (last_old + 2 * (int64_t)found.interval < steps_find(steps, end - 1 - MIN(longest, end - 1)))
        return (struct retained){lives};
    found.bytes_per_step = gain / (found.last_step - found.first_step);
    return found;
}

/* Only a concatenation outside the model counts: inside, it is a cache of keys and values, and the
 * tensors of other lines grow with their input. */
static struct retained judge_extension(const struct lives *lives, const struct steps *steps)
{
    const struct stack_traits *traits = usage_traits(lives->usage);
    uint64_t gain = saturating_sub(lives->last_bytes, lives->first_bytes), longest;
    uint64_t count = lives->usage->totals.allocated.blocks;

    if (!traits->concatenates || traits->stage != STAGE_NONE || lives->usage->stack->site->inner ||
        !lives->ever_larger || count <= LEAST_STEPS || gain < LEAST_EXTENSION ||
        lives->last_bytes / 2 < lives->first_bytes)
        return (struct retained){lives};
    g_autoptr(GArray) kept = list_kept(lives, steps, &longest);
    if (!kept->len)
        return (struct retained){lives};

    int64_t first = MAX(steps_find(steps, lives->first_id), 0);
    int64_t last = steps_find(steps, g_array_index(kept, struct life, kept->len - 1).born);
    /* A batch from a buffer that is still filling gets longer too, but then stays as it is. */
    int64_t steady = last - steps_find(steps, lives->largest_id);
    if (last <= first || last >= steps->count || steady > (last - first) / STEADY_PART)
        return (struct retained){lives};
    return (struct retained){lives,
                             RETAINED_EXTENDED,
                             steps,
                             .amount = {1, lives->last_bytes},
                             .bytes_per_step = gain / (uint64_t)(last - first),
                             .first_step = (uint32_t)first,
                             .last_step = (uint32_t)last};
}

static struct retained judge_in_loop(const struct lives *lives, const struct steps *steps)
{
    /* A loop that leads up to a backward pass, as over the items of a sequence, must keep its
     * graph. */
    if (!steps->count || (steps->source == STEPS_REPEATED && lives->grad_mode && lives->backwarded))
        return (struct retained){lives};
    struct retained found = judge_growth(lives, steps);

    return found.cause ? found : judge_extension(lives, steps);
}

/* A model that is dropped and collected in one go is no fault; garbage from several steps is. */
static bool piles_up_for_collector(const struct deaths *cycles, const struct steps *steps)
{
    if (!cycles->count || !steps->count)
        return false;
    int64_t oldest = steps_find(steps, cycles->largest.oldest);
    int64_t newest = steps_find(steps, cycles->largest.newest);

    return oldest >= 0 && newest > oldest && cycles->count >= LEAST_STEPS &&
           cycles->first_id < steps->edges[steps->count].id;
}

static bool builds_unused_graphs(const struct lives *lives)
{
    const struct deaths *graphs = &lives->graphs;

    return graphs->count &&
           (!lives->backwarded || (graphs->bursts >= LEAST_UNUSED_GRAPHS &&
                                   graphs->count >= lives->backwarded / LEAST_UNUSED_SHARE));
}

struct retained retention_judge(const struct trace *trace, const struct lives *lives)
{
    struct retained found = {lives};

    if (usage_traits(lives->usage)->builds_model || !lives->usage->stack->depth)
        return found;
    found = judge_in_loop(lives, trace_steps(trace));
    if (!found.cause)
        found = judge_in_loop(lives, trace_later_steps(trace));
    if (found.cause == RETAINED_TENSORS && lives->cycles.count >= LEAST_STEPS)
        found.cause = RETAINED_CYCLE;
    if (found.cause)
        return found;
    if (piles_up_for_collector(&lives->cycles, trace_steps(trace)) ||
        piles_up_for_collector(&lives->cycles, trace_later_steps(trace)))
        return (struct retained){lives, RETAINED_CYCLE, .amount = lives->cycles.largest.amount};
    if (builds_unused_graphs(lives))
        return (struct retained){lives, RETAINED_UNUSED_GRAPH,
                                 .amount = lives->graphs.largest.amount};
    return found;
}
