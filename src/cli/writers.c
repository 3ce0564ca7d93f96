#include "cli/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/run_socket.h"

#define MAX_STARTS 3
#define MAX_SPOOLS_OPEN 16
#define NAP_US 1000
/* Time for a process that got the same signal as the program to end as well. */
#define STRAGGLER_NS (500 * NS_PER_MS)
#define STALL_NS (12 * NS_PER_SECOND)

static void free_recording(void *pointer)
{
    struct recording *recording = pointer;

    spool_close(recording->spool);
    g_free(recording->trace);
    g_free(recording);
}

int writers_listen(struct writers *writers)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_autofree char *unique = g_uuid_string_random();
    char *name = address.sun_path + 1;

    g_snprintf(name, sizeof(address.sun_path) - 1, RUN_SOCKET_PREFIX "%s", getpid(), unique);
    writers->obstacle = NULL;
    writers->recordings = g_ptr_array_new_with_free_func(free_recording);
    writers->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (writers->socket < 0 ||
        setsockopt(writers->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) ||
        bind(writers->socket, (struct sockaddr *)&address,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name))))
        return errno;
    return setenv(RUN_SOCKET_VARIABLE, name, 1) ? errno : 0;
}

static void start_writer(struct recording *recording)
{
    char *argv[] = {"gpuheap", SPOOL_WRITER_COMMAND, recording->spool->path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int error =
        posix_spawn(&recording->writer, "/proc/self/exe", &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    recording->starts++;
    if (error) {
        g_autofree char *why = g_strdup_printf("cannot start its writer: %s", strerror(error));
        recording->writer = 0;
        spool_end_writing(recording->spool, why);
    }
}

static void add_recording(struct writers *writers, const char *path, pid_t sender)
{
    g_autoptr(GError) error = NULL;
    struct spool *spool = spool_open(path, &error);

    if (!spool) {
        message("%s", error->message);
        return;
    }
    struct recording *recording = g_new0(struct recording, 1);
    *recording = (struct recording){g_strdup(spool->fixed.trace), sender, .spool = spool};
    g_ptr_array_add(writers->recordings, recording);
    /* There may be more processes than we have descriptors. */
    if (writers->recordings->len > MAX_SPOOLS_OPEN)
        spool_close_file(spool);
    start_writer(recording);
}

static void note_exec(struct writers *writers, pid_t process)
{
    for (unsigned i = 0; i < writers->recordings->len; i++) {
        struct recording *recording = writers->recordings->pdata[i];

        recording->replaced |= recording->program == process;
    }
}

static void take_datagram(struct writers *writers, const char *text, pid_t sender)
{
    if (g_str_has_prefix(text, RUN_LOADED))
        note_exec(writers, sender);
    else if (!g_str_has_prefix(text, RUN_OBSTACLE))
        add_recording(writers, text, sender);
    else if (!writers->obstacle)
        writers->obstacle = g_strdup(text + strlen(RUN_OBSTACLE));
}

/* Takes one announcement. False when there is none. */
static bool receive(struct writers *writers)
{
    char path[PATH_MAX + 1] = "";
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr datagram = {.msg_iov = &(struct iovec){path, PATH_MAX},
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof(control)};
    struct ucred sender;

    if (recvmsg(writers->socket, &datagram, MSG_CMSG_CLOEXEC) < 0)
        return false;
    struct cmsghdr *header = CMSG_FIRSTHDR(&datagram);
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&sender, CMSG_DATA(header), sizeof(sender));
    /* Anyone can send to an abstract socket, and a spool names a file to write. */
    if (sender.uid == getuid())
        take_datagram(writers, path, sender.pid);
    else
        MESSAGE_ONCE("no writer for process %d: it belongs to another user", sender.pid);
    return true;
}

static void reap(struct recording *recording)
{
    int status;

    if (!recording->writer || waitpid(recording->writer, &status, WNOHANG) <= 0)
        return;
    recording->writer = 0;
    bool complete = WIFEXITED(status) && !WEXITSTATUS(status);
    /* A process that let go of its spool without ending the recording, and lives, called exec. */
    recording->replaced |= complete &&
                           recording->spool->shared->program_state == SPOOL_PROGRAM_RUNNING &&
                           spool_process_runs((uint64_t)recording->program);
    /* One that ran out of memory has exited without a word. */
    bool died =
        WIFSIGNALED(status) || recording->spool->shared->writer_state == SPOOL_WRITER_RUNNING;
    if (complete)
        g_clear_pointer(&recording->spool, spool_close);
    else if (died && recording->starts < MAX_STARTS)
        start_writer(recording);
    else if (died)
        spool_end_writing(recording->spool,
                          "its writer keeps being killed, or running out of memory");
}

void writers_attend(struct writers *writers)
{
    while (receive(writers))
        continue;
    for (unsigned i = 0; i < writers->recordings->len; i++)
        reap(writers->recordings->pdata[i]);
}

static void await_writer(struct recording *recording, uint64_t ended_ns)
{
    uint64_t moved_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t pulse = 0;

    for (reap(recording); recording->writer; reap(recording)) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);

        if (spool_waits_for_reader(recording->spool))
            return;
        if (!spool_is_live(recording->spool))
            spool_wake(recording->spool);
        else if (now - ended_ns > STRAGGLER_NS)
            return;
        if (pulse != spool_pulse(recording->spool)) {
            pulse = spool_pulse(recording->spool);
            moved_ns = now;
        }
        /* Whoever takes its place carries on from its last commit. */
        if (now - moved_ns > STALL_NS) {
            kill(recording->writer, SIGKILL);
            waitpid(recording->writer, NULL, 0);
            recording->writer = 0;
        }
        g_usleep(NAP_US);
    }
}

void writers_finish(struct writers *writers)
{
    uint64_t ended_ns = clock_ns(CLOCK_MONOTONIC);

    /* From here on an announcement fails, and its sender starts a writer of its own. */
    shutdown(writers->socket, SHUT_RD);
    writers_attend(writers);
    for (unsigned i = 0; i < writers->recordings->len; i++)
        await_writer(writers->recordings->pdata[i], ended_ns);
}

void writers_clear(struct writers *writers)
{
    if (writers->socket >= 0)
        close(writers->socket);
    g_clear_pointer(&writers->obstacle, g_free);
    g_clear_pointer(&writers->recordings, g_ptr_array_unref);
}
