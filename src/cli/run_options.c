#include "cli/run_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "cli/arguments.h"
#include "cli/environment.h"
#include "sim/settings.h"

#define HELP_WIDTH 80
#define HELP_INDENT 8

static const GOptionEntry no_report = {"no-report", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK};
static const GOptionEntry no_framework_cache = {"no-framework-cache", 0, G_OPTION_FLAG_NO_ARG,
                                                G_OPTION_ARG_CALLBACK};
static const GOptionEntry simulate = {"simulate", 0, G_OPTION_FLAG_OPTIONAL_ARG,
                                      G_OPTION_ARG_CALLBACK};

static void print_wrapped(const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    size_t column = HELP_WIDTH;

    for (char **word = words; *word; word++) {
        if (column + 1 + strlen(*word) > HELP_WIDTH)
            column = (size_t)printf("\n%*s", HELP_INDENT - 1, "") - 1;
        column += (size_t)printf(" %s", *word);
    }
    putchar('\n');
}

static void print_option(const struct option_spec *spec)
{
    g_autoptr(GString) head = g_string_new("  ");
    g_autoptr(GString) help = g_string_new(spec->help);

    if (spec->letter)
        g_string_append_printf(head, "-%c, ", spec->letter);
    g_string_append_printf(head, "--%s", spec->name);
    if (spec->argument && !spec->implied)
        g_string_append_printf(head, " %s", spec->argument);
    if (spec->variable)
        printf("%-44s%s%s%s", head->str, spec->variable, spec->implied ? "=" : "",
               spec->implied ? spec->implied : "");
    else
        fputs(head->str, stdout);
    if (spec->initial && !spec->implied)
        g_string_append_printf(help, " (default: %s)", spec->initial);
    print_wrapped(help->str);
}

static void print_options(void)
{
    puts("Options, and the variables that do the same:");
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        print_option(spec);
    print_option(&(struct option_spec){.name = "no-report", .help = "write no HTML report"});
    print_option(&(struct option_spec){
        .name = "no-framework-cache",
        .help = "turn off the caches of JAX, TensorFlow and others, so that each tensor is seen; "
                "slower, and it breaks graph capture; PyTorch's tensors are seen without it",
    });
    print_option(&(struct option_spec){
        .name = "simulate[=SETTINGS]",
        .variable = SIMULATOR_VARIABLE,
        .help = "use the simulated device, with the variable's settings unless others are given; "
                "build the program with nvcc -cudart shared",
        .initial = SIM_DEFAULT_SETTINGS,
    });
}

/* An entry for each row of the library's table, which is its arg_data, and for run's own. */
static GArray *describe_options(void)
{
    GArray *all = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));

    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        GOptionEntry entry = {spec->name, spec->letter, spec->implied ? G_OPTION_FLAG_NO_ARG : 0,
                              G_OPTION_ARG_CALLBACK, (gpointer)spec};

        g_array_append_val(all, entry);
    }
    g_array_append_vals(all, (GOptionEntry[]){no_report, no_framework_cache, simulate}, 3);
    return all;
}

static bool set_variable(struct options *options, const struct option_spec *spec, const char *given)
{
    const char *value = spec->implied ? spec->implied : given;
    struct option_error error;

    if (!options_set(options, spec, value, &error)) {
        message("--%s: %s", spec->name, error.text);
        return false;
    }
    setenv(spec->variable, value, 1);
    return true;
}

static bool take_option(const GOptionEntry *entry, const char *value, void *data)
{
    struct run_options *options = data;

    if (entry->arg_data)
        return set_variable(&options->library, entry->arg_data, value);
    if (entry->long_name == simulate.long_name) {
        options->simulate = true;
        return environment_set_simulator(value);
    }
    if (entry->long_name == no_report.long_name)
        options->report = false;
    else
        environment_disable_framework_caches();
    return true;
}

bool run_options_parse(struct run_options *options, int argc, char **argv)
{
    g_autoptr(GArray) entries = describe_options();
    const struct syntax syntax = {
        .name = "run",
        .operands = "[--] PROGRAM [ARG...]",
        .summary =
            "Run a program with its GPU allocations cached and recorded. Then print a summary\n"
            "on stderr, write the report beside the trace, and exit as the program did.",
        .details = "A SIZE is bytes, or a number with K, M, G or T (powers of 1024), such as 1.5G.",
        .options = &g_array_index(entries, GOptionEntry, 0),
        .take = take_option,
        .data = options,
        .print_options = print_options,
        .ends_at_operand = true,
    };
    g_auto(GStrv) program = NULL;
    struct option_error error;

    *options = (struct run_options){.report = true};
    program = arguments_parse(&syntax, argc, argv);
    if (!program)
        return false;
    if (!options_load(&options->library, &error)) {
        message("%s", error.text);
        return false;
    }
    if (!*program) {
        input_misuse("run", "no program to run");
        return false;
    }
    options->program = argv + argc - g_strv_length(program);
    return true;
}
