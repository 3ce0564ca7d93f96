#include "report/model/plan.h"

#include "report/model/curve.h"
#include "report/model/fixes.h"
#include "report/model/table.h"

#define MOST_STEPS 12
#define MOST_TRIED 40 /* steps, before those that turn out not to be needed are dropped */
#define RIVALS 8      /* the fixes that are tried in full for one step */

/* A step must be worth this much, and this part of the peak. Moving a block to the host and back is
 * more work, for the programmer and the machine, so it must be worth more. */
#define LEAST_BYTES (64 << 10)
#define LEAST_PART 100
#define LEAST_PART_IDLE 10

static uint64_t least_worth(const struct plan *plan, enum fix_kind kind)
{
    return MAX(LEAST_BYTES, plan->peak / (kind == FIX_IDLE ? LEAST_PART_IDLE : LEAST_PART));
}

struct rival {
    struct fix *fix;
    uint64_t at_summit; /* which is the most that it can save */
};

static int most_at_summit(gconstpointer left, gconstpointer right)
{
    const struct rival *a = left, *b = right;
    int order = falling(a->at_summit, b->at_summit);

    return order ? order : (int)a->fix->kind - (int)b->fix->kind;
}

static uint64_t peak_with(struct curve *curve, const struct fix *fix, int sign)
{
    curve_add(curve, fix->stretches, sign);
    uint64_t peak = curve_summit(curve).bytes;
    curve_add(curve, fix->stretches, -sign);
    return peak;
}

static void note_summit(struct fix *fix, const struct curve *curve, struct summit summit)
{
    fix->summit_ns = place_ns(curve->places[summit.index]);
    for (guint i = 0; i < fix->stretches->len; i++) {
        const struct stretch *stretch = &g_array_index(fix->stretches, struct stretch, i);

        fix->blocks_at_summit += stretch->first <= summit.index && summit.index < stretch->end;
    }
}

/* The fix that lowers the peak most. Where the peak comes back elsewhere none may, and then it is
 * the one that takes most off its first occurrence. NULL if none takes enough off that. */
static struct fix *best_fix(const struct plan *plan, struct curve *curve, bool idle)
{
    g_autoptr(GArray) rivals = g_array_new(false, false, sizeof(struct rival));
    struct summit summit = curve_summit(curve);
    struct fix *best = NULL;
    uint64_t most = 0;
    bool moved = false;

    /* Blocks that merely take turns in a run of kernels are no fault. They are worth moving to the
     * host only around an allocation, which an earlier step may have put there. */
    TABLE_EACH (struct fix, step, plan->steps)
        moved |= step->kind == FIX_EARLY_ALLOC;
    TABLE_EACH (struct fix, fix, plan->fixes) {
        struct rival rival = {fix, 0};

        if (!fix->step && !fix->is_state && (fix->kind == FIX_IDLE) == idle &&
            (!idle || moved || fix->spans_allocation) &&
            (rival.at_summit = stretches_at(fix->stretches, summit.index)) >=
                least_worth(plan, fix->kind))
            g_array_append_val(rivals, rival);
    }
    g_array_sort(rivals, most_at_summit);
    for (guint i = 0; i < MIN(rivals->len, RIVALS); i++) {
        const struct rival *rival = &g_array_index(rivals, struct rival, i);

        if (best && rival->at_summit <= most)
            break;
        uint64_t saves = summit.bytes - peak_with(curve, rival->fix, -1);
        if (!best || saves > most) {
            best = rival->fix;
            most = saves;
        }
    }
    if (best)
        note_summit(best, curve, summit);
    return best;
}

static void drop_step(struct plan *plan, struct curve *curve, guint index)
{
    struct fix *fix = g_ptr_array_steal_index(plan->steps, index);

    curve_add(curve, fix->stretches, 1);
    fix->step = 0;
}

/* Drops the steps without which the final peak would be much the same, the last first. */
static void drop_needless(struct plan *plan, struct curve *curve)
{
    for (guint i = plan->steps->len; i--;) {
        const struct fix *fix = plan->steps->pdata[i];
        uint64_t peak = curve_summit(curve).bytes, without = peak_with(curve, fix, 1);
        bool makes_it_fit = plan->failure && peak <= plan->room && without > plan->room;

        if (without - peak < least_worth(plan, fix->kind) && !makes_it_fit)
            drop_step(plan, curve, i);
    }
}

/* Has an early allocation leave its first write where it is, if the final peak stays the same. */
static void simplify(struct fix *step, struct curve *curve)
{
    uint64_t peak = curve_summit(curve).bytes;

    curve_add(curve, step->stretches, 1);
    curve_add(curve, step->lesser, -1);
    if (curve_summit(curve).bytes > peak) {
        curve_add(curve, step->lesser, 1);
        curve_add(curve, step->stretches, -1);
        return;
    }
    g_array_unref(step->stretches);
    step->stretches = g_steal_pointer(&step->lesser);
    step->after = g_steal_pointer(&step->before);
}

/* Leaves the curve as it found it. */
static void choose_steps(struct plan *plan, struct curve *curve)
{
    struct fix *fix;

    while (plan->steps->len < MOST_TRIED &&
           ((fix = best_fix(plan, curve, false)) || (fix = best_fix(plan, curve, true)))) {
        curve_add(curve, fix->stretches, -1);
        g_ptr_array_add(plan->steps, fix);
        fix->step = plan->steps->len;
    }
    drop_needless(plan, curve);
    if (plan->steps->len > MOST_STEPS) {
        while (plan->steps->len > MOST_STEPS)
            drop_step(plan, curve, plan->steps->len - 1);
        drop_needless(plan, curve);
    }
    TABLE_EACH (struct fix, step, plan->steps)
        if (step->lesser)
            simplify(step, curve);
    TABLE_EACH (struct fix, step, plan->steps)
        curve_add(curve, step->stretches, 1);
}

static void weigh_steps(struct plan *plan, struct curve *curve)
{
    unsigned number = 0;

    plan->peak_after = plan->peak;
    TABLE_EACH (struct fix, step, plan->steps) {
        curve_add(curve, step->stretches, -1);
        step->step = ++number;
        step->peak_after = curve_summit(curve).bytes;
        step->saves = plan->peak_after - step->peak_after;
        plan->peak_after = step->peak_after;
    }
    TABLE_EACH (struct fix, step, plan->steps)
        step->worth = peak_with(curve, step, 1) - plan->peak_after;
    TABLE_EACH (struct fix, fix, plan->fixes)
        if (!fix->step && fix->written && fix->written >= least_worth(plan, fix->kind))
            g_ptr_array_add(plan->writes, fix);
}

static void trace_achievable(struct plan *plan, const struct curve *curve)
{
    uint64_t level = 0;

    for (uint32_t i = 0; i < curve->count && curve->places[i] != NEVER; i++) {
        if (!curve->changes[i])
            continue;
        level += curve->changes[i];
        plan->achievable = MAX(plan->achievable, level);
        g_array_append_val(plan->curve, ((struct plan_point){place_ns(curve->places[i]), level}));
    }
}

static void count_unjudged(struct plan *plan, const struct uses *uses, uint64_t place)
{
    for (guint i = 0; i < uses->histories->len; i++) {
        const struct block_history *history =
            &g_array_index(uses->histories, struct block_history, i);

        if (history->usage->space == plan->space && history->start <= place &&
            place < history->end && knowledge_text(history->knowledge))
            plan->unjudged[history->knowledge] += history->bytes;
    }
}

static GArray *stretches_new(void)
{
    return g_array_new(false, false, sizeof(struct stretch));
}

/* The request that ended the program counts as held for an instant, so that the plan aims at it. */
static void add_failure(struct plan *plan, GArray *refused)
{
    const struct autopsy *failure = trace_uses(plan->space->trace)->failure;

    if (!failure || plan->space != (failure->of_tensor ? failure->space->tensors : failure->space))
        return;
    uint64_t place = failure->time_ns * PLACES_PER_NS + 1;
    plan->failure = failure;
    plan->room =
        (failure->of_tensor ? failure->levels.tensors : failure->levels.live) + failure->free;
    g_array_append_val(refused, ((struct stretch){place, place + 1, failure->request}));
}

static struct plan *plan_new(const struct space *space, const struct uses *uses)
{
    struct plan *plan = g_new0(struct plan, 1);
    g_autoptr(GArray) held = stretches_new(), needed = stretches_new(), refused = stretches_new();
    g_autoptr(GPtrArray) all = g_ptr_array_new();

    plan->space = space;
    plan->steps = g_ptr_array_new();
    plan->writes = g_ptr_array_new();
    plan->curve = g_array_new(false, false, sizeof(struct plan_point));
    for (guint i = 0; i < uses->histories->len; i++) {
        const struct block_history *history =
            &g_array_index(uses->histories, struct block_history, i);
        struct stretch whole = {history->start, history->end, history->bytes};
        struct stretch used = {history->first.place, history->last.place + 1, history->bytes};

        if (history->usage->space != space)
            continue;
        g_array_append_val(held, whole);
        if (history->knowledge != KNOWN_UNUSED)
            g_array_append_vals(needed, history->knowledge == KNOWN_USED ? &used : &whole, 1);
    }
    add_failure(plan, refused);
    plan->fixes = fixes_find(plan);
    g_ptr_array_add(all, held);
    g_ptr_array_add(all, needed);
    g_ptr_array_add(all, refused);
    TABLE_EACH (struct fix, fix, plan->fixes) {
        g_ptr_array_add(all, fix->stretches);
        if (fix->lesser)
            g_ptr_array_add(all, fix->lesser);
    }

    struct curve *curve = curve_new(all);
    curve_add(curve, needed, 1);
    trace_achievable(plan, curve);
    curve_add(curve, needed, -1);
    curve_add(curve, held, 1);
    curve_add(curve, refused, 1);
    struct summit summit = curve_summit(curve);
    plan->peak = summit.bytes;
    if (summit.bytes)
        count_unjudged(plan, uses, curve->places[summit.index]);
    choose_steps(plan, curve);
    weigh_steps(plan, curve);
    if (plan->failure)
        plan->left_at_failure = curve_level(curve, g_array_index(refused, struct stretch, 0).first);
    curve_free(curve);
    return plan;
}

static void plan_free(void *data)
{
    struct plan *plan = data;

    g_ptr_array_unref(plan->steps);
    g_ptr_array_unref(plan->writes);
    g_ptr_array_unref(plan->fixes);
    g_array_unref(plan->curve);
    g_free(plan);
}

static void clear(void *state)
{
    g_clear_pointer((GPtrArray **)state, g_ptr_array_unref);
}

static bool make_plans(struct trace *trace, void *state, GError **error)
{
    const struct uses *uses = trace_uses(trace);
    GPtrArray *plans = g_ptr_array_new_with_free_func(plan_free);

    (void)error;
    clear(state);
    *(GPtrArray **)state = plans;
    TABLE_EACH (struct space, space, trace->spaces)
        if (uses->histories && space->at_peak.live &&
            (space->class == CLASS_DEVICE || space->class == CLASS_TENSOR))
            g_ptr_array_add(plans, plan_new(space, uses));
    return true;
}

const struct pass plan_pass = {.size = sizeof(GPtrArray *), .end = make_plans, .clear = clear};

const GPtrArray *trace_plans(const struct trace *trace)
{
    return *(GPtrArray **)trace_pass_state(trace, &plan_pass);
}

const struct plan *space_plan(const struct space *space)
{
    TABLE_EACH (struct plan, plan, trace_plans(space->trace))
        if (plan->space == space)
            return plan;
    return NULL;
}

uint64_t plan_unjudged(const struct plan *plan)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < KNOWLEDGES; i++)
        bytes += plan->unjudged[i];
    return bytes;
}
