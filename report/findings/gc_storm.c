/* The cache is emptied so often that it cannot help. */
#include "report/findings/words.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

#define LEAST_COLLECTIONS 20
#define LEAST_COLLECTIONS_PER_SECOND 1
#define MISS_PART 10 /* of all allocations */

static void examine(struct findings *findings, const struct trace *trace)
{
    const struct totals *device = &trace->totals[CLASS_DEVICE];
    uint64_t misses = device->allocated.blocks - device->cache_hits;

    if (!misses || misses < device->allocated.blocks / MISS_PART)
        return;
    TABLE_EACH (struct tally, tally, trace_tallies(trace)) {
        struct finding piece = finding_about_tally(tally);

        if (tally->kind != EVENT_GC || !tally->detail)
            continue;
        piece.saves_ns = saturating_cast((double)device->driver_ns *
                                         (double)MIN(tally->detail, misses) / (double)misses);
        findings_add(findings, piece);
    }
}

static bool matters(struct finding *finding)
{
    return finding_is_frequent(finding, LEAST_COLLECTIONS, LEAST_COLLECTIONS_PER_SECOND);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const char *why = "because the device was nearly full";
    const char *remedy = "Leave more of the device free";

    if (finding->variant == REASON_EXPLICIT) {
        why = "at the program's request";
        remedy = "Call gc less often";
    } else if (finding->variant == REASON_LIMIT) {
        why = "because the cache was over its limit";
        remedy = "Raise --cache-limit, or allocate fewer different sizes";
    } else if (finding->variant == REASON_CAPTURE) {
        why = "because a graph capture began";
        remedy = "Capture once and launch the graph many times";
    }
    say(text, "GC storm: %s set off %s %s, which gave %s back to the driver.",
        finding_site(finding), text_count(finding->count, "collection").s, why,
        text_bytes(finding->bytes).s);
    say(advice, "%s, to save about %s of allocating it again.", remedy,
        text_duration(finding->saves_ns).s);
}

const struct finding_kind gc_storm_finding = {.name = "gc_storm",
                                              .rank = RANK_TIME,
                                              .examine = examine,
                                              .matters = matters,
                                              .describe = describe};
