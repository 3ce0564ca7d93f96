/* gpuheap report */
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "report/html/page.h"

/* Beside the first trace. Caller frees. */
static char *default_output(char **traces)
{
    size_t length = strlen(traces[0]);

    if (g_str_has_suffix(traces[0], ".sqlite"))
        length -= strlen(".sqlite");
    return g_strdup_printf("%.*s%s.html", (int)length, traces[0], traces[1] ? ".merged" : "");
}

static bool write_report(const struct input *input, const char *output, GError **error)
{
    struct analysis *analysis;
    bool written;

    if (!(analysis = analysis_open(input, error)))
        return false;
    written = report_write_page(analysis, output, error);
    analysis_free(analysis);
    return written;
}

int cmd_report(int argc, char **argv)
{
    g_autofree char *output = NULL;
    g_autoptr(GError) error = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&output, "Write the page to FILE",
         "FILE"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "report",
        .operands = "TRACE...",
        .summary = "Write the findings, timeline, flame graphs and tables of one or more traces\n"
                   "as one HTML file that needs no network.",
        .details = "The page of NAME.sqlite goes to NAME.html, and that of several traces to\n"
                   "NAME.merged.html. It quotes the source lines that allocated, where they are\n"
                   "found, so only you can read the file.",
        .options = options,
    };
    struct input input = {0};
    bool written;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    if (!output)
        output = default_output(input.paths);
    written = write_report(&input, output, &error);
    input_clear(&input);
    if (written)
        message("report: %s", output);
    else
        message("%s", error->message);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
