/* Taking the pointer of a view or a shared array copied it. */
#include "report/findings/words.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

#define LEAST_BYTES (1 << 20)

static void examine(struct findings *findings, const struct trace *trace)
{
    TABLE_EACH (struct tally, tally, trace_tallies(trace))
        if (tally->kind == EVENT_COPY)
            findings_add(findings, finding_about_tally(tally));
}

static bool matters(struct finding *finding)
{
    finding->saves_bytes = finding->bytes;
    return finding->bytes >= LEAST_BYTES;
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    say(text, "Hidden copy: %s took the pointer of a view or a shared array %s, which copied %s.",
        finding_site(finding), text_count(finding->count, "time").s, text_bytes(finding->bytes).s);
    say(advice,
        "Release the array's other users first, or take the pointer of the whole array, to save "
        "%s of copying.",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind hidden_copy_finding = {.name = "hidden_copy",
                                                 .rank = RANK_COPYING,
                                                 .examine = examine,
                                                 .matters = matters,
                                                 .describe = describe};
