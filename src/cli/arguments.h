/* The one parser of command lines. Options are described by GLib's tables, and read by
 * getopt_long(), which also takes -oFILE and an abbreviated name. */
#ifndef GPUHEAP_CLI_ARGUMENTS_H
#define GPUHEAP_CLI_ARGUMENTS_H

#include <glib.h>
#include <stdbool.h>

struct syntax {
    const char *name;     /* "summary" */
    const char *operands; /* "TRACE..." */
    const char *summary;  /* above the options in --help */
    const char *details;  /* below them, or NULL */

    /* Each table may be NULL. An entry is one of
     *
     *   G_OPTION_ARG_NONE            sets a gboolean
     *   G_OPTION_ARG_FILENAME        sets a string as it was typed, for the caller to free
     *   G_OPTION_ARG_FILENAME_ARRAY  adds to a vector of those
     *   G_OPTION_ARG_CALLBACK        calls take(); its flags may say that it has no value, or need
     * not */
    const GOptionEntry *options;
    const GOptionEntry *shared_options;

    /* Returns false once it has said what is wrong. `value` is NULL where there is none. */
    bool (*take)(const GOptionEntry *entry, const char *value, void *data);
    void *data;
    void (*print_options)(void); /* in --help, in place of the tables; or NULL */
    bool ends_at_operand;        /* what follows the first operand is not ours to read */
};

/* Returns the operands, ending with NULL, for the caller to g_strfreev(). argv[0] is skipped, and
 * --help exits. On bad usage it says why on stderr and returns NULL: exit with 2. */
char **arguments_parse(const struct syntax *syntax, int argc, char **argv);

/* Says what is wrong with a command line, and where help is. Returns 2. */
int input_misuse(const char *command, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
