/* Starting and ending a trace. */
#include "record/record.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/guest.h"
#include "base/lock_order.h"
#include "base/message.h"
#include "base/output.h"
#include "base/run_socket.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "record/cupti.h"
#include "record/describe.h"
#include "record/ranges.h"
#include "record/spool.h"
#include "record/stack.h"
#include "record/unwind.h"
#include "record/writer_start.h"

atomic_bool record_active;

/* Guards starting and stopping. Libraries are never loaded under it: a thread in a library's
 * constructor holds the loader's lock, and may be waiting for this one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool decided; /* whether the options' wish has been acted on */
static _Atomic pid_t owner; /* of the open trace */
static char failure[PATH_MAX + 128];

bool record_wanted(const struct options *options)
{
    return options->record == RECORD_ALWAYS ||
           (options->record == RECORD_WHEN_PRELOADED && loader_preloaded());
}

static void abandon_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    record_active = false;
    decided = false;
    options_after_fork();
    spool_abandon();
    stack_abandon();
    cupti_abandon();
}

static const char *fail(const char *what, const char *path, const char *why)
{
    snprintf(failure, sizeof(failure), "cannot %s %s: %s", what, path, why);
    return failure;
}

static const char *open_trace(const struct options *options)
{
    static bool watching_forks;
    char trace[PATH_MAX];
    const char *why = output_resolve(options->output, program_invocation_short_name, trace);

    if (why)
        return fail("use the output", options->output, why);
    int error = watching_forks ? 0 : pthread_atfork(NULL, NULL, abandon_in_child);
    watching_forks = !error;
    if (error || (error = output_create(trace)))
        return fail("create", trace, strerror(error));
    if ((error = spool_create(trace, options))) {
        unlink(trace);
        return fail("create the spool of", trace, strerror(error));
    }
    /* Without a writer the spool still fills, and the next command that opens the trace reads it.
     */
    if ((error = writer_start(spool_path())))
        spool_give_up_on_writer(fail("start `gpuheap` to write", trace, strerror(error)));
    owner = getpid();
    return NULL;
}

static const char *start(bool cuda, bool only_once)
{
    GUEST_ENTER(start, (cuda, only_once));
    const struct options *options = options_of_process();
    const char *unwinder = unwind_load(), *why = NULL;

    loader_preloaded();
    if (cuda && driver_get() && options->cupti != CUPTI_MODE_OFF)
        cupti_load();

    mutex_take(&lock, LOCK_TRACE);
    options_acquire();
    bool opened = !(only_once && decided) && !record_active && !(why = open_trace(options));
    if (opened) {
        stack_restart();
        describe_run(options, cuda);
        record_meta("stacks", unwinder);
        ranges_restart();
        record_active = true;
    }
    decided = true;
    options_release();
    mutex_give(&lock, LOCK_TRACE);
    if (opened)
        cupti_start(cuda ? options->cupti : CUPTI_MODE_OFF); /* it loads libraries */
    return why;
}

const char *record_start(bool cuda)
{
    return start(cuda, false);
}

void record_start_if_wanted(bool cuda)
{
    if (decided)
        return;
    const char *why = record_wanted(options_of_process()) ? start(cuda, true) : NULL;
    if (!why)
        return;
    message("%s; running without a trace", why);
    run_socket_send(RUN_OBSTACLE "gpuheap ran without a trace: ", why);
}

bool record_trace_path(char path[PATH_MAX])
{
    mutex_take(&lock, LOCK_TRACE);
    bool open = record_active;
    if (open)
        snprintf(path, PATH_MAX, "%.*s", (int)(strlen(spool_path()) - strlen(SPOOL_SUFFIX)),
                 spool_path());
    mutex_give(&lock, LOCK_TRACE);
    return open;
}

bool record_flush(void)
{
    GUEST_ENTER(record_flush, ());
    record_flush_activity();
    return spool_flush();
}

void record_stop(void)
{
    GUEST_ENTER(record_stop, ());
    mutex_take(&lock, LOCK_TRACE);
    if (record_active) {
        cupti_finish();
        record_active = false;
        spool_finish(SPOOL_PROGRAM_STOPPED, 0);
    }
    mutex_give(&lock, LOCK_TRACE);
}

static void close_at_exit(int status, void *unused)
{
    if (owner != getpid())
        return;
    GUEST_ENTER(close_at_exit, (status, unused));
    if (atomic_exchange(&record_active, false))
        spool_finish(SPOOL_PROGRAM_EXITED, status & 0xff);
}

/* Registered this early and tied to no library, it runs after every destructor and its frees. */
__attribute__((constructor)) static void watch_exit(void)
{
    on_exit(close_at_exit, NULL);
}

uint64_t record_emit(const struct record_call *call, struct event event)
{
    if (!call->on)
        return 0;
    ranges_before_event();
    event.stack = call->stack;
    event.correlation = call->correlation;
    if (event.correlation)
        cupti_note_event(&event);
    return spool_append_event(&event);
}
