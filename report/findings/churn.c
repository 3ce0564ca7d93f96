/* A site asks the driver for many short-lived blocks. */
#include "report/findings/words.h"
#include "report/model/table.h"

#define LEAST_PAIRS 1000
#define LEAST_PAIRS_PER_SECOND 100
#define LIFE_PART 20 /* of the run */

/* Tensors and stream-ordered memory come from a pool, and are meant to be used this way. */
static bool is_pooled(const struct usage *usage)
{
    return usage->space->class == CLASS_TENSOR || usage->stream_ordered;
}

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct space, space, trace->spaces) {
        TABLE_EACH (struct usage, usage, space->usages) {
            const struct totals *totals = &usage->totals;
            struct finding piece = finding_about_usage(usage, totals->freed);

            if (!piece.count || is_pooled(usage) ||
                totals->lifetime_ns / piece.count > trace_span(trace) / LIFE_PART)
                continue;
            piece.weight = piece.count;
            piece.evidence = usage->cache;
            piece.saves_ns = totals->driver_ns + totals->wait_ns;
            piece.ns = totals->lifetime_ns;
            piece.hits = MIN(totals->cache_hits, piece.count);
            findings_add(findings, piece);
        }
    }
}

static bool matters(struct finding *finding)
{
    return finding_is_frequent(finding, LEAST_PAIRS, LEAST_PAIRS_PER_SECOND);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    bool segments = finding->evidence;

    say(text, "Churn: %s allocated and freed %s%s, of %s and used for %s on average.",
        finding_site(finding), text_count(finding->count, segments ? "segment" : "block").s,
        finding_of_class(finding), text_bytes(finding->bytes / finding->count).s,
        text_duration(finding->ns / finding->count).s);
    say(advice, "%s, to save %s calls and %s%s of driver time and waits.",
        segments ? "Empty the framework's cache less often" : "Allocate once, outside the loop",
        text_number(2 * finding->count).s, finding_at_least(finding),
        text_duration(finding->saves_ns).s);
    if (finding->hits)
        say(advice, " The cache served %s of them; without gpuheap, each one goes to the driver.",
            text_percent(finding->hits, finding->count).s);
}

const struct finding_kind churn_finding = {.name = "churn",
                                           .rank = RANK_TIME,
                                           .examine = examine,
                                           .matters = matters,
                                           .describe = describe};
