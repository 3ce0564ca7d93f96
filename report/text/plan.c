/* The plan of --track-use, or the advice to run with that. */
#include "base/message.h"
#include "report/findings/fixes.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/summary.h"

#define PLANS_SHOWN 4

static int by_need(gconstpointer left, gconstpointer right)
{
    const struct plan *a = *(struct plan *const *)left, *b = *(struct plan *const *)right;
    int order = falling(a->failure != NULL, b->failure != NULL);

    return order ? order : falling(a->peak, b->peak);
}

/* Those worth showing, a failure's first and then the highest peak's. Caller frees the array. */
static GPtrArray *rank_plans(const struct analysis *analysis)
{
    GPtrArray *plans = g_ptr_array_new();

    TABLE_EACH (struct trace, trace, analysis->traces)
        TABLE_EACH (struct plan, plan, trace_plans(trace))
            if (plan_is_shown(plan))
                g_ptr_array_add(plans, plan);
    g_ptr_array_sort(plans, by_need);
    return plans;
}

static void print_plan(const struct plan *plan, bool named, FILE *out)
{
    g_autofree char *outcome = plan_outcome(plan);

    fprintf(out, "\nPlan");
    if (named)
        fprintf(out, " for device %d of %s", plan->space->device,
                plan->space->trace->process.label);
    fprintf(out, "%s\n", plan->steps->len ? ", with the peak after each step" : "");
    TABLE_EACH (struct fix, step, plan->steps) {
        g_autofree char *lead =
            g_strdup_printf(" %2u. %9s  ", step->step, text_bytes(step->peak_after).s);
        g_autofree char *instruction = fix_instruction(step);

        summary_print_paragraph(lead, instruction, out);
    }
    summary_print_paragraph("  ", outcome, out);
}

static void print(const struct verdict *verdict, FILE *out)
{
    g_autoptr(GPtrArray) plans = rank_plans(verdict->analysis);
    g_autofree char *absence = plan_absence(verdict->analysis);

    for (guint i = 0; i < MIN(plans->len, PLANS_SHOWN); i++)
        print_plan(plans->pdata[i], plans->len > 1, out);
    summary_print_more(plans->len, PLANS_SHOWN, "plan", out);
    if (absence) {
        fputc('\n', out);
        summary_print_paragraph("", absence, out);
    }
}

static json_t *line_json(const struct stack *stack)
{
    return stack ? data_frame(stack->site->frame) : json_null();
}

static json_t *step_json(const struct fix *step)
{
    const struct data_field fields[] = {
        {"kind", json_string(fix_kind_name(step->kind))},
        {"site", line_json(step->usage->stack)},
        {"after", line_json(step->before)},
        {"before", line_json(step->after)},
        {"count", data_number(step->blocks)},
        {"bytes", data_number(step->bytes)},
        {"saves_bytes", data_number(step->saves)},
        {"peak_after_bytes", data_number(step->peak_after)},
    };

    return DATA_OBJECT(fields);
}

static json_t *plan_json(const struct plan *plan)
{
    json_t *steps = json_array();
    const struct data_field fields[] = {
        {"trace", data_name(plan->space->trace->path)},
        {"device", json_integer(plan->space->device)},
        {"tensors", json_boolean(plan->space->class == CLASS_TENSOR)},
        {"peak_bytes", data_number(plan->peak)},
        {"achievable_peak_bytes", data_number(plan->achievable)},
        {"unjudged_bytes", data_number(plan_unjudged(plan))},
        {"enough", plan->failure ? json_boolean(plan_is_enough(plan)) : json_null()},
        {"steps", steps},
    };

    TABLE_EACH (struct fix, step, plan->steps)
        json_array_append_new(steps, step_json(step));
    return DATA_OBJECT(fields);
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    g_autoptr(GPtrArray) plans = rank_plans(verdict->analysis);
    uint64_t achievable = analysis_achievable(verdict->analysis);
    json_t *list = json_array();

    TABLE_EACH (struct plan, plan, plans)
        json_array_append_new(list, plan_json(plan));
    json_object_set_new(object, "achievable_peak_bytes",
                        achievable == NEVER ? json_null() : data_number(achievable));
    json_object_set_new(object, "plans", list);
}

/* `run` stays brief: it suggests the option only after a failure. */
static void brief(const struct verdict *verdict)
{
    g_autoptr(GPtrArray) plans = rank_plans(verdict->analysis);
    g_autofree char *outcome = plans->len ? plan_outcome(plans->pdata[0]) : NULL;
    g_autofree char *absence = plan_absence(verdict->analysis);
    bool pressing = false;

    TABLE_EACH (struct trace, trace, verdict->analysis->traces)
        pressing |= trace_uses(trace)->asked || trace_fatal_failure(trace);
    if (outcome)
        message("%s", outcome);
    if (absence && pressing)
        message("%s", absence);
}

const struct summary_section plan_section = {print, add_json, brief};
