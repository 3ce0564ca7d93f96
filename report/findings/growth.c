/* What a site holds kept rising. report/model/growth.h has the rule. */
#include "report/findings/leak.h"
#include "report/findings/words.h"
#include "report/model/caches.h"

#define HOURS_FORESEEN (90 * 24)

static void examine(struct findings *findings, const struct trace *trace)
{
    const GArray *growths = trace_growths(trace);

    for (guint i = 0; i < growths->len; i++) {
        const struct growth *growth = &g_array_index(growths, struct growth, i);
        const struct usage *usage = growth->usage;
        struct finding piece = finding_about_usage(
            usage, (struct amount){usage->totals.allocated.blocks, growth->bytes});

        if (growth->doubtful || growth->by_steps || growth_is_leak(growth))
            continue;
        piece.evidence = usage->cache;
        piece.first_ns = growth->first_ns;
        piece.last_ns = growth->last_ns;
        piece.saves_bytes = growth->bytes;
        piece.bytes_per_hour = growth->bytes_per_hour;
        piece.bytes_per_iteration = usage->cache ? 0 : growth->bytes_per_iteration;
        findings_add(findings, piece);
    }
}

static void say_time_left(GString *advice, const struct finding *finding)
{
    const struct space *space = finding->space;
    const struct levels *now = &space->now;
    uint64_t room =
        saturating_sub(space->capacity, now->live + now->locked + now->rounding + now->others);
    double hours = (double)room * finding->processes / (double)MAX(finding->bytes_per_hour, 1);
    enum ending ending = finding->trace->process.ending;

    if (finding_has_rate(finding) && room && hours < HOURS_FORESEEN &&
        (ending == ENDING_NONE || ending == ENDING_CUT_OFF))
        say(advice, " At this rate the device fills in another %s.",
            text_duration(saturating_cast(hours * 3600e9)).s);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct framework *cache = finding->evidence;

    if (cache)
        say(text, "Growth: the segments that %s's cache took at %s", cache->name,
            finding_site(finding));
    else
        say(text, "Growth: what %s holds%s", finding_site(finding), finding_of_class(finding));
    say(text, " rose steadily, by %s in %s.", text_bytes(finding->bytes).s,
        text_duration(saturating_sub(finding->last_ns, finding->first_ns)).s);
    say_rate(text, finding);
    if (cache)
        say(text, " The tensors that fill them are not seen, and may come from other lines.");
    say(advice, "%s as the program goes, or put a limit on them, to save up to %s.",
        cache ? "Let go of old tensors" : "Free old blocks", text_bytes(finding->saves_bytes).s);
    say_time_left(advice, finding);
}

const struct finding_kind growth_finding = {
    .name = "growth", .rank = RANK_MEMORY, .examine = examine, .describe = describe};
