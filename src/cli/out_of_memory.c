#include "cli/out_of_memory.h"

#include <errno.h>
#include <glib.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t exit_status = EXIT_FAILURE;

/* Safe in a signal handler, and with no memory left. */
static void give_up(void)
{
    static const char line[] =
        "gpuheap: out of memory; the traces are unharmed. Allow this command "
        "more, or give it fewer of them\n";

    _exit(write(STDERR_FILENO, line, strlen(line)) < 0 ? EXIT_FAILURE : exit_status);
}

static void on_fatal_error(const char *domain, GLogLevelFlags level, const char *text, void *data)
{
    if (strstr(text, "failed to allocate") || strstr(text, "out of memory"))
        give_up();
    g_log_default_handler(domain, level, text, data);
}

/* Where GLib has no memory to make its message in, it only aborts. */
static void on_abort(int number)
{
    (void)number;
    if (errno == ENOMEM)
        give_up();
}

/* Jansson would leave a value out of its output instead. */
static void *allocate_for_json(size_t bytes)
{
    void *memory = malloc(bytes);

    if (!memory)
        give_up();
    return memory;
}

void out_of_memory_watch(void)
{
    const GLogLevelFlags fatal = G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION;
    struct sigaction action;

    g_log_set_handler(NULL, fatal, on_fatal_error, NULL);
    g_log_set_handler("GLib", fatal, on_fatal_error, NULL);
    json_set_alloc_funcs(allocate_for_json, free);
    /* The program of `gpuheap run` inherits a signal that is ignored, so that stays as it is. */
    if (!sigaction(SIGABRT, NULL, &action) && action.sa_handler == SIG_DFL)
        sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort, .sa_flags = SA_RESETHAND},
                  NULL);
}

void out_of_memory_set_status(int status)
{
    exit_status = status;
}
