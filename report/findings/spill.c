/* With --spill, a site's blocks went to host memory. */
#include "report/findings/words.h"
#include "report/model/account.h"
#include "report/model/autopsy.h"
#include "report/model/spills.h"
#include "report/model/table.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct spill, spill, trace_spills(trace)) {
        struct finding piece =
            finding_about_usage(spill->usage, (struct amount){spill->blocks, spill->peak});

        piece.evidence = spill->usage->cache;
        piece.first_ns = spill->first_ns;
        piece.last_ns = spill->last_ns;
        if (spill->blocks)
            findings_add(findings, piece);
    }
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct space *space = finding->space;
    const struct account *account = space_account(space);
    const struct levels *peak = &space->at_peak;
    uint64_t overhead = account->peak.contexts + account->peak.code + account->peak.bypassed;
    const struct autopsy *fatal = trace_fatal_failure(finding->trace);
    bool died = fatal && fatal->space == space;
    uint64_t took = MAX(peak->live + peak->rounding, died ? autopsy_need(fatal) : 0) + overhead;
    /* On a smaller device, a framework might have kept less of its cache idle. */
    uint64_t least = space->tensors && !died
                         ? MIN(took, took - peak->segments + space->tensors->at_peak.live)
                         : took;

    say(text,
        "Spill: %s put %s in host memory, up to %s at once, since device %d was full. The job "
        "needs a device with at least %s",
        finding_site(finding), text_count(finding->count, "block").s, text_bytes(finding->bytes).s,
        space->device, text_bytes(least).s);
    if (least < took)
        say(text, ", or %s as its framework laid the tensors out", text_bytes(took).s);
    if (overhead)
        say(text, ", counting about %s of contexts, code and the like", text_bytes(overhead).s);
    say(text, "; this one offered %s.", text_bytes(space->capacity).s);
    if (finding->evidence)
        say(text, " They are segments of a cache, which tensors from other lines may fill.");
    /* A block spills whole, so what spilled may be far more than what was lacking. */
    if (took > space->capacity)
        say(advice, "Use a device of that size%s, or hold %s less at the peak.",
            died ? " (or more: the run died all the same)" : "",
            text_bytes(took - space->capacity).s);
    else
        say(advice, "Something else took the rest of the device: leave the job that much of it.");
    say(advice, " The device reaches spilled blocks across the bus, far more slowly than its own "
                "memory.");
}

const struct finding_kind spill_finding = {
    .name = "spill", .rank = RANK_FAILURE, .shown = 5, .examine = examine, .describe = describe};
