#include "cli/nothing_seen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/run_socket.h"
#include "cli/program.h"
#include "driver/driver.h"

static bool is_writer(const struct writers *writers, pid_t pid)
{
    for (unsigned i = 0; i < writers->recordings->len; i++)
        if (((const struct recording *)writers->recordings->pdata[i])->writer == pid)
            return true;
    return false;
}

/* A process that the program left running, or 0. It has no parent to be known by, but it has
 * inherited the name of our socket. */
static pid_t find_daemon(const struct writers *writers)
{
    g_autofree char *mark = g_strconcat(RUN_SOCKET_VARIABLE "=", getenv(RUN_SOCKET_VARIABLE), NULL);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        g_autofree char *path = g_build_filename("/proc", name, "environ", NULL);
        g_autofree char *variables = NULL;
        size_t bytes;

        if (pid && !is_writer(writers, pid) &&
            g_file_get_contents(path, &variables, &bytes, NULL) &&
            memmem(variables, bytes, mark, strlen(mark)))
            return pid;
    }
    return 0;
}

static const char *why_it_cannot_be_seen(const struct run_options *options)
{
    const char *program = options->program[0];

    if (program_is_static(program))
        return "the program is statically linked, so nothing can be preloaded into it";
    if (program_changes_identity(program))
        return "the program is setuid or setgid, so the loader ignores LD_PRELOAD";
    if (options->simulate && program_has_nvidia_runtime(program))
        return "its static CUDA runtime cannot start on the simulated device";
    return NULL;
}

static char *by_evidence(const struct run_options *options, const struct child *child,
                         const struct writers *writers, bool has_trace)
{
    const char *obstacle = has_trace ? NULL : why_it_cannot_be_seen(options);
    g_autofree char *ending = child_ending(child);

    if (obstacle || writers->obstacle)
        return g_strdup(obstacle ? obstacle : writers->obstacle);
    if (WIFSIGNALED(child->status))
        return g_strdup_printf("the program was ended by %s before %s", ending,
                               has_trace ? "it allocated anything" : "it started CUDA");
    pid_t daemon = find_daemon(writers);
    if (daemon)
        return g_strdup_printf("the program left process %d running, as a daemon does. If that "
                               "uses CUDA it gets a trace, for 'gpuheap report' or 'gpuheap top'",
                               daemon);
    if (!has_trace && !options->simulate && !driver_get())
        return g_strdup("this machine has no CUDA driver; see 'gpuheap info', or try --simulate");
    if (child->status)
        return g_strdup_printf("the program failed (%s) before %s", ending,
                               has_trace ? "it allocated anything"
                                         : "it started CUDA, or because CUDA did not start");
    return NULL;
}

static const char *by_guess(const struct run_options *options, bool has_trace)
{
    if (has_trace)
        return "CUDA started, but the program allocated nothing, or did so only from a library "
               "that was loaded with RTLD_DEEPBIND or dlmopen";
    if (options->simulate)
        return "the program did not use CUDA, or the work ran where LD_PRELOAD does not reach: in "
               "a container, under sudo or on another host";
    return "the program did not use CUDA, CUDA failed to start (see 'gpuheap info'), or the work "
           "ran where LD_PRELOAD does not reach: in a container, under sudo or on another host";
}

void nothing_seen_explain(const struct run_options *options, const struct child *child,
                          const struct writers *writers, bool has_trace)
{
    g_autofree char *reason = by_evidence(options, child, writers, has_trace);

    message("no GPU allocation was seen: %s", reason ? reason : by_guess(options, has_trace));
}
