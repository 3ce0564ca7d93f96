/* A forward pass saved tensors for a backward pass, and its graph was dropped without one. */
#include "report/findings/retained.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    findings_add_retentions(findings, trace, RETAINED_UNUSED_GRAPH);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    say(text,
        "Missing no_grad: %s built autograd graphs that no backward pass used. They held up to %s "
        "of saved tensors.",
        finding_site(finding), text_bytes(finding->bytes).s);
    say_makers(text, finding);
    say(advice,
        "Run it under torch.no_grad() or torch.inference_mode(); model.eval() alone does not stop "
        "the graph. That saves up to %s while it runs.",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind no_grad_finding = {.name = "no_grad",
                                             .rank = RANK_MEMORY,
                                             .examine = examine,
                                             .matters = retention_is_large,
                                             .describe = describe};
