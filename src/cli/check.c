#include <stdlib.h>

#include "base/message.h"
#include "base/options.h"
#include "cli/commands.h"
#include "report/model/lines.h"
#include "report/model/table.h"
#include "report/model/text.h"
#include "report/text/summary.h"

#define SITES_SHOWN 10

struct budget {
    bool set;
    uint64_t bytes;
};

struct gate {
    struct budget peak;
    struct budget leaked;
    GPtrArray *suppressions; /* patterns */
};

struct culprit {
    const struct site *site;
    struct amount amount;
};

static bool parse_budget(const char *option, const char *text, struct budget *budget)
{
    struct option_error error;

    budget->set = text;
    if (!text || options_parse_size(text, &budget->bytes, &error))
        return true;
    input_misuse("check", "%s: %s", option, error.text);
    return false;
}

static bool read_suppressions(const char *path, GPtrArray *patterns, GError **error)
{
    struct lines *lines = lines_open(path, error);
    struct line line = {0};

    if (!lines)
        return false;
    while (lines_next(lines, &line, error))
        if (*g_strstrip(line.text) && *line.text != '#')
            g_ptr_array_add(patterns, text_clean(line.text));
    lines_close(lines);
    return !*error;
}

static bool is_suppressed(const struct gate *gate, const struct stack *stack)
{
    for (uint32_t i = 0; gate->suppressions->len && i < stack->depth; i++)
        if (frame_matches(stack->frames[i], (char **)gate->suppressions->pdata,
                          gate->suppressions->len))
            return true;
    return false;
}

static int compare_culprits(const void *a, const void *b)
{
    return falling(((const struct culprit *)a)->amount.bytes,
                   ((const struct culprit *)b)->amount.bytes);
}

/* `culprits` has a place for each site. */
static bool judge(const struct analysis *analysis, const char *what, uint64_t bytes,
                  uint64_t budget, struct culprit *culprits)
{
    guint count = analysis->symbols.sites->len;

    if (bytes <= budget) {
        printf("ok    %s: %s, within %s\n", what, text_bytes(bytes).s, text_bytes(budget).s);
        return true;
    }
    printf("OVER  %s: %s, which is %s over the budget of %s\n", what, text_bytes(bytes).s,
           text_bytes(bytes - budget).s, text_bytes(budget).s);
    qsort(culprits, count, sizeof(*culprits), compare_culprits);
    for (guint i = 0; i < MIN(count, SITES_SHOWN) && culprits[i].amount.bytes; i++)
        printf("        %s in %s from %s\n", text_bytes(culprits[i].amount.bytes).s,
               text_count(culprits[i].amount.blocks, "block").s, culprits[i].site->label);
    return false;
}

static bool check_peak(const struct analysis *analysis, const struct gate *gate)
{
    g_autofree struct culprit *culprits = g_new0(struct culprit, analysis->symbols.sites->len + 1);

    TABLE_EACH(struct site, site, analysis->symbols.sites)
    culprits[site->index] = (struct culprit){site, site->totals[CLASS_DEVICE].at_peak};
    return judge(analysis, "peak", analysis->peak_live, gate->peak.bytes, culprits);
}

static bool check_leaks(const struct analysis *analysis, const struct gate *gate)
{
    g_autofree struct culprit *culprits = g_new0(struct culprit, analysis->symbols.sites->len + 1);
    uint64_t counted = 0, suppressed = 0;
    bool judged = false, within;

    TABLE_EACH(struct trace, trace, analysis->traces)
    {
        judged |= !trace->gap_open;
        TABLE_EACH(struct space, space, trace->spaces)
        {
            if (trace->gap_open || space->class != CLASS_DEVICE)
                continue;
            TABLE_EACH(struct usage, usage, space->usages)
            {
                struct culprit *culprit = &culprits[usage->stack->site->index];

                if (usage->totals.unfreed.bytes && is_suppressed(gate, usage->stack)) {
                    suppressed += usage->totals.unfreed.bytes;
                    continue;
                }
                culprit->site = usage->stack->site;
                amount_add(&culprit->amount, usage->totals.unfreed);
                counted += usage->totals.unfreed.bytes;
            }
        }
    }
    if (!judged)
        return true;
    within = judge(analysis, analysis->leaks_certain ? "leaked" : "not freed yet", counted,
                   gate->leaked.bytes, culprits);
    if (gate->suppressions->len)
        printf("      suppressed: %s\n", text_bytes(suppressed).s);
    return within;
}

/* A program of managed memory alone would otherwise seem to pass any budget. */
static void mention_unjudged(const struct analysis *analysis)
{
    for (int i = CLASS_PINNED; i < MEMORY_CLASSES; i++)
        if (analysis->peak[i])
            printf("      no budget covers %s memory: peak %s, %s %s\n", memory_class_name(i),
                   text_bytes(analysis->totals[i].at_peak.bytes).s,
                   text_bytes(analysis->totals[i].unfreed.bytes).s,
                   analysis->leaks_certain ? "leaked" : "not freed yet");
}

static int check(const struct analysis *analysis, const struct gate *gate)
{
    bool within = true, whole = true;

    summary_print_heading(analysis, stdout);
    if (gate->peak.set)
        within = check_peak(analysis, gate);
    if (gate->leaked.set || !gate->peak.set)
        within &= check_leaks(analysis, gate);
    mention_unjudged(analysis);
    fflush(stdout);
    TABLE_EACH(struct trace, trace, analysis->traces)
    {
        if (trace->lost_events || trace->gap_open) {
            message("%s has %s, so it cannot pass", trace->path,
                    text_count(trace->lost_events, "lost event").s);
            whole = false;
        }
    }
    return !within ? EXIT_OVER_BUDGET : whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int check_input(const struct input *input, struct gate *gate, char **patterns, char **files)
{
    g_autoptr(GPtrArray) suppressions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    struct analysis *analysis;
    int status;

    gate->suppressions = suppressions;
    for (; patterns && *patterns; patterns++)
        g_ptr_array_add(suppressions, text_clean(*patterns));
    for (; files && *files; files++)
        if (!read_suppressions(*files, suppressions, &error))
            return input_fail(error);
    analysis = analysis_load(input, &error);
    if (!analysis)
        return input_fail(error);
    status = check(analysis, gate);
    analysis_free(analysis);
    return status;
}

int cmd_check(int argc, char **argv)
{
    g_autofree char *peak = NULL;
    g_autofree char *leaked = NULL;
    g_auto(GStrv) patterns = NULL;
    g_auto(GStrv) files = NULL;
    const GOptionEntry options[] = {
        {"max-peak", 0, 0, G_OPTION_ARG_FILENAME, &peak,
         "The most that may be live at once on any GPU", "SIZE"},
        {"max-leaked", 0, 0, G_OPTION_ARG_FILENAME, &leaked,
         "The most device memory that may go unfreed", "SIZE"},
        {"suppress", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &patterns,
         "Ignore leaks with this function in their stack; takes * and ?", "FUNCTION"},
        {"suppressions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files,
         "Read such functions, one a line; # starts a comment line", "FILE"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "check",
        .operands = "TRACE...",
        .summary = "Fail when a run's peak or its leaks are over a budget.",
        .details =
            "With no budget, it checks that nothing leaks. A SIZE is bytes, or takes K, M, G\n"
            "or T. Exits with 0 within the budgets, 3 over one, 1 if a trace cannot be read or\n"
            "has lost events, and 2 on bad usage.\n\n"
            "Example: gpuheap check --max-peak 8G --max-leaked 0 --suppress 'cublas*' app.sqlite",
        .options = options,
    };
    struct gate gate = {0};
    struct input input;
    int status = EXIT_USAGE;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    if (parse_budget("--max-peak", peak, &gate.peak) &&
        parse_budget("--max-leaked", leaked, &gate.leaked))
        status = check_input(&input, &gate, patterns, files);
    input_clear(&input);
    return status;
}
