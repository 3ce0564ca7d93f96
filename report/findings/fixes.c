/* The five findings of --track-use. Each is a step of a plan: see report/model/plan.h. */
#include "report/findings/fixes.h"

#include <string.h>

#include "report/findings/words.h"
#include "report/model/table.h"

/* From this peak on, or half the device, a summary suggests --track-use. */
#define HIGH_PEAK (UINT64_C(1) << 30)

extern const struct finding_kind unused_finding, late_free_finding, early_alloc_finding,
    dead_write_finding, idle_finding;

static const struct finding_kind *const kinds[] = {
    [FIX_UNUSED] = &unused_finding,
    [FIX_LATE_FREE] = &late_free_finding,
    [FIX_EARLY_ALLOC] = &early_alloc_finding,
    [FIX_DEAD_WRITE] = &dead_write_finding,
    [FIX_IDLE] = &idle_finding,
};

const char *fix_kind_name(enum fix_kind kind)
{
    return kinds[kind]->name;
}

/* The label of a use's site, less any function before its file: "at main at a.cu:7" reads badly. */
static const char *line_of(const struct stack *stack)
{
    const struct site *site = stack->site;
    const char *file = site->frame->line ? strstr(site->label, " at ") : NULL;

    return file && file == site->label + strcspn(site->label, " ") ? file + strlen(" at ")
                                                                   : site->label;
}

static void add_piece(struct findings *findings, const struct fix *fix)
{
    struct finding piece =
        finding_about_usage(fix->usage, (struct amount){fix->blocks, fix->bytes});

    piece.evidence = fix;
    piece.other = fix->before ? fix->before : fix->after;
    piece.variant = fix->step;
    piece.first_ns = fix->first_ns;
    piece.last_ns = fix->summit_ns;
    piece.saves_bytes = fix->saves ? fix->saves : fix->worth;
    findings_add(findings, piece);
}

static void examine(struct findings *findings, const struct trace *trace, enum fix_kind kind)
{
    TABLE_EACH (struct plan, plan, trace_plans(trace)) {
        TABLE_EACH (struct fix, step, plan->steps)
            if (step->kind == kind)
                add_piece(findings, step);
        if (kind == FIX_DEAD_WRITE)
            TABLE_EACH (struct fix, write, plan->writes)
                add_piece(findings, write);
    }
}

/* "2.00 GiB from main at a.cu:7", or "40 blocks of up to 1.00 GiB from ...". */
static char *name_blocks(const struct fix *fix)
{
    const char *noun = fix->plan->space->class == CLASS_TENSOR ? "tensor" : "block";
    GString *text = g_string_new(NULL);

    if (fix->blocks > 1)
        say(text, "%s of %s", text_count(fix->blocks, noun).s,
            fix->bytes == fix->blocks * fix->largest ? "" : "up to ");
    say(text, "%s from %s", text_bytes(fix->largest).s, fix->usage->stack->site->label);
    if (fix->blocks < fix->blocks_of_line)
        say(text, " (which made %s in all)", text_number(fix->blocks_of_line).s);
    return g_string_free(text, FALSE);
}

/* "3 of them were ", or nothing if the peak had them all. */
static char *name_those_at_peak(const struct fix *fix)
{
    return fix->blocks_at_summit == fix->blocks
               ? g_strdup("")
               : g_strdup_printf("%s of them %s ", text_number(fix->blocks_at_summit).s,
                                 fix->blocks_at_summit > 1 ? "were" : "was");
}

static void say_fault(GString *text, const struct fix *fix)
{
    g_autofree char *blocks = name_blocks(fix), *some = name_those_at_peak(fix);
    const char *was = fix->blocks > 1 ? "were" : "was";
    const char *until = !fix->provisional    ? ""
                        : fix->plan->failure ? " before the run failed"
                                             : " before the run was cut short";

    switch (fix->kind) {
    case FIX_UNUSED:
        say(text, "Unused: %s %s never passed to the device%s.", blocks, was, until);
        break;
    case FIX_LATE_FREE:
        say(text,
            "Late free: %s %s last passed to the device at %s%s%s, and %sstill held at the peak.",
            blocks, was, line_of(fix->before), *until ? "," : "", until, some);
        break;
    case FIX_EARLY_ALLOC:
        if (fix->before)
            say(text,
                "Early allocation: %s %s filled at %s and not passed to the device again "
                "until %s, and %sheld at the peak in between.",
                blocks, was, line_of(fix->before), line_of(fix->after), some);
        else
            say(text,
                "Early allocation: %s %s first passed to the device at %s, and %sheld at the "
                "peak before that.",
                blocks, was, line_of(fix->after), some);
        break;
    case FIX_DEAD_WRITE:
        say(text, "Dead write: %s wrote %s into %s, and %s wrote over it before any use.",
            line_of(fix->before), text_bytes(fix->written).s, blocks, line_of(fix->overwrite));
        break;
    case FIX_IDLE:
        say(text, "Idle: %s %s not passed to the device between %s and %s, %s%sacross the peak.",
            blocks, was, line_of(fix->before), line_of(fix->after), *some ? "and " : "", some);
    }
}

/* `them` names the blocks. */
static void say_change(GString *text, const struct fix *fix, const char *them)
{
    const char *its = fix->blocks > 1 ? "their" : "its";

    switch (fix->kind) {
    case FIX_UNUSED:
        say(text, fix->provisional ? "put off or remove %s" : "remove %s", them);
        break;
    case FIX_LATE_FREE:
        say(text, "free %s after %s last use, %sat %s", them, its,
            fix->repeats ? "the last of several " : "", line_of(fix->before));
        break;
    case FIX_EARLY_ALLOC:
        if (fix->before)
            say(text, "allocate %s just before %s, and move %s filling at %s there too", them,
                line_of(fix->after), its, line_of(fix->before));
        else
            say(text, "allocate %s just before %s first use, at %s", them, its,
                line_of(fix->after));
        break;
    case FIX_DEAD_WRITE:
        say(text, "remove the write at %s", line_of(fix->before));
        if (fix->step)
            say(text, ", and allocate %s just before %s", them, line_of(fix->after));
        break;
    case FIX_IDLE:
        say(text, "keep %s on the host from after %s until just before %s", them,
            line_of(fix->before), line_of(fix->after));
    }
}

char *fix_instruction(const struct fix *fix)
{
    g_autofree char *blocks = name_blocks(fix), *them = g_strconcat("the ", blocks, NULL);
    GString *text = g_string_new(NULL);

    say_change(text, fix, them);
    return g_string_free(text, FALSE);
}

/* A trace keeps only a few of a block's uses, so any line that is named may be in a loop. */
static void say_turn(GString *advice, const struct fix *fix)
{
    const char *one = fix->blocks > 1 ? "one of them" : "it";

    switch (fix->kind) {
    case FIX_UNUSED:
        break;
    case FIX_LATE_FREE:
        say(advice, " If a loop brings %s to that line again, wait for the last turn.", one);
        break;
    case FIX_EARLY_ALLOC:
        say(advice, " If a loop brings %s to that line again, do so in the first turn only.", one);
        break;
    case FIX_DEAD_WRITE:
        say(advice, " In a loop, keep the write for any turn in which it is read.");
        break;
    case FIX_IDLE:
        say(advice,
            " In a loop, that is known to hold only for the turn that spans the peak at %s.",
            text_duration(fix->summit_ns).s);
    }
}

static void describe(const struct finding *finding, GString *text, GString *advice)
{
    const struct fix *fix = finding->evidence;
    const char *them = fix->blocks > 1 ? "them" : "it";

    say_fault(text, fix);
    say_change(advice, fix, them);
    advice->str[0] = g_ascii_toupper(advice->str[0]);
    if (fix->provisional)
        say(advice, ", unless the rest of the run, which was not seen, needs %s", them);
    say(advice, ".");
    if (fix->waits_for_backward)
        say(advice,
            " The nearest in PyTorch is torch.autograd.graph.save_on_cpu(), which moves all "
            "that a forward pass saves.");
    say_turn(advice, fix);
    if (!fix->step) {
        say(advice, " That saves its time, and takes nothing off the peak.");
        return;
    }
    say(advice, " That takes %s off the peak", text_bytes(fix->saves ? fix->saves : fix->worth).s);
    if (!fix->saves)
        say(advice, ", together with the plan's later steps");
    else if (fix->step > 1)
        say(advice, ", as step %u of the plan", fix->step);
    if (fix->kind == FIX_EARLY_ALLOC && fix->before)
        say(advice, ", if any data that is copied is still the same by then.");
    else
        say(advice, fix->kind == FIX_UNUSED || fix->kind == FIX_EARLY_ALLOC
                        ? ", if no kernel works out the address from another."
                        : ", if no kernel has stored the address for a later one.");
}

#define KIND(symbol, KIND)                                                                \
    static void examine_##symbol(struct findings *findings, const struct trace *trace)    \
    {                                                                                     \
        examine(findings, trace, KIND);                                                   \
    }                                                                                     \
    const struct finding_kind symbol##_finding = {.name = #symbol,                        \
                                                  .rank = RANK_MEMORY,                    \
                                                  .saves_work = (KIND) == FIX_DEAD_WRITE, \
                                                  .examine = examine_##symbol,            \
                                                  .describe = describe};
KIND(unused, FIX_UNUSED)
KIND(late_free, FIX_LATE_FREE)
KIND(early_alloc, FIX_EARLY_ALLOC)
KIND(dead_write, FIX_DEAD_WRITE)
KIND(idle, FIX_IDLE)

static void say_failure(GString *text, const struct plan *plan)
{
    bool provisional = false;

    TABLE_EACH (struct fix, step, plan->steps)
        provisional |= step->provisional;
    if (plan->left_at_failure > plan->room) {
        say(text, " %s: the request that failed would still lack %s.",
            plan->steps->len ? "That would not have been enough" : "No change that was found helps",
            text_bytes(plan->left_at_failure - plan->room).s);
        return;
    }
    if (!plan->steps->len)
        return;
    say(text, " That would have been enough for the request that failed");
    if (provisional)
        say(text, ", unless the rest of the run needs those blocks beside it");
    if (plan->failure->of_tensor)
        say(text, ", if the cache could reuse or return what is freed");
    say(text, ". What would have come next is not known.");
}

static void say_unjudged(GString *text, const struct plan *plan)
{
    const char *joint = ":";

    if (!plan_unjudged(plan))
        return;
    say(text, " Of the peak, %s could not be judged", text_bytes(plan_unjudged(plan)).s);
    for (enum knowledge why = 0; why < KNOWLEDGES; why++)
        if (plan->unjudged[why]) {
            say(text, "%s %s %s", joint, text_bytes(plan->unjudged[why]).s, knowledge_text(why));
            joint = ";";
        }
    say(text, ".");
}

/* The segments of a framework are judged by their tensors, in a plan of their own. */
static bool plan_is_blind(const struct plan *plan)
{
    return plan_is_shown(plan) && plan_unjudged(plan) > plan->peak / 2;
}

bool analysis_use_is_unjudged(const struct analysis *analysis)
{
    TABLE_EACH (struct trace, trace, analysis->traces) {
        if (trace_uses(trace)->withheld)
            return true;
        TABLE_EACH (struct plan, plan, trace_plans(trace))
            if (plan_is_blind(plan))
                return true;
    }
    return false;
}

char *plan_outcome(const struct plan *plan)
{
    const char *of = plan->space->class == CLASS_TENSOR ? " of tensors" : "";
    GString *text = g_string_new(NULL);

    if (plan->steps->len)
        say(text, "%s would lower the peak%s from %s%s to %s.",
            text_count(plan->steps->len, "change").s, of, text_bytes(plan->peak).s,
            plan->failure ? ", with the request that failed," : "", text_bytes(plan->peak_after).s);
    else if (plan_is_blind(plan))
        say(text, "Whether the peak%s could be lower is not known.", of);
    else
        say(text, "No change was found that would lower the peak%s by much.", of);
    if (plan->failure)
        say_failure(text, plan);
    else if (!plan->achievable)
        say(text,
            " None of it was ever passed to the device, so the run did no work there, and may "
            "not show what the program needs.");
    else if (plan->achievable < plan->peak && plan->achievable <= plan->peak_after)
        say(text, " If everything lived only from its first use to its last, it would be %s.",
            text_bytes(plan->achievable).s);
    say_unjudged(text, plan);
    return g_string_free(text, FALSE);
}

static bool needs_plan(const struct trace *trace)
{
    const struct space *space = trace->peak[CLASS_DEVICE];

    return trace_fatal_failure(trace) ||
           (space && (space->at_peak.live >= HIGH_PEAK ||
                      (space->capacity && space->at_peak.live >= space->capacity / 2)));
}

char *plan_absence(const struct analysis *analysis)
{
    bool asked = false, needed = false;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        const struct uses *uses = trace_uses(trace);

        if (uses->withheld)
            return g_strdup_printf(
                "None of the peak of %s%s%s could be judged by its use: %s.",
                text_bytes(trace_peak(trace)).s, analysis->traces->len > 1 ? " in " : "",
                analysis->traces->len > 1 ? trace->process.label : "", uses->withheld);
        asked |= uses->asked;
        needed |= needs_plan(trace);
    }
    return needed && !asked
               ? g_strdup("To learn which of this memory is never used, made too early "
                          "or kept too long, run again with --track-use.")
               : NULL;
}

bool plan_is_shown(const struct plan *plan)
{
    return plan->steps->len || !plan->space->tensors;
}

uint64_t analysis_achievable(const struct analysis *analysis)
{
    uint64_t most = NEVER;

    TABLE_EACH (struct trace, trace, analysis->traces) {
        if (!trace_uses(trace)->histories)
            return NEVER;
        TABLE_EACH (struct plan, plan, trace_plans(trace))
            if (plan->space->class == analysis->main_class)
                most = most == NEVER ? plan->achievable : MAX(most, plan->achievable);
    }
    return most;
}
