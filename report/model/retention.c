#include "report/model/retention.h"

#include <string.h>

#include "base/clock.h"
#include "report/model/growth.h"
#include "report/model/stages.h"
#include "report/model/table.h"

#define LEAST_GROWTH 4096
/* The lines whose results must be kept at one pace before that looks like a graph. */
#define LEAST_GRAPH_STACKS 4
#define SMALL_SHARE 20
#define NS_PER_HOUR 3600e9
#define SCRAMBLE UINT64_C(0x9e3779b97f4a7c15)

struct retentions {
    GPtrArray *all;
};

struct gathering {
    struct trace *trace;
    GArray *parts; /* struct retained */
    /* Sets of hashes. An outer call is one that holds the loop or lies around it, such as main().
     */
    struct map outer_calls;
    struct map training_calls; /* the lines that call a model whose graph is used */
};

extern const struct pass retention_pass;

static bool is_own(const struct frame *frame)
{
    return frame_is_users(frame) && (frame_is_python(frame) || frame->line);
}

/* The depth of the user's next frame further out, or the stack's own depth. */
static uint32_t next_own(const struct stack *stack, uint32_t depth)
{
    do
        depth++;
    while (depth < stack->depth && !is_own(stack->frames[depth]));
    return depth;
}

/* Of the user's lines outside a frame. */
static uint64_t hash_callers(const struct stack *stack, uint32_t depth)
{
    uint64_t hash = 0;

    while ((depth = next_own(stack, depth)) < stack->depth)
        hash = (hash + stack->frames[depth]->index + 1) * SCRAMBLE;
    return hash;
}

/* The same for every line of one call of a function. */
static uint64_t hash_call(const struct stack *stack, uint32_t depth)
{
    return (hash_callers(stack, depth) + (uintptr_t)stack->frames[depth]->function) * SCRAMBLE;
}

static uint64_t hash_line(const struct stack *stack, uint32_t depth)
{
    return (hash_callers(stack, depth) + stack->frames[depth]->index) * SCRAMBLE;
}

static uint64_t hash_model_call(const struct usage *usage)
{
    return hash_line(usage->stack, usage_traits(usage)->caller_depth);
}

static void survey(struct gathering *gathering, const struct lives *lives)
{
    const struct stack *stack = lives->usage->stack;
    const struct stack_traits *traits = usage_traits(lives->usage);

    if (!stack->depth || traits->workspace)
        return;
    if (lives->usage->totals.allocated.blocks == 1 || traits->builds_model ||
        traits->stage == STAGE_BACKWARD)
        for (uint32_t at = traits->caller_depth; at < stack->depth; at = next_own(stack, at))
            table_put(&gathering->outer_calls, hash_call(stack, at), gathering);
    if (traits->stage == STAGE_FORWARD && !lives->graphs.count &&
        lives->backwarded >= lives->usage->totals.allocated.blocks / 2 + 1 &&
        lives->usage->totals.freed.blocks)
        table_put(&gathering->training_calls, hash_model_call(lives->usage), gathering);
}

/* The line of the loop's own function through which the stack came. */
static uint32_t loop_depth(const struct gathering *gathering, const struct usage *usage)
{
    const struct stack *stack = usage->stack;
    uint32_t depth = usage_traits(usage)->caller_depth;

    while (next_own(stack, depth) < stack->depth &&
           strcmp(stack->frames[depth]->function, "main") != 0 &&
           !map_get(&gathering->outer_calls, hash_call(stack, depth)))
        depth = next_own(stack, depth);
    return depth;
}

static uint64_t hash_loop_call(const struct gathering *gathering, const struct retained *part)
{
    const struct usage *usage = part->lives->usage;

    return hash_call(usage->stack, loop_depth(gathering, usage)) + usage->space->index;
}

static uint64_t hash_pace(const struct gathering *gathering, const struct retained *part)
{
    return hash_loop_call(gathering, part) * SCRAMBLE + part->interval;
}

/* Of the stacks that grow at one pace, in one function. */
struct graph_signs {
    uint64_t bytes;
    unsigned unfreed, in_model, unfreed_in_model;
    bool by_graph;
};

static bool may_be_in_graph(const struct retained *part)
{
    return part->cause == RETAINED_TENSORS && (part->by_graph || part->lives->grad_mode);
}

static bool is_in_model(const struct retained *part)
{
    return usage_traits(part->lives->usage)->stage == STAGE_FORWARD;
}

static void add_signs(struct graph_signs *signs, const struct retained *part)
{
    signs->bytes += part->amount.bytes;
    signs->in_model += is_in_model(part);
    signs->by_graph |= part->by_graph;
    signs->unfreed += !part->freed;
    signs->unfreed_in_model += !part->freed && is_in_model(part);
}

/* If none of it was ever freed, the number of lines is all that there is to go by. A graph may also
 * outlast the interpreter, which frees only the model's result. */
static bool shows_graph(const struct graph_signs *signs)
{
    bool outlasts_result = signs->unfreed_in_model && signs->in_model > signs->unfreed_in_model;

    return signs->by_graph || (outlasts_result && signs->unfreed >= 2) ||
           (signs->unfreed >= LEAST_GRAPH_STACKS && signs->unfreed_in_model >= 2);
}

/* A kept graph spans several lines: the input's, the model's and the loss's, all at the same pace.
 * The result by which it is kept goes with it, though a variable was the last to hold that. */
static void find_graphs(const struct gathering *gathering)
{
    struct retained *parts = (struct retained *)(void *)gathering->parts->data;
    struct retained *end = parts + gathering->parts->len;
    struct map paces = {0}, lines = {0};

    for (struct retained *part = parts; part < end; part++) {
        if (!may_be_in_graph(part))
            continue;
        struct graph_signs *signs = map_get(&paces, hash_pace(gathering, part));

        if (!signs)
            table_put(&paces, hash_pace(gathering, part), signs = g_new0(struct graph_signs, 1));
        add_signs(signs, part);
        if (part->by_graph || (!part->freed && is_in_model(part)))
            table_put(&lines, hash_model_call(part->lives->usage), part);
    }
    for (struct retained *part = parts; part < end; part++) {
        const struct graph_signs *signs =
            may_be_in_graph(part) ? map_get(&paces, hash_pace(gathering, part)) : NULL;

        if (signs && shows_graph(signs) &&
            (!part->freed || part->amount.bytes < signs->bytes / SMALL_SHARE ||
             map_get(&lines, hash_model_call(part->lives->usage))))
            part->cause = RETAINED_GRAPH;
    }
    table_free_values(&paces);
    map_clear(&lines);
}

static int compare_parts(const void *a, const void *b)
{
    return falling(((const struct retained *)a)->amount.bytes,
                   ((const struct retained *)b)->amount.bytes);
}

static bool passes_through(const struct usage *usage, uint64_t line)
{
    const struct stack *stack = usage->stack;

    for (uint32_t at = usage_traits(usage)->caller_depth; at < stack->depth;
         at = next_own(stack, at))
        if (hash_line(stack, at) == line)
            return true;
    return false;
}

/* In the largest part's stack: the innermost line within the loop that all parts came through. */
static uint32_t common_depth(const struct gathering *gathering, const struct retention *retention)
{
    const struct stack *stack = retention->usage->stack;
    uint32_t first = usage_traits(retention->usage)->caller_depth;

    for (uint32_t at = first; at <= loop_depth(gathering, retention->usage);
         at = next_own(stack, at)) {
        guint i = 1;

        while (i < retention->parts->len &&
               passes_through(g_array_index(retention->parts, struct retained, i).lives->usage,
                              hash_line(stack, at)))
            i++;
        if (i == retention->parts->len)
            return at;
    }
    return first;
}

static bool may_be_loading(const struct trace *trace, const struct steps *steps)
{
    uint64_t freed = 0;

    if (!steps || steps->source != STEPS_REPEATED ||
        steps->edges[steps->count].time_ns - steps->edges[0].time_ns >= NS_PER_SECOND)
        return false;
    TABLE_EACH (struct lives, lives, trace_lives(trace))
        if (lives->longest && lives->usage->last_ns > steps->edges[0].time_ns)
            freed += lives->usage->totals.freed.blocks;
    return freed < steps->count / 2;
}

static void complete(const struct gathering *gathering, struct retention *retention)
{
    const struct stack *stack = retention->usage->stack;
    uint32_t depth = common_depth(gathering, retention);

    /* A lone stack whose site is the caller keeps the package's line beside it. */
    if (retention->parts->len == 1 && depth == stack->site_depth)
        depth = 0;
    retention->caller = symbols_stack(gathering->trace->symbols, stack->id, stack->frames + depth,
                                      stack->depth - depth);
    retention->doubtful = may_be_loading(gathering->trace, retention->sum.steps);
}

/* So that a budget on growth sees it. */
static void add_growth(struct trace *trace, const struct retention *retention)
{
    const struct retained *sum = &retention->sum;
    struct growth growth = {
        .usage = retention->usage,
        .first_ns = sum->steps->edges[sum->first_step].time_ns,
        .last_ns = sum->steps->edges[sum->last_step].time_ns,
        .bytes = sum->bytes_per_step * (sum->last_step - sum->first_step),
        .bytes_per_iteration = sum->bytes_per_step,
        .doubtful = retention->doubtful,
        .by_steps = true,
    };

    growth.bytes_per_hour = saturating_cast((double)growth.bytes * NS_PER_HOUR /
                                            (double)MAX(growth.last_ns - growth.first_ns, 1));
    g_array_append_val(trace_growths(trace), growth);
}

static void add_part(GPtrArray *all, struct map *groups, uint64_t key, const struct retained *part)
{
    struct retention *retention = map_get(groups, key);

    if (!retention) {
        table_put(groups, key, retention = g_new0(struct retention, 1));
        g_ptr_array_add(all, retention);
        retention->cause = part->cause;
        retention->usage = part->lives->usage;
        retention->parts = g_array_new(FALSE, FALSE, sizeof(*part));
        retention->sum = *part;
    } else {
        amount_add(&retention->sum.amount, part->amount);
        retention->sum.bytes_per_step += part->bytes_per_step;
        retention->sum.by_graph |= part->by_graph;
    }
    g_array_append_val(retention->parts, *part);
}

/* Tensors that are simply kept have a cause for each line. The other causes span lines. */
static void gather(const struct gathering *gathering, GPtrArray *all)
{
    struct map groups = {0};

    for (guint i = 0; i < gathering->parts->len; i++) {
        const struct retained *part = &g_array_index(gathering->parts, struct retained, i);
        const struct usage *usage = part->lives->usage;
        uint64_t key = hash_loop_call(gathering, part) * SCRAMBLE + part->cause;

        /* A branch of a model whose result is dropped does not want no_grad around the model. */
        if (part->cause == RETAINED_UNUSED_GRAPH &&
            map_get(&gathering->training_calls, hash_model_call(usage)))
            continue;
        if (part->cause == RETAINED_TENSORS || part->cause == RETAINED_EXTENDED)
            key = key * SCRAMBLE + usage->stack->frames[loop_depth(gathering, usage)]->line;
        add_part(all, &groups, key, part);
    }
    map_clear(&groups);
}

static void free_retention(void *data)
{
    struct retention *retention = data;

    g_array_unref(retention->parts);
    g_free(retention->caller);
    g_free(retention);
}

static bool end(struct trace *trace, void *state, G_GNUC_UNUSED GError **error)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(free_retention);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct retained));
    struct gathering gathering = {trace, parts};

    ((struct retentions *)state)->all = all;
    /* Where frees may be missing, everything seems to be kept. */
    if (trace->gap_open)
        return true;
    TABLE_EACH (struct lives, lives, trace_lives(trace)) {
        struct retained part = retention_judge(trace, lives);

        survey(&gathering, lives);
        if (part.cause)
            g_array_append_val(parts, part);
    }
    g_array_sort(parts, compare_parts);
    find_graphs(&gathering);
    gather(&gathering, all);
    for (guint i = all->len; i--;) {
        struct retention *retention = all->pdata[i];

        if (retention->sum.amount.bytes < LEAST_GROWTH) {
            g_ptr_array_remove_index(all, i);
            continue;
        }
        complete(&gathering, retention);
        if (retention->sum.steps)
            add_growth(trace, retention);
    }
    map_clear(&gathering.outer_calls);
    map_clear(&gathering.training_calls);
    return true;
}

static void clear(void *state)
{
    g_clear_pointer(&((struct retentions *)state)->all, g_ptr_array_unref);
}

const struct pass retention_pass = {.size = sizeof(struct retentions), .end = end, .clear = clear};

const GPtrArray *trace_retentions(const struct trace *trace)
{
    return ((const struct retentions *)trace_pass_state(trace, &retention_pass))->all;
}
