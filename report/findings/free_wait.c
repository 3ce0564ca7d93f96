/* The frees at a site spend much of the run waiting for the device. */
#include "base/clock.h"
#include "report/findings/words.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

#define LEAST_NS (100 * NS_PER_MS)
#define RUN_PART 10

/* On a busy machine a few frees lose their processor, which looks like a wait. So many must have
 * waited, and a fair part of them all. */
#define LEAST_WAITS 10
#define FREES_PART 10

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct tally, tally, trace_tallies(trace)) {
        struct finding piece = finding_about_tally(tally);

        if (tally->kind != EVENT_FREE)
            continue;
        piece.weight = piece.saves_ns = tally->detail;
        piece.hits = tally->waits;
        findings_add(findings, piece);
    }
}

static bool matters(struct finding *finding)
{
    return finding->hits >= MAX(LEAST_WAITS, finding->count / FREES_PART) &&
           finding->saves_ns >= MAX(LEAST_NS, finding->span_ns / RUN_PART);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    say(text, "Waiting in frees: %s at %s waited %s for the device, ",
        text_count(finding->count, "free").s, finding_site(finding),
        text_duration(finding->saves_ns).s);
    if (finding->saves_ns > finding->span_ns)
        say(text, "summed over the threads of a run of %s.", text_duration(finding->span_ns).s);
    else
        say(text, "%s of the run.", text_percent(finding->saves_ns, finding->span_ns).s);
    say(advice, "Keep the buffer, or try --free auto: the thread could do up to %s of other work.",
        text_duration(finding->saves_ns).s);
}

const struct finding_kind free_wait_finding = {.name = "free_wait",
                                               .rank = RANK_TIME,
                                               .examine = examine,
                                               .matters = matters,
                                               .describe = describe};
