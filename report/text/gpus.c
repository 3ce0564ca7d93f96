/* The summary's section with a row for each GPU. */
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

static struct totals sum_processes(const struct gpu *gpu)
{
    struct totals sum = {0};

    TABLE_EACH (struct space, space, gpu->spaces)
        totals_add(&sum, &space->totals);
    return sum;
}

static void print(const struct verdict *verdict, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;
    struct grid *grid;

    if (!analysis->gpus->len || (analysis->gpus->len == 1 && analysis->traces->len == 1))
        return;
    fputc('\n', out);
    grid = grid_new("lrrrrrl");
    GRID_ROW(grid, "GPU", "processes", "peak live", "peak reserved",
             summary_left_heading(analysis, CLASS_DEVICE), "capacity", "UUID");
    TABLE_EACH (struct gpu, gpu, analysis->gpus) {
        const struct space *first = gpu->spaces->pdata[0];
        struct totals totals = sum_processes(gpu);
        g_autofree char *name =
            g_strdup_printf("%s:%d %s", first->trace->process.host, first->device, first->name);

        GRID_ROW(grid, name, text_number(gpu->spaces->len).s, text_bytes(gpu->peak_live).s,
                 text_bytes(gpu->peak_reserved).s,
                 text_bytes(summary_left(analysis, CLASS_DEVICE, &totals).bytes).s,
                 text_bytes(first->capacity).s, first->uuid);
    }
    grid_print(grid, out);
}

static void add_sites(json_t *rows, const struct space *space)
{
    g_autoptr(GArray) shares = space_sites(space);

    for (guint i = 0; i < shares->len; i++) {
        const struct site_share *share = &g_array_index(shares, struct site_share, i);

        json_array_append_new(rows, summary_json_site(share->site, space->class, &share->totals));
    }
}

/* With one GPU, its sites would only repeat those of the whole. */
static json_t *sites_json(const struct analysis *analysis, const struct space *fullest)
{
    json_t *rows = analysis->gpus->len > 1 ? json_array() : NULL;

    if (!rows)
        return json_null();
    if (fullest->tensors)
        add_sites(rows, fullest->tensors);
    add_sites(rows, fullest);
    return rows;
}

static json_t *gpu_json(const struct analysis *analysis, const struct gpu *gpu)
{
    const struct space *first = gpu->spaces->pdata[0], *fullest = first;
    struct totals totals = sum_processes(gpu);
    json_t *processes = json_array();
    uint64_t peak_tensors = 0;

    TABLE_EACH (struct space, space, gpu->spaces) {
        DATA_APPEND(processes, space->trace->index);
        peak_tensors = MAX(peak_tensors, space->tensors ? space->tensors->at_peak.live : 0);
        fullest = space->at_peak.live > fullest->at_peak.live ? space : fullest;
    }
    const struct data_field fields[] = {
        {"uuid", data_name(first->uuid)},
        {"name", data_name(first->name)},
        {"host", data_name(first->trace->process.host)},
        {"device", json_integer(first->device)},
        {"capacity_bytes", data_number(first->capacity)},
        {"allocations", data_number(totals.allocated.blocks)},
        {"peak_live_bytes", data_number(gpu->peak_live)},
        {"peak_reserved_bytes", data_number(gpu->peak_reserved)},
        {"peak_tensor_bytes", data_optional(peak_tensors)},
        {"peak_ns", data_number(gpu->peak_ns)},
        {"leaked_bytes", data_number(totals.leaked.bytes)},
        {"processes", processes},
        {"sites", sites_json(analysis, fullest)},
    };
    return DATA_OBJECT(fields);
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    json_t *rows = json_array();

    TABLE_EACH (struct gpu, gpu, verdict->analysis->gpus)
        json_array_append_new(rows, gpu_json(verdict->analysis, gpu));
    json_object_set_new(object, "gpus", rows);
}

const struct summary_section gpus_section = {print, add_json};
