#include "report/model/analysis.h"

#include <string.h>
#include <sys/resource.h>

#include "report/model/autopsy.h"
#include "report/model/gpus.h"
#include "report/model/helpers.h"
#include "report/model/leaks.h"
#include "report/model/scan.h"
#include "report/model/table.h"
#include "report/model/text.h"

/* A process stands out when its peak is above the median's by this part, and by this much. */
#define OUTLIER_PART 4
#define OUTLIER_LEAST (1 << 20)

static void free_trace(void *trace)
{
    trace_free(trace);
}

/* Every trace stays open, and a job may have thousands of ranks. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool add_trace(struct analysis *analysis, const char *path, char **debug_dirs,
                      GError **error)
{
    struct trace *trace = trace_open(path, debug_dirs, &analysis->symbols, error);

    if (!trace)
        return false;
    trace->index = analysis->traces->len;
    g_ptr_array_add(analysis->traces, trace);
    analysis->simulated |= trace->process.simulated;
    TABLE_EACH (struct trace, other, analysis->traces) {
        if (other != trace && other->process.start_unix_ns == trace->process.start_unix_ns &&
            other->process.pid == trace->process.pid &&
            other->process.host == trace->process.host &&
            other->process.rank == trace->process.rank) {
            g_set_error(error, REPORT_ERROR, 0, "%s and %s are traces of the same process",
                        other->path, path);
            return false;
        }
    }
    return true;
}

/* Those with no rank come first. The sort is stable. */
static int compare_ranks(gconstpointer left, gconstpointer right)
{
    const char *a = (*(struct trace *const *)left)->process.rank,
               *b = (*(struct trace *const *)right)->process.rank;

    return strlen(a) != strlen(b) ? falling(strlen(b), strlen(a)) : strcmp(a, b);
}

static uint64_t resolve(struct time_bound bound, uint64_t end_ns, uint64_t otherwise)
{
    return !bound.set ? otherwise : bound.from_end ? saturating_sub(end_ns, bound.ns) : bound.ns;
}

/* A process that ended before the range, or started after it, has no part in it. */
static bool misses_range(const struct analysis *analysis, const struct trace *trace)
{
    return trace->offset_ns > analysis->until_ns ||
           trace->offset_ns + trace->end_ns < analysis->since_ns;
}

static bool set_range(struct analysis *analysis, const struct input *input, GError **error)
{
    uint64_t start = NEVER, end = 0;
    guint index = 0;

    TABLE_EACH (struct trace, trace, analysis->traces)
        start = MIN(start, trace->process.start_unix_ns);
    TABLE_EACH (struct trace, trace, analysis->traces) {
        trace->offset_ns = trace->process.start_unix_ns - start;
        end = MAX(end, trace->offset_ns + trace->end_ns);
    }
    analysis->partial = input->since.set || input->until.set;
    analysis->since_ns = resolve(input->since, end, 0);
    analysis->until_ns = MIN(resolve(input->until, end, end), end);
    while (index < analysis->traces->len) {
        struct trace *trace = analysis->traces->pdata[index];

        if (analysis->since_ns > analysis->until_ns || misses_range(analysis, trace)) {
            g_ptr_array_remove_index(analysis->traces, index);
            continue;
        }
        trace->index = index++;
        trace->since_ns = saturating_sub(analysis->since_ns, trace->offset_ns);
        trace->until_ns = MIN(analysis->until_ns - trace->offset_ns, trace->end_ns);
    }
    if (!index)
        g_set_error(error, REPORT_ERROR, 0, "nothing ran in that time range: the run lasted %s",
                    text_duration(end).s);
    return index > 0;
}

static bool set_device(struct analysis *analysis, int32_t device, GError **error)
{
    bool known = false;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        trace->device = device;
        TABLE_EACH (struct space, space, trace->spaces)
            known |= space->device == device;
    }
    if (!known)
        g_set_error(error, REPORT_ERROR, 0, "--device: no trace has a device %d", device);
    return known;
}

struct analysis *analysis_open(const struct input *input, GError **error)
{
    struct analysis *analysis = g_new0(struct analysis, 1);
    bool opened = true;

    symbols_init(&analysis->symbols);
    analysis->symbols.alloc_fns = g_strdupv(input->alloc_fns);
    analysis->traces = g_ptr_array_new_with_free_func(free_trace);
    analysis->helpers = g_ptr_array_new();
    analysis->whole_helpers = input->whole_helpers;
    allow_many_files();
    for (char **path = input->paths; opened && *path; path++)
        opened = add_trace(analysis, *path, input->debug_dirs, error);
    g_ptr_array_sort(analysis->traces, compare_ranks);
    if (opened && set_range(analysis, input, error) &&
        (!input->one_device || set_device(analysis, input->device, error)))
        return analysis;
    analysis_free(analysis);
    return NULL;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    g_clear_pointer(&analysis->gpus, g_ptr_array_unref);
    g_ptr_array_unref(analysis->helpers);
    g_ptr_array_unref(analysis->traces);
    symbols_clear(&analysis->symbols);
    g_free(analysis);
}

static void sum_traces(struct analysis *analysis)
{
    bool doubtful = false;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        analysis->lost_events += trace->lost_events;
        analysis->shows_leaks |= trace_shows_leaks(trace);
        doubtful |= !trace_leaks_certain(trace) && trace->process.ending != ENDING_REPLACED;
        TABLE_EACH (struct space, space, trace->spaces) {
            struct space **peak = &analysis->peak[space->class];

            if (space->at_peak.live > (*peak ? (*peak)->at_peak.live : 0))
                *peak = space;
            if (space->class == CLASS_DEVICE)
                analysis->driver_calls += space->driver_allocs + space->driver_frees;
        }
    }
    analysis->leaks_certain = analysis->shows_leaks && !doubtful;
}

static enum memory_class find_main_class(const struct analysis *analysis)
{
    const struct space *space = analysis->peak[CLASS_DEVICE];
    uint64_t segments = 0;

    if (!analysis->peak[CLASS_TENSOR])
        return CLASS_DEVICE;
    if (!space)
        return CLASS_TENSOR;
    TABLE_EACH (struct usage, usage, space->usages)
        segments += usage->has_tensors ? usage->totals.at_peak.bytes : 0;
    return MAX(segments, analysis_peak(analysis, CLASS_TENSOR)) >= space->at_peak.live / 2
               ? CLASS_TENSOR
               : CLASS_DEVICE;
}

static void sum_sites(struct analysis *analysis, const struct space *space)
{
    TABLE_EACH (struct usage, usage, space->usages) {
        struct totals part = usage->totals;

        if (space != analysis->peak[space->class])
            part.at_peak = (struct amount){0};
        if (!usage->has_tensors)
            totals_add(&usage->stack->site->totals[space->class], &part);
        totals_add(&analysis->totals[space->class], &part);
    }
}

static int compare_peaks(gconstpointer a, gconstpointer b)
{
    return falling(trace_peak(*(struct trace *const *)a), trace_peak(*(struct trace *const *)b));
}

/* Only processes of one program are alike enough to be compared. */
static void find_outlier(struct analysis *analysis)
{
    g_autoptr(GPtrArray) peers = g_ptr_array_new();
    const struct trace *highest, *median;

    if (!analysis->peak[CLASS_DEVICE])
        return;
    highest = analysis->peak[CLASS_DEVICE]->trace;
    TABLE_EACH (struct trace, trace, analysis->traces)
        if (trace->process.program == highest->process.program && trace_peak(trace))
            g_ptr_array_add(peers, trace);
    g_ptr_array_sort(peers, compare_peaks);
    median = peers->pdata[peers->len / 2];
    if (trace_peak(highest) - trace_peak(median) >=
        MAX(trace_peak(median) / OUTLIER_PART, OUTLIER_LEAST)) {
        analysis->outlier = highest;
        analysis->median = median;
    }
}

static bool scan_all(struct analysis *analysis, const struct pass *extra, void *state,
                     GError **error)
{
    struct progress progress = progress_begin(analysis->traces->len);
    bool scanned = true;

    for (; scanned && progress.part < progress.parts; progress.part++) {
        struct scan *scan =
            scan_new(analysis->traces->pdata[progress.part], extra, state, &progress);

        scanned = scan_advance(scan, error) && scan_finish(scan, error);
        scan_free(scan);
    }
    progress_end(&progress);
    return scanned;
}

bool analysis_run(struct analysis *analysis, const struct pass *extra, void *state, GError **error)
{
    if (analysis->done)
        return true;
    if (analysis->begun) {
        g_set_error(error, REPORT_ERROR, 0, "the traces could not be read to their end");
        return false;
    }
    analysis->begun = true;
    gpus_prepare(analysis);
    if (!scan_all(analysis, extra, state, error))
        return false;
    sum_traces(analysis);
    analysis->main_class = find_main_class(analysis);
    if (!analysis->whole_helpers)
        helpers_split(analysis);
    TABLE_EACH (struct trace, trace, analysis->traces)
        TABLE_EACH (struct space, space, trace->spaces)
            sum_sites(analysis, space);
    gpus_combine(analysis);
    find_outlier(analysis);
    analysis->done = true;
    return true;
}

struct analysis *analysis_load(const struct input *input, GError **error)
{
    struct analysis *analysis = analysis_open(input, error);

    if (analysis && !analysis_run(analysis, NULL, NULL, error))
        g_clear_pointer(&analysis, analysis_free);
    return analysis;
}

bool analysis_saw_allocation(const struct analysis *analysis)
{
    TABLE_EACH (struct trace, trace, analysis->traces) {
        if (trace_failures(trace)->count)
            return true;
        for (int i = 0; i < MEMORY_CLASSES; i++)
            if (trace->totals[i].allocated.blocks)
                return true;
    }
    return false;
}

static int compare_sites(gconstpointer left, gconstpointer right, gpointer class)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    int order =
        totals_compare(&a->totals[GPOINTER_TO_INT(class)], &b->totals[GPOINTER_TO_INT(class)]);

    return order ? order : strverscmp(a->label, b->label);
}

GPtrArray *analysis_sites(const struct analysis *analysis, enum memory_class class)
{
    GPtrArray *sites = g_ptr_array_new();

    TABLE_EACH (struct site, site, analysis->symbols.sites)
        if (totals_any(&site->totals[class]))
            g_ptr_array_add(sites, site);
    g_ptr_array_sort_with_data(sites, compare_sites, GINT_TO_POINTER(class));
    return sites;
}

const struct autopsy *analysis_fatal_failure(const struct analysis *analysis,
                                             enum memory_class class)
{
    const struct autopsy *worst = NULL;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        const struct autopsy *autopsy = trace_fatal_failure(trace);

        if (autopsy && autopsy->space->class == class &&
            (!worst || autopsy_need(autopsy) > autopsy_need(worst)))
            worst = autopsy;
    }
    return worst;
}

const char *analysis_leak_word(const struct analysis *analysis)
{
    return analysis->leaks_certain ? "leaked" : "not freed yet";
}
