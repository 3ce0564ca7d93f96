/* A block stayed locked after its owner let go. */
#include "report/findings/words.h"
#include "report/model/leaks.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

/* A program that has not exited may yet unlock: only locks that pile up are suspect there. */
static bool locks_are_forgotten(const struct tally *tally)
{
    if (!tally->count || !tally->forgotten.blocks || tally->trace->gap_open)
        return false;
    return trace_leaks_certain(tally->trace) ||
           (tally->forgotten.blocks > 2 && tally->longest_ns > trace_span(tally->trace) / 4 &&
            (!tally->unlocks || tally->last_ns - tally->first_ns < 2 * tally->longest_ns));
}

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct tally, tally, trace_tallies(trace)) {
        struct finding piece = finding_about_tally(tally);

        if (tally->kind != EVENT_LOCK || !locks_are_forgotten(tally))
            continue;
        piece.count = tally->forgotten.blocks;
        piece.weight = piece.bytes = piece.saves_bytes = tally->forgotten.bytes;
        piece.other = tally->owner;
        findings_add(findings, piece);
    }
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    say(text, "Forgotten lock: %s locked %s in %s, still locked after the owner let go.",
        finding_site(finding), text_bytes(finding->bytes).s, text_count(finding->count, "block").s);
    if (finding->other->site != finding->stack->site)
        say(text, " The memory came from %s.", finding->other->site->label);
    say(advice, "Unlock each block when its pointer is no longer needed, so that %s can be reused.",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind forgotten_lock_finding = {
    .name = "forgotten_lock", .rank = RANK_MEMORY, .examine = examine, .describe = describe};
