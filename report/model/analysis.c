#include "report/model/analysis.h"

#include <string.h>
#include <sys/resource.h>

#include "report/model/gpus.h"
#include "report/model/notices.h"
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
    analysis->simulated |= trace->simulated;
    TABLE_EACH (struct trace, other, analysis->traces) {
        if (other != trace && other->start_unix_ns == trace->start_unix_ns &&
            other->pid == trace->pid && other->host == trace->host && other->rank == trace->rank) {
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
    const char *a = (*(struct trace *const *)left)->rank,
               *b = (*(struct trace *const *)right)->rank;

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
        start = MIN(start, trace->start_unix_ns);
    TABLE_EACH (struct trace, trace, analysis->traces) {
        trace->offset_ns = trace->start_unix_ns - start;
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

struct analysis *analysis_open(const struct input *input, GError **error)
{
    struct analysis *analysis = g_new0(struct analysis, 1);
    bool opened = true;

    symbols_init(&analysis->symbols);
    analysis->symbols.alloc_fns = g_strdupv(input->alloc_fns);
    analysis->traces = g_ptr_array_new_with_free_func(free_trace);
    analysis->notices = g_ptr_array_new_with_free_func(g_free);
    allow_many_files();
    for (char **path = input->paths; opened && *path; path++)
        opened = add_trace(analysis, *path, input->debug_dirs, error);
    g_ptr_array_sort(analysis->traces, compare_ranks);
    if (opened && set_range(analysis, input, error))
        return analysis;
    analysis_free(analysis);
    return NULL;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    g_clear_pointer(&analysis->findings, g_ptr_array_unref);
    g_clear_pointer(&analysis->gpus, g_ptr_array_unref);
    g_ptr_array_unref(analysis->notices);
    g_ptr_array_unref(analysis->traces);
    symbols_clear(&analysis->symbols);
    g_free(analysis->verdict);
    g_free(analysis->peak_text);
    g_free(analysis);
}

static void sum_traces(struct analysis *analysis)
{
    analysis->leaks_certain = true;
    TABLE_EACH (struct trace, trace, analysis->traces) {
        analysis->lost_events += trace->lost_events;
        analysis->leaks_certain &= trace->leaks_certain;
        TABLE_EACH (struct space, space, trace->spaces) {
            struct space **peak = &analysis->peak[space->class];

            if (space->at_peak.live > (*peak ? (*peak)->at_peak.live : 0))
                *peak = space;
            if (space->class == CLASS_DEVICE)
                analysis->driver_calls += space->driver_allocs + space->driver_frees;
        }
    }
}

static void sum_sites(struct analysis *analysis, const struct space *space)
{
    TABLE_EACH (struct usage, usage, space->usages) {
        struct totals part = usage->totals;

        if (space != analysis->peak[space->class])
            part.at_peak = (struct amount){0};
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
        if (trace->program == highest->program && trace_peak(trace))
            g_ptr_array_add(peers, trace);
    g_ptr_array_sort(peers, compare_peaks);
    median = peers->pdata[peers->len / 2];
    if (trace_peak(highest) - trace_peak(median) >=
        MAX(trace_peak(median) / OUTLIER_PART, OUTLIER_LEAST)) {
        analysis->outlier = highest;
        analysis->median = median;
    }
}

static bool replay_all(struct analysis *analysis, const struct observer *observer, GError **error)
{
    struct progress progress = progress_begin(analysis->traces->len);
    bool replayed = true;

    for (; replayed && progress.part < progress.parts; progress.part++) {
        struct replay *replay =
            replay_new(analysis->traces->pdata[progress.part], observer, &progress);

        replayed = replay_advance(replay, error) && replay_finish(replay, error);
        replay_free(replay);
    }
    progress_end(&progress);
    return replayed;
}

bool analysis_run(struct analysis *analysis, const struct observer *observer, GError **error)
{
    if (analysis->done)
        return true;
    if (analysis->begun) {
        g_set_error(error, REPORT_ERROR, 0, "the traces could not be read to their end");
        return false;
    }
    analysis->begun = true;
    gpus_prepare(analysis);
    if (!replay_all(analysis, observer, error))
        return false;
    sum_traces(analysis);
    TABLE_EACH (struct trace, trace, analysis->traces)
        TABLE_EACH (struct space, space, trace->spaces)
            sum_sites(analysis, space);
    gpus_combine(analysis);
    find_outlier(analysis);
    findings_make(analysis);
    notices_make(analysis);
    analysis->done = true;
    return true;
}

struct analysis *analysis_load(const struct input *input, GError **error)
{
    struct analysis *analysis = analysis_open(input, error);

    if (analysis && !analysis_run(analysis, NULL, error))
        g_clear_pointer(&analysis, analysis_free);
    return analysis;
}

struct ranking {
    enum memory_class class;
    size_t field;
};

static uint64_t ranked_bytes(const struct site *site, const struct ranking *ranking)
{
    const char *totals = (const char *)&site->totals[ranking->class];

    return ((const struct amount *)(const void *)(totals + ranking->field))->bytes;
}

static int compare_sites(gconstpointer left, gconstpointer right, gpointer ranking)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    int order = falling(ranked_bytes(a, ranking), ranked_bytes(b, ranking));

    return order ? order : strcmp(a->label, b->label);
}

GPtrArray *analysis_rank_sites(const struct analysis *analysis, enum memory_class class,
                               size_t field)
{
    struct ranking ranking = {class, field};
    GPtrArray *sites = g_ptr_array_new();

    TABLE_EACH (struct site, site, analysis->symbols.sites)
        if (ranked_bytes(site, &ranking))
            g_ptr_array_add(sites, site);
    g_ptr_array_sort_with_data(sites, compare_sites, &ranking);
    return sites;
}
