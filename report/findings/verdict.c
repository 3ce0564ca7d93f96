#include "report/findings/verdict.h"

#include "report/findings/fixes.h"
#include "report/findings/notices.h"
#include "report/findings/words.h"
#include "report/model/account.h"
#include "report/model/phases.h"
#include "report/model/table.h"

#define PEAK_OWNERS_NAMED 3

static int compare_at_peak(gconstpointer left, gconstpointer right)
{
    const struct site_share *a = left, *b = right;

    return falling(a->totals.at_peak.bytes, b->totals.at_peak.bytes);
}

static void say_owners(GString *text, const struct space *space)
{
    g_autoptr(GArray) shares = space_sites(space);
    uint64_t segments = 0;
    guint named = 0;

    g_array_sort(shares, compare_at_peak);
    for (; named < MIN(shares->len, PEAK_OWNERS_NAMED); named++) {
        const struct site_share *share = &g_array_index(shares, struct site_share, named);

        if (!share->totals.at_peak.bytes)
            break;
        say(text, "%s %s from %s", named ? "," : ":",
            text_percent(share->totals.at_peak.bytes, space->at_peak.live).s, share->site->label);
    }
    TABLE_EACH (struct usage, usage, space->usages)
        segments += usage->has_tensors ? usage->totals.at_peak.bytes : 0;
    if (segments)
        say(text, "%s %s in the segments that hold tensors", named ? ", and" : ":",
            text_percent(segments, space->at_peak.live).s);
}

char *verdict_describe_peak(const struct analysis *analysis, const struct space *space)
{
    const char *of_what = space->class == CLASS_TENSOR ? " of tensors" : "";
    GString *text = g_string_new(NULL);

    if (analysis->traces->len == 1)
        say(text, "The peak%s was", of_what);
    else if (space == analysis->peak[space->class])
        say(text, "The highest peak%s of one process, %s, was", of_what,
            space->trace->process.label);
    else
        say(text, "The peak%s of %s was", of_what, space->trace->process.label);
    say(text, " %s on device %d, at %s", text_bytes(space->at_peak.live).s, space->device,
        text_duration(space->trace->offset_ns + space->peak_ns).s);
    if (space->peak_phase)
        say(text, " in the phase \"%s\"", space->peak_phase->name);
    if (space->peak_folded)
        say(text, "; its owners have been folded away");
    else
        say_owners(text, space);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static char *describe_highest_peak(const struct analysis *analysis)
{
    const struct space *space = analysis->peak[analysis->main_class];
    g_autofree char *peak = space ? verdict_describe_peak(analysis, space) : NULL;
    GString *text = g_string_new(NULL);

    if (analysis->peak_live > analysis_peak(analysis, CLASS_DEVICE))
        say(text, "Processes that share a GPU peaked at %s together. ",
            text_bytes(analysis->peak_live).s);
    say(text, "%s", peak ? peak : "No device memory was live.");
    if (analysis->helpers->len)
        say(text, " What %s allocates is charged to its callers%s.",
            ((const struct site *)analysis->helpers->pdata[0])->label,
            analysis->helpers->len > 1 ? ", or to theirs" : "");
    return g_string_free(text, FALSE);
}

const struct trace *verdict_failed_trace(const struct analysis *analysis)
{
    TABLE_EACH (struct trace, trace, analysis->traces)
        if (trace->process.ending == ENDING_FAILURE)
            return trace;
    return NULL;
}

static bool left_anything(const struct trace *trace)
{
    for (int i = 0; i < MEMORY_CLASSES; i++)
        if (trace->totals[i].unfreed.blocks)
            return true;
    return false;
}

static char *describe_no_findings(const struct analysis *analysis, bool *healthy)
{
    const struct trace *failed = verdict_failed_trace(analysis);
    bool running = false;

    TABLE_EACH (struct trace, trace, analysis->traces)
        running |= trace->process.running;
    if (!analysis_saw_allocation(analysis))
        return g_strdup_printf("No allocation was recorded%s.",
                               analysis->partial ? " in this time range" : "");
    if (failed)
        return g_strdup_printf("%s failed (%s), and its memory does not show why.%s",
                               analysis->traces->len > 1 ? failed->process.label : "The program",
                               failed->process.ended,
                               left_anything(failed) ? " What was live then is not judged." : "");
    if (!analysis->shows_leaks)
        return g_strdup("No problems found until exec replaced the program. What was live then is "
                        "not judged.");
    TABLE_EACH (struct trace, trace, analysis->traces)
        TABLE_EACH (struct account, account, trace_accounts(trace))
            if (account_is_doubtful(account))
                return g_strdup_printf("No problems found in what was recorded, but %s more on "
                                       "device %d is unexplained or passed the hooks by.",
                                       text_bytes(account_unseen(account)).s,
                                       account->space->device);
    if (analysis->leaks_certain && analysis_use_is_unjudged(analysis))
        return g_strdup("No problems found, but most of the peak could not be judged by its use.");
    *healthy = analysis->leaks_certain;
    if (*healthy)
        return g_strdup("No problems found: this run looks healthy.");
    return g_strdup_printf("No problems found so far. What is live may yet have been freed: %s.",
                           running ? "the program is still running"
                                   : "the trace does not reach a normal exit");
}

struct verdict *verdict_new(const struct analysis *analysis)
{
    struct verdict *verdict = g_new0(struct verdict, 1);
    struct figure problems;

    verdict->analysis = analysis;
    verdict->findings = findings_make(analysis, &verdict->omitted);
    verdict->notices = notices_make(analysis);
    verdict->peak_text = describe_highest_peak(analysis);
    problems = text_count(verdict->findings->len + verdict->omitted, "problem");
    if (verdict->omitted)
        verdict->text = g_strdup_printf("%s found; these are the worst %u.", problems.s,
                                        verdict->findings->len);
    else if (verdict->findings->len)
        verdict->text = g_strdup_printf("%s found.", problems.s);
    else
        verdict->text = describe_no_findings(analysis, &verdict->healthy);
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    g_ptr_array_unref(verdict->findings);
    g_ptr_array_unref(verdict->notices);
    g_free(verdict->text);
    g_free(verdict->peak_text);
    g_free(verdict);
}
