#include "report/model/stages.h"

#include <string.h>

#include "report/model/table.h"

extern const struct pass stages_pass;

/* A snapshot, and Python before 3.11, give a method's name without its class. */
static bool is_named(const struct frame *frame, const char *name)
{
    const char *dot = strrchr(frame->function, '.');

    return !strcmp(dot ? dot + 1 : frame->function, name);
}

static bool is_in(const struct frame *frame, const char *path)
{
    return strstr(frame->file, path);
}

static bool is_module_call(const struct frame *frame)
{
    return is_in(frame, "/torch/nn/modules/module.py") && is_named(frame, "_call_impl");
}

static bool is_backward(const struct frame *frame)
{
    if (!frame_is_python(frame))
        return g_str_has_prefix(frame->function, "torch::autograd::Engine::");
    return (is_in(frame, "/torch/autograd/__init__.py") || is_in(frame, "/torch/_tensor.py")) &&
           (is_named(frame, "backward") || is_named(frame, "grad"));
}

/* PyTorch wraps the step() of every optimizer, a user's own included, in a function of this file.
 */
static bool is_optimizer_step(const struct frame *frame)
{
    return is_in(frame, "/torch/optim/optimizer.py") && is_named(frame, "wrapper");
}

static bool builds_model(const struct frame *frame)
{
    if (is_in(frame, "/torch/nn/modules/"))
        return is_named(frame, "__init__") || is_named(frame, "_apply");
    return is_in(frame, "/torch/nn/parameter.py") ||
           (frame->installed &&
            (is_named(frame, "from_pretrained") || is_in(frame, "/core_model_loading.py") ||
             is_named(frame, "set_module_tensor_to_device")));
}

static void read_native(struct stack_traits *traits, const struct frame *frame)
{
    const char *function = frame->function;

    traits->workspace |= g_str_has_prefix(function, "at::cuda::") &&
                         (strstr(function, "Workspace") || strstr(function, "Handle("));
    traits->concatenates |= g_str_has_prefix(function, "at::_ops::cat::");
    traits->drops_graph |= g_str_has_prefix(function, "torch::autograd::") &&
                           (strstr(function, "Node::~") || strstr(function, "::deleteNode(") ||
                            strstr(function, "::~SavedVariable") ||
                            (strstr(function, "::generated::") && strstr(function, "::~")));
}

static uint32_t find_caller(const struct stack *stack)
{
    uint32_t caller = stack->site_depth;
    bool in_module = false;

    for (uint32_t i = stack->site_depth; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];

        if (is_module_call(frame))
            in_module = true;
        if (!frame_is_python(frame) || !frame_is_users(frame))
            continue;
        if (in_module)
            caller = i;
        in_module = false;
        /* Lightning calls training_step() and its like through a module of its own. */
        if (g_str_has_suffix(frame->function, "_step"))
            break;
    }
    return caller;
}

static struct stack_traits read_traits(const struct stack *stack)
{
    struct stack_traits traits = {.caller_depth = find_caller(stack)};
    bool backward = false, forward = false, optimizer = false, closure = false;

    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];

        backward |= is_backward(frame);
        if (!frame_is_python(frame)) {
            read_native(&traits, frame);
            continue;
        }
        traits.python_depth++;
        traits.builds_model |= builds_model(frame);
        traits.starts_state |= is_named(frame, "_init_group");
        /* An optimizer may be handed the whole forward and backward pass, to call when it likes. */
        closure |= strcasestr(frame->function, "closure") != NULL;
        optimizer |= !closure && is_optimizer_step(frame);
        if (is_module_call(frame)) {
            forward = true;
            traits.in_sequential = i && is_in(stack->frames[i - 1], "/modules/container.py");
        }
    }
    traits.stage = backward    ? STAGE_BACKWARD
                   : forward   ? STAGE_FORWARD
                   : optimizer ? STAGE_OPTIMIZER
                               : STAGE_NONE;
    return traits;
}

const struct stages *trace_stages(const struct trace *trace)
{
    return trace_pass_state(trace, &stages_pass);
}

static const struct stack_traits *traits_of(struct stages *stages, struct trace *trace, uint32_t id)
{
    struct stack_traits *traits = map_get(&stages->traits, id);

    if (!traits) {
        traits = g_new(struct stack_traits, 1);
        *traits = read_traits(trace_stack(trace, id));
        table_put(&stages->traits, id, traits);
    }
    return traits;
}

const struct stack_traits *trace_traits(struct trace *trace, uint32_t stack)
{
    return traits_of(trace_pass_state(trace, &stages_pass), trace, stack);
}

static void on_event(struct change *change, void *state)
{
    struct stages *stages = state;
    const struct event *event = change->event;

    if (!change->allocated || !change_is_tensor(change))
        return;
    enum stage stage = traits_of(stages, change->trace, event->stack)->stage;

    /* Another thread, such as one that loads batches, does not end the main thread's stage. */
    if (stage != stages->stage && (stage != STAGE_NONE || event->thread == stages->thread)) {
        stages->stage = stage;
        stages->stretch++;
        stages->backward_passes += stage == STAGE_BACKWARD;
    }
    /* A backward pass runs on the engine's threads. */
    if (stage == stages->stage && stage != STAGE_BACKWARD)
        stages->thread = event->thread;
    change->block->stretch = stages->stretch;
    change->block->backward_passes = stages->backward_passes;
    change->block->grad_mode = event->flags & EVENT_GRAD_MODE;
}

static void clear(void *state)
{
    table_free_values(&((struct stages *)state)->traits);
}

const struct pass stages_pass = {
    .size = sizeof(struct stages), .early = true, .event = on_event, .clear = clear};
