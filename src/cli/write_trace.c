/* `gpuheap write-trace SPOOL`: the writer, which the library or `gpuheap run` starts. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "cli/commands.h"
#include "store/db.h"
#include "store/write_lock.h"
#include "store/writer.h"

#define TICK_US 100000
/* Work that has not ended after this much processor time counts as stuck. */
#define MAX_TICKS 600
/* Ticks this far apart come from polling, not from work. */
#define IDLE_TICK_NS (2 * NS_PER_SECOND)

static struct spool_header *ticking;

/* Tells the waiting program that we are busy, not stalled, as while reading large debug files. */
static void tick(int signal)
{
    static uint64_t expected, last_ns;
    static unsigned ticks;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    (void)signal;
    if (ticking->progress != expected)
        ticks = 0;
    if (++ticks <= MAX_TICKS && now - last_ns < IDLE_TICK_NS)
        ticking->progress++;
    expected = ticking->progress;
    last_ns = now;
}

static void tick_while_working(struct spool_header *header)
{
    struct timeval interval = {0, header ? TICK_US : 0};

    if (header)
        ticking = header;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, NULL);
}

/* A pipe that we held would keep whoever reads the program's output waiting. */
static void close_inherited_descriptors(void)
{
    g_autoptr(GDir) open_files = g_dir_open("/proc/self/fd", 0, NULL);
    long highest = open_files ? STDERR_FILENO : sysconf(_SC_OPEN_MAX);

    for (const char *name; open_files && (name = g_dir_read_name(open_files));)
        highest = MAX(highest, strtol(name, NULL, 10));
    g_clear_pointer(&open_files, g_dir_close);
    for (int fd = STDERR_FILENO + 1; fd <= highest; fd++)
        close(fd);
}

/* The writer ends when the program has, so the signals that end a job are not for it. */
static void detach(void)
{
    static const int ignored[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                  SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU, SIGXFSZ};
    sigset_t none;

    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    /* Started as /proc/self/exe, it would be listed as "exe". */
    prctl(PR_SET_NAME, "gpuheap-writer");
    close_inherited_descriptors();
}

static bool write_trace(struct spool *spool, GError **error)
{
    const char *trace = spool->fixed.trace;
    enum write_lock lock;

    /* A reader may have got there first, and be draining what there is. */
    while ((lock = write_lock_take(trace, spool)) == WRITE_LOCK_HELD_ELSEWHERE)
        g_usleep(10000);
    if (lock == WRITE_LOCK_FAILED) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_FAILED, "%s: %s", trace, g_strerror(errno));
        return false;
    }
    /* The simulator's NVML lists only a caller's relatives, and a writer is none of its program. */
    g_autofree char *program = g_strdup_printf("%u", spool->fixed.pid);
    setenv("GPUHEAP_SIM_PID", program, 1);
    spool->shared->writer_state = SPOOL_WRITER_RUNNING;
    tick_while_working(spool->shared);
    bool done = writer_drain(spool, trace, WRITER_FOLLOW, error);
    tick_while_working(NULL);
    write_lock_drop(trace, spool);
    return done;
}

int cmd_write_trace(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (argc != 2 || argv[1][0] == '-') {
        message("usage: gpuheap " SPOOL_WRITER_COMMAND " SPOOL");
        return EXIT_USAGE;
    }
    detach();
    struct spool *spool = spool_open(argv[1], &error);
    if (spool && write_trace(spool, &error)) {
        spool_end_writing(spool, NULL);
    } else {
        message("%s", error->message);
        if (spool)
            spool_end_writing(spool, error->message);
    }
    spool_close(spool);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
