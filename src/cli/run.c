/* `gpuheap run`: starts a program with the library preloaded, and a writer for each of its traces.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/launcher.h"
#include "base/message.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/program.h"
#include "cli/run_end.h"

/* As a shell has them. */
#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

/* Keeps our own files from becoming a standard stream that is closed, as it stays for the program.
 */
static void reserve_streams(void)
{
    int fd;

    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static bool prepare(const struct run_options *options)
{
    const char *program = options->program[0];

    if (options->library.record != RECORD_NEVER &&
        !environment_fix_outputs(&options->library, program))
        return false;
    if (options->simulate && launcher_leads())
        message("on the simulated device compiled kernels do not run, values are meaningless and "
                "libraries' workspaces are approximate; a context takes no memory unless the "
                "settings have context=SIZE");
    if (options->simulate && program_has_nvidia_runtime(program))
        message("%s has NVIDIA's CUDA runtime linked in statically, which cannot use the simulated "
                "device: build it with nvcc -cudart shared",
                program);
    /* In this order, or the stand-in CUPTI would get a profiler's calls before our hooks do. */
    return environment_preload() && (!options->simulate || environment_use_simulator());
}

/* What was for the program alone. We also hold a few descriptors for each of its processes. */
static void restore_own_settings(const char *preload)
{
    struct rlimit files;

    if (preload)
        setenv("LD_PRELOAD", preload, 1);
    else
        unsetenv("LD_PRELOAD");
    if (!getrlimit(RLIMIT_NOFILE, &files)) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static int supervise(const struct run_options *options, struct writers *writers,
                     const struct job *job, const char *preload)
{
    time_t started = time(NULL);
    struct child child = {0};
    int error = child_start(&child, options->program);

    if (error) {
        message("cannot run %s: %s", options->program[0], strerror(error));
        return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    }
    restore_own_settings(preload);
    do {
        writers_attend(writers);
        poll((struct pollfd[]){{child.signals, POLLIN}, {writers->socket, POLLIN}}, 2, -1);
    } while (!child_attend(&child));
    writers_finish(writers);
    if (options->library.record != RECORD_NEVER)
        run_end(options, &child, writers, job, started);
    return child_imitate_end(&child);
}

int cmd_run(int argc, char **argv)
{
    g_autofree char *preload = g_strdup(getenv("LD_PRELOAD"));
    struct run_options options;
    struct writers writers;
    struct job job = {0};

    if (!run_options_parse(&options, argc, argv))
        return EXIT_USAGE;
    reserve_streams();
    if (!prepare(&options))
        return EXIT_FAILURE;

    if (options.library.record != RECORD_NEVER)
        job_join(&job, environment_output());

    int status = EXIT_FAILURE;
    int error = writers_listen(&writers);
    if (error)
        message("cannot listen for the program's traces: %s", strerror(error));
    else
        status = supervise(&options, &writers, &job, preload);
    writers_clear(&writers);
    job_clear(&job);
    return status;
}
