/* The summary's section on a training loop: its steps, and what the tensors at the peak were for.
 * Of many processes, it is about the one with the highest peak. */
#include "base/message.h"
#include "report/model/retention.h"
#include "report/model/table.h"
#include "report/model/tensor_kinds.h"
#include "report/model/text.h"
#include "report/text/grid.h"
#include "report/text/summary.h"

static const struct steps *find_steps(const struct analysis *analysis)
{
    const struct space *peak = analysis->peak[analysis->main_class];

    return peak && trace_steps(peak->trace)->count ? trace_steps(peak->trace) : NULL;
}

static const struct peak_split *find_split(const struct analysis *analysis)
{
    return analysis->peak[CLASS_TENSOR] ? space_peak_split(analysis->peak[CLASS_TENSOR]) : NULL;
}

/* A snapshot has nothing but PyTorch's memory. */
static bool sees_outside(const struct analysis *analysis)
{
    return !*analysis->peak[CLASS_TENSOR]->trace->process.imported;
}

static bool has_growth_by(const struct verdict *verdict, const struct steps *steps)
{
    TABLE_EACH (struct trace, trace, verdict->analysis->traces)
        TABLE_EACH (struct retention, retention, trace_retentions(trace))
            if (retention->sum.steps == steps && !retention->doubtful)
                return true;
    return false;
}

static void print_steps(const struct trace *trace, const struct steps *steps, FILE *out)
{
    static const char *const sources[] = {
        [STEPS_MARKED] = "marked by",
        [STEPS_OPTIMIZER] = "counted by the optimizer under",
        [STEPS_BACKWARD] = "counted by the backward pass under",
        [STEPS_REPEATED] = "counted by the tensors of",
    };
    g_autofree char *line = frame_label(steps->stack->site->frame);
    g_autofree char *text =
        g_strdup_printf("The loop had %s%s, %s %s.", text_count(steps->count, "step").s,
                        trace->folded_ns > trace->since_ns ? " after the folded part" : "",
                        sources[steps->source], line);

    fputc('\n', out);
    summary_print_paragraph("", text, out);
}

static void print(const struct verdict *verdict, FILE *out)
{
    const struct analysis *analysis = verdict->analysis;
    const struct peak_split *split = find_split(analysis);
    const struct steps *steps = find_steps(analysis);

    /* A line that merely repeats is worth naming only if a finding counts by it. */
    if (steps && (steps->source != STEPS_REPEATED || has_growth_by(verdict, steps)))
        print_steps(analysis->peak[analysis->main_class]->trace, steps, out);
    if (!peak_split_is_telling(split))
        return;

    struct grid *grid = grid_new("rrl");
    fputc('\n', out);
    GRID_ROW(grid, "at the peak", "of tensors", "kind");
    for (int kind = 0; kind < TENSOR_KINDS; kind++)
        GRID_ROW(grid, text_bytes(split->bytes[kind]).s,
                 text_percent(split->bytes[kind], analysis->peak[CLASS_TENSOR]->at_peak.live).s,
                 tensor_kind_words(kind));
    GRID_ROW(grid, text_bytes(split->idle).s, "", "idle in PyTorch's cache");
    if (sees_outside(analysis))
        GRID_ROW(grid, text_bytes(split->outside).s, "", "allocated outside PyTorch");
    grid_print(grid, out);
}

static json_t *steps_json(const struct steps *steps)
{
    const struct data_field fields[] = {
        {"count", data_number(steps->count)},
        {"source", data_name(step_source_name(steps->source))},
        {"site", data_frame(steps->stack->site->frame)},
    };

    return DATA_OBJECT(fields);
}

static json_t *split_json(const struct analysis *analysis, const struct peak_split *split)
{
    json_t *object = json_object();
    const struct data_field fields[] = {
        {"idle", data_number(split->idle)},
        {"outside", sees_outside(analysis) ? data_number(split->outside) : json_null()},
    };

    for (int kind = 0; kind < TENSOR_KINDS; kind++)
        json_object_set_new(object, tensor_kind_key(kind), data_number(split->bytes[kind]));
    return DATA_SET(object, fields);
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    const struct steps *steps = find_steps(verdict->analysis);
    const struct peak_split *split = find_split(verdict->analysis);
    const struct data_field fields[] = {
        {"steps", steps ? steps_json(steps) : json_null()},
        {"peak_split", split ? split_json(verdict->analysis, split) : json_null()},
    };

    DATA_SET(object, fields);
}

static void brief(const struct verdict *verdict)
{
    const struct peak_split *split = find_split(verdict->analysis);
    g_autoptr(GString) text = g_string_new(NULL);

    if (!peak_split_is_telling(split))
        return;
    for (int kind = 0; kind < TENSOR_KINDS; kind++)
        if (split->bytes[kind])
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                                   text_bytes(split->bytes[kind]).s, tensor_kind_words(kind));
    message("at the tensors' peak: %s", text->str);
}

const struct summary_section training_section = {print, add_json, brief};
