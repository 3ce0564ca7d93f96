/* A program that exited with 0 never freed a site's blocks. report/model/leaks.h has the rule. */
#include "report/findings/leak.h"

#include "report/findings/words.h"
#include "report/model/leaks.h"
#include "report/model/table.h"

bool growth_is_leak(const struct growth *growth)
{
    const struct usage *usage = growth->usage;

    return trace_leaks_certain(usage->space->trace) && usage->totals.leaked.bytes &&
           usage->stack->site->totals[usage->space->class].leaked.bytes >= growth->bytes / 2;
}

static void add_rate(struct finding *piece, const GArray *growths, const struct usage *usage)
{
    for (guint i = 0; i < growths->len; i++) {
        const struct growth *growth = &g_array_index(growths, struct growth, i);

        if (growth->usage == usage && !growth->doubtful && growth_is_leak(growth)) {
            piece->bytes_per_hour = growth->bytes_per_hour;
            piece->bytes_per_iteration = growth->bytes_per_iteration;
        }
    }
}

static void examine(struct findings *findings, const struct trace *trace)
{
    if (!trace_leaks_certain(trace))
        return;
    TABLE_EACH (struct space, space, trace->spaces) {
        TABLE_EACH (struct usage, usage, space->usages) {
            struct finding piece = finding_about_usage(usage, usage->totals.leaked);

            if (!piece.bytes)
                continue;
            piece.saves_bytes = piece.bytes;
            piece.variant = usage->memory == MEMORY_REGISTERED || usage->memory == MEMORY_GRAPH
                                ? usage->memory
                                : 0;
            add_rate(&piece, trace_growths(trace), usage);
            findings_add(findings, piece);
        }
    }
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    bool registered = finding->variant == MEMORY_REGISTERED;

    say(text, "Leak: %s never %s %s%s in %s.", finding_site(finding),
        registered ? "unregistered" : "freed", text_bytes(finding->bytes).s,
        finding_of_class(finding), text_count(finding->count, "block").s);
    if (finding->variant == MEMORY_GRAPH)
        say(text, " That line made a node of a graph, which allocates when it is launched.");
    say_rate(text, finding);
    say(advice, "%s %s after the last use, to get %s back.",
        registered ? "Call cudaHostUnregister on" : "Free", finding->count == 1 ? "it" : "them",
        text_bytes(finding->saves_bytes).s);
}

const struct finding_kind leak_finding = {
    .name = "leak", .rank = RANK_MEMORY, .shown = 5, .examine = examine, .describe = describe};
