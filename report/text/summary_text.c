#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>

#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

#define WIDEST_PARAGRAPH 100
#define SITES_SHOWN 10
#define PHASES_SHOWN 10
#define CALLERS_SHOWN 3
#define HOLDERS_SHOWN 5

static int compare_sites(gconstpointer left, gconstpointer right, gpointer class)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    const struct totals *x = &a->totals[GPOINTER_TO_INT(class)];
    const struct totals *y = &b->totals[GPOINTER_TO_INT(class)];
    int order =
        falling(MAX(x->at_peak.bytes, x->unfreed.bytes), MAX(y->at_peak.bytes, y->unfreed.bytes));

    order = order ? order : falling(x->allocated.bytes, y->allocated.bytes);
    return order ? order : strcmp(a->label, b->label);
}

GPtrArray *summary_sites(const struct analysis *analysis, enum memory_class class)
{
    GPtrArray *sites = g_ptr_array_new();

    TABLE_EACH (struct site, site, analysis->symbols.sites)
        if (site->totals[class].allocated.blocks || site->totals[class].at_peak.blocks)
            g_ptr_array_add(sites, site);
    g_ptr_array_sort_with_data(sites, compare_sites, GINT_TO_POINTER(class));
    return sites;
}

uint64_t summary_leaked_bytes(const struct analysis *analysis)
{
    uint64_t bytes = 0;

    TABLE_EACH (struct trace, trace, analysis->traces)
        bytes += trace->gap_open ? 0 : trace->totals[CLASS_DEVICE].unfreed.bytes;
    return bytes;
}

struct summary_count summary_count(const struct analysis *analysis, int which)
{
    static const struct {
        const char *name;
        enum event_kind kind;
    } counted[SUMMARY_COUNTS] = {{"locks", EVENT_LOCK},
                                 {"unlocks", EVENT_UNLOCK},
                                 {"collections", EVENT_GC},
                                 {"evals", EVENT_EVAL}};
    struct summary_count sum = {counted[which].name, 0};

    TABLE_EACH (struct trace, trace, analysis->traces)
        sum.count += trace->events_of_kind[counted[which].kind];
    return sum;
}

/* On a terminal, breaks lines between words and indents the later ones as far as the first. */
static void print_paragraph(const char *lead, const char *text, FILE *out)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int indent = (int)strlen(lead), fd = fileno(out);
    struct winsize window = {0};
    long width = fd >= 0 && ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col
                     ? MIN(window.ws_col, WIDEST_PARAGRAPH)
                     : LONG_MAX;
    long column = indent;

    fputs(lead, out);
    for (char **word = words; *word; word++) {
        long length = g_utf8_strlen(*word, -1);

        if (word > words && column + 1 + length >= width)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (word > words)
            column += fprintf(out, " ");
        fputs(*word, out);
        column += length;
    }
    fputc('\n', out);
}

static const char *unfreed_heading(const struct analysis *analysis)
{
    return analysis->leaks_certain ? "leaked" : "not freed yet";
}

void summary_print_heading(const struct analysis *analysis, FILE *out)
{
    const struct trace *first = analysis->traces->pdata[0];
    uint64_t folded_ns = 0;

    if (analysis->traces->len > 1)
        fprintf(out, "%u processes\n", analysis->traces->len);
    else
        fprintf(out, "%s%s%s: %s %s %s\n", first->label, *first->host ? " on " : "", first->host,
                strcmp(first->ended, "unknown") != 0 ? first->ended : "ended without an exit",
                first->running ? "for" : "after", text_duration(first->end_ns).s);
    if (analysis->simulated)
        fputs("Recorded on a simulated device.\n", out);
    TABLE_EACH (char, notice, analysis->notices)
        print_paragraph("", notice, out);
    if (analysis->partial)
        fprintf(out, "Only from %s to %s.\n", text_duration(analysis->since_ns).s,
                text_duration(analysis->until_ns).s);
    TABLE_EACH (struct trace, trace, analysis->traces)
        if (trace->folded_ns > trace->since_ns)
            folded_ns = MAX(folded_ns, trace->offset_ns + trace->folded_ns);
    if (folded_ns)
        fprintf(out, "Events before %s were folded into totals to keep the size limit%s.\n",
                text_duration(folded_ns).s,
                analysis->partial           ? ", so this range's figures are approximate"
                : analysis->traces->len > 1 ? ", so a shared GPU's peak may be too low"
                                            : "");
}

static void print_totals(const struct analysis *analysis, FILE *out)
{
    const struct totals *totals = &analysis->totals[CLASS_DEVICE];
    struct grid *grid = grid_new("lrl");
    g_autofree char *hits = g_strdup_printf(
        "%s from the cache", text_percent(totals->cache_hits, totals->allocated.blocks).s);

    fputs("\nDevice memory\n", out);
    GRID_ROW(grid, "peak live", text_bytes(analysis->peak_live).s, "");
    GRID_ROW(grid, "peak reserved", text_bytes(analysis->peak_reserved).s, "");
    GRID_ROW(grid, "allocations", text_number(totals->allocated.blocks).s, hits);
    GRID_ROW(grid, "driver calls", text_number(analysis->driver_calls).s, "");
    for (int i = 0; i < SUMMARY_COUNTS; i++) {
        struct summary_count events = summary_count(analysis, i);

        if (events.count)
            GRID_ROW(grid, events.name, text_number(events.count).s, "");
    }
    GRID_ROW(grid, unfreed_heading(analysis), text_bytes(totals->unfreed.bytes).s,
             totals->unfreed.blocks ? text_count(totals->unfreed.blocks, "block").s : "");
    grid_print(grid, out);
    for (int i = CLASS_PINNED; i < MEMORY_CLASSES; i++) {
        totals = &analysis->totals[i];
        if (totals->allocated.blocks || totals->at_peak.blocks)
            fprintf(out, "%s memory: peak %s, %s, %s %s\n",
                    i == CLASS_PINNED ? "Pinned" : "Managed", text_bytes(totals->at_peak.bytes).s,
                    text_count(totals->allocated.blocks, "allocation").s,
                    text_bytes(totals->unfreed.bytes).s, unfreed_heading(analysis));
    }
}

static void print_stack(const struct stack *stack, FILE *out)
{
    const struct frame *site = stack->site->frame;
    unsigned shown = 0;

    for (uint32_t i = 0; i < stack->site_depth; i++) {
        if (!stack->frames[i]->library &&
            (stack->frames[i]->wrapper || stack->frames[i]->alloc_fn)) {
            g_autofree char *label = frame_label(stack->frames[i]);

            fprintf(out, "    through %s\n", label);
            break;
        }
    }
    if (*site->file)
        fprintf(out, "    at %s:%u\n", site->file, site->line);
    for (uint32_t i = stack->site_depth + 1; i < stack->depth && shown < CALLERS_SHOWN; i++) {
        g_autofree char *label = frame_label(stack->frames[i]);

        if (!stack->frames[i]->library) {
            fprintf(out, "    called from %s\n", label);
            shown++;
        }
    }
}

static void print_autopsy(const struct autopsy *autopsy, FILE *out)
{
    const struct levels *levels = &autopsy->levels;

    fprintf(out, "    in use then: %s live, %s locked, %s rounding, %s cached, %s by others\n",
            text_bytes(levels->live).s, text_bytes(levels->locked).s,
            text_bytes(levels->rounding).s, text_bytes(levels->cached).s,
            text_bytes(levels->besides).s);
    fprintf(out, "    gc recovered %s\n", text_bytes(autopsy->recovered).s);
    for (guint i = 0; i < MIN(autopsy->holders->len, HOLDERS_SHOWN); i++) {
        const struct holder *holder = &g_array_index(autopsy->holders, struct holder, i);

        fprintf(out, "    %s %s by %s\n", text_bytes(holder->amount.bytes).s,
                holder->locked ? "locked" : "held", holder->stack->site->label);
    }
}

static void print_findings(const struct analysis *analysis, FILE *out)
{
    bool lacks_lines = false;
    unsigned number = 0;

    fprintf(out, "\n%s\n", analysis->verdict);
    TABLE_EACH (struct finding, finding, analysis->findings) {
        g_autofree char *lead = g_strdup_printf("%2u. ", ++number);

        fputc('\n', out);
        print_paragraph(lead, finding->text, out);
        if (finding->stack) {
            const struct frame *frame = finding->stack->site->frame;

            print_stack(finding->stack, out);
            lacks_lines |= *frame->module && !frame->library && !frame->line;
        }
        if (finding->autopsy)
            print_autopsy(finding->autopsy, out);
        print_paragraph("    Fix: ", finding->advice, out);
    }
    if (lacks_lines)
        fputs("\nFor source lines, build with -g, or name the symbols' folder with --debug-dir.\n",
              out);
}

static void print_more(unsigned count, unsigned shown, const char *noun, FILE *out)
{
    if (count > shown)
        fprintf(out, "  and %s more; --json has them all\n", text_count(count - shown, noun).s);
}

static void print_sites(const struct analysis *analysis, FILE *out)
{
    g_autoptr(GPtrArray) sites = summary_sites(analysis, CLASS_DEVICE);
    struct grid *grid;

    if (!sites->len)
        return;
    fputc('\n', out);
    print_paragraph("", analysis->peak_text, out);
    fputc('\n', out);
    grid = grid_new("rrrrl");
    GRID_ROW(grid, "at the peak", unfreed_heading(analysis), "allocations", "allocated", "site");
    for (guint i = 0; i < MIN(sites->len, SITES_SHOWN); i++) {
        const struct site *site = sites->pdata[i];
        const struct totals *totals = &site->totals[CLASS_DEVICE];

        GRID_ROW(grid, text_bytes(totals->at_peak.bytes).s, text_bytes(totals->unfreed.bytes).s,
                 text_number(totals->allocated.blocks).s, text_bytes(totals->allocated.bytes).s,
                 site->label);
    }
    grid_print(grid, out);
    print_more(sites->len, SITES_SHOWN, "site", out);
}

static void print_processes(const struct analysis *analysis, FILE *out)
{
    struct grid *grid = grid_new("llrrrll");

    fputc('\n', out);
    GRID_ROW(grid, "process", "host", "peak live", unfreed_heading(analysis), "allocations",
             "ended", "");
    TABLE_EACH (struct trace, trace, analysis->traces)
        GRID_ROW(grid, trace->label, trace->host, text_bytes(trace_peak(trace)).s,
                 text_bytes(trace->totals[CLASS_DEVICE].unfreed.bytes).s,
                 text_number(trace->totals[CLASS_DEVICE].allocated.blocks).s, trace->ended,
                 trace == analysis->outlier ? "<- outlier" : "");
    grid_print(grid, out);
}

static void print_gpus(const struct analysis *analysis, FILE *out)
{
    struct grid *grid = grid_new("lrrrrl");

    fputc('\n', out);
    GRID_ROW(grid, "GPU", "processes", "peak live", "peak reserved", "capacity", "UUID");
    TABLE_EACH (struct gpu, gpu, analysis->gpus) {
        const struct space *first = gpu->spaces->pdata[0];
        g_autofree char *name =
            g_strdup_printf("%s:%d %s", first->trace->host, first->device, first->name);

        GRID_ROW(grid, name, text_number(gpu->spaces->len).s, text_bytes(gpu->peak_live).s,
                 text_bytes(gpu->peak_reserved).s, text_bytes(first->capacity).s, first->uuid);
    }
    grid_print(grid, out);
}

static int compare_phases(gconstpointer left, gconstpointer right)
{
    const struct phase *a = *(struct phase *const *)left, *b = *(struct phase *const *)right;

    return a->peak_live != b->peak_live ? falling(a->peak_live, b->peak_live)
                                        : falling(a->allocated.bytes, b->allocated.bytes);
}

/* Of many processes, those of the one with the highest peak. */
static void print_phases(const struct analysis *analysis, FILE *out)
{
    const struct space *peak = analysis->peak[CLASS_DEVICE];
    g_autoptr(GPtrArray) phases = g_ptr_array_new();
    g_autofree char *title = NULL;
    struct grid *grid;

    if (!peak || !peak->trace->phases->len)
        return;
    TABLE_EACH (struct phase, phase, peak->trace->phases)
        g_ptr_array_add(phases, phase);
    g_ptr_array_sort(phases, compare_phases);
    title = analysis->traces->len > 1 ? g_strdup_printf("NVTX phase of %s", peak->trace->label)
                                      : g_strdup("NVTX phase");
    fputc('\n', out);
    grid = grid_new("rrrrrl");
    GRID_ROW(grid, "peak live", unfreed_heading(analysis), "allocated", "ranges", "time", title);
    for (guint i = 0; i < MIN(phases->len, PHASES_SHOWN); i++) {
        const struct phase *phase = phases->pdata[i];

        GRID_ROW(grid, text_bytes(phase->peak_live).s, text_bytes(phase->unfreed.bytes).s,
                 text_bytes(phase->allocated.bytes).s, text_number(phase->ranges).s,
                 text_duration(phase->time_ns).s, phase->name);
    }
    grid_print(grid, out);
    print_more(phases->len, PHASES_SHOWN, "phase", out);
}

void summary_print(const struct analysis *analysis, FILE *out)
{
    summary_print_heading(analysis, out);
    print_totals(analysis, out);
    print_findings(analysis, out);
    print_sites(analysis, out);
    print_phases(analysis, out);
    if (analysis->traces->len > 1)
        print_processes(analysis, out);
    if (analysis->gpus->len > 1 || (analysis->gpus->len && analysis->traces->len > 1))
        print_gpus(analysis, out);
}
