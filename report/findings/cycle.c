/* Tensors from several steps were freed together by Python's cycle collector. It counts objects and
 * not bytes on a GPU, so it may run seldom or never. */
#include "report/findings/retained.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    findings_add_retentions(findings, trace, RETAINED_CYCLE);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct retention *retention = finding->evidence;

    say(text, "Reference cycle: tensors from %s were freed only by Python's cycle collector",
        finding_site(finding));
    if (retention->sum.steps) {
        /* All that is known is that they were garbage in the end. */
        say(text,
            ", after the loop. Each is in a cycle, or else kept by an object that is in one.");
        say_pace(text, finding);
    } else {
        say(text, ", and up to %s in %s waited for it.", text_bytes(finding->bytes).s,
            text_count(finding->count, "tensor").s);
    }
    say_makers(text, finding);
    if (retention->sum.steps)
        say_keeper(text, finding);
    say(advice,
        "Find the object that holds them and refers to itself, as through a parent, a closure or a "
        "stored exception. Break that link with weakref, or delete the tensor from it. That saves "
        "up "
        "to %s.",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind cycle_finding = {.name = "cycle",
                                           .rank = RANK_MEMORY,
                                           .examine = examine,
                                           .matters = retention_is_large,
                                           .describe = describe};
