#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/input.h"
#include "report/text/top.h"

/* Long lines are cut off, not wrapped. */
#define FRAME_BEGIN "\033[H\033[J\033[?7l"
#define FRAME_END "\033[?7h"

/* main() reports a failure to write. */
static bool show_text(const struct look *look, void *on_terminal, G_GNUC_UNUSED GError **error)
{
    bool redraw = *(bool *)on_terminal && (look->trace->process.running || look->count > 1);
    struct winsize window = {0};

    if (redraw)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    fputs(redraw ? FRAME_BEGIN : look->count > 1 ? "\n" : "", stdout);
    top_print(look, window.ws_row, stdout);
    fputs(redraw ? FRAME_END : "", stdout);
    return fflush(stdout) == 0;
}

static bool show_json(const struct look *look, G_GNUC_UNUSED void *data,
                      G_GNUC_UNUSED GError **error)
{
    json_auto_t *line = top_json(look);

    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    return fflush(stdout) == 0;
}

int cmd_top(int argc, char **argv)
{
    gboolean once = FALSE, json = FALSE;
    g_autofree char *interval = NULL;
    const GOptionEntry options[] = {
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval, "Look this often (default 1s)",
         "TIME"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print a line of JSON for each look"},
        {"once", 0, 0, G_OPTION_ARG_NONE, &once, "Look once, and exit"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "top",
        .operands = "TRACE",
        .summary =
            "Follow a running program: the memory of each device, and the sites that hold it.",
        .details =
            "It ends when the program does, or with Ctrl-C, which leaves the program alone.\n"
            "Into a pipe or a file, each look follows the last. --until shows that one moment.\n\n"
            "Example: gpuheap top gpuheap.server.4242.sqlite",
        .options = options,
        .traces = 1,
    };
    static char frame[1 << 16];
    struct input input;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    /* A look goes out in one write, so that it neither flickers nor is cut short by Ctrl-C. */
    setvbuf(stdout, frame, _IOFBF, sizeof(frame));
    bool on_terminal = !once && !input.until.set && isatty(STDOUT_FILENO);
    int status = follow("top", &input, interval, once, json ? show_json : show_text, &on_terminal);
    input_clear(&input);
    return status;
}
