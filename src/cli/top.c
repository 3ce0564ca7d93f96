/* Follows a growing trace. Each look reads only the events that are new since the last. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "report/model/autopsy.h"
#include "report/model/scan.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define SITES_SHOWN 20
#define LINES_BESIDES_ROWS 9
#define LEAST_INTERVAL_NS (10 * NS_PER_MS)

/* Long lines are cut off, not wrapped. */
#define FRAME_BEGIN "\033[H\033[J\033[?7l"
#define FRAME_END "\033[?7h"

struct row {
    const struct site *site;
    struct amount live;
    uint64_t allocations;
};

struct watch {
    struct analysis *analysis;
    struct trace *trace;
    struct scan *scan;
    uint64_t last_id;
    GArray *before; /* struct row, by site: the last look's; NULL at the first */
    uint64_t before_ns;
};

static void watch_clear(struct watch *watch)
{
    scan_free(watch->scan);
    analysis_free(watch->analysis);
    g_clear_pointer(&watch->before, g_array_unref);
    *watch = (struct watch){0};
}

static bool catch_up(struct watch *watch, const struct input *input, struct progress *progress,
                     GError **error)
{
    if (watch->trace) {
        if (!trace_resume(watch->trace, error))
            return false;
        watch->analysis->until_ns = watch->trace->until_ns;
        /* Events that we have not seen were folded away, so start again from what is left. */
        if (reader_fold(watch->trace->reader).until_id > watch->last_id)
            watch_clear(watch);
    }
    if (!watch->trace) {
        watch->analysis = analysis_open(input, error);
        if (!watch->analysis)
            return false;
        watch->trace = watch->analysis->traces->pdata[0];
        watch->scan = scan_new(watch->trace, NULL, NULL, progress);
    }
    if (watch->trace->until_ns < watch->trace->folded_ns) {
        g_set_error(error, REPORT_ERROR, 0,
                    "events before %s were folded into totals, so that moment cannot be shown; "
                    "'gpuheap summary --until' gives the totals",
                    text_duration(watch->trace->folded_ns).s);
        return false;
    }
    if (!scan_advance(watch->scan, error))
        return false;
    watch->last_id = reader_last_id(watch->trace->reader);
    trace_pause(watch->trace);
    return true;
}

static unsigned print_spaces(const struct trace *trace, FILE *out)
{
    struct grid *grid = grid_new("lrrrrrrr");
    unsigned shown = 0;

    GRID_ROW(grid, "", "live", "peak", "locked", "cached", "reserved", "others", "capacity");
    TABLE_EACH(struct space, space, trace->spaces)
    {
        const struct levels *now = &space->now;
        bool device = space->device >= 0;
        g_autofree char *name =
            device ? g_strdup_printf("device %d%s", space->device, space->parent ? " tensors" : "")
                   : g_strdup(memory_class_name(space->class));

        if (!space->usages->len)
            continue;
        GRID_ROW(
            grid, name, text_bytes(now->live).s, text_bytes(MAX(space->at_peak.live, now->live)).s,
            text_bytes(now->locked).s, text_bytes(now->cached).s, text_bytes(now->reserved).s,
            device ? text_bytes(now->others).s : "", device ? text_bytes(space->capacity).s : "");
        shown++;
    }
    fputc('\n', out);
    grid_print(grid, out);
    return shown;
}

static GArray *sum_sites(const struct watch *watch)
{
    GArray *rows = g_array_new(FALSE, TRUE, sizeof(struct row));

    g_array_set_size(rows, watch->analysis->symbols.sites->len);
    TABLE_EACH(struct space, space, watch->trace->spaces)
    {
        TABLE_EACH(struct usage, usage, space->usages)
        {
            struct row *row = &g_array_index(rows, struct row, usage->stack->site->index);

            if (space->device < 0 || usage->has_tensors)
                continue;
            row->site = usage->stack->site;
            row->allocations += usage->totals.allocated.blocks;
            amount_add(&row->live, usage->totals.live);
        }
    }
    return rows;
}

static int compare_rows(gconstpointer left, gconstpointer right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

    return a->live.bytes != b->live.bytes ? falling(a->live.bytes, b->live.bytes)
                                          : falling(a->allocations, b->allocations);
}

static void print_sites(const struct watch *watch, GArray *rows, unsigned room, FILE *out)
{
    const struct trace *trace = watch->trace;
    uint64_t since_ns = watch->before ? watch->before_ns : MAX(trace->since_ns, trace->folded_ns);
    double seconds = (double)MAX(saturating_sub(trace->until_ns, since_ns), 1) / NS_PER_SECOND;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    struct grid *grid = grid_new("rrrrl");

    for (guint i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct row, i).site)
            g_ptr_array_add(sorted, &g_array_index(rows, struct row, i));
    g_ptr_array_sort(sorted, compare_rows);
    GRID_ROW(grid, "live", "change", "blocks", "allocations/s", "site");
    for (guint i = 0; i < MIN(sorted->len, room); i++) {
        const struct row *row = sorted->pdata[i];
        struct row before = {0};

        if (watch->before && row->site->index < watch->before->len)
            before = g_array_index(watch->before, struct row, row->site->index);
        GRID_ROW(
            grid, text_bytes(row->live.bytes).s,
            watch->before ? text_bytes_change(before.live.bytes, row->live.bytes).s : "",
            text_number(row->live.blocks).s,
            text_number(saturating_cast((double)(row->allocations - before.allocations) / seconds))
                .s,
            row->site->label);
    }
    fputc('\n', out);
    grid_print(grid, out);
    if (sorted->len > room)
        fprintf(out, "  and %s more\n", text_count(sorted->len - room, "site").s);
}

static void show(struct watch *watch, bool redraw)
{
    GArray *rows = sum_sites(watch);
    struct winsize window = {0};
    unsigned room = SITES_SHOWN, used;

    fputs(redraw ? FRAME_BEGIN : watch->before ? "\n" : "", stdout);
    summary_print_heading(watch->analysis, stdout);
    if (watch->trace->lost_events || trace_failures(watch->trace)->count)
        printf("%s, %s\n", text_count(trace_failures(watch->trace)->count, "failed allocation").s,
               text_count(watch->trace->lost_events, "lost event").s);
    used = LINES_BESIDES_ROWS + print_spaces(watch->trace, stdout);
    if (redraw && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row)
        room = MAX(saturating_sub(window.ws_row, used + 2), 1);
    print_sites(watch, rows, room, stdout);
    fputs(redraw ? FRAME_END : "", stdout);
    g_clear_pointer(&watch->before, g_array_unref);
    watch->before = rows;
    watch->before_ns = watch->trace->until_ns;
}

static bool follow(const struct input *input, uint64_t interval_ns, bool once, GError **error)
{
    static char frame[1 << 16];
    bool redraw = !once && isatty(STDOUT_FILENO), read;
    struct progress progress = progress_begin(1);
    struct watch watch = {0};

    /* A frame goes out in one write, so that it neither flickers nor is cut short by Ctrl-C. */
    setvbuf(stdout, frame, _IOFBF, sizeof(frame));
    for (;;) {
        read = catch_up(&watch, input, &progress, error);
        progress_end(&progress);
        progress.terminal = false;
        if (!read)
            break;
        show(&watch, redraw && (watch.trace->process.running || watch.before));
        if (fflush(stdout) != 0 || once || !watch.trace->process.running)
            break;
        g_usleep(interval_ns / 1000);
    }
    watch_clear(&watch);
    return read;
}

int cmd_top(int argc, char **argv)
{
    gboolean once = FALSE;
    g_autofree char *interval = NULL;
    const GOptionEntry options[] = {
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval, "Look this often (default 1s)",
         "TIME"},
        {"once", 0, 0, G_OPTION_ARG_NONE, &once, "Look once, and exit"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "top",
        .operands = "TRACE",
        .summary =
            "Follow a running program: the memory of each device, and the sites that hold it.",
        .details =
            "It ends when the program does, or with Ctrl-C, which leaves the program alone.\n"
            "Into a pipe or a file, each look follows the last. --until shows that one moment.\n\n"
            "Example: gpuheap top gpuheap.server.4242.sqlite",
        .options = options,
        .traces = 1,
    };
    uint64_t interval_ns = NS_PER_SECOND;
    g_autoptr(GError) error = NULL;
    struct input input;
    int status;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    if (interval &&
        (!input_parse_duration(interval, &interval_ns) || interval_ns < LEAST_INTERVAL_NS))
        status = input_misuse("top", "--interval: '%s' is not a time of 10ms or more", interval);
    else
        status = follow(&input, interval_ns, once || input.until.set, &error) ? EXIT_SUCCESS
                                                                              : input_fail(error);
    input_clear(&input);
    return status;
}
