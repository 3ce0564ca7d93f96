/* A pointer was freed that was not the start of a live block of the program's. */
#include "report/findings/words.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct tally, tally, trace_tallies(trace))
        if (tally->kind == EVENT_BAD_FREE && tally->count)
            findings_add(findings, finding_about_tally(tally));
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const char *what = "a pointer that belongs to no block";
    const char *remedy = "Free the very pointer that the allocation returned.";

    if (finding->variant == REASON_DOUBLE) {
        what = "a block that was already free";
        remedy = "Free it once. Had its address been reused, this would have freed another's data.";
    } else if (finding->variant == REASON_INTERIOR) {
        what = "a pointer into the middle of a block";
    } else if (finding->variant == REASON_ARRAY) {
        what = "a block that belongs to an array";
        remedy = "Release the array instead: that frees its block.";
    }
    say(text, "Bad free: %s freed %s (%s).", finding_site(finding), what,
        text_count(finding->count, "time").s);
    say(advice, "%s", remedy);
}

const struct finding_kind bad_free_finding = {
    .name = "bad_free", .rank = RANK_MISUSE, .examine = examine, .describe = describe};
