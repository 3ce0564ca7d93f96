#include "report/model/caches.h"

#include <fnmatch.h>
#include <string.h>

#include "report/model/table.h"

/* Libraries that hand out whole allocations, and keep them when they are given back; or that make
 * something once and never destroy it. Patterns are for a frame's function. */
static const struct {
    const char *name;
    const char *function;
} keepers[] = {
    {"CUB", "*cub::*CachingDeviceAllocator::DeviceAllocate*"},
    {"Thrust", "*thrust::*mr::*pool_resource*"},
    {"PyTorch", "*CachingHostAllocator*"},
    {"PyTorch", "at::*::get*Handle*"},
    {"CuPy", "*cupy*PinnedMemoryPool*"},
};

static bool matches(const char *pattern, const char *text)
{
    return pattern && fnmatch(pattern, text, 0) == 0;
}

static const struct framework *framework_of_frame(const struct frame *frame)
{
    for (const struct framework *framework = framework_table; framework->name; framework++)
        if (matches(framework->module, frame->module) ||
            matches(framework->function, frame->function))
            return framework;
    return NULL;
}

/* A library's frames lie between the driver and the first Python frame or line of the user's. */
static uint32_t library_depth(const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];

        if (frame_is_python(frame))
            return i;
        if (!frame->library && frame->line)
            return i + 1;
    }
    return stack->depth;
}

static const struct framework *framework_named(const char *name)
{
    for (const struct framework *framework = framework_table; framework->name; framework++)
        if (g_ascii_strcasecmp(framework->name, name) == 0)
            return framework;
    return NULL;
}

const struct framework *cache_behind(const struct trace *trace, const struct stack *stack)
{
    if (*trace->process.imported)
        return framework_named(trace->process.imported);
    for (uint32_t i = 0, depth = library_depth(stack); i < depth; i++) {
        const struct frame *frame = stack->frames[i];
        const struct framework *framework = framework_of_frame(frame);

        if (framework)
            return strstr(trace->process.uncached_frameworks, framework->name) ? NULL : framework;
        /* Stream-ordered memory is recorded buffer by buffer, whoever asks for it. */
        if (frame->cuda_entry && strstr(frame->function, "Async"))
            break;
    }
    return NULL;
}

const struct framework *cache_of_event(const struct event *event)
{
    static const struct framework unnamed = {.name = "the allocator"};
    static const char *const names[] = {
#define X(symbol, number, name) [number] = (name),
        EVENT_FRAMEWORKS(X)
#undef X
    };
    const char *name = event->detail < G_N_ELEMENTS(names) ? names[event->detail] : NULL;
    const struct framework *framework = name ? framework_named(name) : NULL;

    return framework ? framework : &unnamed;
}

bool cache_shows_tensors(const struct trace *trace, const struct framework *cache)
{
    return cache && g_slist_find(trace->caches_seen, cache);
}

static void count_as_segments(struct usage *usage)
{
    usage->has_tensors = true;
    usage->space->now.segments += usage->totals.live.bytes;
}

static void note_cache(struct trace *trace, const struct framework *cache)
{
    if (cache_shows_tensors(trace, cache))
        return;
    trace->caches_seen = g_slist_append(trace->caches_seen, (gpointer)cache);
    TABLE_EACH (struct space, space, trace->spaces)
        TABLE_EACH (struct usage, usage, space->usages)
            if (usage->cache == cache && !usage->has_tensors)
                count_as_segments(usage);
}

void cache_note_tensor(struct trace *trace, const struct event *event, const struct block *segment)
{
    struct usage *usage = segment ? segment->usage : NULL;

    if (usage && usage->has_tensors)
        return;
    if (!usage || !usage->cache)
        note_cache(trace, cache_of_event(event));
    if (!usage || usage->space->class != CLASS_DEVICE)
        return;
    /* The stack of an allocator that we do not know gives it away only now. */
    if (!usage->cache)
        usage->cache = cache_of_event(event);
    note_cache(trace, usage->cache);
    if (!usage->has_tensors)
        count_as_segments(usage);
}

/* Python need not destroy what is alive when it exits, so its tensors prove nothing by staying. */
static bool is_python_tensor(const struct trace *trace, const struct frame *frame)
{
    return *trace->process.python &&
           (matches("*/libc10*", frame->module) || matches("*/libtorch*", frame->module));
}

const char *cache_keeper(const struct usage *usage)
{
    const struct stack *stack = usage->stack;

    if (usage->cache)
        return usage->cache->name;
    for (uint32_t i = 0, depth = library_depth(stack); i < depth; i++) {
        if (is_python_tensor(usage->space->trace, stack->frames[i]))
            return "PyTorch";
        for (size_t k = 0; k < G_N_ELEMENTS(keepers); k++)
            if (matches(keepers[k].function, stack->frames[i]->function))
                return keepers[k].name;
    }
    return NULL;
}
