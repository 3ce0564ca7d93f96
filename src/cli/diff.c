#include <stdlib.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "report/html/document.h"
#include "report/html/page.h"
#include "report/text/diff.h"

static struct analysis *load_side(struct input input, char *path, GError **error)
{
    input.paths = (char *[]){path, NULL};
    return analysis_load(&input, error);
}

static bool compare(struct input input, bool json, const char *page, GError **error)
{
    struct analysis *old, *new;
    bool done;

    for (;; input.whole_helpers = true) {
        old = load_side(input, input.paths[0], error);
        new = old ? load_side(input, input.paths[1], error) : NULL;
        if (!new || diff_helpers_agree(old, new))
            break;
        analysis_free(old);
        analysis_free(new);
    }
    done = new;
    if (new) {
        struct diff *diff = diff_new(old, new);

        if (json)
            diff_print_json(diff);
        else
            diff_print(diff);
        done = !page || diff_write_page(diff, page, error);
        diff_free(diff);
    }
    analysis_free(old);
    analysis_free(new);
    return done;
}

int cmd_diff(int argc, char **argv)
{
    gboolean json = FALSE;
    g_autofree char *page = NULL;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every site that changed"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &page, "Also write an HTML page", "FILE.html"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "diff",
        .operands = "OLD NEW",
        .summary = "Show by site how device memory changed between two runs.",
        .details =
            "Sites are matched by function, file name and order, so the program may have been\n"
            "edited and rebuilt. A time range applies to each run on its own clock.\n\n"
            "Example: gpuheap diff before.sqlite after.sqlite",
        .options = options,
        .traces = 2,
    };
    g_autoptr(GError) error = NULL;
    struct input input;
    bool done;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    done = (!page || document_check_path(page, &error)) && compare(input, json, page, &error);
    input_clear(&input);
    return done ? EXIT_SUCCESS : input_fail(error);
}
