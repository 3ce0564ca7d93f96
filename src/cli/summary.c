#include <stdlib.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "report/text/summary.h"

int cmd_summary(int argc, char **argv)
{
    gboolean json = FALSE;
    const struct input_syntax syntax = {
        .name = "summary",
        .operands = "TRACE...",
        .summary = "Print a run's totals, what is wrong with it, and who held memory at the peak.",
        .details = "Several traces merge into one summary, with a row for each process and the\n"
                   "combined peak of each GPU. The programs may still be running.\n\n"
                   "Example: gpuheap summary --since -1h server.sqlite",
        .options =
            (const GOptionEntry[]){
                {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every site"},
                {0},
            },
    };
    g_autoptr(GError) error = NULL;
    struct analysis *analysis;
    struct verdict *verdict;
    struct input input;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    analysis = analysis_load(&input, &error);
    input_clear(&input);
    if (!analysis)
        return input_fail(error);
    verdict = verdict_new(analysis);
    if (json)
        data_print(summary_json(verdict));
    else
        summary_print(verdict, stdout);
    verdict_free(verdict);
    analysis_free(analysis);
    return EXIT_SUCCESS;
}
