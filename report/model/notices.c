#include "report/model/notices.h"

#include <fnmatch.h>
#include <string.h>

#include "base/frameworks.h"
#include "report/model/table.h"
#include "report/model/text.h"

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

static const struct framework *cache_behind(const struct usage *usage)
{
    const struct stack *stack = usage->stack;

    if (usage->space->class != CLASS_DEVICE)
        return NULL;
    /* A cache lies between the driver and the first Python frame or line of the user's. */
    for (uint32_t i = 0; i < stack->depth && !frame_is_python(stack->frames[i]); i++) {
        const struct frame *frame = stack->frames[i];
        const struct framework *framework = framework_of_frame(frame);

        if (framework)
            return strstr(usage->space->trace->uncached_frameworks, framework->name) ? NULL
                                                                                     : framework;
        /* Stream-ordered memory is recorded buffer by buffer, whoever asks for it. */
        if ((frame->cuda_entry && strstr(frame->function, "Async")) ||
            (!frame->library && frame->line))
            break;
    }
    return NULL;
}

bool notices_is_framework_cache(const struct usage *usage)
{
    return cache_behind(usage);
}

static char *describe_cache(const struct framework *framework, const struct totals *totals)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text,
                    "This shows the segments of %s's cache (%s, %s), not tensors: each is charged "
                    "to the line that made the cache grow",
                    framework->name, text_count(totals->allocated.blocks, "allocation").s,
                    text_bytes(totals->allocated.bytes).s);
    if (totals->unfreed.bytes)
        g_string_append(text, ", and those that it keeps to the end count as not freed");
    if (framework->variable)
        g_string_append(text, ". To see each tensor, run with --no-framework-cache, which is "
                              "slower and breaks graph capture.");
    else
        g_string_append_printf(text, ". To see each tensor, %s.", framework->remedy);
    return g_string_free(text, FALSE);
}

static void notice_caches(struct analysis *analysis)
{
    size_t count = 0;

    while (framework_table[count].name)
        count++;
    g_autofree struct totals *totals = g_new0(struct totals, count);
    TABLE_EACH (struct trace, trace, analysis->traces) {
        TABLE_EACH (struct space, space, trace->spaces) {
            TABLE_EACH (struct usage, usage, space->usages) {
                const struct framework *framework = cache_behind(usage);

                if (framework)
                    totals_add(&totals[framework - framework_table], &usage->totals);
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        if (totals[i].allocated.blocks || totals[i].at_peak.blocks)
            g_ptr_array_add(analysis->notices, describe_cache(&framework_table[i], &totals[i]));
}

static void notice_python(struct analysis *analysis)
{
    TABLE_EACH (struct trace, trace, analysis->traces) {
        if (*trace->unread_python) {
            g_ptr_array_add(analysis->notices,
                            g_strdup_printf("Stacks have native frames only: gpuheap cannot read "
                                            "those of this build of Python %s.",
                                            trace->unread_python));
            return;
        }
    }
}

void notices_make(struct analysis *analysis)
{
    notice_caches(analysis);
    notice_python(analysis);
}
