/* The page of one or more traces. */
#include "config.h"

#include "report/findings/fixes.h"
#include "report/html/document.h"
#include "report/html/page.h"
#include "report/html/process.h"
#include "report/model/table.h"
#include "report/model/tensor_kinds.h"
#include "report/text/summary.h"

static const char body[] = {
#include "report/html/web/report.html.inc"
};

static const char script[] = {
#include "report/html/web/report.bundle.js.inc"
};

struct gathering {
    const struct analysis *analysis;
    GPtrArray *processes; /* struct process_views, as in analysis.traces */
    struct process_views *current;
    GError *error; /* the first */
};

static GError **first_error(struct gathering *gathering)
{
    return gathering->error ? NULL : &gathering->error;
}

static void on_begin(struct trace *trace, void *data)
{
    struct gathering *gathering = data;

    gathering->current =
        process_views_new(trace, 1.0 / gathering->analysis->traces->len, first_error(gathering));
    g_ptr_array_add(gathering->processes, gathering->current);
}

static void on_event(struct change *change, void *data)
{
    process_views_event(((struct gathering *)data)->current, change);
}

static bool on_end(struct trace *trace G_GNUC_UNUSED, void *data, GError **error G_GNUC_UNUSED)
{
    struct gathering *gathering = data;

    process_views_finish(gathering->current, first_error(gathering));
    return true;
}

static json_t *findings_json(const struct verdict *verdict, struct catalog *catalog)
{
    json_t *list = json_array();

    TABLE_EACH (struct finding, finding, verdict->findings) {
        const struct data_field fields[] = {
            {"kind", json_string(finding->kind->name)},
            {"text", data_text(finding->text)},
            {"advice", data_text(finding->advice)},
            {"process", json_integer(finding->trace ? (int)finding->trace->index : -1)},
            {"space", json_integer(finding->space ? (int)finding->space->index : -1)},
            {"stack", json_integer(catalog_stack(catalog, finding->stack))},
            {"other", json_integer(catalog_stack(catalog, finding->other))},
            {"last", data_number(finding->last_ns)},
            {"savesBytes", data_number(finding->saves_bytes)},
            {"savesTime", data_number(finding->saves_ns)},
        };

        json_array_append_new(list, DATA_OBJECT(fields));
    }
    return list;
}

static json_t *gpus_json(const struct analysis *analysis)
{
    json_t *list = json_array();

    TABLE_EACH (struct gpu, gpu, analysis->gpus) {
        const struct space *space = gpu->spaces->pdata[0];
        const struct data_field fields[] = {
            {"name", data_text(*space->name ? space->name : "GPU")},
            {"uuid", data_text(space->uuid)},
            {"host", data_text(space->trace->process.host)},
            {"capacity", data_number(space->capacity)},
            {"processes", data_number(gpu->spaces->len)},
            {"peakLive", data_number(gpu->peak_live)},
            {"peakReserved", data_number(gpu->peak_reserved)},
            {"peakTime", data_number(gpu->peak_ns)},
        };

        json_array_append_new(list, DATA_OBJECT(fields));
    }
    return list;
}

static json_t *processes_json(const GPtrArray *processes, enum memory_class main_class,
                              struct catalog *catalog)
{
    json_t *list = json_array();

    TABLE_EACH (struct process_views, views, processes)
        json_array_append_new(list, process_views_json(views, main_class, catalog));
    catalog_fill(catalog);
    for (guint i = 0; i < processes->len; i++)
        json_object_set_new(json_array_get(list, i), "spaces",
                            process_views_spaces_json(processes->pdata[i], catalog));
    return list;
}

static json_t *notices_json(const struct verdict *verdict)
{
    json_t *list = json_array();

    TABLE_EACH (char, notice, verdict->notices)
        json_array_append_new(list, data_text(notice));
    return list;
}

static json_t *kinds_json(void)
{
    json_t *list = json_array();

    for (int kind = 0; kind < TENSOR_KINDS; kind++)
        json_array_append_new(list, json_string(tensor_kind_words(kind)));
    return list;
}

static json_t *report_json(const struct verdict *verdict, const GPtrArray *processes)
{
    const struct analysis *analysis = verdict->analysis;
    const struct space *peak = analysis->peak[analysis->main_class];
    struct catalog *catalog = catalog_new(verdict);
    json_t *totals = json_array();
    g_autofree char *absence = plan_absence(analysis);
    const struct data_field fields[] = {
        {"version", json_string(PACKAGE_VERSION)},
        {"simulated", json_boolean(analysis->simulated)},
        {"partial", json_boolean(analysis->partial)},
        {"notices", notices_json(verdict)},
        {"verdict", data_text(verdict->text)},
        {"healthy", json_boolean(verdict->healthy)},
        {"peakText", data_text(verdict->peak_text)},
        {"findings", findings_json(verdict, catalog)},
        {"planAbsence", data_text(absence)},
        {"tensorKinds", kinds_json()},
        {"findingsOmitted", data_number(verdict->omitted)},
        {"leaksCertain", json_boolean(analysis->leaks_certain)},
        {"showsLeaks", json_boolean(analysis->shows_leaks)},
        {"peakLive", data_number(analysis->peak_live)},
        {"peakReserved", data_number(analysis->peak_reserved)},
        {"driverCalls", data_number(analysis->driver_calls)},
        {"totals", totals},
        {"first", data_number(peak ? peak->trace->index : 0)},
        {"outlier", json_integer(analysis->outlier ? (int)analysis->outlier->index : -1)},
        {"gpus", gpus_json(analysis)},
    };
    json_t *object = DATA_OBJECT(fields);

    for (int class = 0; class < MEMORY_CLASSES; class ++)
        json_array_append_new(totals, data_totals(&analysis->totals[class]));
    json_object_set_new(object, "processes",
                        processes_json(processes, analysis->main_class, catalog));
    catalog_describe(catalog, object);
    catalog_free(catalog);
    return object;
}

/* Caller frees. */
static char *plain_text(const struct verdict *verdict)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        return g_strdup(verdict->text);
    summary_print(verdict, stream);
    fclose(stream);
    return text;
}

bool report_write_page(struct analysis *analysis, const char *path, GError **error)
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new_with_free_func(process_views_free);
    struct gathering gathering = {.analysis = analysis, .processes = processes};
    const struct pass pass = {.begin = on_begin, .event = on_event, .end = on_end};
    struct verdict *verdict;
    g_autofree char *text = NULL;
    json_auto_t *data = NULL;

    g_return_val_if_fail(!analysis->done, false);
    if (!document_check_path(path, error))
        return false;
    if (!analysis_run(analysis, &pass, &gathering, error)) {
        g_clear_error(&gathering.error);
        return false;
    }
    if (gathering.error) {
        g_propagate_error(error, gathering.error);
        return false;
    }
    verdict = verdict_new(analysis);
    data = report_json(verdict, processes);
    text = plain_text(verdict);
    verdict_free(verdict);
    return document_write(&(struct document){body, script, text, data}, path, error);
}
