#include "report/findings/retained.h"

#include "report/findings/storing_line.h"
#include "report/model/table.h"

#define LEAST_BYTES (1 << 20)
#define LEAST_BYTES_A_STEP (64 << 10)
#define LEAST_SHARE_OF_PEAK 50
#define MAKERS_NAMED 2
#define NS_PER_HOUR 3600e9

void findings_add_retentions(struct findings *findings, const struct trace *trace,
                             enum retention_cause cause)
{
    TABLE_EACH (struct retention, retention, trace_retentions(trace)) {
        const struct retained *sum = &retention->sum;
        struct finding piece = finding_about_usage(retention->usage, sum->amount);

        if (retention->cause != cause || retention->doubtful)
            continue;
        piece.stack = retention->caller;
        piece.evidence = retention;
        piece.variant = cause;
        piece.saves_bytes = piece.bytes;
        piece.bytes_per_iteration = sum->bytes_per_step;
        if (sum->steps) {
            piece.first_ns = sum->steps->edges[sum->first_step].time_ns;
            piece.last_ns = sum->steps->edges[sum->last_step].time_ns;
            piece.bytes_per_hour =
                saturating_cast((double)sum->bytes_per_step * (sum->last_step - sum->first_step) *
                                NS_PER_HOUR / (double)MAX(piece.last_ns - piece.first_ns, 1));
        }
        findings_add(findings, piece);
    }
}

bool retention_is_large(struct finding *finding)
{
    const struct retention *retention = finding->evidence;

    if (retention->sum.steps)
        return finding->weight >= LEAST_BYTES ||
               retention->sum.bytes_per_step >= LEAST_BYTES_A_STEP;
    return finding->weight >= MAX(LEAST_BYTES, finding->space->at_peak.live / LEAST_SHARE_OF_PEAK);
}

void say_pace(GString *text, const struct finding *finding)
{
    const struct retained *sum = &((const struct retention *)finding->evidence)->sum;
    const struct space *space = finding->space;

    if (!sum->steps)
        return;
    say(text, " That is %s a step, and %s over %s.", text_bytes(sum->bytes_per_step).s,
        text_bytes(finding->bytes).s, text_count(sum->steps->count, "step").s);

    uint64_t room = saturating_sub(space->capacity, space->at_peak.live + space->at_peak.others);
    if (room && sum->bytes_per_step && finding->trace->process.ending != ENDING_FAILURE)
        say(text, " At this rate the device fills within another %s.",
            text_count(room / sum->bytes_per_step + 1, "step").s);
}

struct maker {
    const struct site *site;
    uint64_t bytes;
};

static int compare_makers(const void *a, const void *b)
{
    return falling(((const struct maker *)a)->bytes, ((const struct maker *)b)->bytes);
}

static GArray *list_makers(const struct retention *retention)
{
    GArray *makers = g_array_new(FALSE, FALSE, sizeof(struct maker));

    for (guint i = 0, at; i < retention->parts->len; i++) {
        const struct retained *part = &g_array_index(retention->parts, struct retained, i);
        struct maker maker = {part->lives->usage->stack->site};

        for (at = 0;
             at < makers->len && g_array_index(makers, struct maker, at).site != maker.site;)
            at++;
        if (at == makers->len)
            g_array_append_val(makers, maker);
        g_array_index(makers, struct maker, at).bytes += part->amount.bytes;
    }
    g_array_sort(makers, compare_makers);
    return makers;
}

void say_makers(GString *text, const struct finding *finding)
{
    g_autoptr(GArray) makers = list_makers(finding->evidence);
    guint named = MIN(makers->len, MAKERS_NAMED);

    if (makers->len == 1 && g_array_index(makers, struct maker, 0).site == finding->stack->site)
        return;
    say(text, " They were made by ");
    for (guint i = 0; i < named; i++) {
        const struct site *site = g_array_index(makers, struct maker, i).site;
        g_autofree char *inner = site->inner && site->frame == finding->stack->site->frame
                                     ? frame_label(site->inner)
                                     : NULL;

        say(text, "%s%s",
            !i                     ? ""
            : makers->len == named ? " and "
                                   : ", ",
            inner && site->inner->installed ? inner : site->label);
    }
    if (makers->len > named)
        say(text, " and %s", text_count(makers->len - named, "other line").s);
    say(text, ".");
}

void say_keeper(GString *text, const struct finding *finding)
{
    const struct retention *retention = finding->evidence;
    struct storing_line found;

    if (storing_line_find(finding->stack, retention->cause == RETAINED_GRAPH,
                          finding->trace->process.start_unix_ns, &found)) {
        say(text, " They seem to be stored at %s:%u: `%s`.", text_base_name(found.file), found.line,
            found.code);
        g_free(found.code);
    }
}
