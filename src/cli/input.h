/* The command line that every command which reads traces shares. */
#ifndef GPUHEAP_CLI_INPUT_H
#define GPUHEAP_CLI_INPUT_H

#include "cli/arguments.h"
#include "report/model/analysis.h"

struct input_syntax {
    const char *name;            /* "summary" */
    const char *operands;        /* "TRACE..." */
    const char *summary;         /* above the options in --help */
    const char *details;         /* below them, or NULL */
    const GOptionEntry *options; /* the command's own, or NULL */
    unsigned traces;             /* exactly this many; 0 for one or more */
};

/* Parses the command's options, the shared ones and the traces; argv[0] is skipped.
 * --help exits. On bad usage it says why on stderr and returns false: exit with 2. */
bool input_parse(struct input *input, const struct input_syntax *syntax, int argc, char **argv);
void input_clear(struct input *input);

/* Prints the error on stderr. Returns 1. */
int input_fail(const GError *error);

/* A number of seconds, or a number with ns, us, ms, s, m, h or d. */
bool input_parse_duration(const char *text, uint64_t *ns);

#endif
