#include "report/model/tensor_kinds.h"

#include "report/model/table.h"

struct tensor_kinds {
    struct map splits;       /* struct peak_split, by the index of the space */
    uint32_t failed_stretch; /* the latest in which the framework ran out of memory, or 0 */
};

extern const struct pass tensor_kinds_pass;

static const struct {
    const char *key, *words;
} names[] = {
#define X(symbol, key, words) {key, words},
    TENSOR_KIND_ROWS(X)
#undef X
};

const char *tensor_kind_key(enum tensor_kind kind)
{
    return names[kind].key;
}

const char *tensor_kind_words(enum tensor_kind kind)
{
    return names[kind].words;
}

/* `freer` is NULL for a tensor that the program still held at its end, or at that of the range. */
static enum tensor_kind judge(const struct tensor_kinds *kinds, const struct block *tensor,
                              const struct stack_traits *freer)
{
    const struct trace *trace = tensor->usage->space->trace;
    const struct stack_traits *maker = usage_traits(tensor->usage);
    const struct stages *now = trace_stages(trace);
    bool same_stretch = now->stretch && tensor->stretch == now->stretch;
    bool short_lived = same_stretch && freer && freer->stage == maker->stage;
    /* The trace ends in the middle of its stage, so it may have been about to go. */
    bool undecided = same_stretch && !freer &&
                     (trace->until_ns < trace->end_ns || trace->process.ending == ENDING_NONE ||
                      trace->process.ending == ENDING_CUT_OFF);

    if (maker->workspace)
        return TENSOR_OTHER;
    if (maker->builds_model)
        return freer && freer->builds_model && short_lived ? TENSOR_TEMPORARY : TENSOR_PARAMETER;
    if (maker->stage == STAGE_BACKWARD)
        return short_lived ? TENSOR_TEMPORARY : undecided ? TENSOR_OTHER : TENSOR_GRADIENT;
    if (maker->stage == STAGE_OPTIMIZER) {
        if (short_lived)
            return TENSOR_TEMPORARY;
        /* After a failure, the exception keeps the step's temporaries alive. */
        return maker->starts_state || !(undecided || tensor->stretch == kinds->failed_stretch)
                   ? TENSOR_OPTIMIZER_STATE
                   : TENSOR_OTHER;
    }
    if (freer && (freer->drops_graph || freer->stage == STAGE_BACKWARD))
        return TENSOR_ACTIVATION;
    if (short_lived)
        return TENSOR_TEMPORARY;
    return maker->stage == STAGE_FORWARD ? TENSOR_ACTIVATION : TENSOR_OTHER;
}

/* Starts afresh whenever the peak has risen. */
static struct peak_split *split_of(struct tensor_kinds *kinds, const struct space *space)
{
    struct peak_split *split = map_get(&kinds->splits, space->index);

    if (!split)
        table_put(&kinds->splits, space->index, split = g_new0(struct peak_split, 1));
    if (split->peaks != space->peaks) {
        const struct levels *device = &space->parent->now;

        *split = (struct peak_split){.idle = levels_idle_segments(device),
                                     .outside = saturating_sub(device->live, device->segments),
                                     .peaks = space->peaks};
    }
    return split;
}

/* The tensor has lived until now, so it was there at the latest peak if it is older than that. */
static void assign_kind(struct tensor_kinds *kinds, struct block *tensor,
                        const struct stack_traits *freer, bool in_range)
{
    const struct space *space = tensor->usage->space;

    tensor->kind = judge(kinds, tensor, freer);
    if (in_range && (tensor->id <= space->peak_event || tensor->alloc_ns < space->trace->since_ns))
        split_of(kinds, space)->bytes[tensor->kind] += tensor->bytes;
}

static void begin(struct trace *trace, void *state)
{
    TABLE_EACH (struct space, space, trace->spaces)
        if (space->class == CLASS_TENSOR)
            split_of(state, space);
}

static void on_event(struct change *change, void *state)
{
    struct tensor_kinds *kinds = state;
    const struct event *event = change->event;

    if (event->kind == EVENT_FRAMEWORK_OOM)
        kinds->failed_stretch = trace_stages(change->trace)->stretch;
    if (!change_is_tensor(change))
        return;
    if (change->allocated) {
        split_of(kinds, change->space);
        return;
    }
    const struct stack_traits *freer = trace_traits(change->trace, event->stack);
    bool held = event->reason != REASON_NONE && !freer->drops_graph;

    assign_kind(kinds, change->block, held ? NULL : freer, change->in_range);
}

static bool end(struct trace *trace, void *state, G_GNUC_UNUSED GError **error)
{
    struct block *block;

    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));)
        if (block->usage->space->class == CLASS_TENSOR)
            assign_kind(state, block, NULL, true);
    return true;
}

static void clear(void *state)
{
    struct tensor_kinds *kinds = state;

    table_free_values(&kinds->splits);
}

const struct peak_split *space_peak_split(const struct space *space)
{
    const struct tensor_kinds *kinds = trace_pass_state(space->trace, &tensor_kinds_pass);

    return space->peak_folded ? NULL : map_get(&kinds->splits, space->index);
}

bool peak_split_is_telling(const struct peak_split *split)
{
    for (int kind = 0; split && kind < TENSOR_OTHER; kind++)
        if (split->bytes[kind])
            return true;
    return false;
}

const struct pass tensor_kinds_pass = {.size = sizeof(struct tensor_kinds),
                                       .early = true,
                                       .begin = begin,
                                       .event = on_event,
                                       .end = end,
                                       .clear = clear};
