/* The sentences of the findings. */
#include <stddef.h>
#include <string.h>

#include "base/clock.h"
#include "report/findings/suspects.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/report.h"

#define PEAK_OWNERS_NAMED 3
#define HOURS_FORESEEN (90 * 24)

/* An hour's worth cannot be judged from less than this. */
#define RATE_NEEDS_NS (NS_PER_SECOND / 2)

#define say g_string_append_printf

static const char *of_class(const struct suspect *suspect)
{
    return suspect->class == CLASS_PINNED    ? " of pinned memory"
           : suspect->class == CLASS_MANAGED ? " of managed memory"
                                             : "";
}

static const char *site_of(const struct suspect *suspect)
{
    return suspect->finding.stack->site->label;
}

static bool has_rate(const struct finding *finding)
{
    return finding->bytes_per_hour &&
           saturating_sub(finding->last_ns, finding->first_ns) >= RATE_NEEDS_NS;
}

static void say_rate(GString *text, const struct finding *finding)
{
    if (has_rate(finding))
        say(text, " That is %s an hour", text_bytes(finding->bytes_per_hour).s);
    if (finding->bytes_per_iteration)
        say(text, "%s %s each time that the line runs", has_rate(finding) ? ", or" : " That is",
            text_bytes(finding->bytes_per_iteration).s);
    if (has_rate(finding) || finding->bytes_per_iteration)
        say(text, ".");
}

static void say_time_left(GString *advice, const struct suspect *suspect)
{
    const struct finding *finding = &suspect->finding;
    const struct space *space = finding->space;
    uint64_t room = saturating_sub(space->capacity, space->now.live + space->now.locked +
                                                        space->now.rounding + space->now.besides);
    double hours = (double)room * suspect->processes / (double)MAX(finding->bytes_per_hour, 1);

    if (has_rate(finding) && room && hours < HOURS_FORESEEN && !finding->trace->leaks_certain)
        say(advice, " At this rate the device fills in another %s.",
            text_duration(saturating_cast(hours * 3600e9)).s);
}

static void describe_out_of_memory(const struct suspect *suspect, GString *text, GString *advice)
{
    const struct autopsy *autopsy = suspect->finding.autopsy;
    g_autofree char *cause = autopsy_explain(autopsy);
    struct figure missing = text_bytes(saturating_sub(autopsy->request, autopsy->free));

    say(text, "Out of memory: %s asked for %s%s", site_of(suspect), text_bytes(autopsy->request).s,
        of_class(suspect));
    if (autopsy->capacity)
        say(text, " with %s free on device %d", text_bytes(autopsy->free).s,
            autopsy->space->device);
    if (suspect->finding.count > 1)
        say(text, " (%s there)", text_count(suspect->finding.count, "failure").s);
    say(text, ". %s", cause);
    switch (autopsy->cause) {
    case OOM_TOO_LARGE:
        say(advice, "Check how the size is computed, or work in pieces.");
        break;
    case OOM_LOCKS:
        say(advice, "Unlock those blocks once they are done with: the request was %s short.",
            missing.s);
        break;
    case OOM_OTHER_PROCESS:
        say(advice, "See who else uses the device in nvidia-smi: the request was %s short.",
            missing.s);
        break;
    case OOM_FRAGMENTATION:
        say(advice, "Allocate large blocks first, and join many small blocks into one.");
        break;
    case OOM_LIVE_DATA:
        say(advice,
            "Free the largest holders sooner, or make them smaller: the request was %s short.",
            missing.s);
        break;
    }
}

static void describe_bad_free(const struct suspect *suspect, GString *text, GString *advice)
{
    say(text, "Bad free: %s freed %s (%s).", site_of(suspect),
        suspect->reason == REASON_DOUBLE     ? "a block that was already free"
        : suspect->reason == REASON_INTERIOR ? "a pointer into the middle of a block"
        : suspect->reason == REASON_ARRAY    ? "a block that belongs to an array"
                                             : "a pointer that belongs to no block",
        text_count(suspect->finding.count, "time").s);
    say(advice, "%s",
        suspect->reason == REASON_DOUBLE
            ? "Free it once. Had its address been reused, this would have freed another's data."
        : suspect->reason == REASON_ARRAY ? "Release the array instead: that frees its block."
                                          : "Free the very pointer that the allocation returned.");
}

static void describe_lost_events(const struct suspect *suspect, GString *text, GString *advice)
{
    say(text, "Lost events: the trace lacks %s, so its counts and peaks may be too low.",
        text_count(suspect->finding.count, "event").s);
    if (suspect->finding.trace->gap_open)
        say(text, " Frees may be among them, so leaks cannot be judged.");
    say(advice, "Check that the trace's disk has room, or put --spool-dir on a faster one.");
}

static void describe_leak(const struct suspect *suspect, GString *text, GString *advice)
{
    const struct finding *finding = &suspect->finding;

    say(text, "Leak: %s never freed %s%s in %s.", site_of(suspect), text_bytes(finding->bytes).s,
        of_class(suspect), text_count(finding->count, "block").s);
    say_rate(text, finding);
    say(advice, "Free %s after the last use, to get %s back.", finding->count == 1 ? "it" : "them",
        text_bytes(finding->saves_bytes).s);
    if (strcmp(finding->trace->ended, "exit 0") != 0)
        say(advice, " The program failed (%s), and may have skipped its clean-up.",
            finding->trace->ended);
}

static void describe_growth(const struct suspect *suspect, GString *text, GString *advice)
{
    const struct finding *finding = &suspect->finding;

    say(text, "Growth: what %s holds%s rose steadily, by %s in %s.", site_of(suspect),
        of_class(suspect), text_bytes(finding->bytes).s,
        text_duration(saturating_sub(finding->last_ns, finding->first_ns)).s);
    say_rate(text, finding);
    say(advice, "Free old blocks as the program goes, or put a limit on them, to save up to %s.",
        text_bytes(finding->saves_bytes).s);
    say_time_left(advice, suspect);
}

static void describe_forgotten_lock(const struct suspect *suspect, GString *text, GString *advice)
{
    const struct finding *finding = &suspect->finding;

    say(text, "Forgotten lock: %s locked %s in %s, still locked after the owner let go.",
        site_of(suspect), text_bytes(finding->bytes).s, text_count(finding->count, "block").s);
    if (suspect->owner->site != finding->stack->site)
        say(text, " The memory came from %s.", suspect->owner->site->label);
    say(advice, "Unlock each block when its pointer is no longer needed, so that %s can be reused.",
        text_bytes(finding->saves_bytes).s);
}

static void describe_outlier(const struct analysis *analysis, const struct suspect *suspect,
                             GString *text, GString *advice)
{
    say(text, "Outlier: %s%s%s peaked at %s, where the median process needs %s.",
        analysis->outlier->label, *analysis->outlier->host ? " on " : "", analysis->outlier->host,
        text_bytes(trace_peak(analysis->outlier)).s, text_bytes(trace_peak(analysis->median)).s);
    if (suspect->finding.bytes)
        say(text, " It held %s more at %s.", text_bytes(suspect->finding.bytes).s,
            site_of(suspect));
    say(advice, "Share that work more evenly, to lower its peak by up to %s.",
        text_bytes(suspect->finding.saves_bytes).s);
}

static void describe_hidden_copy(const struct suspect *suspect, GString *text, GString *advice)
{
    say(text, "Hidden copy: %s took the pointer of a view or a shared array %s, which copied %s.",
        site_of(suspect), text_count(suspect->finding.count, "time").s,
        text_bytes(suspect->finding.bytes).s);
    say(advice,
        "Release the array's other users first, or take the pointer of the whole array, to save "
        "%s of copying.",
        text_bytes(suspect->finding.saves_bytes).s);
}

static void describe_churn(const struct suspect *suspect, GString *text, GString *advice)
{
    const struct finding *finding = &suspect->finding;

    say(text, "Churn: %s allocated and freed %s%s, each about %s and used for %s.",
        site_of(suspect), text_count(finding->count, "block").s, of_class(suspect),
        text_bytes(finding->bytes / finding->count).s,
        text_duration(suspect->ns / finding->count).s);
    say(advice,
        "Allocate once, outside the loop, to save %s calls and %s of driver time and waits.",
        text_number(2 * finding->count).s, text_duration(finding->saves_ns).s);
    if (suspect->hits)
        say(advice, " The cache served %s of them; without gpuheap, each one goes to the driver.",
            text_percent(suspect->hits, finding->count).s);
}

static void describe_gc_storm(const struct suspect *suspect, GString *text, GString *advice)
{
    const struct finding *finding = &suspect->finding;
    const char *why = "because the device was nearly full";
    const char *remedy = "Leave more of the device free";

    if (suspect->reason == REASON_EXPLICIT) {
        why = "at the program's request";
        remedy = "Call gc less often";
    } else if (suspect->reason == REASON_LIMIT) {
        why = "because the cache was over its limit";
        remedy = "Raise --cache-limit, or allocate fewer different sizes";
    } else if (suspect->reason == REASON_CAPTURE) {
        why = "because a graph capture began";
        remedy = "Capture once and launch the graph many times";
    }
    say(text, "GC storm: %s set off %s %s, which gave %s back to the driver.", site_of(suspect),
        text_count(finding->count, "collection").s, why, text_bytes(finding->bytes).s);
    say(advice, "%s, to save about %s of allocating it again.", remedy,
        text_duration(finding->saves_ns).s);
}

static void describe_free_wait(const struct suspect *suspect, GString *text, GString *advice)
{
    say(text, "Waiting in frees: %s at %s waited %s for the device, ",
        text_count(suspect->finding.count, "free").s, site_of(suspect),
        text_duration(suspect->ns).s);
    if (suspect->ns > suspect->span_ns)
        say(text, "summed over the threads of a run of %s.", text_duration(suspect->span_ns).s);
    else
        say(text, "%s of the run.", text_percent(suspect->ns, suspect->span_ns).s);
    say(advice, "Keep the buffer, or try --free async: the thread could do up to %s of other work.",
        text_duration(suspect->ns).s);
}

void wording_describe(const struct analysis *analysis, struct suspect *suspect)
{
    static void (*const describers[])(const struct suspect *, GString *, GString *) = {
        [FINDING_OUT_OF_MEMORY] = describe_out_of_memory,
        [FINDING_BAD_FREE] = describe_bad_free,
        [FINDING_LOST_EVENTS] = describe_lost_events,
        [FINDING_LEAK] = describe_leak,
        [FINDING_GROWTH] = describe_growth,
        [FINDING_FORGOTTEN_LOCK] = describe_forgotten_lock,
        [FINDING_HIDDEN_COPY] = describe_hidden_copy,
        [FINDING_CHURN] = describe_churn,
        [FINDING_GC_STORM] = describe_gc_storm,
        [FINDING_FREE_WAIT] = describe_free_wait,
    };
    struct finding *finding = &suspect->finding;
    GString *text = g_string_new(NULL), *advice = g_string_new(NULL);

    if (finding->kind == FINDING_OUTLIER) {
        describe_outlier(analysis, suspect, text, advice);
    } else {
        describers[finding->kind](suspect, text, advice);
        if (suspect->processes > 1 && suspect->processes == analysis->traces->len)
            say(text, " Summed over all %u processes.", suspect->processes);
        else if (suspect->processes > 1)
            say(text, " Summed over %u of the %u processes.", suspect->processes,
                analysis->traces->len);
        else if (analysis->traces->len > 1)
            say(text, " Only in %s.", finding->trace->label);
    }
    finding->text = g_string_free(text, FALSE);
    finding->advice = g_string_free(advice, FALSE);
}

static void say_owners(GString *text, const struct analysis *analysis, const struct space *space)
{
    g_autoptr(GPtrArray) owners =
        analysis_rank_sites(analysis, CLASS_DEVICE, offsetof(struct totals, at_peak));

    for (guint i = 0; i < MIN(owners->len, PEAK_OWNERS_NAMED); i++) {
        const struct site *site = owners->pdata[i];

        say(text, "%s %s from %s", i ? "," : ":",
            text_percent(site->totals[CLASS_DEVICE].at_peak.bytes, space->at_peak.live).s,
            site->label);
    }
}

char *wording_peak(const struct analysis *analysis)
{
    const struct space *space = analysis->peak[CLASS_DEVICE];
    GString *text = g_string_new(NULL);

    if (!space)
        return g_string_free(g_string_append(text, "No device memory was live."), FALSE);
    if (analysis->peak_live > space->at_peak.live)
        say(text, "Processes that share a GPU peaked at %s together. ",
            text_bytes(analysis->peak_live).s);
    if (analysis->traces->len > 1)
        say(text, "The highest peak of one process, %s, was", space->trace->label);
    else
        say(text, "The peak was");
    say(text, " %s on device %d, at %s", text_bytes(space->at_peak.live).s, space->device,
        text_duration(space->trace->offset_ns + space->peak_ns).s);
    if (space->peak_phase)
        say(text, " in the phase \"%s\"", space->peak_phase->name);
    if (space->peak_folded)
        say(text, "; its owners have been folded away");
    else
        say_owners(text, analysis, space);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

char *wording_verdict(const struct analysis *analysis)
{
    unsigned count = analysis->findings->len + analysis->findings_omitted;
    bool running = false;

    TABLE_EACH (struct trace, trace, analysis->traces)
        running |= trace->running;
    if (analysis->findings_omitted)
        return g_strdup_printf("%s found; these are the worst %u.", text_count(count, "problem").s,
                               analysis->findings->len);
    if (count)
        return g_strdup_printf("%s found.", text_count(count, "problem").s);
    if (!report_saw_allocation(analysis))
        return g_strdup_printf("No allocation was recorded%s.",
                               analysis->partial ? " in this time range" : "");
    if (analysis->leaks_certain)
        return g_strdup("No problems found: this run looks healthy.");
    return g_strdup_printf("No problems found so far. What is live may yet have been freed: %s.",
                           running ? "the program is still running"
                                   : "the trace does not reach a normal exit");
}
