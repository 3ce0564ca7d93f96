#include "report/whatif/recorded.h"

#include "report/model/table.h"

struct listener {
    step_visitor *visit;
    void *data;
};

static struct step block_step(enum step_kind kind, const struct block *block, uint64_t time_ns)
{
    return (struct step){.kind = kind,
                         .block = block->id,
                         .bytes = block->bytes,
                         .time_ns = time_ns,
                         .capacity = block->usage->space->capacity,
                         .device = block->usage->space->device,
                         .spilled = block->memory == MEMORY_SPILLED,
                         .uncached =
                             block->memory == MEMORY_DEVICE || block->memory == MEMORY_PITCHED
                                 ? 0
                                 : block->footprint};
}

static void visit_earlier(const struct listener *listener, enum step_kind kind,
                          const struct block *block, uint64_t time_ns)
{
    struct step step = block_step(kind, block, time_ns);

    step.implied = true;
    listener->visit(&step, listener->data);
}

static void begin(struct trace *trace, void *listener)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    struct block *next;

    for (size_t cursor = 0; (next = map_next(&trace->blocks, &cursor));)
        if (next->bytes && next->usage->space->class == CLASS_DEVICE)
            g_ptr_array_add(blocks, next);
    g_ptr_array_sort(blocks, block_compare_ages);
    TABLE_EACH (struct block, block, blocks) {
        visit_earlier(listener, STEP_ALLOC, block, trace->since_ns);
        if (block->locked)
            visit_earlier(listener, STEP_LOCK, block, trace->since_ns);
        if (!block->held)
            visit_earlier(listener, STEP_FREE, block, trace->since_ns);
    }
}

/* The collections that the recorded pool chose to make are not the program's, and are left out. */
static bool empties_cache(const struct event *event)
{
    if (event->kind == EVENT_DRIVER_FREE)
        return event->reason == REASON_CONTEXT;
    return event->kind == EVENT_GC &&
           (event->reason == REASON_EXPLICIT || event->reason == REASON_CAPTURE);
}

/* A framework's failure repeats the driver's, with the size of the whole tensor. */
static struct step failure_step(const struct event *event, const struct space *space)
{
    bool measured = event->kind == EVENT_OOM && event->ref;

    return (struct step){
        .kind = STEP_FAILURE,
        .bytes = event->bytes,
        .time_ns = event->time_ns,
        .capacity = space->capacity,
        .others = measured ? saturating_sub(event->ref, event->detail + space->now.reserved)
                           : space->now.others,
        .device = space->device,
        .implied = event->kind != EVENT_OOM,
    };
}

static void on_event(struct change *change, void *data)
{
    const struct event *event = change->event;
    const struct block *block = change->block;
    const struct space *space = change->space;
    const struct listener *listener = data;
    struct step step = {.time_ns = event->time_ns, .device = space->device};

    if (space->class != CLASS_DEVICE && event->kind != EVENT_FRAMEWORK_OOM)
        return;
    if (block && block->bytes) {
        step = block_step(event->kind == EVENT_ALLOC  ? STEP_ALLOC
                          : event->kind == EVENT_FREE ? STEP_FREE
                          : event->kind == EVENT_LOCK ? STEP_LOCK
                                                      : STEP_UNLOCK,
                          block, event->time_ns);
    } else if (event->kind == EVENT_OOM || event->kind == EVENT_FRAMEWORK_OOM) {
        step = failure_step(event, space->parent ? space->parent : space);
    } else if (empties_cache(event)) {
        step.kind = STEP_GC;
    } else {
        return;
    }
    step.implied |= event->reason == REASON_CONTEXT;
    step.idle = space->now.pool_idle + space->now.graph_idle;
    listener->visit(&step, listener->data);
}

bool recorded_read(struct analysis *analysis, step_visitor *visit, void *data, GError **error)
{
    struct listener listener = {visit, data};

    return analysis_run(analysis, &(struct pass){.begin = begin, .event = on_event}, &listener,
                        error);
}
