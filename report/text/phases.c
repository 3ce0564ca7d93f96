/* The summary's section of NVTX phases. */
#include "report/model/phases.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define PHASES_SHOWN 10

static int compare_phases(gconstpointer left, gconstpointer right)
{
    const struct phase *a = *(struct phase *const *)left, *b = *(struct phase *const *)right;
    int order = falling(a->peak_tensors, b->peak_tensors);

    order = order ? order : falling(a->peak_live, b->peak_live);
    return order ? order : falling(a->allocated.bytes, b->allocated.bytes);
}

static void add_row(struct grid *grid, const struct analysis *analysis, const struct phase *phase)
{
    bool tensors = analysis->main_class == CLASS_TENSOR;
    struct amount left = analysis->shows_leaks ? phase->leaked : phase->unfreed;

    GRID_ROW(grid, text_bytes(tensors ? phase->peak_tensors : phase->peak_live).s,
             tensors ? text_number(phase->tensors.blocks).s : text_bytes(left.bytes).s,
             text_bytes(tensors ? phase->tensors.bytes : phase->allocated.bytes).s,
             text_number(phase->ranges).s, text_duration(phase->time_ns).s, phase->name);
}

/* CUB and Thrust put a range around every algorithm, and most of those allocate nothing. */
static bool says_something(const struct phase *phase)
{
    return phase->allocated.blocks || phase->tensors.blocks ||
           !g_str_has_prefix(phase->name, "CCCL: ");
}

/* Of many processes, those of the one with the highest peak. */
static void print(const struct verdict *verdict, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;
    const struct space *peak = analysis->peak[analysis->main_class];
    bool tensors = analysis->main_class == CLASS_TENSOR;
    g_autoptr(GPtrArray) phases = g_ptr_array_new();
    g_autofree char *title = NULL;
    struct grid *grid;

    if (!peak)
        return;
    TABLE_EACH (struct phase, phase, trace_phases(peak->trace))
        if (says_something(phase))
            g_ptr_array_add(phases, phase);
    if (!phases->len)
        return;
    g_ptr_array_sort(phases, compare_phases);
    title = analysis->traces->len > 1
                ? g_strdup_printf("NVTX phase of %s", peak->trace->process.label)
                : g_strdup("NVTX phase");
    fputc('\n', out);
    grid = grid_new("rrrrrl");
    GRID_ROW(grid, tensors ? "peak of tensors" : "peak live",
             tensors ? "tensors" : summary_left_heading(analysis, CLASS_DEVICE), "allocated",
             "ranges", "time", title);
    for (guint i = 0; i < MIN(phases->len, PHASES_SHOWN); i++)
        add_row(grid, analysis, phases->pdata[i]);
    grid_print(grid, out);
    summary_print_more(phases->len, PHASES_SHOWN, "phase", out);
    if (peak->trace->folded_ns > peak->trace->since_ns)
        summary_print_paragraph(
            "  ", "These leave out much of what was folded, so each figure may be too low.", out);
}

static json_t *phase_json(const struct trace *trace, const struct phase *phase)
{
    const struct data_field fields[] = {
        {"name", json_string(phase->name)},
        {"process", data_number(trace->index)},
        {"ranges", data_number(phase->ranges)},
        {"duration_ns", data_number(phase->time_ns)},
        {"allocations", data_number(phase->allocated.blocks)},
        {"allocated_bytes", data_number(phase->allocated.bytes)},
        {"peak_live_bytes", data_number(phase->peak_live)},
        {"peak_tensor_bytes", trace->caches_seen ? data_number(phase->peak_tensors) : json_null()},
        {"unfreed_bytes", data_number(phase->unfreed.bytes)},
    };

    return DATA_OBJECT(fields);
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    json_t *rows = json_array();

    TABLE_EACH (struct trace, trace, verdict->analysis->traces)
        TABLE_EACH (struct phase, phase, trace_phases(trace))
            json_array_append_new(rows, phase_json(trace, phase));
    json_object_set_new(object, "phases", rows);
}

const struct summary_section phases_section = {print, add_json};
