#include "config.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "cli/commands.h"
#include "cli/out_of_memory.h"
#include "format/spool.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help; /* NULL for one that only gpuheap itself runs */
} commands[] = {
    {"run", cmd_run, "run a program with the cache, record it, and write the report"},
    {"report", cmd_report, "make the HTML report of one or more traces"},
    {"summary", cmd_summary, "print the totals and findings, as text or JSON"},
    {"check", cmd_check, "fail when the peak, the leaks or the growth are over a budget"},
    {"diff", cmd_diff, "show by site what changed between two runs"},
    {"export", cmd_export, "convert a trace for Perfetto, pprof and other tools"},
    {"import", cmd_import, "make a trace from a snapshot of PyTorch's memory"},
    {"replay", cmd_replay,
     "try a trace or an RMM log on each pool and any device size, with no GPU"},
    {"top", cmd_top, "follow a running program"},
    {"info", cmd_info, "show the devices, and whether the driver, CUPTI and NVRTC were found"},
    {SPOOL_WRITER_COMMAND, cmd_write_trace, NULL},
    {NULL},
};

static void print_help(FILE *out)
{
    fputs("Usage: gpuheap COMMAND [ARGUMENT...]\n"
          "Cache and trace the GPU memory of a CUDA program.\n\n"
          "Commands:\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        if (command->help)
            fprintf(out, "  %-9s%s\n", command->name, command->help);
    fputs("\nStart with: gpuheap run ./your-program\n"
          "'gpuheap COMMAND --help' describes a command; 'gpuheap --version' prints the version.\n",
          out);
}

static int run_command(int argc, char **argv)
{
    for (const struct command *command = commands; command->name; command++)
        if (!strcmp(command->name, argv[0]))
            return command->run(argc, argv);
    message("'%s' is not a command; see 'gpuheap --help'", argv[0]);
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--version")) {
        puts(PACKAGE_STRING);
        return EXIT_SUCCESS;
    }
    if (!strcmp(argv[1], "help") && argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    return run_command(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers in JSON and CSV must keep their decimal point. */
    setlocale(LC_CTYPE, "");
    out_of_memory_watch();
    int status = dispatch(argc, argv);

    if ((fflush(stdout) || ferror(stdout)) && status == EXIT_SUCCESS) {
        message("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
