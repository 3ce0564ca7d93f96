/* The few lines with which `gpuheap run` ends. */
#include <stddef.h>

#include "base/message.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/report.h"

#define LEAK_SITES_SHOWN 3
#define OTHER_FINDINGS_SHOWN 3

bool report_saw_allocation(const struct analysis *analysis)
{
    TABLE_EACH (struct trace, trace, analysis->traces) {
        if (trace->failures)
            return true;
        for (int i = 0; i < MEMORY_CLASSES; i++)
            if (trace->totals[i].allocated.blocks)
                return true;
    }
    return false;
}

static void print_totals(const struct analysis *analysis, enum memory_class class)
{
    const struct totals *totals = &analysis->totals[class];
    g_autoptr(GString) line = g_string_new(NULL);

    if (class == CLASS_DEVICE)
        g_string_printf(line, "peak %s (%s reserved)", text_bytes(analysis->peak_live).s,
                        text_bytes(analysis->peak_reserved).s);
    else
        g_string_printf(line, "%s memory: peak %s", memory_class_name(class),
                        text_bytes(totals->at_peak.bytes).s);
    g_string_append_printf(line, ", %s, %s cache hits",
                           text_count(totals->allocated.blocks, "allocation").s,
                           text_percent(totals->cache_hits, totals->allocated.blocks).s);
    if (analysis->traces->len > 1)
        g_string_append_printf(line, ", in %u processes", analysis->traces->len);
    message("%s%s", line->str, analysis->simulated ? " (simulated device)" : "");
}

static void print_leaks(const struct analysis *analysis)
{
    struct amount leaked = {0}, unknown = {0};
    unsigned shown = 0;

    TABLE_EACH (struct trace, trace, analysis->traces)
        for (int i = 0; i < MEMORY_CLASSES; i++)
            amount_add(trace->leaks_certain ? &leaked : &unknown, trace->totals[i].unfreed);
    if (leaked.bytes)
        message("leaked %s in %s", text_bytes(leaked.bytes).s,
                text_count(leaked.blocks, "block").s);
    TABLE_EACH (struct finding, finding, analysis->findings) {
        enum memory_class class = finding->space ? finding->space->class : CLASS_DEVICE;

        if (finding->kind == FINDING_LEAK && shown++ < LEAK_SITES_SHOWN)
            message(
                "  %s%s%s from %s", text_bytes(finding->bytes).s, class == CLASS_DEVICE ? "" : " ",
                class == CLASS_DEVICE ? "" : memory_class_name(class), finding->stack->site->label);
    }
    if (unknown.bytes)
        message("%s in %s still live where the trace ends, short of a normal exit",
                text_bytes(unknown.bytes).s, text_count(unknown.blocks, "block").s);
    else if (!leaked.bytes)
        message("no leaks");
}

bool report_print_brief(struct analysis *analysis, GError **error)
{
    unsigned shown = 0;

    if (!analysis_run(analysis, NULL, error))
        return false;
    if (report_saw_allocation(analysis)) {
        for (int i = 0; i < MEMORY_CLASSES; i++)
            if (analysis->totals[i].allocated.blocks)
                print_totals(analysis, i);
        print_leaks(analysis);
    }
    TABLE_EACH (struct finding, finding, analysis->findings)
        if (finding->kind != FINDING_LEAK && shown++ < OTHER_FINDINGS_SHOWN)
            message("%s", finding->text);
    TABLE_EACH (char, notice, analysis->notices)
        message("%s", notice);
    return true;
}
