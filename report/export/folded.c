/* A line for each stack, outermost frame first, as flamegraph.pl and speedscope read them. */
#include <inttypes.h>
#include <string.h>

#include "report/export/export.h"
#include "report/model/table.h"

struct amount export_measure(const struct analysis *analysis, const struct usage *usage,
                             enum metric metric)
{
    const struct space *space = usage->space;

    if (metric == METRIC_LEAKED)
        return space->class == CLASS_DEVICE ? usage->totals.leaked : (struct amount){0};
    if (metric == METRIC_PEAK)
        return space == analysis->peak[analysis->main_class] ? usage->totals.at_peak
                                                             : (struct amount){0};
    return space->class == analysis->main_class ? usage->totals.allocated : (struct amount){0};
}

static char *fold(const struct stack *stack, bool simulated)
{
    GString *line = g_string_new(simulated ? "simulated device;" : "");

    for (uint32_t i = stack->depth; i-- > 0;) {
        g_autofree char *label = frame_label(stack->frames[i]);

        g_string_append_printf(line, "%s%s", g_strdelimit(label, ";", ','), i ? ";" : "");
    }
    if (!stack->depth)
        g_string_append(line, stack->site->label);
    return g_string_free(line, FALSE);
}

static int compare_lines(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return strcmp(a, b);
}

static gboolean print_line(gpointer line, gpointer bytes, gpointer out)
{
    fprintf(out, "%s %" PRIu64 "\n", (const char *)line, *(const uint64_t *)bytes);
    return FALSE;
}

bool export_folded(struct analysis *analysis, enum metric metric, FILE *out, GError **error)
{
    g_autoptr(GTree) lines = g_tree_new_full(compare_lines, NULL, g_free, g_free);
    const struct trace *trace = analysis->traces->pdata[0];

    if (!analysis_run(analysis, NULL, NULL, error))
        return false;
    TABLE_EACH (struct space, space, trace->spaces) {
        TABLE_EACH (struct usage, usage, space->usages) {
            uint64_t bytes = export_measure(analysis, usage, metric).bytes, *sum;
            g_autofree char *line = NULL;

            if (!bytes)
                continue;
            line = fold(usage->stack, trace->process.simulated);
            sum = g_tree_lookup(lines, line);
            if (!sum)
                g_tree_insert(lines, g_steal_pointer(&line), sum = g_new0(uint64_t, 1));
            *sum += bytes;
        }
    }
    g_tree_foreach(lines, print_line, out);
    return true;
}
