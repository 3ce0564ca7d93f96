/* The command line of `gpuheap run`. */
#ifndef GPUHEAP_CLI_RUN_OPTIONS_H
#define GPUHEAP_CLI_RUN_OPTIONS_H

#include "base/options.h"

struct run_options {
    struct options library;
    char **program; /* with its arguments */
    bool report;
    bool simulate;
};

/* Sets the variable of each option that is given. --help exits. On bad usage, says why and returns
 * false. */
bool run_options_parse(struct run_options *options, int argc, char **argv);

#endif
