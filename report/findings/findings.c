/* Merges, ranks and words the evidence that each kind of finding hands in. */
#include "report/findings/findings.h"

#include <string.h>

#include "base/clock.h"
#include "report/findings/words.h"
#include "report/model/table.h"
#include "report/model/tallies.h"

#define USUALLY_SHOWN 3

/* Those of one kind. */
struct findings {
    const struct analysis *analysis;
    const struct finding_kind *kind;
    struct map merged; /* struct finding, by site, class and variant */
};

const struct analysis *findings_analysis(const struct findings *findings)
{
    return findings->analysis;
}

static void add_sums(struct finding *sum, const struct finding *part)
{
    sum->count += part->count;
    sum->bytes = saturating_add(sum->bytes, part->bytes);
    sum->saves_bytes += part->saves_bytes;
    sum->saves_ns += part->saves_ns;
    sum->bytes_per_hour = saturating_add(sum->bytes_per_hour, part->bytes_per_hour);
    sum->ns = saturating_add(sum->ns, part->ns);
    sum->hits += part->hits;
}

void findings_add(struct findings *findings, struct finding piece)
{
    uint64_t site = piece.stack ? piece.stack->site->index + UINT64_C(1) : 0;
    uint64_t key = site << 16 | (uint64_t)finding_class(&piece) << 8 | piece.variant;
    struct finding *sum = map_get(&findings->merged, key);
    struct finding before = sum ? *sum : (struct finding){0};

    if (!sum)
        table_put(&findings->merged, key, sum = g_new(struct finding, 1));
    if (!before.processes || piece.weight > before.weight) {
        *sum = piece;
        add_sums(sum, &before);
    } else {
        add_sums(sum, &piece);
    }
    sum->kind = findings->kind;
    sum->analysis = findings->analysis;
    sum->rank = findings->kind->rank;
    sum->latest = piece.trace;
    sum->processes = before.processes + (before.latest != piece.trace);
    sum->span_ns = before.span_ns + (before.latest != piece.trace ? trace_span(piece.trace) : 0);
}

struct finding finding_about_usage(const struct usage *usage, struct amount amount)
{
    return (struct finding){.weight = amount.bytes,
                            .trace = usage->space->trace,
                            .space = usage->space,
                            .stack = usage->stack,
                            .first_ns = usage->first_ns,
                            .last_ns = usage->last_ns,
                            .count = amount.blocks,
                            .bytes = amount.bytes};
}

struct finding finding_about_tally(const struct tally *tally)
{
    return (struct finding){.weight = tally->count,
                            .trace = tally->trace,
                            .stack = tally->stack,
                            .first_ns = tally->first_ns,
                            .last_ns = tally->last_ns,
                            .variant = tally->reason,
                            .count = tally->count,
                            .bytes = tally->bytes};
}

bool finding_is_frequent(const struct finding *finding, uint64_t least, uint64_t per_second)
{
    return finding->count >= least * finding->processes &&
           finding->count >= finding->span_ns / (NS_PER_SECOND / per_second);
}

static void finding_free(void *data)
{
    struct finding *finding = data;

    g_free(finding->text);
    g_free(finding->advice);
    g_free(finding);
}

static bool matters(struct finding *finding)
{
    if (finding->kind->matters && !finding->kind->matters(finding))
        return false;
    return finding->rank < RANK_MEMORY || finding->rank == RANK_RECOVERED || finding->saves_bytes ||
           finding->saves_ns || finding->kind->saves_work;
}

static int compare_findings(gconstpointer left, gconstpointer right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;
    int order = (int)a->rank - (int)b->rank;

    order = order ? order : falling(a->saves_bytes, b->saves_bytes);
    order = order ? order : falling(a->saves_ns, b->saves_ns);
    order = order ? order : falling(a->count, b->count);
    return order ? order : falling(b->first_ns, a->first_ns);
}

static void describe(struct finding *finding)
{
    GString *text = g_string_new(NULL), *advice = g_string_new(NULL);
    unsigned all = finding->kind->of_whole_job ? 0 : finding->analysis->traces->len;

    finding->kind->describe(finding, text, advice);
    if (all > 1 && finding->processes == all)
        say(text, " Summed over all %u processes.", all);
    else if (all > 1 && finding->processes > 1)
        say(text, " Summed over %u of the %u processes.", finding->processes, all);
    else if (all > 1)
        say(text, " Only in %s.", finding->trace->process.label);
    finding->text = g_string_free(text, FALSE);
    finding->advice = g_string_free(advice, FALSE);
}

/* Adds the worst findings of a kind to `shown`. Returns how many more there are. */
static unsigned add_kind(GPtrArray *shown, const struct analysis *analysis,
                         const struct finding_kind *kind)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(finding_free);
    struct findings findings = {analysis, kind};
    struct finding *finding;

    TABLE_EACH (struct trace, trace, analysis->traces)
        kind->examine(&findings, trace);
    for (size_t cursor = 0; (finding = map_next(&findings.merged, &cursor));) {
        if (matters(finding))
            g_ptr_array_add(kept, finding);
        else
            finding_free(finding);
    }
    map_clear(&findings.merged);
    g_ptr_array_sort(kept, compare_findings);
    for (unsigned room = kind->shown ? kind->shown : USUALLY_SHOWN; room && kept->len; room--) {
        finding = g_ptr_array_steal_index(kept, 0);
        describe(finding);
        g_ptr_array_add(shown, finding);
    }
    return kept->len;
}

GPtrArray *findings_make(const struct analysis *analysis, unsigned *omitted)
{
    GPtrArray *shown = g_ptr_array_new_with_free_func(finding_free);

    *omitted = 0;
    for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
        *omitted += add_kind(shown, analysis, *kind);
    g_ptr_array_sort(shown, compare_findings);
    return shown;
}
