/* The trace is incomplete. */
#include "report/findings/words.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    if (trace->lost_events || trace->gap_open)
        findings_add(findings,
                     (struct finding){.weight = trace->gap_open ? NEVER : trace->lost_events,
                                      .trace = trace,
                                      .count = trace->lost_events});
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    say(text, "Lost events: the trace lacks %s, so its counts and peaks may be too low.",
        text_count(finding->count, "event").s);
    if (finding->trace->gap_open)
        say(text, " Frees may be among them, so leaks cannot be judged.");
    say(advice, "Check that the trace's disk has room, or put --spool-dir on a faster one.");
}

const struct finding_kind lost_events_finding = {
    .name = "lost_events", .rank = RANK_INCOMPLETE, .examine = examine, .describe = describe};
