#include "report/findings/notices.h"

#include <string.h>

#include "report/findings/words.h"
#include "report/model/autopsy.h"
#include "report/model/caches.h"
#include "report/model/table.h"

static char *describe_segments(const struct framework *framework, const struct totals *totals)
{
    GString *text = g_string_new(NULL);

    say(text,
        "This shows the segments of %s's cache (%s, %s), not tensors: each is charged to the line "
        "that made the cache grow",
        framework->name, text_count(totals->allocated.blocks, "allocation").s,
        text_bytes(totals->allocated.bytes).s);
    if (framework->variable)
        say(text, ". To see each tensor, run with --no-framework-cache, which is slower and breaks "
                  "graph capture.");
    else
        say(text, ". To see each tensor, %s.", framework->remedy);
    return g_string_free(text, FALSE);
}

static void notice_segments(const struct analysis *analysis, GPtrArray *notices)
{
    for (const struct framework *framework = framework_table; framework->name; framework++) {
        struct totals totals = {0};

        TABLE_EACH (struct trace, trace, analysis->traces)
            TABLE_EACH (struct space, space, trace->spaces)
                TABLE_EACH (struct usage, usage, space->usages)
                    if (usage->cache == framework && !usage->has_tensors)
                        totals_add(&totals, &usage->totals);
        if (totals_any(&totals))
            g_ptr_array_add(notices, describe_segments(framework, &totals));
    }
}

static void notice_retries(const struct analysis *analysis, GPtrArray *notices)
{
    const struct framework *cache = NULL;
    uint64_t retries = 0;
    bool fixed_segments = false;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        const struct failures *failures = trace_failures(trace);

        retries += failures->retries;
        fixed_segments |= failures->retried_segments;
        cache = failures->retries ? failures->retrier : cache;
    }
    if (!cache)
        return;
    g_ptr_array_add(
        notices, g_strdup_printf(
                     "%s's cache found the device full %s, and recovered by giving back its idle "
                     "segments and retrying.%s",
                     cache->name, text_count(retries, "time").s,
                     fixed_segments && !strcmp(cache->name, "PyTorch")
                         ? " Where sizes vary, PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True "
                           "lets one segment grow instead."
                         : ""));
}

/* PyTorch's users know that it keeps things, and those of CUB may take its blocks for their own. */
static void notice_keepers(const struct analysis *analysis, GPtrArray *notices)
{
    struct amount kept = {0};
    const char *first = NULL;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        TABLE_EACH (struct space, space, trace->spaces) {
            TABLE_EACH (struct usage, usage, space->usages) {
                bool stayed = usage->totals.unfreed.blocks && !usage->totals.leaked.blocks;
                const char *keeper =
                    stayed && !usage->cache && !space->parent && !*trace->process.python
                        ? cache_keeper(usage)
                        : NULL;

                first = first ? first : keeper;
                if (keeper && strcmp(keeper, first) == 0)
                    amount_add(&kept, usage->totals.unfreed);
            }
        }
    }
    if (first)
        g_ptr_array_add(notices,
                        g_strdup_printf("%s's cache held %s in %s at the end, which does not count "
                                        "as a leak. Whether the program gave them back to that "
                                        "cache cannot be seen.",
                                        first, text_bytes(kept.bytes).s,
                                        text_count(kept.blocks, "block").s));
}

static void notice_python(const struct analysis *analysis, GPtrArray *notices)
{
    TABLE_EACH (struct trace, trace, analysis->traces) {
        if (*trace->process.python && !trace->process.python_frames) {
            g_ptr_array_add(notices,
                            g_strdup_printf("Stacks have native frames only: gpuheap cannot read "
                                            "those of this build of Python %s.",
                                            trace->process.python));
            return;
        }
    }
}

static void (*const notice_makers[])(const struct analysis *analysis, GPtrArray *notices) = {
    notice_segments, notice_retries, notice_keepers, notice_python, notice_missing_lines,
};

GPtrArray *notices_make(const struct analysis *analysis)
{
    GPtrArray *notices = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < G_N_ELEMENTS(notice_makers); i++)
        notice_makers[i](analysis, notices);
    return notices;
}
