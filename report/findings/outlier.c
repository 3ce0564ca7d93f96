/* One process peaked well above the others that run the same program. */
#include "report/findings/words.h"
#include "report/model/table.h"

/* Tensors name the line more surely than their segments do. */
static enum memory_class class_to_compare(const struct analysis *analysis)
{
    enum memory_class class = analysis->main_class;

    return analysis->outlier->peak[class] && analysis->median->peak[class] ? class : CLASS_DEVICE;
}

/* Names the site where the outlier's peak differs most from the median's. */
static void examine(struct findings *findings, const struct trace *trace)
{
    const struct analysis *analysis = findings_analysis(findings);
    const struct usage *worst = NULL;
    g_autofree int64_t *excess = NULL;
    const struct space *space;
    struct finding piece;

    if (trace != analysis->outlier)
        return;
    excess = g_new0(int64_t, analysis->symbols.sites->len);
    space = trace->peak[class_to_compare(analysis)];
    TABLE_EACH (struct usage, usage, space->usages)
        excess[usage->stack->site->index] += (int64_t)usage->totals.at_peak.bytes;
    TABLE_EACH (struct usage, usage, analysis->median->peak[space->class]->usages)
        excess[usage->stack->site->index] -= (int64_t)usage->totals.at_peak.bytes;
    TABLE_EACH (struct usage, usage, space->usages)
        if (!worst || excess[usage->stack->site->index] > excess[worst->stack->site->index] ||
            (usage->stack->site == worst->stack->site &&
             usage->totals.at_peak.bytes > worst->totals.at_peak.bytes))
            worst = usage;
    if (!worst)
        return;
    piece = finding_about_usage(
        worst, (struct amount){1, (uint64_t)MAX(excess[worst->stack->site->index], 0)});
    piece.first_ns = piece.last_ns = space->peak_ns;
    piece.saves_bytes = trace_peak(trace) - trace_peak(analysis->median);
    findings_add(findings, piece);
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct process *process = &finding->trace->process;

    say(text, "Outlier: %s%s%s peaked at %s, where the median process needs %s.", process->label,
        *process->host ? " on " : "", process->host, text_bytes(trace_peak(finding->trace)).s,
        text_bytes(trace_peak(finding->analysis->median)).s);
    if (finding->bytes)
        say(text, " It held %s more%s at %s.", text_bytes(finding->bytes).s,
            finding_of_class(finding), finding_site(finding));
    say(advice, "Share that work more evenly, to lower its peak by up to %s.",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind outlier_finding = {.name = "outlier",
                                             .rank = RANK_MEMORY,
                                             .of_whole_job = true,
                                             .examine = examine,
                                             .describe = describe};
