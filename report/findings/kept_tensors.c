/* A loop keeps tensors from step after step, as in `outputs.append(out)`. */
#include "report/findings/retained.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    findings_add_retentions(findings, trace, RETAINED_TENSORS);
    findings_add_retentions(findings, trace, RETAINED_EXTENDED);
}

/* Outside training, results that are gathered for a later use look just like forgotten ones. */
static bool may_be_gathered(const struct finding *finding)
{
    const struct retention *retention = finding->evidence;
    const struct retained *most = &g_array_index(retention->parts, struct retained, 0);

    return most->freed && most->steps && most->steps->source == STEPS_REPEATED;
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    if (finding->variant == RETAINED_EXTENDED) {
        say(text, "Growth: the tensor that %s concatenates gets longer step after step.",
            finding_site(finding));
        say_pace(text, finding);
    } else {
        say(text, "Growth: tensors from %s are kept, step after step.", finding_site(finding));
        say_pace(text, finding);
        say_makers(text, finding);
        say_keeper(text, finding);
        if (may_be_gathered(finding))
            say(text, " They were freed after the loop, so this is no fault if they are collected "
                      "on purpose, as for torch.cat(). The trace cannot tell.");
    }
    say(advice,
        "Keep only what you need: a number from .item(), or a copy from .cpu(). A view or "
        ".detach() still holds the whole tensor. That saves up to %s.",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind kept_tensors_finding = {.name = "growth",
                                                  .rank = RANK_MEMORY,
                                                  .examine = examine,
                                                  .matters = retention_is_large,
                                                  .describe = describe};
