#include "record/writer_start.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/paths.h"
#include "base/run_socket.h"
#include "driver/loader.h"
#include "format/spool.h"
#include "record/record.h"

#define GO_BETWEEN_STACK_BYTES ((size_t)256 << 10)

/* clone() by its other name. ThreadSanitizer takes clone() for a fork, and then sees no locks. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* The exit status of a process that has replaced itself says nothing of its earlier traces, so
 * `gpuheap run` must hear of an exec. Only its own child tells it: other processes may be in a
 * sandbox that forbids sockets, and nobody notes their status. */
__attribute__((constructor)) static void announce_loading(void)
{
    const char *name = environment_option(RUN_SOCKET_VARIABLE);
    char prefix[32];

    if (!name)
        return;
    snprintf(prefix, sizeof(prefix), RUN_SOCKET_PREFIX, getppid());
    if (!strncmp(name, prefix, strlen(prefix)) && loader_preloaded())
        run_socket_send(RUN_LOADED, "");
}

struct spawn {
    char *arguments[4];
    char **environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int error;
};

__attribute__((no_sanitize("address", "thread"))) static int go_between(void *data)
{
    struct spawn *spawn = data;
    pid_t writer;

    spawn->error = posix_spawn(&writer, spawn->arguments[0], &spawn->actions, &spawn->attributes,
                               spawn->arguments, spawn->environment);
    return 0;
}

/* The writer's parent is a go-between that ends at once. Having no exit signal, that one is hidden
 * from the program's SIGCHLD handler and from its wait(); nor does it run atfork handlers. */
static int spawn_orphan(struct spawn *spawn)
{
    char *stack = malloc(GO_BETWEEN_STACK_BYTES);
    sigset_t all, before;

    if (!stack)
        return ENOMEM;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pid_t pid = __clone(go_between, stack + GO_BETWEEN_STACK_BYTES, CLONE_VM | CLONE_VFORK, spawn);
    if (pid < 0)
        spawn->error = errno;
    else
        waitpid(pid, NULL, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    return spawn->error;
}

static char **environment_without_preload(void)
{
    char *const *all = environment_at_start();
    size_t count = 0, kept = 0;

    while (all && all[count])
        count++;
    char **copy = calloc(count + 1, sizeof(*copy));
    for (size_t i = 0; copy && i < count; i++)
        if (strncmp(all[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            copy[kept++] = all[i];
    return copy;
}

int writer_start(const char *spool)
{
    char command[PATH_MAX];
    struct spawn spawn = {.arguments = {command, SPOOL_WRITER_COMMAND, (char *)spool}};
    sigset_t none;

    if (run_socket_send(RUN_SPOOL, spool))
        return 0;
    /* On another host, say. By this the run finds the trace afterwards. */
    const char *run = environment_option(RUN_SOCKET_VARIABLE);
    if (run && *run)
        record_meta("run", run);
    if (!paths_command(command))
        return errno ? errno : ENOENT;
    if (!(spawn.environment = environment_without_preload()))
        return ENOMEM;

    sigemptyset(&none);
    posix_spawnattr_init(&spawn.attributes);
    posix_spawnattr_setsigmask(&spawn.attributes, &none);
    posix_spawnattr_setflags(&spawn.attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn_file_actions_init(&spawn.actions);
    for (int fd = 0; !error && fd <= STDERR_FILENO; fd++)
        error = posix_spawn_file_actions_addopen(&spawn.actions, fd, "/dev/null", O_RDWR, 0);
    if (!error)
        error = spawn_orphan(&spawn);
    posix_spawn_file_actions_destroy(&spawn.actions);
    posix_spawnattr_destroy(&spawn.attributes);
    free(spawn.environment);
    return error;
}
