/* The summary's section of peaks, counts and leaks. */
#include "base/message.h"
#include "report/findings/leak.h"
#include "report/model/autopsy.h"
#include "report/model/counts.h"
#include "report/model/leaks.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define LEAK_SITES_SHOWN 3
#define DEVICES_SHOWN 8

/* Under their names in the text and in JSON. */
static const struct {
    const char *name;
    enum event_kind kind;
} counted[] = {{"locks", EVENT_LOCK},
               {"unlocks", EVENT_UNLOCK},
               {"collections", EVENT_GC},
               {"evals", EVENT_EVAL}};

static uint64_t count_events(const struct analysis *analysis, enum event_kind kind)
{
    uint64_t count = 0;

    TABLE_EACH (struct trace, trace, analysis->traces)
        count += trace_counts(trace)->of_kind[kind];
    return count;
}

static void add_left(struct grid *grid, const struct analysis *analysis)
{
    struct amount left = summary_left(analysis, CLASS_DEVICE, &analysis->totals[CLASS_DEVICE]);
    g_autofree char *note = g_strconcat(text_count(left.blocks, "block").s,
                                        analysis->gpus->len > 1 ? ", over all GPUs" : "", NULL);

    GRID_ROW(grid, summary_left_heading(analysis, CLASS_DEVICE), text_bytes(left.bytes).s,
             left.blocks ? note : "");
}

static void print_device(const struct analysis *analysis, FILE *out)
{
    const struct totals *totals = &analysis->totals[CLASS_DEVICE];
    const struct autopsy *fatal = analysis_fatal_failure(analysis, CLASS_DEVICE);
    const char *where = analysis->gpus->len > 1 ? "on the fullest GPU" : "";
    bool tensors = analysis->peak[CLASS_TENSOR];
    struct grid *grid = grid_new("lrl");
    g_autofree char *hits = g_strdup_printf(
        "%s from the cache", text_percent(totals->cache_hits, totals->allocated.blocks).s);

    fputs("\nDevice memory\n", out);
    if (tensors)
        GRID_ROW(grid, "peak of tensors", text_bytes(analysis_peak(analysis, CLASS_TENSOR)).s,
                 where);
    GRID_ROW(grid, "peak live", text_bytes(analysis->peak_live).s,
             tensors ? "the framework's segments, and other allocations" : where);
    GRID_ROW(grid, "peak reserved", text_bytes(analysis->peak_reserved).s, "");
    if (fatal)
        GRID_ROW(grid, "needed at least", text_bytes(autopsy_need(fatal)).s, "when it ran out");
    if (tensors)
        GRID_ROW(grid, "tensors", text_number(analysis->totals[CLASS_TENSOR].allocated.blocks).s,
                 "");
    GRID_ROW(grid, "allocations", text_number(totals->allocated.blocks).s,
             (tensors && !totals->cache_hits) || !totals->allocated.blocks ? "" : hits);
    GRID_ROW(grid, "driver calls", text_number(analysis->driver_calls).s, "");
    for (size_t i = 0; i < G_N_ELEMENTS(counted); i++) {
        uint64_t count = count_events(analysis, counted[i].kind);

        /* Under a framework with its own cache ours is empty, and collecting it does nothing. */
        if (count && (counted[i].kind != EVENT_GC || !tensors || totals->cache_hits))
            GRID_ROW(grid, counted[i].name, text_number(count).s, "");
    }
    add_left(grid, analysis);
    grid_print(grid, out);
}

static void print(const struct verdict *verdict, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;

    print_device(analysis, out);
    for (int class = CLASS_PINNED; class <= CLASS_MANAGED; class ++) {
        const struct totals *totals = &analysis->totals[class];

        if (totals_any(totals))
            fprintf(out, "%s memory: peak %s, %s, %s %s\n",
                    class == CLASS_PINNED ? "Pinned" : "Managed",
                    text_bytes(totals->at_peak.bytes).s,
                    text_count(totals->allocated.blocks, "allocation").s,
                    text_bytes(summary_left(analysis, class, totals).bytes).s,
                    summary_left_heading(analysis, class));
    }
}

json_t *summary_json_totals(const struct analysis *analysis)
{
    const struct totals *totals = &analysis->totals[CLASS_DEVICE];
    const struct autopsy *fatal = analysis_fatal_failure(analysis, CLASS_DEVICE);
    const struct data_field fields[] = {
        {"allocations", data_number(totals->allocated.blocks)},
        {"peak_live_bytes", data_number(analysis->peak_live)},
        {"peak_reserved_bytes", data_number(analysis->peak_reserved)},
        {"peak_tensor_bytes", data_optional(analysis_peak(analysis, CLASS_TENSOR))},
        {"tensors", data_optional(analysis->totals[CLASS_TENSOR].allocated.blocks)},
        {"needed_bytes", data_optional(fatal ? autopsy_need(fatal) : 0)},
        {"peak_pinned_bytes", data_number(analysis_peak(analysis, CLASS_PINNED))},
        {"peak_managed_bytes", data_number(analysis_peak(analysis, CLASS_MANAGED))},
        {"leaked_bytes", data_number(totals->leaked.bytes)},
        {"unfreed_bytes", data_number(totals->unfreed.bytes)},
        {"leaks_certain", json_boolean(analysis->leaks_certain)},
        {"cache_hits", data_number(totals->cache_hits)},
        {"driver_calls", data_number(analysis->driver_calls)},
        {"lost_events", data_number(analysis->lost_events)},
        {"ended", data_name(summary_ended(analysis))},
        {"simulated", json_boolean(analysis->simulated)},
        {"since_ns", data_number(analysis->since_ns)},
        {"until_ns", data_number(analysis->until_ns)},
    };

    return DATA_OBJECT(fields);
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    const struct analysis *analysis = verdict->analysis;
    json_auto_t *totals = summary_json_totals(analysis);
    uint64_t retries = 0;

    json_object_update(object, totals);
    for (size_t i = 0; i < G_N_ELEMENTS(counted); i++)
        json_object_set_new(object, counted[i].name,
                            data_number(count_events(analysis, counted[i].kind)));
    TABLE_EACH (struct trace, trace, analysis->traces)
        retries += trace_failures(trace)->retries;
    json_object_set_new(object, "framework_retries", data_number(retries));
}

static void brief_class(const struct analysis *analysis, enum memory_class class)
{
    const struct totals *totals = &analysis->totals[class];
    bool tensors = class == CLASS_DEVICE && analysis->peak[CLASS_TENSOR];
    g_autoptr(GString) line = g_string_new(NULL);

    if (class == CLASS_DEVICE)
        g_string_printf(line, "peak %s (%s reserved)%s", text_bytes(analysis->peak_live).s,
                        text_bytes(analysis->peak_reserved).s,
                        analysis->gpus->len > 1 ? " on the fullest GPU" : "");
    else
        g_string_printf(line, "%s memory: peak %s", memory_class_name(class),
                        text_bytes(totals->at_peak.bytes).s);
    g_string_append_printf(line, ", %s", text_count(totals->allocated.blocks, "allocation").s);
    if (totals->cache_hits || (!tensors && class != CLASS_MANAGED))
        g_string_append_printf(line, ", %s cache hits",
                               text_percent(totals->cache_hits, totals->allocated.blocks).s);
    if (analysis->traces->len > 1)
        g_string_append_printf(line, ", in %u processes", analysis->traces->len);
    message("%s%s", line->str, analysis->simulated ? " (simulated device)" : "");
}

static void brief_devices(const struct analysis *analysis)
{
    if (analysis->traces->len > 1 || analysis->gpus->len < 2)
        return;
    for (guint i = 0; i < MIN(analysis->gpus->len, DEVICES_SHOWN); i++) {
        const struct gpu *gpu = analysis->gpus->pdata[i];
        const struct space *space = gpu->spaces->pdata[0];

        message("  device %d: peak %s, %s %s", space->device, text_bytes(gpu->peak_live).s,
                text_bytes(summary_left(analysis, CLASS_DEVICE, &space->totals).bytes).s,
                summary_left_heading(analysis, CLASS_DEVICE));
    }
}

static void brief_leak_sites(const struct verdict *verdict)
{
    unsigned shown = 0;

    TABLE_EACH (struct finding, finding, verdict->findings) {
        enum memory_class class = finding->space ? finding->space->class : CLASS_DEVICE;

        if (finding->kind == &leak_finding && shown++ < LEAK_SITES_SHOWN)
            message(
                "  %s%s%s from %s", text_bytes(finding->bytes).s, class == CLASS_DEVICE ? "" : " ",
                class == CLASS_DEVICE ? "" : memory_class_name(class), finding->stack->site->label);
    }
}

static void brief_leaks(const struct verdict *verdict)
{
    const struct analysis *analysis = verdict->analysis;
    const struct trace *failed = verdict_failed_trace(analysis);
    struct amount leaked = {0}, unknown = {0}, at_failure = {0};

    TABLE_EACH (struct trace, trace, analysis->traces) {
        for (int class = CLASS_DEVICE; class <= CLASS_MANAGED; class ++) {
            const struct totals *totals = &trace->totals[class];

            if (trace->process.ending == ENDING_FAILURE)
                amount_add(&at_failure, totals->unfreed);
            else if (trace->gap_open)
                amount_add(&unknown, totals->unfreed);
            else
                amount_add(trace_leaks_certain(trace) ? &leaked : &unknown, totals->leaked);
        }
    }
    if (leaked.bytes)
        message("leaked %s in %s%s", text_bytes(leaked.bytes).s,
                text_count(leaked.blocks, "block").s,
                analysis->gpus->len > 1 ? ", over all GPUs" : "");
    brief_leak_sites(verdict);
    if (failed && at_failure.bytes)
        message("%s in %s live when the program failed (%s)", text_bytes(at_failure.bytes).s,
                text_count(at_failure.blocks, "block").s, failed->process.ended);
    if (unknown.bytes)
        message("%s in %s still live where the trace ends, short of a normal exit",
                text_bytes(unknown.bytes).s, text_count(unknown.blocks, "block").s);
    if (leaked.bytes || unknown.bytes || at_failure.bytes)
        return;
    if (failed)
        message("nothing was live when the program failed (%s)", failed->process.ended);
    else
        message("no leaks%s", analysis->leaks_certain ? "" : " as far as the trace goes");
}

static void brief(const struct verdict *verdict)
{
    const struct analysis *analysis = verdict->analysis;

    if (!analysis_saw_allocation(analysis))
        return;
    if (analysis->totals[CLASS_DEVICE].allocated.blocks)
        brief_class(analysis, CLASS_DEVICE);
    brief_devices(analysis);
    if (analysis->peak[CLASS_TENSOR]) {
        g_autofree char *peak = verdict_describe_peak(analysis, analysis->peak[CLASS_TENSOR]);

        message("%s", peak);
    }
    for (int class = CLASS_PINNED; class <= CLASS_MANAGED; class ++)
        if (analysis->totals[class].allocated.blocks)
            brief_class(analysis, class);
    brief_leaks(verdict);
}

const struct summary_section totals_section = {print, add_json, brief};
