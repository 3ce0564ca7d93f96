#include "report/model/helpers.h"

#include "report/model/autopsy.h"
#include "report/model/table.h"

/* A helper's caller may be a helper too. */
#define MOST_ROUNDS 3

/* The depth of the next frame of the user's beyond `depth`, or the stack's own depth. */
static uint32_t caller_depth(const struct stack *stack, uint32_t depth)
{
    do
        depth++;
    while (depth < stack->depth &&
           (stack->frames[depth]->library || stack->frames[depth]->wrapper));
    return depth;
}

/* The depth of the frame that is `steps` of the user's beyond the site, or the stack's depth. */
static uint32_t depth_after(const struct stack *stack, unsigned steps)
{
    uint32_t depth = stack->site_depth;

    while (steps-- && depth < stack->depth)
        depth = caller_depth(stack, depth);
    return depth;
}

static bool same_function(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->file == b->file;
}

/* The site that holds over half of the peak, if it is the only one in its function: the lines of a
 * function that makes several buffers already tell them apart. */
static const struct site *find_dominant(const struct space *space)
{
    g_autoptr(GArray) shares = space_sites(space);
    const struct site_share *first = (const struct site_share *)(const void *)shares->data;

    if (!shares->len || first->totals.at_peak.bytes <= space->at_peak.live / 2 ||
        !*first->site->frame->function)
        return NULL;
    for (guint i = 1; i < shares->len; i++)
        if (same_function(first[i].site->frame, first->site->frame))
            return NULL;
    return first->site;
}

/* Those that held memory at a failure need not be those that held the peak. */
static bool is_owner(const struct usage *usage)
{
    return usage->totals.at_peak.bytes ||
           (usage->totals.allocated.blocks && trace_fatal_failure(usage->space->trace));
}

/* How many callers out the site's owners part ways, or 0. */
static unsigned steps_to_fork(const struct space *space, const struct site *site)
{
    for (unsigned steps = 1;; steps++) {
        const struct frame *common = NULL;
        bool forks = false;

        TABLE_EACH (struct usage, usage, space->usages) {
            const struct stack *stack = usage->stack;
            uint32_t depth;

            if (stack->site != site || !is_owner(usage))
                continue;
            depth = depth_after(stack, steps);
            /* Recursion has no callers to tell apart, and a bare address would say nothing. */
            if (depth >= stack->depth || !*stack->frames[depth]->function ||
                same_function(stack->frames[depth], site->frame))
                return 0;
            forks |= common && common != stack->frames[depth];
            common = stack->frames[depth];
        }
        if (forks || !common)
            return forks ? steps : 0;
    }
}

/* A stack that has fewer callers than `steps` moves to the last that it has. */
static void move_stacks(struct analysis *analysis, const struct site *site, unsigned steps)
{
    TABLE_EACH (struct trace, trace, analysis->traces) {
        struct stack *stack;

        for (size_t cursor = 0; (stack = map_next(&trace->stacks, &cursor));) {
            uint32_t depth = stack->depth;

            for (unsigned most = steps; stack->site == site && most && depth >= stack->depth;
                 most--)
                depth = depth_after(stack, most);
            if (depth >= stack->depth)
                continue;
            stack->site_depth = depth;
            stack->site = symbols_site(&analysis->symbols, stack->frames[depth]);
        }
    }
}

static void split_space(struct analysis *analysis, const struct space *space)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const struct site *site = find_dominant(space);
        unsigned steps = site ? steps_to_fork(space, site) : 0;

        if (!steps)
            return;
        move_stacks(analysis, site, steps);
        g_ptr_array_add(analysis->helpers, (gpointer)site);
    }
}

void helpers_split(struct analysis *analysis)
{
    for (int class = 0; class < MEMORY_CLASSES; class ++)
        if (analysis->peak[class] && !analysis->peak[class]->peak_folded)
            split_space(analysis, analysis->peak[class]);
}
