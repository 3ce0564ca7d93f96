/* A loop keeps a result with its autograd graph, as in `total += loss`. */
#include "report/findings/retained.h"

static void examine(struct findings *findings, const struct trace *trace)
{
    findings_add_retentions(findings, trace, RETAINED_GRAPH);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct retention *retention = finding->evidence;

    say(text, "Growth: the autograd graphs from %s %s, with the tensors that they saved.",
        finding_site(finding), retention->sum.by_graph ? "are kept" : "seem to be kept");
    say_pace(text, finding);
    say_makers(text, finding);
    say_keeper(text, finding);
    say(advice,
        "Call .item() or .detach() on a result before you store it or add it up, or compute it "
        "under torch.no_grad(). That saves up to %s.",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind kept_graph_finding = {.name = "growth",
                                                .rank = RANK_MEMORY,
                                                .examine = examine,
                                                .matters = retention_is_large,
                                                .describe = describe};
