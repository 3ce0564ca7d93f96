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

/* Where GLib has no memory to make its message in, it aborts, or tries to report that failure too
 * until the stack overflows. */
static void on_crash(int number)
{
    if (errno == ENOMEM)
        give_up();
    raise(number);
}

static void catch_crash(int number)
{
    const struct sigaction catching = {.sa_handler = on_crash,
                                       .sa_flags = SA_RESETHAND | SA_ONSTACK};
    struct sigaction before;

    /* The program of `gpuheap run` inherits a signal that is ignored, so that stays as it is. */
    if (!sigaction(number, NULL, &before) && before.sa_handler == SIG_DFL)
        sigaction(number, &catching, NULL);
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
    static char crash_stack[64 << 10];

    g_log_set_handler(NULL, fatal, on_fatal_error, NULL);
    g_log_set_handler("GLib", fatal, on_fatal_error, NULL);
    json_set_alloc_funcs(allocate_for_json, free);
    sigaltstack(&(stack_t){.ss_sp = crash_stack, .ss_size = sizeof(crash_stack)}, NULL);
    catch_crash(SIGABRT);
    catch_crash(SIGSEGV);
}

void out_of_memory_set_status(int status)
{
    exit_status = status;
}
