#include "report/export/prometheus.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "report/model/table.h"

/* Of the largest sites, and as many of the fastest-growing. Each is a time series to be stored. */
#define SITES 10
#define LONGEST_LABEL 200

enum device_metric {
    LIVE,
    RESERVED,
    PEAK,
    TENSORS,
    SPILLED,
    CAPACITY,
    ALLOCATIONS,
    HITS,
    FAILURES,
    DEVICE_METRICS
};

static const struct {
    const char *name, *help;
} device_metrics[DEVICE_METRICS] = {
    [LIVE] = {"live_bytes", "Device memory that the program holds, with any that has spilled."},
    [RESERVED] = {"reserved_bytes",
                  "Device memory taken from the driver: live, cached and pooled."},
    [PEAK] = {"peak_live_bytes", "The most that has been live."},
    [TENSORS] = {"tensor_bytes", "Live tensors, within the framework's segments."},
    [SPILLED] = {"spilled_bytes", "Live blocks that are in host memory for want of the device's."},
    [CAPACITY] = {"capacity_bytes", "The device's memory, or --memory-limit if that is less."},
    [ALLOCATIONS] = {"allocations_total", "Allocations of device memory."},
    [HITS] = {"cache_hits_total", "Allocations that gpuheap's cache served."},
    [FAILURES] = {"allocation_failures_total", "Allocations that failed for lack of memory."},
};

static uint64_t device_value(const struct look_space *row, enum device_metric metric)
{
    const struct space *space = row->space;
    uint64_t limit = space->trace->process.memory_limit;
    const uint64_t values[DEVICE_METRICS] = {
        [LIVE] = space->now.live,
        [RESERVED] = space->now.reserved,
        [PEAK] = row->peak,
        [TENSORS] = space->now.tensors,
        [SPILLED] = space->now.spilled,
        [CAPACITY] = limit ? MIN(limit, space->capacity) : space->capacity,
        [ALLOCATIONS] = row->allocations,
        [HITS] = row->cache_hits,
        [FAILURES] = row->failures,
    };

    return values[metric];
}

static void add_heading(GString *out, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP gpuheap_%s %s\n# TYPE gpuheap_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

/* A trace's text is valid UTF-8 without control characters, so these two are all that need care. */
static void add_label(GString *labels, const char *name, const char *value)
{
    const char *end = g_utf8_offset_to_pointer(value, MIN(g_utf8_strlen(value, -1), LONGEST_LABEL));

    if (!*value)
        return;
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (; value < end; value++) {
        if (*value == '"' || *value == '\\')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *value);
    }
    g_string_append_c(labels, '"');
}

/* node_exporter merges all files, so each process's series must differ. `device` may be NULL. */
static GString *labels_of(const struct trace *trace, const struct space *device)
{
    GString *labels = g_string_new(NULL);

    g_string_printf(labels, "pid=\"%" PRIu64 "\"", trace->process.pid);
    add_label(labels, "program", trace->process.program);
    add_label(labels, "rank", trace->process.rank);
    if (device) {
        g_string_append_printf(labels, ",device=\"%d\"", device->device);
        add_label(labels, "uuid", device->uuid);
    }
    return labels;
}

static void add_sample(GString *out, const char *name, const GString *labels, uint64_t value)
{
    g_string_append_printf(out, "gpuheap_%s{%s} %" PRIu64 "\n", name, labels->str, value);
}

static void add_process(GString *out, const struct look *look)
{
    const struct trace *trace = look->trace;
    g_autoptr(GString) labels = labels_of(trace, NULL);
    uint64_t live[MEMORY_CLASSES] = {0}, failures = 0;

    for (guint i = 0; i < look->spaces->len; i++) {
        const struct look_space *row = &g_array_index(look->spaces, struct look_space, i);

        live[row->space->class] = row->space->now.live;
        failures += row->space->class == CLASS_DEVICE ? 0 : row->failures;
    }
    const struct {
        const char *name, *help;
        uint64_t value;
    } metrics[] = {
        {"running", "1 while the program runs.", trace->process.running},
        {"simulated", "1 if its devices are simulated.", trace->process.simulated},
        {"last_seen_timestamp_seconds", "When the trace last showed the program running.",
         (trace->process.start_unix_ns + trace->until_ns) / NS_PER_SECOND},
        {"lost_events", "Events that are missing from the trace.", trace->lost_events},
        {"pinned_bytes", "Pinned and registered host memory that is live.", live[CLASS_PINNED]},
        {"managed_bytes", "Managed memory that is live.", live[CLASS_MANAGED]},
        {"host_allocation_failures_total", "Failed allocations of pinned or managed memory.",
         failures},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        add_heading(out, metrics[i].name, metrics[i].help);
        add_sample(out, metrics[i].name, labels, metrics[i].value);
    }
}

static void add_devices(GString *out, const struct look *look)
{
    for (enum device_metric metric = 0; metric < DEVICE_METRICS; metric++) {
        bool begun = false;

        for (guint i = 0; i < look->spaces->len; i++) {
            const struct look_space *row = &g_array_index(look->spaces, struct look_space, i);

            if (row->space->class != CLASS_DEVICE)
                continue;
            g_autoptr(GString) labels = labels_of(look->trace, row->space);
            if (!begun)
                add_heading(out, device_metrics[metric].name, device_metrics[metric].help);
            begun = true;
            add_sample(out, device_metrics[metric].name, labels, device_value(row, metric));
        }
    }
}

/* All the sites that have the same labels. */
struct series {
    GString *labels;
    uint64_t bytes;
    double growth;
    bool chosen;
};

static void free_series(void *series)
{
    g_string_free(((struct series *)series)->labels, TRUE);
    g_free(series);
}

static int by_bytes(gconstpointer a, gconstpointer b)
{
    return falling((*(struct series *const *)a)->bytes, (*(struct series *const *)b)->bytes);
}

static int by_growth(gconstpointer a, gconstpointer b)
{
    return falling(saturating_cast((*(struct series *const *)a)->growth),
                   saturating_cast((*(struct series *const *)b)->growth));
}

/* Two files or two overloads can read alike, and Prometheus refuses a series that comes twice. */
static GPtrArray *merge_sites(const struct look *look)
{
    g_autoptr(GHashTable) by_labels = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *all = g_ptr_array_new_with_free_func(free_series);

    for (guint i = 0; i < look->sites->len; i++) {
        const struct look_site *row = &g_array_index(look->sites, struct look_site, i);

        if (!row->live.bytes)
            continue;
        g_autoptr(GString) labels = labels_of(look->trace, row->device);
        add_label(labels, "site", row->site->label);
        struct series *series = g_hash_table_lookup(by_labels, labels->str);
        if (!series) {
            series = g_new0(struct series, 1);
            series->labels = g_steal_pointer(&labels);
            g_hash_table_insert(by_labels, series->labels->str, series);
            g_ptr_array_add(all, series);
        }
        series->bytes += row->live.bytes;
        series->growth += row->growth;
    }
    return all;
}

static void add_sites(GString *out, const struct look *look)
{
    g_autoptr(GPtrArray) all = merge_sites(look);

    if (!all->len)
        return;
    g_ptr_array_sort(all, by_growth);
    for (guint i = 0; i < MIN(all->len, SITES); i++)
        ((struct series *)all->pdata[i])->chosen = ((struct series *)all->pdata[i])->growth >= 1;
    g_ptr_array_sort(all, by_bytes);
    for (guint i = 0; i < MIN(all->len, SITES); i++)
        ((struct series *)all->pdata[i])->chosen = true;

    add_heading(out, "site_live_bytes", "What the largest and the fastest-growing sites hold.");
    TABLE_EACH (struct series, series, all)
        if (series->chosen)
            add_sample(out, "site_live_bytes", series->labels, series->bytes);
    add_heading(out, "site_growth_bytes_per_second",
                "How fast the least that they hold has risen, over up to nine minutes.");
    TABLE_EACH (struct series, series, all)
        if (series->chosen)
            add_sample(out, "site_growth_bytes_per_second", series->labels,
                       saturating_cast(series->growth));
}

GString *export_prometheus(const struct look *look)
{
    GString *out = g_string_new(NULL);

    add_process(out, look);
    add_devices(out, look);
    add_sites(out, look);
    return out;
}
