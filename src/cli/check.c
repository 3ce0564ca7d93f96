#include <stdlib.h>

#include "base/options.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "report/findings/suppressions.h"
#include "report/text/check.h"

/* `options` begins with those of the budgets, in the order of enum budget_kind. */
static bool parse_budgets(struct budgets *budgets, const GOptionEntry *options, char **sizes)
{
    struct option_error error;

    for (int kind = 0; kind < BUDGET_KINDS; kind++) {
        budgets->set[kind] = sizes[kind];
        if (sizes[kind] && !options_parse_size(sizes[kind], &budgets->bytes[kind], &error)) {
            input_misuse("check", "--%s: %s", options[kind].long_name, error.text);
            return false;
        }
    }
    return true;
}

static int check(const struct input *input, struct budgets *budgets, char **patterns, char **files)
{
    static const int statuses[] = {[BUDGET_WITHIN] = EXIT_SUCCESS,
                                   [BUDGET_UNKNOWN] = EXIT_FAILURE,
                                   [BUDGET_OVER] = EXIT_OVER_BUDGET};
    g_autoptr(GPtrArray) suppressions = suppressions_new();
    g_autoptr(GError) error = NULL;
    struct budget_report report;
    struct analysis *analysis;

    budgets->suppressions = suppressions;
    for (; patterns && *patterns; patterns++)
        suppressions_add(suppressions, *patterns);
    for (; files && *files; files++)
        if (!suppressions_read(suppressions, *files, &error))
            return input_fail(error);
    analysis = analysis_load(input, &error);
    if (!analysis)
        return input_fail(error);
    report = budgets_judge(budgets, analysis);
    check_print(&report, analysis);
    budget_report_clear(&report);
    analysis_free(analysis);
    return statuses[report.outcome];
}

int cmd_check(int argc, char **argv)
{
    char *sizes[BUDGET_KINDS] = {0};
    g_auto(GStrv) patterns = NULL;
    g_auto(GStrv) files = NULL;
    const GOptionEntry options[] = {
        {"max-peak", 0, 0, G_OPTION_ARG_FILENAME, &sizes[BUDGET_PEAK],
         "The most that may be live at once on any GPU", "SIZE"},
        {"max-leaked", 0, 0, G_OPTION_ARG_FILENAME, &sizes[BUDGET_LEAKED],
         "The most device memory that may go unfreed", "SIZE"},
        {"max-growth", 0, 0, G_OPTION_ARG_FILENAME, &sizes[BUDGET_GROWTH],
         "The most by which memory may keep growing after warm-up", "SIZE"},
        {"max-pinned", 0, 0, G_OPTION_ARG_FILENAME, &sizes[BUDGET_PINNED],
         "The most pinned memory that a process may hold at once", "SIZE"},
        {"max-managed", 0, 0, G_OPTION_ARG_FILENAME, &sizes[BUDGET_MANAGED],
         "The same for managed memory", "SIZE"},
        {"suppress", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &patterns,
         "Ignore leaks and growth with this function in their stack; takes * and ?", "FUNCTION"},
        {"suppressions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files,
         "Read such functions, one a line, or a file of LeakSanitizer's", "FILE"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "check",
        .operands = "TRACE...",
        .summary = "Fail when a run's peak, leaks or growth are over a budget.",
        .details =
            "With no budget, it checks that nothing leaks. A SIZE is bytes, or takes K, M, G\n"
            "or T. Exits with 0 within the budgets, 3 over one or out of memory, 1 if a trace\n"
            "cannot be read or cannot tell, and 2 on bad usage.\n\n"
            "Example: gpuheap check --max-peak 8G --max-leaked 0 --suppress 'cublas*' app.sqlite",
        .options = options,
    };
    struct budgets budgets = {0};
    struct input input;
    int status = EXIT_USAGE;

    if (input_parse(&input, &syntax, argc, argv) && parse_budgets(&budgets, options, sizes))
        status = check(&input, &budgets, patterns, files);
    input_clear(&input);
    for (int kind = 0; kind < BUDGET_KINDS; kind++)
        g_free(sizes[kind]);
    return status;
}
