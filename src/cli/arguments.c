#include "cli/arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/message.h"
#include "cli/commands.h"

/* What getopt_long() returns, besides letters and its errors. */
#define CODE_OPERAND 1
#define CODE_FIRST_ENTRY 256

static const GOptionEntry help_entry = {"help", 'h', .description = "Show this help"};

int input_misuse(const char *command, const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    message("%s (see gpuheap %s --help)", text, command);
    return EXIT_USAGE;
}

static GPtrArray *list_entries(const struct syntax *syntax)
{
    const GOptionEntry *const tables[] = {syntax->options, syntax->shared_options};
    GPtrArray *entries = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const GOptionEntry *entry = tables[i]; entry && entry->long_name; entry++)
            g_ptr_array_add(entries, (gpointer)entry);
    g_ptr_array_add(entries, (gpointer)&help_entry);
    return entries;
}

static int value_kind(const GOptionEntry *entry)
{
    if (entry->arg == G_OPTION_ARG_NONE || entry->flags & G_OPTION_FLAG_NO_ARG)
        return no_argument;
    return entry->flags & G_OPTION_FLAG_OPTIONAL_ARG ? optional_argument : required_argument;
}

static void print_entry(const GOptionEntry *entry)
{
    g_autoptr(GString) head = g_string_new(NULL);

    if (entry->short_name)
        g_string_printf(head, "-%c, ", entry->short_name);
    g_string_append_printf(head, "--%s", entry->long_name);
    if (value_kind(entry) != no_argument)
        g_string_append_printf(head, value_kind(entry) == optional_argument ? "[=%s]" : "=%s",
                               entry->arg_description);
    printf("  %-22s  %s\n", head->str, entry->description);
}

/* The man pages and the shell's completion are made from this text. */
static void print_help(const struct syntax *syntax, const GPtrArray *entries)
{
    printf("Usage: gpuheap %s [OPTION...]%s%s\n%s\n\n", syntax->name, *syntax->operands ? " " : "",
           syntax->operands, syntax->summary);
    if (syntax->print_options) {
        syntax->print_options();
    } else {
        puts("Options:");
        for (guint i = 0; i < entries->len; i++)
            print_entry(entries->pdata[i]);
    }
    if (syntax->details)
        printf("\n%s\n", syntax->details);
}

static void append_copy(char ***vector, const char *text)
{
    size_t count = *vector ? g_strv_length(*vector) : 0;

    *vector = g_renew(char *, *vector, count + 2);
    (*vector)[count] = g_strdup(text);
    (*vector)[count + 1] = NULL;
}

static bool take_entry(const struct syntax *syntax, const GOptionEntry *entry)
{
    if (entry->arg == G_OPTION_ARG_CALLBACK)
        return syntax->take(entry, optarg, syntax->data);
    if (entry->arg == G_OPTION_ARG_NONE) {
        *(gboolean *)entry->arg_data = TRUE;
    } else if (entry->arg == G_OPTION_ARG_FILENAME_ARRAY) {
        append_copy(entry->arg_data, optarg);
    } else {
        g_free(*(char **)entry->arg_data);
        *(char **)entry->arg_data = g_strdup(optarg);
    }
    return true;
}

static int code_of(const GPtrArray *entries, guint index)
{
    const GOptionEntry *entry = entries->pdata[index];

    return entry->short_name ? entry->short_name : CODE_FIRST_ENTRY + (int)index;
}

static bool take_code(const struct syntax *syntax, const GPtrArray *entries, int code,
                      const char *word)
{
    guint index = 0;

    while (index < entries->len && code_of(entries, index) != code)
        index++;
    if (index == entries->len) {
        if (code == ':')
            input_misuse(syntax->name, "%s needs a value", word);
        else
            input_misuse(syntax->name, "'%s' is not an option of %s", word, syntax->name);
        return false;
    }
    if (entries->pdata[index] == &help_entry) {
        print_help(syntax, entries);
        exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    return take_entry(syntax, entries->pdata[index]);
}

char **arguments_parse(const struct syntax *syntax, int argc, char **argv)
{
    g_autoptr(GPtrArray) entries = list_entries(syntax);
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GString) letters = g_string_new(syntax->ends_at_operand ? "+:" : "-:");
    g_autofree struct option *names = g_new0(struct option, entries->len + 1);

    for (guint i = 0; i < entries->len; i++) {
        const GOptionEntry *entry = entries->pdata[i];

        names[i] = (struct option){entry->long_name, value_kind(entry), NULL, code_of(entries, i)};
        if (entry->short_name)
            g_string_append_printf(letters, "%c%s", entry->short_name,
                                   value_kind(entry) == required_argument ? ":" : "");
    }
    while (optind < argc) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, letters->str, names, NULL);

        if (code == -1)
            break;
        if (code == CODE_OPERAND)
            g_ptr_array_add(operands, optarg);
        else if (!take_code(syntax, entries, code, word))
            return NULL;
    }
    while (optind < argc)
        g_ptr_array_add(operands, argv[optind++]);
    g_ptr_array_add(operands, NULL);
    return g_strdupv((char **)operands->pdata);
}
