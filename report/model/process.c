#include "report/model/process.h"

#include <inttypes.h>
#include <string.h>

uint64_t process_number(struct reader *reader, const char *key)
{
    const char *text = reader_meta(reader, key);

    return text ? (uint64_t)MAX(g_ascii_strtoll(text, NULL, 10), 0) : 0;
}

static enum ending ending_of(const char *ended)
{
    static const char *const crashes[] = {
        "signal SIGABRT", "signal SIGBUS", "signal SIGFPE",  "signal SIGILL",
        "signal SIGSEGV", "signal SIGSYS", "signal SIGTRAP", NULL};

    if (strcmp(ended, "running") == 0)
        return ENDING_NONE;
    if (strcmp(ended, "exit 0") == 0)
        return ENDING_SUCCESS;
    if (strcmp(ended, "exec") == 0)
        return ENDING_REPLACED;
    if (g_str_has_prefix(ended, "exit") || g_strv_contains(crashes, ended))
        return ENDING_FAILURE;
    return ENDING_CUT_OFF;
}

/* Caller frees. */
static char *make_label(const struct process *process)
{
    const char *program = *process->program ? process->program : "program";

    if (*process->rank)
        return g_strdup_printf("rank %s", process->rank);
    return *process->imported ? g_strdup(program)
                              : g_strdup_printf("%s (pid %" PRIu64 ")", program, process->pid);
}

struct process process_read(struct reader *reader, struct symbols *symbols)
{
    struct process process = {
        .program = symbols_text(symbols, reader_meta(reader, "program")),
        .command = symbols_text(symbols, reader_meta(reader, "command")),
        .host = symbols_text(symbols, reader_meta(reader, "host")),
        .rank = symbols_text(symbols, reader_meta(reader, "rank")),
        .ended = symbols_text(symbols, reader_meta(reader, "ended")),
        .uncached_frameworks = symbols_text(symbols, reader_meta(reader, "uncached_frameworks")),
        .imported = symbols_text(symbols, reader_meta(reader, "imported")),
        .python = symbols_text(symbols, reader_meta(reader, "python")),
        .pid = process_number(reader, "pid"),
        .start_unix_ns = process_number(reader, "start_unix_ns"),
        .memory_limit = process_number(reader, "memory_limit"),
        .spill = process_number(reader, "spill"),
        .simulated = reader_meta(reader, "simulated"),
        .python_frames = process_number(reader, "python_frames"),
    };
    g_autofree char *label = make_label(&process);

    process.label = symbols_text(symbols, label);
    process.ending = ending_of(process.ended);
    process.running = process.ending == ENDING_NONE;
    return process;
}
