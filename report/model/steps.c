#include "report/model/steps.h"

#include "report/model/stages.h"
#include "report/model/table.h"
#include "store/db.h"

#define LEAST_STEPS 2
#define LEAST_REPEATS 3
#define LEAST_LATER_REPEATS 8
/* An nn.Sequential makes all its layers' tensors with one stack, so that a single call of it looks
 * like a loop. Few have more layers of one type than this. */
#define MOST_LAYERS 64
/* Backward passes for one call of the optimizer. With more, its later calls allocated nothing. */
#define MOST_ACCUMULATED 256

/* The ends of the stretches of one stage that one line started. */
struct clock {
    const struct stack *stack;
    enum stage stage;
    GArray *ends; /* struct step_edge */
};

struct span {
    struct step_edge first, last; /* allocations */
    uint64_t count;
    bool grad_mode;
};

struct step_finder {
    struct steps steps, later;
    GArray *marks; /* struct step_edge */
    const struct stack *marker;
    struct map clocks;             /* by the site's frame, and stage */
    struct map spans;              /* by usage */
    struct step_edge first_staged; /* the first tensor of any stage */

    /* The stretch that is under way, and its latest allocation. */
    uint32_t stretch;
    enum stage stage;
    const struct stack *stack;
    struct step_edge latest;
};

static const char queries[] = {
#include "report/model/steps.sql.inc"
};

extern const struct pass steps_pass;

static struct step_edge just_after(struct step_edge edge)
{
    return (struct step_edge){edge.id + 1, edge.time_ns};
}

static void end_stretch(struct step_finder *finder)
{
    if (!finder->stack || (finder->stage != STAGE_BACKWARD && finder->stage != STAGE_OPTIMIZER))
        return;
    uint64_t key = (uint64_t)finder->stack->site->frame->index << 8 | finder->stage;
    struct clock *clock = map_get(&finder->clocks, key);
    struct step_edge end = just_after(finder->latest);

    if (!clock) {
        table_put(&finder->clocks, key, clock = g_new(struct clock, 1));
        *clock = (struct clock){finder->stack, finder->stage,
                                g_array_new(FALSE, FALSE, sizeof(struct step_edge))};
    }
    g_array_append_val(clock->ends, end);
}

static void note_tensor(struct step_finder *finder, const struct change *change,
                        struct step_edge here)
{
    const struct stages *stages = trace_stages(change->trace);
    const struct usage *usage = change->block->usage;
    struct span *span = map_get(&finder->spans, (uintptr_t)usage);

    if (!span) {
        table_put(&finder->spans, (uintptr_t)usage, span = g_new0(struct span, 1));
        span->first = here;
    }
    span->last = here;
    span->grad_mode |= change->block->grad_mode;
    span->count++;
    if (!finder->first_staged.id && stages->stage != STAGE_NONE)
        finder->first_staged = here;

    if (stages->stretch != finder->stretch) {
        end_stretch(finder);
        finder->stretch = stages->stretch;
        finder->stage = stages->stage;
        finder->stack = NULL;
    }
    if (usage_traits(usage)->stage == finder->stage) {
        finder->stack = usage->stack;
        finder->latest = here;
    }
}

static void on_event(struct change *change, void *state)
{
    struct step_finder *finder = state;
    struct step_edge here = {change->event->id, change->event->time_ns};

    if (here.time_ns < change->trace->folded_ns)
        return;
    if (change->event->kind == EVENT_STEP) {
        if (!finder->marks)
            finder->marks = g_array_new(FALSE, FALSE, sizeof(here));
        g_array_append_val(finder->marks, here);
        finder->marker = trace_stack(change->trace, change->event->stack);
    } else if (change->allocated && change_is_tensor(change)) {
        note_tensor(finder, change, here);
    }
}

/* `edges` has the end of each step, or with `are_starts` its start. `other` completes them. */
static struct steps make_steps(enum step_source source, const struct stack *stack,
                               const GArray *edges, bool are_starts, struct step_edge other)
{
    struct steps steps = {source, edges->len, g_new(struct step_edge, edges->len + 1), stack};

    for (guint i = 0; i < edges->len; i++)
        steps.edges[i + !are_starts] = g_array_index(edges, struct step_edge, i);
    steps.edges[are_starts ? edges->len : 0] = other;
    return steps;
}

/* A mark may stand at either end of the loop's body. It is at the top if the lines that run once
 * in each step have yet to run at the first mark. */
static struct steps from_marks(const struct step_finder *finder)
{
    const struct step_edge *marks = (const struct step_edge *)(const void *)finder->marks->data;
    struct step_edge last_mark = marks[finder->marks->len - 1], start = marks[0], end = last_mark;
    const struct span *span;

    for (size_t cursor = 0; (span = map_next(&finder->spans, &cursor));) {
        if (span->count < finder->marks->len)
            continue;
        if (span->first.id < start.id && span->last.id > marks[0].id)
            start = span->first;
        if (span->last.id >= end.id && span->first.id < last_mark.id)
            end = just_after(span->last);
    }
    bool are_starts = start.id == marks[0].id;
    return make_steps(STEPS_MARKED, finder->marker, finder->marks, are_starts,
                      are_starts ? end : start);
}

/* With two optimizers, or two backward passes in a step, one of them counts the steps. */
static const struct clock *busiest_clock(const struct step_finder *finder, enum stage stage)
{
    const struct clock *clock, *best = NULL;

    for (size_t cursor = 0; (clock = map_next(&finder->clocks, &cursor));) {
        if (clock->stage != stage || clock->ends->len < LEAST_STEPS)
            continue;
        if (!best || clock->ends->len > best->ends->len ||
            (clock->ends->len == best->ends->len &&
             g_array_index(clock->ends, struct step_edge, 0).id >
                 g_array_index(best->ends, struct step_edge, 0).id))
            best = clock;
    }
    return best;
}

static struct steps from_training(const struct step_finder *finder)
{
    const struct clock *optimizer = busiest_clock(finder, STAGE_OPTIMIZER);
    const struct clock *clock = busiest_clock(finder, STAGE_BACKWARD);

    if (optimizer && (!clock || clock->ends->len / MOST_ACCUMULATED <= optimizer->ends->len))
        clock = optimizer;
    if (!clock)
        return (struct steps){STEPS_NONE};
    return make_steps(clock == optimizer ? STEPS_OPTIMIZER : STEPS_BACKWARD, clock->stack,
                      clock->ends, false, finder->first_staged);
}

struct candidate {
    const struct usage *usage;
    const struct span *span;
    const struct stack_traits *traits;
};

/* The stacks that first made a tensor at or after an event. Those that repeat for each layer of a
 * model, as it is built or in a backward pass, are left out. */
static GArray *list_candidates(const struct step_finder *finder, struct trace *trace, uint64_t from)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));

    TABLE_EACH (struct space, space, trace->spaces) {
        TABLE_EACH (struct usage, usage, space->usages) {
            struct candidate each = {usage, map_get(&finder->spans, (uintptr_t)usage)};

            if (!each.span || each.span->first.id < from || !usage->stack->depth)
                continue;
            /* What a snapshot has from before its history is all at one moment. */
            if (each.span->count > 1 && each.span->first.time_ns == each.span->last.time_ns)
                continue;
            each.traits = usage_traits(usage);
            if (!each.traits->builds_model && !each.traits->workspace &&
                each.traits->stage <= STAGE_FORWARD)
                g_array_append_val(candidates, each);
        }
    }
    return candidates;
}

/* Inside a model, a line repeats for each layer. The outermost and rarest counts its calls. */
static bool counts_calls_better(const struct candidate *a, const struct candidate *b)
{
    if (a->traits->python_depth != b->traits->python_depth)
        return a->traits->python_depth < b->traits->python_depth;
    return a->span->count != b->span->count ? a->span->count < b->span->count
                                            : a->span->first.id < b->span->first.id;
}

/* Outside it, a line that is rarer than its neighbours only runs in some steps. */
static bool counts_steps_better(const struct candidate *a, const struct candidate *b)
{
    if (a->traits->python_depth != b->traits->python_depth)
        return a->traits->python_depth < b->traits->python_depth;
    return a->span->count != b->span->count ? a->span->count > b->span->count
                                            : a->span->first.id < b->span->first.id;
}

static const struct candidate *choose_repeater(const GArray *candidates, uint64_t least,
                                               struct step_edge *end)
{
    const struct candidate *all = (const struct candidate *)(const void *)candidates->data;
    const struct candidate *outside = NULL, *inside = NULL;
    uint64_t longest = 0;

    for (const struct candidate *each = all; each < all + candidates->len; each++) {
        if (each->span->count < least)
            continue;
        longest = MAX(longest, each->span->last.id - each->span->first.id);
        if (each->span->last.id >= end->id)
            *end = just_after(each->span->last);
    }
    for (const struct candidate *each = all; each < all + candidates->len; each++) {
        if (each->traits->stage == STAGE_FORWARD) {
            if (!inside || counts_calls_better(each, inside))
                inside = each;
        } else if (each->span->count >= least &&
                   each->span->last.id - each->span->first.id >= longest / 2 &&
                   (!outside || counts_steps_better(each, outside))) {
            outside = each;
        }
    }
    if (outside || !inside || inside->span->count < least)
        return outside;
    return inside->traits->in_sequential && inside->span->grad_mode &&
                   inside->span->count <= MOST_LAYERS
               ? NULL
               : inside;
}

/* Which line counts the steps is known only after the scan, so its tensors are looked up again. */
static bool from_repeats(const struct step_finder *finder, struct trace *trace, struct steps *steps,
                         uint64_t from, GError **error)
{
    g_autoptr(GArray) candidates = list_candidates(finder, trace, from);
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(struct step_edge));
    struct step_edge end = {0};
    const struct candidate *chosen =
        choose_repeater(candidates, from ? LEAST_LATER_REPEATS : LEAST_REPEATS, &end);

    if (!chosen)
        return true;
    struct db *db = reader_sql(trace->reader);
    sqlite3_stmt *row =
        db_select(db, queries, "tensors_of_stack", "iiii", (int64_t)chosen->usage->stack->id,
                  (int64_t)chosen->usage->space->device, (int64_t)chosen->span->first.id,
                  (int64_t)chosen->span->last.id);
    while (db_next(db, row))
        g_array_append_vals(starts, &(struct step_edge){db_column(row, 0), db_column(row, 1)}, 1);
    if (starts->len)
        *steps = make_steps(STEPS_REPEATED, chosen->usage->stack, starts, true, end);
    return db_check(db, error);
}

static bool end(struct trace *trace, void *state, GError **error)
{
    struct step_finder *finder = state;
    struct steps *steps = &finder->steps;

    end_stretch(finder);
    *steps = finder->marks && finder->marks->len >= LEAST_STEPS ? from_marks(finder)
                                                                : from_training(finder);
    if (steps->count)
        return from_repeats(finder, trace, &finder->later, steps->edges[steps->count].id, error);
    return from_repeats(finder, trace, steps, 0, error);
}

static void clear(void *state)
{
    struct step_finder *finder = state;
    const struct clock *clock;

    for (size_t cursor = 0; (clock = map_next(&finder->clocks, &cursor));)
        g_array_unref(clock->ends);
    table_free_values(&finder->clocks);
    table_free_values(&finder->spans);
    g_clear_pointer(&finder->marks, g_array_unref);
    g_free(finder->steps.edges);
    g_free(finder->later.edges);
}

const struct pass steps_pass = {
    .size = sizeof(struct step_finder), .event = on_event, .end = end, .clear = clear};

const struct steps *trace_steps(const struct trace *trace)
{
    return &((const struct step_finder *)trace_pass_state(trace, &steps_pass))->steps;
}

const struct steps *trace_later_steps(const struct trace *trace)
{
    return &((const struct step_finder *)trace_pass_state(trace, &steps_pass))->later;
}

int64_t steps_find(const struct steps *steps, uint64_t id)
{
    uint32_t low = 0, high = steps->count + 1;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (steps->edges[middle].id <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return (int64_t)low - 1;
}

const char *step_source_name(enum step_source source)
{
    static const char *const names[] = {"", "marks", "optimizer", "backward", "repeated"};

    return names[source];
}
