#include "report/findings/budget.h"

#include "report/findings/suppressions.h"
#include "report/findings/verdict.h"
#include "report/findings/words.h"
#include "report/model/autopsy.h"
#include "report/model/caches.h"
#include "report/model/growth.h"
#include "report/model/leaks.h"
#include "report/model/table.h"

struct judge {
    const struct budgets *budgets;
    const struct analysis *analysis;
    struct budget_report report;
    struct map culprits; /* of the judgement under way: struct culprit, by site and class */
    uint64_t suppressed;
};

static void blame_site(struct judge *judge, const struct site *site, bool tensor,
                       struct amount amount)
{
    uint64_t key = (uint64_t)site->index << 1 | tensor;
    struct culprit *culprit = map_get(&judge->culprits, key);

    if (!amount.bytes)
        return;
    if (!culprit)
        table_put(&judge->culprits, key, culprit = g_new0(struct culprit, 1));
    culprit->site = site;
    culprit->noun = !amount.blocks ? NULL : tensor ? "tensor" : "block";
    amount_add(&culprit->amount, amount);
}

static void blame(struct judge *judge, const struct usage *usage, struct amount amount)
{
    blame_site(judge, usage->stack->site, usage->space->class == CLASS_TENSOR, amount);
}

/* Returns the bytes that count. */
static uint64_t blame_unless_suppressed(struct judge *judge, const struct usage *usage,
                                        struct amount amount)
{
    if (amount.bytes && suppressions_match(judge->budgets->suppressions, usage->stack)) {
        judge->suppressed += amount.bytes;
        return 0;
    }
    blame(judge, usage, amount);
    return amount.bytes;
}

static int compare_culprits(gconstpointer left, gconstpointer right)
{
    const struct culprit *a = left, *b = right;
    int order = falling(a->amount.bytes, b->amount.bytes);

    return order ? order : falling(b->site->index, a->site->index);
}

static void judgement_free(void *data)
{
    struct judgement *judgement = data;

    g_array_unref(judgement->culprits);
    g_free(judgement->text);
    g_free(judgement);
}

/* Takes over the text, and the culprits that have been blamed since the last one. */
static void add_judgement(struct judge *judge, enum budget_outcome outcome, GString *text)
{
    struct judgement *judgement = g_new(struct judgement, 1);
    const struct culprit *culprit;

    *judgement = (struct judgement){outcome, g_string_free(text, FALSE),
                                    g_array_new(FALSE, FALSE, sizeof(struct culprit))};
    for (size_t cursor = 0;
         outcome == BUDGET_OVER && (culprit = map_next(&judge->culprits, &cursor));)
        g_array_append_vals(judgement->culprits, culprit, 1);
    table_free_values(&judge->culprits);
    g_array_sort(judgement->culprits, compare_culprits);
    g_ptr_array_add(judge->report.judgements, judgement);
    judge->report.outcome = MAX(judge->report.outcome, outcome);
}

/* `text` ends with the figure. */
static void compare(struct judge *judge, GString *text, uint64_t bytes, uint64_t budget)
{
    const struct trace *failed = verdict_failed_trace(judge->analysis);

    if (bytes > budget) {
        say(text, ", which is %s over the budget of %s", text_bytes(bytes - budget).s,
            text_bytes(budget).s);
    } else {
        say(text, ", within %s", text_bytes(budget).s);
        if (failed)
            say(text, " as far as the run got: it failed (%s)", failed->process.ended);
    }
    add_judgement(judge, bytes > budget ? BUDGET_OVER : BUDGET_WITHIN, text);
}

static void blame_peak(struct judge *judge, const struct space *space)
{
    if (!space)
        return;
    TABLE_EACH (struct usage, usage, space->usages)
        if (!usage->has_tensors)
            blame(judge, usage, usage->totals.at_peak);
    if (space->tensors)
        TABLE_EACH (struct usage, usage, space->tensors->usages)
            blame(judge, usage, usage->totals.at_peak);
}

static void blame_holders(struct judge *judge, const struct autopsy *autopsy)
{
    g_autoptr(GArray) holders = autopsy_holders(autopsy);

    for (guint i = 0; i < holders->len; i++) {
        const struct holder *holder = &g_array_index(holders, struct holder, i);

        blame_site(judge, holder->stack->site, holder->tensors, holder->amount);
    }
}

static void say_need(GString *text, const struct autopsy *fatal)
{
    say(text, "at least %s (%s held when %s failed to get %s)", text_bytes(autopsy_need(fatal)).s,
        text_bytes(fatal->levels.live + fatal->levels.locked).s, fatal->stack->site->label,
        text_bytes(fatal->request).s);
}

static void judge_peak(struct judge *judge, const char *name, enum memory_class class,
                       uint64_t budget)
{
    const struct analysis *analysis = judge->analysis;
    const struct autopsy *fatal = analysis_fatal_failure(analysis, class);
    const struct space *space = analysis->peak[class];
    uint64_t bytes = class == CLASS_DEVICE ? analysis->peak_live : analysis_peak(analysis, class);
    GString *text = g_string_new(name);

    say(text, ": ");
    if (fatal && autopsy_need(fatal) > bytes) {
        bytes = autopsy_need(fatal);
        space = fatal->space;
        say_need(text, fatal);
        blame_holders(judge, fatal);
    } else {
        say(text, "%s", text_bytes(bytes).s);
        blame_peak(judge, space);
    }
    if (space && class == CLASS_DEVICE && analysis->gpus->len > 1 && analysis->traces->len == 1)
        say(text, " on device %d", space->device);
    compare(judge, text, bytes, budget);
}

/* With no budget for its class, a run that died for want of memory is over what there was. */
static void judge_failure(struct judge *judge, enum memory_class class)
{
    const struct autopsy *fatal = analysis_fatal_failure(judge->analysis, class);
    GString *text;

    if (!fatal)
        return;
    text = g_string_new(NULL);
    say(text, "out of %s memory: the run needs ", memory_class_name(class));
    say_need(text, fatal);
    blame_holders(judge, fatal);
    add_judgement(judge, BUDGET_OVER, text);
}

/* What a program that failed had not freed, less what would be no leak anyway. */
static uint64_t live_at_failure(const struct judge *judge, const struct usage *usage)
{
    if (usage->space->trace->process.ending != ENDING_FAILURE || !usage->totals.unfreed.bytes ||
        cache_keeper(usage) || suppressions_match(judge->budgets->suppressions, usage->stack))
        return 0;
    return usage->totals.unfreed.bytes;
}

static void judge_leaks(struct judge *judge, uint64_t budget)
{
    const struct analysis *analysis = judge->analysis;
    uint64_t leaked = 0, unjudged = 0;
    bool whole = false;
    GString *text;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        whole |= !trace->gap_open;
        TABLE_EACH (struct space, space, trace->spaces) {
            if (space->class != CLASS_DEVICE)
                continue;
            TABLE_EACH (struct usage, usage, space->usages) {
                leaked += blame_unless_suppressed(judge, usage, usage->totals.leaked);
                unjudged += live_at_failure(judge, usage);
            }
        }
    }
    if (!whole)
        return;
    text = g_string_new(NULL);
    if (leaked <= budget && leaked + unjudged > budget) {
        say(text, "leaked: cannot tell, since the program failed (%s) with %s live",
            verdict_failed_trace(analysis)->process.ended, text_bytes(unjudged).s);
        add_judgement(judge, BUDGET_UNKNOWN, text);
        return;
    }
    say(text, "%s: %s", analysis->shows_leaks ? analysis_leak_word(analysis) : "leaked",
        text_bytes(leaked).s);
    compare(judge, text, leaked, budget);
}

/* As the peak is, growth is judged on the device where it is highest. */
static void judge_growth(struct judge *judge, uint64_t budget)
{
    GString *text = g_string_new(NULL);
    uint64_t most = 0;
    bool doubtful = false;

    TABLE_EACH (struct trace, trace, judge->analysis->traces) {
        g_autofree uint64_t *sums = g_new0(uint64_t, trace->spaces->len + 1);
        const GArray *growths = trace_growths(trace);

        for (guint i = 0; i < growths->len; i++) {
            const struct growth *growth = &g_array_index(growths, struct growth, i);
            const struct space *space = growth->usage->space;
            uint64_t *sum = &sums[space->parent ? space->parent->index : space->index];

            *sum +=
                blame_unless_suppressed(judge, growth->usage, (struct amount){0, growth->bytes});
            most = MAX(most, *sum);
            doubtful |= growth->doubtful;
        }
    }
    say(text, "growth: %s%s", text_bytes(most).s,
        doubtful ? " (in a run too brief to tell it from start-up)" : "");
    compare(judge, text, most, budget);
}

/* A program of managed memory alone would otherwise seem to pass any budget. */
static void mention_unjudged(struct judge *judge, enum memory_class class)
{
    const struct analysis *analysis = judge->analysis;
    const struct totals *totals = &analysis->totals[class];
    bool leaks = analysis->shows_leaks;

    if (analysis->peak[class])
        g_ptr_array_add(
            judge->report.remarks,
            g_strdup_printf("no budget covers %s memory: peak %s, %s %s; see --max-%s",
                            memory_class_name(class), text_bytes(analysis_peak(analysis, class)).s,
                            text_bytes((leaks ? totals->leaked : totals->unfreed).bytes).s,
                            leaks ? analysis_leak_word(analysis) : "live at the end",
                            memory_class_name(class)));
}

static void judge_class(struct judge *judge, const char *name, enum memory_class class,
                        enum budget_kind kind)
{
    if (judge->budgets->set[kind]) {
        judge_peak(judge, name, class, judge->budgets->bytes[kind]);
        return;
    }
    judge_failure(judge, class);
    if (class != CLASS_DEVICE)
        mention_unjudged(judge, class);
}

static void find_defects(struct judge *judge)
{
    TABLE_EACH (struct trace, trace, judge->analysis->traces)
        if (trace->lost_events || trace->gap_open)
            g_ptr_array_add(judge->report.defects,
                            g_strdup_printf("%s has %s, so it cannot pass", trace->path,
                                            text_count(trace->lost_events, "lost event").s));
    if (judge->report.defects->len)
        judge->report.outcome = MAX(judge->report.outcome, BUDGET_UNKNOWN);
}

struct budget_report budgets_judge(const struct budgets *budgets, const struct analysis *analysis)
{
    struct judge judge = {
        budgets,
        analysis,
        {BUDGET_WITHIN, g_ptr_array_new_with_free_func(judgement_free),
         g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)},
    };
    bool any = false;

    for (int kind = 0; kind < BUDGET_KINDS; kind++)
        any |= budgets->set[kind];
    judge_class(&judge, "peak", CLASS_DEVICE, BUDGET_PEAK);
    if (budgets->set[BUDGET_LEAKED] || !any)
        judge_leaks(&judge, budgets->bytes[BUDGET_LEAKED]);
    if (budgets->set[BUDGET_GROWTH])
        judge_growth(&judge, budgets->bytes[BUDGET_GROWTH]);
    if (budgets->suppressions->len)
        g_ptr_array_add(judge.report.remarks,
                        g_strdup_printf("suppressed: %s", text_bytes(judge.suppressed).s));
    char *unused = suppressions_describe_unused(budgets->suppressions);
    if (unused)
        g_ptr_array_add(judge.report.remarks, unused);
    judge_class(&judge, "pinned peak", CLASS_PINNED, BUDGET_PINNED);
    judge_class(&judge, "managed peak", CLASS_MANAGED, BUDGET_MANAGED);
    find_defects(&judge);
    return judge.report;
}

void budget_report_clear(struct budget_report *report)
{
    g_ptr_array_unref(report->judgements);
    g_ptr_array_unref(report->remarks);
    g_ptr_array_unref(report->defects);
}
