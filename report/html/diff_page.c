/* The page of what changed between two runs. */
#include "report/findings/verdict.h"
#include "report/html/data.h"
#include "report/html/document.h"
#include "report/html/page.h"
#include "report/model/table.h"
#include "report/model/text.h"

/* Half from those that grew most, and half from those that shrank most. */
#define MOST_ROWS 2000
#define LONGEST_NAME 400

static const char body[] = {
#include "report/html/web/diff.html.inc"
};

static const char script[] = {
#include "report/html/web/diff.bundle.js.inc"
};

static json_t *side_json(const struct analysis *analysis)
{
    const struct trace *trace = analysis->traces->pdata[0];
    struct verdict *verdict = verdict_new(analysis);
    json_t *findings = json_array();
    const struct data_field fields[] = {
        {"command", data_text(trace->process.command)},
        {"trace", data_text(text_base_name(trace->path))},
        {"leaksCertain", json_boolean(analysis->leaks_certain)},
        {"peakLive", data_number(analysis->peak_live)},
        {"peakTensors", data_number(analysis->totals[CLASS_TENSOR].at_peak.bytes)},
        {"peakReserved", data_number(analysis->peak_reserved)},
        {"driverCalls", data_number(analysis->driver_calls)},
        {"totals", data_totals(&analysis->totals[CLASS_DEVICE])},
        {"findings", findings},
    };

    TABLE_EACH (struct finding, finding, verdict->findings)
        json_array_append_new(findings, data_text(finding->text));
    verdict_free(verdict);
    return DATA_OBJECT(fields);
}

static json_t *row_json(const struct diff_row *row)
{
    const struct site *site = diff_row_site(row);
    bool moved = row->old_site && row->old_site->frame->line != site->frame->line;
    const struct data_field fields[] = {
        {"label", data_clipped(site->label, LONGEST_NAME)},
        {"name", data_clipped(site->frame->function, LONGEST_NAME)},
        {"was", data_number(moved ? row->old_site->frame->line : 0)},
        {"old", row->old_site ? data_totals(&row->old) : json_null()},
        {"new", row->new_site ? data_totals(&row->new) : json_null()},
    };

    return DATA_OBJECT(fields);
}

bool diff_write_page(const struct diff *diff, const char *path, GError **error)
{
    guint count = diff->rows->len;
    json_t *rows = json_array();
    const struct data_field fields[] = {
        {"simulated", json_boolean(diff->old->simulated || diff->new->simulated)},
        {"verdict", data_text(diff->verdict)},
        {"old", side_json(diff->old)},
        {"new", side_json(diff->new)},
        {"rows", rows},
        {"unchanged", data_number(diff->unchanged)},
        {"omitted", data_number(count - MIN(count, MOST_ROWS))},
    };
    json_auto_t *data = DATA_OBJECT(fields);

    for (guint i = 0; i < count; i++)
        if (i < MOST_ROWS / 2 || count - i <= MOST_ROWS / 2)
            json_array_append_new(rows, row_json(&g_array_index(diff->rows, struct diff_row, i)));
    return document_write(&(struct document){body, script, diff->verdict, data}, path, error);
}
