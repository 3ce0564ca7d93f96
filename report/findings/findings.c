#include "report/findings/findings.h"

#include <string.h>

#include "base/clock.h"
#include "report/findings/suspects.h"
#include "report/model/growth.h"
#include "report/model/notices.h"
#include "report/model/table.h"

#define FINDINGS_PER_KIND 3
#define LEAKS_SHOWN 5

/* Below these, the matter is not worth anyone's time. */
#define CHURN_PAIRS 1000
#define CHURN_PAIRS_PER_SECOND 100
#define CHURN_LIFE_PART 20
#define STORM_GCS 20
#define STORM_GCS_PER_SECOND 1
#define STORM_MISS_PART 10
#define WAIT_FREES 10
#define WAIT_NS (100 * NS_PER_MS)
#define WAIT_PART 10
#define COPY_BYTES (1 << 20)

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[] = {
#define X(symbol, name) name,
        FINDING_KINDS(X)
#undef X
    };

    return names[kind];
}

void finding_free(void *data)
{
    struct finding *finding = data;

    g_free(finding->text);
    g_free(finding->advice);
    g_free(finding);
}

static uint64_t span_of(const struct trace *trace)
{
    return trace->until_ns - trace->since_ns;
}

static uint64_t key_of(enum finding_kind kind, const struct stack *stack, unsigned variant)
{
    return (stack ? (uint64_t)stack->site->index + 1 : 0) << 16 | (uint64_t)variant << 8 | kind;
}

/* Adds a piece of evidence to the suspect with the same kind, site, class and reason. */
static void accuse(struct map *suspects, struct suspect piece)
{
    const struct finding *part = &piece.finding;
    uint64_t key = key_of(part->kind, part->stack, piece.reason * MEMORY_CLASSES + piece.class);
    struct suspect *suspect = map_get(suspects, key);
    struct finding *sum;

    if (!suspect)
        table_put(suspects, key, suspect = g_new0(struct suspect, 1));
    sum = &suspect->finding;
    if (!suspect->processes || piece.weight > suspect->weight) {
        sum->kind = part->kind;
        sum->trace = part->trace;
        sum->space = part->space;
        sum->stack = part->stack;
        sum->autopsy = part->autopsy;
        sum->first_ns = part->first_ns;
        sum->last_ns = part->last_ns;
        sum->bytes_per_iteration = part->bytes_per_iteration;
        suspect->class = piece.class;
        suspect->reason = piece.reason;
        suspect->owner = piece.owner;
        suspect->weight = piece.weight;
    }
    if (suspect->latest != part->trace) {
        suspect->latest = part->trace;
        suspect->processes++;
        suspect->span_ns += span_of(part->trace);
    }
    sum->count += part->count;
    sum->bytes += part->bytes;
    sum->saves_bytes += part->saves_bytes;
    sum->saves_ns += part->saves_ns;
    sum->bytes_per_hour = saturating_add(sum->bytes_per_hour, part->bytes_per_hour);
    suspect->ns = saturating_add(suspect->ns, piece.ns);
    suspect->hits += piece.hits;
}

static struct suspect about_usage(enum finding_kind kind, const struct usage *usage,
                                  struct amount amount)
{
    return (struct suspect){.finding = {.kind = kind,
                                        .trace = usage->space->trace,
                                        .space = usage->space,
                                        .stack = usage->stack,
                                        .first_ns = usage->first_ns,
                                        .last_ns = usage->last_ns,
                                        .count = amount.blocks,
                                        .bytes = amount.bytes},
                            .class = usage->space->class,
                            .weight = amount.bytes};
}

static struct suspect about_tally(enum finding_kind kind, const struct tally *tally)
{
    return (struct suspect){.finding = {.kind = kind,
                                        .trace = tally->trace,
                                        .stack = tally->stack,
                                        .first_ns = tally->first_ns,
                                        .last_ns = tally->last_ns,
                                        .count = tally->count,
                                        .bytes = tally->bytes},
                            .reason = tally->reason,
                            .weight = tally->count};
}

static void examine_usage(struct map *suspects, const struct usage *usage)
{
    const struct totals *totals = &usage->totals;
    uint64_t brief_ns = span_of(usage->space->trace) / CHURN_LIFE_PART;
    struct suspect piece;

    if (totals->unfreed.bytes && usage->space->trace->leaks_certain &&
        !notices_is_framework_cache(usage)) {
        piece = about_usage(FINDING_LEAK, usage, totals->unfreed);
        piece.finding.saves_bytes = totals->unfreed.bytes;
        accuse(suspects, piece);
    }
    if (totals->freed.blocks && totals->lifetime_ns / totals->freed.blocks <= brief_ns) {
        piece = about_usage(FINDING_CHURN, usage, totals->freed);
        piece.finding.saves_ns = totals->driver_ns + totals->wait_ns;
        piece.ns = totals->lifetime_ns;
        piece.hits = MIN(totals->cache_hits, totals->freed.blocks);
        piece.weight = totals->freed.blocks;
        accuse(suspects, piece);
    }
}

/* A leak that also grows is one fault, and gets one finding. */
static void examine_growth(struct map *suspects, const struct growth *growth)
{
    const struct usage *usage = growth->usage;
    struct suspect piece = about_usage(FINDING_GROWTH, usage, (struct amount){0, growth->bytes});
    struct suspect *leak = map_get(suspects, key_of(FINDING_LEAK, usage->stack, piece.class));

    if (leak && usage->space->trace->leaks_certain && usage->totals.unfreed.bytes &&
        leak->finding.bytes >= growth->bytes / 2) {
        leak->finding.bytes_per_hour =
            saturating_add(leak->finding.bytes_per_hour, growth->bytes_per_hour);
        leak->finding.bytes_per_iteration = growth->bytes_per_iteration;
        return;
    }
    piece.finding.count = usage->totals.allocated.blocks;
    piece.finding.first_ns = growth->first_ns;
    piece.finding.last_ns = growth->last_ns;
    piece.finding.saves_bytes = growth->bytes;
    piece.finding.bytes_per_hour = growth->bytes_per_hour;
    piece.finding.bytes_per_iteration = growth->bytes_per_iteration;
    accuse(suspects, piece);
}

/* A program that has not exited may yet unlock: only locks that pile up are suspect there. */
static bool locks_are_forgotten(const struct tally *tally)
{
    if (!tally->forgotten.blocks || tally->trace->gap_open)
        return false;
    return tally->trace->leaks_certain ||
           (tally->forgotten.blocks > 2 && tally->longest_ns > span_of(tally->trace) / 4 &&
            (!tally->unlocks || tally->last_ns - tally->first_ns < 2 * tally->longest_ns));
}

static void examine_tally(struct map *suspects, const struct tally *tally)
{
    const struct trace *trace = tally->trace;
    const struct totals *device = &trace->totals[CLASS_DEVICE];
    uint64_t misses = device->allocated.blocks - device->cache_hits;
    struct suspect piece;

    if (!tally->count)
        return;
    if (tally->kind == EVENT_BAD_FREE) {
        piece = about_tally(FINDING_BAD_FREE, tally);
    } else if (tally->kind == EVENT_COPY) {
        piece = about_tally(FINDING_HIDDEN_COPY, tally);
        piece.finding.saves_bytes = tally->bytes;
    } else if (tally->kind == EVENT_LOCK && locks_are_forgotten(tally)) {
        piece = about_tally(FINDING_FORGOTTEN_LOCK, tally);
        piece.finding.count = tally->forgotten.blocks;
        piece.weight = piece.finding.bytes = piece.finding.saves_bytes = tally->forgotten.bytes;
        piece.owner = tally->owner;
    } else if (tally->kind == EVENT_FREE) {
        piece = about_tally(FINDING_FREE_WAIT, tally);
        piece.weight = piece.ns = piece.finding.saves_ns = tally->detail;
    } else if (tally->kind == EVENT_GC && tally->detail && misses &&
               misses >= device->allocated.blocks / STORM_MISS_PART) {
        piece = about_tally(FINDING_GC_STORM, tally);
        piece.finding.saves_ns = saturating_cast(
            (double)device->driver_ns * (double)MIN(tally->detail, misses) / (double)misses);
    } else {
        return;
    }
    accuse(suspects, piece);
}

static void examine_trace(struct map *suspects, const struct trace *trace)
{
    TABLE_EACH (struct autopsy, autopsy, trace->autopsies)
        accuse(suspects, (struct suspect){.finding = {.kind = FINDING_OUT_OF_MEMORY,
                                                      .trace = trace,
                                                      .space = autopsy->space,
                                                      .stack = autopsy->stack,
                                                      .autopsy = autopsy,
                                                      .first_ns = autopsy->time_ns,
                                                      .last_ns = autopsy->time_ns,
                                                      .count = autopsy->failures},
                                          .class = autopsy->space->class});
    if (trace->lost_events || trace->gap_open)
        accuse(suspects, (struct suspect){.finding = {.kind = FINDING_LOST_EVENTS,
                                                      .trace = trace,
                                                      .count = trace->lost_events},
                                          .weight = trace->gap_open ? NEVER : trace->lost_events});
    TABLE_EACH (struct space, space, trace->spaces)
        TABLE_EACH (struct usage, usage, space->usages)
            examine_usage(suspects, usage);
    for (guint i = 0; i < trace->growths->len; i++)
        examine_growth(suspects, &g_array_index(trace->growths, struct growth, i));
    TABLE_EACH (struct tally, tally, trace->tallies)
        examine_tally(suspects, tally);
}

/* Names the site where the outlier's peak differs most from the median's. */
static void examine_outlier(struct map *suspects, const struct analysis *analysis)
{
    g_autofree int64_t *excess = g_new0(int64_t, analysis->symbols.sites->len);
    const struct space *space = analysis->outlier->peak[CLASS_DEVICE];
    const struct usage *worst = NULL;
    struct suspect piece;

    TABLE_EACH (struct usage, usage, space->usages)
        excess[usage->stack->site->index] += (int64_t)usage->totals.at_peak.bytes;
    TABLE_EACH (struct usage, usage, analysis->median->peak[CLASS_DEVICE]->usages)
        excess[usage->stack->site->index] -= (int64_t)usage->totals.at_peak.bytes;
    TABLE_EACH (struct usage, usage, space->usages)
        if (!worst || excess[usage->stack->site->index] > excess[worst->stack->site->index] ||
            (usage->stack->site == worst->stack->site &&
             usage->totals.at_peak.bytes > worst->totals.at_peak.bytes))
            worst = usage;
    if (!worst)
        return;
    piece = about_usage(FINDING_OUTLIER, worst,
                        (struct amount){1, (uint64_t)MAX(excess[worst->stack->site->index], 0)});
    piece.finding.first_ns = piece.finding.last_ns = space->peak_ns;
    piece.finding.saves_bytes = trace_peak(analysis->outlier) - trace_peak(analysis->median);
    accuse(suspects, piece);
}

static bool is_frequent(const struct suspect *suspect, uint64_t least, uint64_t per_second)
{
    return suspect->finding.count >= least * suspect->processes &&
           suspect->finding.count >= suspect->span_ns / (NS_PER_SECOND / per_second);
}

static bool is_guilty(const struct suspect *suspect)
{
    switch (suspect->finding.kind) {
    case FINDING_CHURN:
        return is_frequent(suspect, CHURN_PAIRS, CHURN_PAIRS_PER_SECOND);
    case FINDING_GC_STORM:
        return is_frequent(suspect, STORM_GCS, STORM_GCS_PER_SECOND);
    case FINDING_FREE_WAIT:
        return suspect->finding.count >= WAIT_FREES && suspect->ns >= WAIT_NS &&
               suspect->ns >= suspect->span_ns / WAIT_PART;
    case FINDING_HIDDEN_COPY:
        return suspect->finding.bytes >= COPY_BYTES;
    default:
        return true;
    }
}

/* Failures come first, then wasted memory by bytes, then wasted time. */
static int tier_of(enum finding_kind kind)
{
    return kind < FINDING_LEAK           ? (int)kind
           : kind < FINDING_HIDDEN_COPY  ? FINDING_LEAK
           : kind == FINDING_HIDDEN_COPY ? FINDING_HIDDEN_COPY
                                         : FINDING_CHURN;
}

static int compare_findings(gconstpointer left, gconstpointer right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;
    int order = tier_of(a->kind) - tier_of(b->kind);

    order = order ? order : falling(a->saves_bytes, b->saves_bytes);
    order = order ? order : falling(a->saves_ns, b->saves_ns);
    order = order ? order : falling(a->count, b->count);
    return order ? order : falling(b->first_ns, a->first_ns);
}

void findings_make(struct analysis *analysis)
{
    g_autoptr(GPtrArray) guilty = g_ptr_array_new();
    unsigned shown[FINDING_FREE_WAIT + 1] = {0};
    struct map suspects = {0};
    struct suspect *next;

    TABLE_EACH (struct trace, trace, analysis->traces)
        examine_trace(&suspects, trace);
    if (analysis->outlier)
        examine_outlier(&suspects, analysis);
    for (size_t cursor = 0; (next = map_next(&suspects, &cursor));) {
        if (is_guilty(next))
            g_ptr_array_add(guilty, next);
        else
            g_free(next);
    }
    map_clear(&suspects);

    g_ptr_array_sort(guilty, compare_findings);
    analysis->findings = g_ptr_array_new_with_free_func(finding_free);
    TABLE_EACH (struct suspect, suspect, guilty) {
        enum finding_kind kind = suspect->finding.kind;

        if (shown[kind]++ >= (kind == FINDING_LEAK ? LEAKS_SHOWN : FINDINGS_PER_KIND)) {
            analysis->findings_omitted++;
            g_free(suspect);
            continue;
        }
        if (suspect->finding.autopsy)
            suspect->finding.bytes = suspect->finding.autopsy->request;
        wording_describe(analysis, suspect);
        g_ptr_array_add(analysis->findings, suspect);
    }
    analysis->peak_text = wording_peak(analysis);
    analysis->verdict = wording_verdict(analysis);
}
