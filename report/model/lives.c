#include "report/model/lives.h"

#include "report/model/stages.h"
#include "report/model/table.h"

/* The backward passes after which a program's way of training counts as seen. */
#define WARM_UP_PASSES 2

struct all_lives {
    GPtrArray *all;
    struct map of_usage;
    uint64_t tensors_made;
    uint64_t last_failure; /* the id of the event */
};

extern const struct pass lives_pass;

static void free_lives(void *lives)
{
    g_array_unref(((struct lives *)lives)->survivors);
    g_free(lives);
}

static void begin(G_GNUC_UNUSED struct trace *trace, void *state)
{
    ((struct all_lives *)state)->all = g_ptr_array_new_with_free_func(free_lives);
}

static struct lives *lives_of(struct all_lives *state, const struct usage *usage)
{
    struct lives *lives = map_get(&state->of_usage, (uintptr_t)usage);

    if (!lives) {
        lives = g_new(struct lives, 1);
        *lives = (struct lives){usage, g_array_new(FALSE, FALSE, sizeof(struct life))};
        table_put(&state->of_usage, (uintptr_t)usage, lives);
        g_ptr_array_add(state->all, lives);
    }
    return lives;
}

static void note_birth(struct lives *lives, const struct block *tensor)
{
    for (guint i = 0; i < lives->survivors->len; i++) {
        const struct life *life = &g_array_index(lives->survivors, struct life, i);

        lives->longest = MAX(lives->longest, life->died - life->born);
    }
    g_array_set_size(lives->survivors, 0);
    lives->grad_mode |= tensor->grad_mode;
    if (!lives->first_id) {
        lives->first_id = tensor->id;
        lives->first_bytes = tensor->bytes;
        lives->ever_larger = true;
    }
    /* A block may be up to 1 MiB larger than its tensor, so the sizes rise unevenly. */
    lives->ever_larger &= tensor->bytes + (1 << 20) >= lives->last_bytes;
    lives->last_bytes = tensor->bytes;
    if (tensor->bytes > lives->largest) {
        lives->largest = tensor->bytes;
        lives->largest_id = tensor->id;
    }
}

static void note_death(struct deaths *deaths, const struct all_lives *state,
                       const struct change *change)
{
    const struct block *tensor = change->block;
    struct burst *burst = &deaths->current;

    if (!deaths->count++)
        deaths->first_id = change->event->id;
    if (!deaths->bursts || deaths->tensors_made != state->tensors_made) {
        *burst = (struct burst){.oldest = tensor->id, .id = change->event->id};
        deaths->tensors_made = state->tensors_made;
        deaths->bursts++;
    }
    amount_add(&burst->amount, (struct amount){1, tensor->bytes});
    burst->oldest = MIN(burst->oldest, tensor->id);
    burst->newest = MAX(burst->newest, tensor->id);
    if (burst->amount.bytes >= deaths->largest.amount.bytes)
        deaths->largest = *burst;
}

/* A first training step that a failure or an interrupt cuts short also drops its graph unused. */
static bool had_its_chance(const struct all_lives *state, const struct lives *lives,
                           const struct change *change)
{
    bool cut_short =
        state->last_failure > change->block->id ||
        (change->event->reason != REASON_NONE && change->trace->process.ending != ENDING_SUCCESS);

    /* Its backward pass may have been folded away. */
    if (change->block->alloc_ns < change->trace->folded_ns)
        return false;
    return !cut_short ||
           (trace_stages(change->trace)->backward_passes >= WARM_UP_PASSES && !lives->backwarded);
}

static void note_free(struct all_lives *state, struct lives *lives, const struct change *change)
{
    const struct block *tensor = change->block;
    const struct stack_traits *freer = trace_traits(change->trace, change->event->stack);
    bool by_graph = freer->drops_graph && freer->stage != STAGE_BACKWARD;
    struct life life = {tensor->id, change->event->id, tensor->bytes, by_graph,
                        freer->stage == STAGE_BACKWARD};

    g_array_append_val(lives->survivors, life);
    if (change->event->reason == REASON_CYCLE)
        note_death(&lives->cycles, state, change);
    if (tensor->backward_passes != trace_stages(change->trace)->backward_passes)
        lives->backwarded++;
    else if (by_graph && usage_traits(tensor->usage)->stage != STAGE_BACKWARD &&
             had_its_chance(state, lives, change))
        note_death(&lives->graphs, state, change);
}

static void on_event(struct change *change, void *data)
{
    struct all_lives *state = data;

    if (change->event->kind == EVENT_FRAMEWORK_OOM)
        state->last_failure = change->event->id;
    if (!change_is_tensor(change))
        return;
    struct lives *lives = lives_of(state, change->block->usage);
    if (change->allocated) {
        state->tensors_made++;
        note_birth(lives, change->block);
    } else {
        note_free(state, lives, change);
    }
}

static bool end(struct trace *trace, void *state, G_GNUC_UNUSED GError **error)
{
    const struct block *block;

    for (size_t cursor = 0; (block = map_next(&trace->blocks, &cursor));) {
        if (block->usage->space->class != CLASS_TENSOR)
            continue;
        struct lives *lives = lives_of(state, block->usage);

        g_array_append_vals(lives->survivors, &(struct life){block->id, NEVER, block->bytes}, 1);
        lives->backwarded += block->backward_passes != trace_stages(trace)->backward_passes;
    }
    return true;
}

static void clear(void *data)
{
    struct all_lives *state = data;

    g_clear_pointer(&state->all, g_ptr_array_unref);
    map_clear(&state->of_usage);
}

const struct pass lives_pass = {.size = sizeof(struct all_lives),
                                .begin = begin,
                                .event = on_event,
                                .end = end,
                                .clear = clear};

const GPtrArray *trace_lives(const struct trace *trace)
{
    return ((const struct all_lives *)trace_pass_state(trace, &lives_pass))->all;
}
