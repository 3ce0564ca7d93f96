#include "report/html/activity.h"

#include "report/model/table.h"
#include "report/model/text.h"
#include "store/db.h"

/* For all the processes of a page together. */
#define PHASE_SPANS 2048
#define KERNEL_ROWS 300

#define LONGEST_KERNEL_NAME 400

struct kernel {
    const char *name;
    uint64_t count;
    uint64_t time_ns;
    uint64_t bytes;
};

void activity_init(struct process_views *views)
{
    size_t limit = share_of(PHASE_SPANS, views->share);

    for (int row = 0; row < PHASE_LANES; row++)
        views->phases[row] = (struct lane){"phase", limit};
    views->gaps = (struct lane){"lost", limit};
    views->kernels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    views->names = g_string_chunk_new(4096);
}

void activity_clear(struct process_views *views)
{
    for (int row = 0; row < PHASE_LANES; row++)
        lane_clear(&views->phases[row]);
    lane_clear(&views->gaps);
    g_hash_table_unref(views->kernels);
    g_string_chunk_free(views->names);
}

static void add_activity(sqlite3_stmt *row, void *data)
{
    struct process_views *views = data;
    struct kernel *kernel = g_hash_table_lookup(views->kernels, db_column_text(row, 1));
    uint64_t start_ns = db_column(row, 2), end_ns = db_column(row, 3), bytes = db_column(row, 5);
    enum space_lane lane = db_column(row, 0) ? LANE_KERNEL : LANE_COPY;

    if (!kernel) {
        kernel = g_new0(struct kernel, 1);
        kernel->name = g_string_chunk_insert(views->names, db_column_text(row, 1));
        g_hash_table_insert(views->kernels, (char *)kernel->name, kernel);
    }
    kernel->count++;
    kernel->time_ns += end_ns - start_ns;
    kernel->bytes += bytes;
    TABLE_EACH (struct space, space, views->trace->spaces)
        if (space->class == CLASS_DEVICE && space->device == sqlite3_column_int(row, 4))
            lane_add(&process_views_space(views, space)->lanes[lane], start_ns, end_ns, bytes,
                     kernel->name);
}

static void add_gap(sqlite3_stmt *row, void *data)
{
    struct process_views *views = data;

    lane_add(&views->gaps, db_column(row, 0), db_column(row, 1), 0, "");
}

/* A range takes the first lane that is free, so nested ones lie under their parents. */
static void add_range(const char *name, uint64_t start_ns, uint64_t end_ns,
                      uint32_t thread G_GNUC_UNUSED, void *data)
{
    struct process_views *views = data;

    for (int row = 0; row < PHASE_LANES; row++) {
        if (views->phase_ends[row] <= start_ns) {
            views->phase_ends[row] = end_ns;
            lane_add(&views->phases[row], start_ns, end_ns, 0,
                     g_string_chunk_insert_const(views->names, name));
            return;
        }
    }
    views->deep_ranges++;
}

bool activity_gather(struct process_views *views, GError **error)
{
    return trace_each_row(views->trace, "activity", add_activity, views, error) &&
           trace_each_row(views->trace, "gaps", add_gap, views, error) &&
           trace_each_range(views->trace, add_range, views, error);
}

static int by_time(const void *a, const void *b)
{
    return FALLING(((const struct kernel *)a)->time_ns, ((const struct kernel *)b)->time_ns);
}

json_t *activity_kernels(const struct process_views *views, json_t *omitted)
{
    g_autoptr(GList) ranked = g_list_sort(g_hash_table_get_values(views->kernels), by_time);
    size_t limit = share_of(KERNEL_ROWS, views->share);
    json_t *rows = json_array();

    for (const GList *link = ranked; link && json_array_size(rows) < limit; link = link->next) {
        const struct kernel *kernel = link->data;
        const struct data_field fields[] = {
            {"name", data_clipped(kernel->name, LONGEST_KERNEL_NAME)},
            {"count", data_number(kernel->count)},
            {"time", data_number(kernel->time_ns)},
            {"bytes", data_number(kernel->bytes)},
        };

        json_array_append_new(rows, DATA_OBJECT(fields));
    }
    data_omit(omitted, "brief kernels", g_hash_table_size(views->kernels) - json_array_size(rows));
    return rows;
}

json_t *activity_lanes(struct process_views *views, json_t *omitted)
{
    json_t *lanes = json_array();

    for (int row = 0; row < PHASE_LANES; row++)
        lane_describe(&views->phases[row], views->phases[row].limit, lanes);
    lane_describe(&views->gaps, views->gaps.limit, lanes);
    data_omit(omitted, "deeply nested ranges", views->deep_ranges);
    return lanes;
}
