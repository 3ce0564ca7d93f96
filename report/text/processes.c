/* The summary's section with a row for each process. */
#include "report/model/leaks.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

static void print(const struct verdict *verdict, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;
    struct grid *grid;

    if (analysis->traces->len < 2)
        return;
    fputc('\n', out);
    grid = grid_new("llrrrll");
    GRID_ROW(grid, "process", "host", "peak live", analysis_leak_word(analysis), "allocations",
             "ended", "");
    TABLE_EACH (struct trace, trace, analysis->traces) {
        const struct totals *totals = &trace->totals[CLASS_DEVICE];

        GRID_ROW(grid, trace->process.label, trace->process.host, text_bytes(trace_peak(trace)).s,
                 trace_shows_leaks(trace) ? text_bytes(totals->leaked.bytes).s : "not judged",
                 text_number(totals->allocated.blocks).s, trace->process.ended,
                 trace == analysis->outlier ? "<- outlier" : "");
    }
    grid_print(grid, out);
}

static json_t *process_json(const struct analysis *analysis, const struct trace *trace)
{
    const struct totals *totals = &trace->totals[CLASS_DEVICE];
    const struct space *tensors = trace->peak[CLASS_TENSOR];
    g_autofree char *path = g_utf8_make_valid(trace->path, -1);
    const struct data_field fields[] = {
        {"trace", data_name(path)},
        {"program", data_name(trace->process.program)},
        {"host", data_name(trace->process.host)},
        {"pid", data_number(trace->process.pid)},
        {"rank", data_name(trace->process.rank)},
        {"ended", data_name(trace->process.ended)},
        {"duration_ns", data_number(trace->end_ns)},
        {"folded_until_ns", data_optional(trace->folded_ns)},
        {"allocations", data_number(totals->allocated.blocks)},
        {"peak_live_bytes", data_number(trace_peak(trace))},
        {"peak_tensor_bytes", data_optional(tensors ? tensors->at_peak.live : 0)},
        {"unfreed_bytes", data_number(totals->unfreed.bytes)},
        {"leaked_bytes", data_number(totals->leaked.bytes)},
        {"lost_events", data_number(trace->lost_events)},
        {"outlier", json_boolean(trace == analysis->outlier)},
    };

    return DATA_OBJECT(fields);
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    json_t *rows = json_array();

    TABLE_EACH (struct trace, trace, verdict->analysis->traces)
        json_array_append_new(rows, process_json(verdict->analysis, trace));
    json_object_set_new(object, "processes", rows);
}

const struct summary_section processes_section = {print, add_json};
