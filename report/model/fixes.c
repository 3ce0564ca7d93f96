#include "report/model/fixes.h"

#include "report/model/curve.h"
#include "report/model/stages.h"
#include "report/model/table.h"

struct finder {
    const struct plan *plan;
    struct trace *trace;
    GPtrArray *fixes;
    GHashTable *by_lines;
    uint64_t cut; /* the place where the run was cut short, or NEVER */
};

static const struct site *site_of(const struct stack *stack)
{
    return stack ? stack->site : NULL;
}

static guint hash_lines(gconstpointer data)
{
    const struct fix *fix = data;

    return ((g_direct_hash(fix->usage->stack->site) * 31 + g_direct_hash(site_of(fix->before))) *
                31 +
            g_direct_hash(site_of(fix->after))) *
               31 +
           fix->kind;
}

static gboolean same_lines(gconstpointer left, gconstpointer right)
{
    const struct fix *a = left, *b = right;

    return a->kind == b->kind && a->usage->stack->site == b->usage->stack->site &&
           site_of(a->before) == site_of(b->before) && site_of(a->after) == site_of(b->after);
}

static void fix_free(void *data)
{
    struct fix *fix = data;

    g_array_unref(fix->stretches);
    g_clear_pointer(&fix->lesser, g_array_unref);
    g_free(fix);
}

/* The block need not be on the device from place `from` until place `to`. */
static struct fix *add(struct finder *finder, enum fix_kind kind,
                       const struct block_history *history, const struct use *before,
                       const struct use *after, uint64_t from, uint64_t to)
{
    struct fix key = {.kind = kind,
                      .plan = finder->plan,
                      .usage = history->usage,
                      .before = before ? uses_stack(finder->trace, *before) : NULL,
                      .after = after ? uses_stack(finder->trace, *after) : NULL,
                      .first_ns = place_ns(from)};
    struct fix *fix = g_hash_table_lookup(finder->by_lines, &key);

    if (!fix) {
        fix = g_memdup2(&key, sizeof(key));
        fix->stretches = g_array_new(false, false, sizeof(struct stretch));
        g_hash_table_add(finder->by_lines, fix);
        g_ptr_array_add(finder->fixes, fix);
    }
    if (from < to)
        g_array_append_val(fix->stretches, ((struct stretch){from, to, history->bytes}));
    if (fix->latest_block != history->id) {
        fix->latest_block = history->id;
        fix->blocks++;
        fix->bytes += history->bytes;
    }
    if (history->bytes > fix->largest) {
        fix->largest = history->bytes;
        fix->usage = history->usage;
    }
    fix->provisional |= !after && history->end > finder->cut;
    return fix;
}

/* The allocation and the first write both move. Moving only the allocation is kept in reserve. */
static void add_early_filling(struct finder *finder, const struct block_history *history,
                              uint64_t needed)
{
    struct fix *fix = add(finder, FIX_EARLY_ALLOC, history, &history->first, &history->second,
                          history->start, needed);

    if (!fix->lesser)
        fix->lesser = g_array_new(false, false, sizeof(struct stretch));
    g_array_append_val(fix->lesser,
                       ((struct stretch){history->start, history->first.place, history->bytes}));
}

static bool is_at(struct finder *finder, struct use use, const struct site *site)
{
    return uses_stack(finder->trace, use)->site == site;
}

/* Whether the block was used at the site, and again after a gap. The trace keeps only a few gaps,
 * so a "no" proves nothing. */
static bool is_left_at(struct finder *finder, const struct block_history *history,
                       const struct site *site)
{
    for (guint i = 0; history->gaps && i < history->gaps->len; i++)
        if (is_at(finder, g_array_index(history->gaps, struct use_gap, i).from, site))
            return true;
    return false;
}

/* A line that makes a tensor and comes back to it keeps it for itself, as an optimizer's step does.
 * The program cannot free or move it there without breaking the next turn. */
static void note_state(struct finder *finder, struct fix *fix, const struct block_history *history)
{
    const struct site *site = history->usage->stack->site;

    fix->is_state |= finder->plan->space->class == CLASS_TENSOR && fix->before->site == site &&
                     (!fix->after || fix->after->site == site) && is_left_at(finder, history, site);
}

static enum stage stage_at(const struct finder *finder, uint32_t stack)
{
    return finder->plan->space->class == CLASS_TENSOR ? trace_traits(finder->trace, stack)->stage
                                                      : STAGE_NONE;
}

/* A script has no line inside a backward pass or an optimizer's step at which to change things. */
static bool framework_makes(const struct finder *finder, const struct block_history *history)
{
    enum stage stage = stage_at(finder, history->usage->stack->id);

    return stage == STAGE_BACKWARD || stage == STAGE_OPTIMIZER;
}

/* An optimizer also frees gradients, but at a call of zero_grad() that the script can move. */
static bool framework_frees(const struct finder *finder, const struct block_history *history)
{
    enum stage stage = history->end == NEVER ? STAGE_NONE : stage_at(finder, history->free_stack);

    return stage == STAGE_BACKWARD ||
           (stage == STAGE_OPTIMIZER && stage_at(finder, history->usage->stack->id) == stage);
}

static void add_late_free(struct finder *finder, const struct block_history *history)
{
    struct fix *fix = add(finder, FIX_LATE_FREE, history, &history->last, NULL,
                          history->last.place + 1, history->end);
    const struct site *site = fix->before->site;

    fix->repeats |=
        is_left_at(finder, history, site) ||
        (history->first.place < history->last.place && is_at(finder, history->first, site));
    note_state(finder, fix, history);
}

/* Returns the place from which the block is needed once these fixes are made. */
static uint64_t add_later_start(struct finder *finder, const struct block_history *history)
{
    const struct dead_write *dead = history->dead;
    bool starts_dead = dead && dead->write.place <= history->first.place;
    /* If its first write is dropped or put off, the block is not needed until its second use. */
    bool can_wait = starts_dead || history->starts_filled;
    uint64_t needed =
        can_wait ? MIN(history->second.place, history->last.place) : history->first.place;

    if (dead) {
        struct fix *fix = add(finder, FIX_DEAD_WRITE, history, &dead->write,
                              starts_dead ? &history->second : NULL,
                              starts_dead ? history->start : dead->write.place,
                              starts_dead ? needed : dead->write.place);

        fix->written += dead->bytes;
        fix->overwrite = uses_stack(finder->trace, dead->overwrite);
        fix->provisional = false;
    }
    if (!can_wait)
        add(finder, FIX_EARLY_ALLOC, history, NULL, &history->first, history->start, needed);
    else if (!starts_dead)
        add_early_filling(finder, history, needed);
    return needed;
}

static void add_gaps(struct finder *finder, const struct block_history *history, uint64_t needed)
{
    for (guint i = 0; history->gaps && i < history->gaps->len; i++) {
        const struct use_gap *gap = &g_array_index(history->gaps, struct use_gap, i);

        if (gap->from.place < needed || gap->to.place > history->last.place)
            continue;
        struct fix *fix = add(finder, FIX_IDLE, history, &gap->from, &gap->to, gap->from.place + 1,
                              gap->to.place);

        fix->spans_allocation |= !gap->quiet;
        fix->waits_for_backward |=
            stage_at(finder, gap->to.stack) == STAGE_BACKWARD && framework_frees(finder, history);
        note_state(finder, fix, history);
    }
}

static void add_used(struct finder *finder, const struct block_history *history)
{
    if (!framework_makes(finder, history))
        add_gaps(finder, history, add_later_start(finder, history));
    if (!framework_frees(finder, history))
        add_late_free(finder, history);
}

/* A program that fails frees its blocks on the way out, whether or not it had finished with them.
 * If it is not known when it failed, that is taken to be at its last allocation. */
static uint64_t place_of_cut(const struct plan *plan, const struct uses *uses)
{
    if (!uses->cut_short || !uses->histories->len)
        return NEVER;
    return plan->failure
               ? plan->failure->time_ns * PLACES_PER_NS
               : g_array_index(uses->histories, struct block_history, uses->histories->len - 1)
                     .start;
}

GPtrArray *fixes_find(const struct plan *plan)
{
    const struct uses *uses = trace_uses(plan->space->trace);
    g_autoptr(GHashTable) by_lines = g_hash_table_new(hash_lines, same_lines);
    g_autoptr(GHashTable) blocks_of_line = g_hash_table_new(NULL, NULL);
    struct finder finder = {plan, plan->space->trace, g_ptr_array_new_with_free_func(fix_free),
                            by_lines, place_of_cut(plan, uses)};

    for (guint i = 0; i < uses->histories->len; i++) {
        const struct block_history *history =
            &g_array_index(uses->histories, struct block_history, i);
        struct site *site = history->usage->stack->site;

        if (history->usage->space != plan->space)
            continue;
        gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(blocks_of_line, site));
        g_hash_table_insert(blocks_of_line, site, GSIZE_TO_POINTER(count + 1));
        if (history->knowledge == KNOWN_UNUSED && !framework_makes(&finder, history))
            add(&finder, FIX_UNUSED, history, NULL, NULL, history->start, history->end);
        else if (history->knowledge == KNOWN_USED)
            add_used(&finder, history);
    }
    TABLE_EACH (struct fix, fix, finder.fixes)
        fix->blocks_of_line =
            GPOINTER_TO_SIZE(g_hash_table_lookup(blocks_of_line, fix->usage->stack->site));
    return finder.fixes;
}
