/* The summary's section of findings and notices. */
#include "base/message.h"
#include "report/findings/causes.h"
#include "report/findings/leak.h"
#include "report/model/phases.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/summary.h"

#define CALLERS_SHOWN 3
#define HOLDERS_SHOWN 5
#define BRIEF_FINDINGS_SHOWN 3

static void print_stack(const struct stack *stack, FILE *out)
{
    const struct frame *site = stack->site->frame;
    unsigned shown = 0;

    for (uint32_t i = 0; i < stack->site_depth; i++) {
        if (!stack->frames[i]->library && stack->frames[i]->line) {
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
    g_autoptr(GArray) holders = autopsy_holders(autopsy);
    const struct levels *levels = &autopsy->levels;
    const struct {
        uint64_t bytes;
        const char *what;
    } parts[] = {
        {levels->tensors, "of tensors"},
        {levels_idle_segments(levels), "idle in their segments"},
        {levels->live - levels->segments, levels->segments ? "of other allocations" : "live"},
        {levels->locked, "locked"},
        {levels->rounding, "rounding"},
        {levels->cached - levels->pool_idle - levels->graph_idle, "cached"},
        {levels->pool_idle + levels->graph_idle, "idle in the driver's pools"},
        /* The limit counts neither contexts nor code, nor other processes. */
        {levels->others, autopsy->event.reason == REASON_LIMIT
                             ? "of managed memory or the like, which the limit counts too"
                             : "by contexts, code and others"},
    };
    unsigned shown = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i].bytes)
            fprintf(out, "%s %s %s",
                    shown++ ? "," : "    in use then:", text_bytes(parts[i].bytes).s,
                    parts[i].what);
    if (shown)
        fputc('\n', out);
    if (autopsy->collected)
        fprintf(out, "    gc recovered %s\n", text_bytes(autopsy->collected).s);
    for (guint i = 0; i < MIN(holders->len, HOLDERS_SHOWN); i++) {
        const struct holder *holder = &g_array_index(holders, struct holder, i);

        fprintf(out, "    %s %s by %s\n", text_bytes(holder->amount.bytes).s,
                holder->locked ? "locked" : "held", holder->stack->site->label);
    }
}

static void print(const struct verdict *verdict, FILE *out)
{
    unsigned number = 0;

    fprintf(out, "\n%s\n", verdict->text);
    TABLE_EACH (struct finding, finding, verdict->findings) {
        g_autofree char *lead = g_strdup_printf("%2u. ", ++number);

        fputc('\n', out);
        summary_print_paragraph(lead, finding->text, out);
        if (finding->stack)
            print_stack(finding->stack, out);
        if (finding->autopsy)
            print_autopsy(finding->autopsy, out);
        summary_print_paragraph("    Fix: ", finding->advice, out);
    }
}

static json_t *stack_json(const struct stack *stack)
{
    json_t *frames = json_array();

    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        json_t *frame = data_frame(stack->frames[i]);

        json_object_set_new(frame, "library", json_boolean(stack->frames[i]->library));
        json_array_append_new(frames, frame);
    }
    return frames;
}

static json_t *holders_json(const struct autopsy *autopsy)
{
    g_autoptr(GArray) holders = autopsy_holders(autopsy);
    json_t *rows = json_array();

    for (guint i = 0; i < holders->len; i++) {
        const struct holder *holder = &g_array_index(holders, struct holder, i);
        const struct data_field fields[] = {
            {"bytes", data_number(holder->amount.bytes)},
            {"blocks", data_number(holder->amount.blocks)},
            {"locked", json_boolean(holder->locked)},
        };

        json_array_append_new(rows, DATA_SET(data_frame(holder->stack->site->frame), fields));
    }
    return rows;
}

static json_t *autopsy_json(const struct autopsy *autopsy)
{
    const struct levels *levels = &autopsy->levels;
    bool tensors = autopsy->of_tensor || levels->segments;
    const struct data_field fields[] = {
        {"cause", data_name(autopsy_cause(autopsy)->name)},
        {"recovered", json_boolean(autopsy->recovered)},
        {"request_bytes", data_number(autopsy->request)},
        {"capacity_bytes", data_number(autopsy->capacity)},
        {"free_bytes", data_number(autopsy->free)},
        {"recovered_bytes", data_number(autopsy->collected)},
        {"live_bytes", data_number(levels->live)},
        {"tensor_bytes", tensors ? data_number(levels->tensors) : json_null()},
        {"idle_segment_bytes", tensors ? data_number(levels_idle_segments(levels)) : json_null()},
        {"locked_bytes", data_number(levels->locked)},
        {"rounding_bytes", data_number(levels->rounding)},
        {"cached_bytes", data_number(levels->cached)},
        {"other_bytes", data_number(levels->others)},
        {"phase", data_name(autopsy->phase ? autopsy->phase->name : NULL)},
        {"holders", holders_json(autopsy)},
    };

    return DATA_OBJECT(fields);
}

static json_t *finding_json(const struct finding *finding)
{
    const struct space *space = finding->space;
    const struct data_field fields[] = {
        {"kind", data_name(finding->kind->name)},
        {"text", data_name(finding->text)},
        {"advice", data_name(finding->advice)},
        {"site", finding->stack ? data_frame(finding->stack->site->frame) : json_null()},
        {"process", data_number(finding->trace->index)},
        {"device", space && space->device >= 0 ? json_integer(space->device) : json_null()},
        {"count", data_number(finding->count)},
        {"bytes", data_number(finding->bytes)},
        {"bytes_per_hour", data_optional(finding->bytes_per_hour)},
        {"bytes_per_iteration", data_optional(finding->bytes_per_iteration)},
        {"saves_bytes", data_optional(finding->saves_bytes)},
        {"saves_ns", data_optional(finding->saves_ns)},
        {"autopsy", finding->autopsy ? autopsy_json(finding->autopsy) : json_null()},
        {"stack", stack_json(finding->stack)},
    };

    return DATA_OBJECT(fields);
}

static void add_json(const struct verdict *verdict, json_t *object)
{
    json_t *findings = json_array(), *notices = json_array();
    const struct data_field fields[] = {
        {"verdict", data_name(verdict->text)},
        {"findings", findings},
        {"findings_omitted", data_number(verdict->omitted)},
        {"notices", notices},
    };

    TABLE_EACH (struct finding, finding, verdict->findings)
        json_array_append_new(findings, finding_json(finding));
    TABLE_EACH (char, notice, verdict->notices)
        json_array_append_new(notices, json_string(notice));
    DATA_SET(object, fields);
}

/* The section of totals has named the leaks. */
static void brief(const struct verdict *verdict)
{
    unsigned shown = 0;

    TABLE_EACH (struct finding, finding, verdict->findings)
        if (finding->kind != &leak_finding && shown++ < BRIEF_FINDINGS_SHOWN)
            message("%s", finding->text);
    TABLE_EACH (char, notice, verdict->notices)
        message("%s", notice);
}

const struct summary_section findings_section = {print, add_json, brief};
