#include "cli/input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/message.h"
#include "base/output.h"
#include "cli/commands.h"
#include "report/model/text.h"

int input_fail(const GError *error)
{
    message("%s", error->message);
    return EXIT_FAILURE;
}

bool input_parse_duration(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9},   {"ns", 1},     {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    size_t digits = strspn(text, "0123456789.");
    char *unit;
    double value = g_ascii_strtod(text, &unit);

    if (!digits || unit != text + digits)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && value * units[i].ns < 0x1p62) {
            *ns = (uint64_t)llround(value * units[i].ns);
            return true;
        }
    }
    return false;
}

static bool parse_bound(const char *command, const char *option, const char *text,
                        struct time_bound *bound)
{
    if (!text)
        return true;
    bound->set = true;
    bound->from_end = *text == '-';
    if (input_parse_duration(text + bound->from_end, &bound->ns))
        return true;
    input_misuse(command, "%s: '%s' is not a time, such as 90s, 1.5h or -10m", option, text);
    return false;
}

static bool parse_device(const char *command, const char *text, struct input *input)
{
    guint64 number = 0;

    input->one_device = text;
    if (text && !g_ascii_string_to_unsigned(text, 10, 0, INT32_MAX, &number, NULL)) {
        input_misuse(command, "--device: '%s' is not the number of a device", text);
        return false;
    }
    input->device = (int32_t)number;
    return true;
}

static bool check_order(const char *command, struct time_bound since, struct time_bound until)
{
    if (!since.set || !until.set || since.from_end != until.from_end ||
        (since.from_end ? since.ns >= until.ns : since.ns <= until.ns))
        return true;
    input_misuse(command, "--since is later than --until");
    return false;
}

static bool check_operands(const struct input *input, const struct input_syntax *syntax)
{
    unsigned count = input->paths ? g_strv_length(input->paths) : 0;

    if (!count || (syntax->traces && count != syntax->traces)) {
        input_misuse(syntax->name, "%s needs %s, and was given %u", syntax->name,
                     syntax->traces ? text_count(syntax->traces, "trace").s : "a trace", count);
        return false;
    }
    for (char **dir = input->debug_dirs; dir && *dir; dir++) {
        if (!g_file_test(*dir, G_FILE_TEST_IS_DIR)) {
            input_misuse(syntax->name, "--debug-dir: '%s' is not a folder", *dir);
            return false;
        }
    }
    return true;
}

/* No run overwrites a trace, so a script that reuses a name would go on judging its first run. */
static void mention_successor(const char *path)
{
    const char *extension = output_extension(path);
    g_autofree char *newest = NULL;
    struct stat latest, other;

    if (stat(path, &latest) != 0)
        return;
    for (unsigned number = 1;; number++) {
        g_autofree char *name =
            g_strdup_printf("%.*s.%u%s", (int)(extension - path), path, number, extension);

        if (stat(name, &other) != 0)
            break;
        if (other.st_mtim.tv_sec != latest.st_mtim.tv_sec
                ? other.st_mtim.tv_sec > latest.st_mtim.tv_sec
                : other.st_mtim.tv_nsec > latest.st_mtim.tv_nsec) {
            latest = other;
            g_free(newest);
            newest = g_steal_pointer(&name);
        }
    }
    if (newest)
        message("reading %s, but %s is newer: a run never overwrites a trace", path, newest);
}

bool input_parse(struct input *input, const struct input_syntax *syntax, int argc, char **argv)
{
    g_autofree char *since = NULL;
    g_autofree char *until = NULL;
    g_autofree char *device = NULL;
    const GOptionEntry shared[] = {
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &since,
         "Start here: 90s or 2h into the run, -10m before its end", "TIME"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &until, "Stop here; written as for --since", "TIME"},
        {"device", 0, 0, G_OPTION_ARG_FILENAME, &device,
         "Only this device, as the program numbered it", "N"},
        {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input->debug_dirs,
         "Look here for the symbols of stripped binaries", "DIR"},
        {"alloc-fn", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input->alloc_fns,
         "Blame the callers of this function; takes * and ?", "FUNCTION"},
        {0},
    };
    const struct syntax whole = {syntax->name,    syntax->operands, syntax->summary,
                                 syntax->details, syntax->options,  shared};
    bool valid;

    *input = (struct input){0};
    input->paths = arguments_parse(&whole, argc, argv);
    valid = input->paths && parse_bound(syntax->name, "--since", since, &input->since) &&
            parse_bound(syntax->name, "--until", until, &input->until) &&
            check_order(syntax->name, input->since, input->until) &&
            parse_device(syntax->name, device, input) && check_operands(input, syntax);
    if (!valid) {
        input_clear(input);
        return false;
    }
    for (char **name = input->alloc_fns; name && *name; name++) {
        g_autofree char *raw = *name;

        *name = text_clean(raw);
    }
    if (!input->paths[1])
        mention_successor(input->paths[0]);
    return true;
}

void input_clear(struct input *input)
{
    g_strfreev(input->paths);
    g_strfreev(input->debug_dirs);
    g_strfreev(input->alloc_fns);
    *input = (struct input){0};
}
