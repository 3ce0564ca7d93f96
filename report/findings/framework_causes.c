/* The causes of a failed allocation that lie in a framework's own cache. */
#include <string.h>

#include "base/frameworks.h"
#include "report/findings/causes.h"
#include "report/findings/words.h"

/* Some of a cache is always idle. It is not to blame until that is over this part of the device. */
#define IDLE_PART 10

static const char *cache_name(const struct autopsy *autopsy)
{
    const GSList *seen = autopsy->space->trace->caches_seen;

    return autopsy->cache ? autopsy->cache->name
           : seen         ? ((const struct framework *)seen->data)->name
                          : "the framework";
}

/* The device had room even for a segment of its own. */
static bool is_framework_limit(const struct autopsy *autopsy)
{
    return autopsy->of_tensor && !autopsy->event.id && autopsy->request < autopsy->free;
}

static void explain_framework_limit(const struct autopsy *autopsy, GString *text)
{
    say(text,
        "The likely cause is a limit set in %s, which refused without asking the driver: it held "
        "%s of the device's %s, with %s of tensors",
        cache_name(autopsy), text_bytes(autopsy->levels.segments).s,
        text_bytes(autopsy->capacity).s, text_bytes(autopsy->levels.tensors).s);
    say_largest_holder(text, autopsy, autopsy->levels.tensors, false);
    say(text, ".");
}

static void advise_framework_limit(const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Raise the limit%s, or hold fewer tensors at once.",
        strcmp(cache_name(autopsy), "PyTorch") == 0 ? " (set_per_process_memory_fraction)" : "");
}

const struct oom_cause framework_limit_cause = {"framework_limit", is_framework_limit,
                                                explain_framework_limit, advise_framework_limit};

static bool idle_would_do(const struct autopsy *autopsy)
{
    uint64_t idle = levels_idle_segments(&autopsy->levels);

    return idle >= autopsy_shortfall(autopsy) &&
           idle > MAX(autopsy->capacity, autopsy->levels.reserved) / IDLE_PART;
}

/* A cache gives back its empty segments before it fails, so the idle ones are partly in use. */
static bool is_segment_fragmentation(const struct autopsy *autopsy)
{
    return autopsy->of_tensor && idle_would_do(autopsy);
}

static void explain_segment_fragmentation(const struct autopsy *autopsy, GString *text)
{
    const struct levels *levels = &autopsy->levels;

    say(text,
        "The cause is fragmentation: %s's segments took %s, and %s of that was idle, but in no "
        "piece large enough. They were pinned by %s of tensors",
        cache_name(autopsy), text_bytes(levels->segments).s,
        text_bytes(levels_idle_segments(levels)).s, text_bytes(levels->tensors).s);
    say_largest_holder(text, autopsy, levels->tensors, false);
    say(text, ".");
}

static void advise_segment_fragmentation(const struct autopsy *autopsy, GString *advice)
{
    bool expandable = autopsy->event.memory == MEMORY_VIRTUAL;

    if (strcmp(cache_name(autopsy), "PyTorch") == 0 && !expandable)
        say(advice, "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, with which the idle "
                    "parts of a segment can be given back. Or make");
    else
        say(advice, "Make");
    say(advice, " long-lived tensors before the large temporary ones.");
}

const struct oom_cause segment_fragmentation_cause = {"fragmentation", is_segment_fragmentation,
                                                      explain_segment_fragmentation,
                                                      advise_segment_fragmentation};

static void explain_framework_cache(const struct autopsy *autopsy, GString *text)
{
    const GSList *seen = autopsy->space->trace->caches_seen;

    say(text,
        "The cause is %s's cache, which held %s that no tensor used, and gives none of it up to "
        "other code.",
        ((const struct framework *)seen->data)->name,
        text_bytes(levels_idle_segments(&autopsy->levels)).s);
}

static void advise_framework_cache(G_GNUC_UNUSED const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Empty that cache first, as torch.cuda.empty_cache() does, or take this memory "
                "from it.");
}

const struct oom_cause framework_cache_cause = {"framework_cache", idle_would_do,
                                                explain_framework_cache, advise_framework_cache};

static bool is_unknown(const struct autopsy *autopsy)
{
    return autopsy->unseen > autopsy->levels.live / 2;
}

static void explain_unknown(const struct autopsy *autopsy, GString *text)
{
    say(text,
        "The cause cannot be told: %s was in segments of %s's cache, and the trace does not show "
        "how much of that was live tensors and how much fragmentation.",
        text_bytes(autopsy->unseen).s, autopsy->cache ? autopsy->cache->name : "a framework");
}

static void advise_unknown(G_GNUC_UNUSED const struct autopsy *autopsy, GString *advice)
{
    say(advice, "Compare the allocated and the reserved bytes that the framework itself reports.");
}

const struct oom_cause unknown_cause = {"unknown", is_unknown, explain_unknown, advise_unknown};
