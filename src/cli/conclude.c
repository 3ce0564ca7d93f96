#include "cli/conclude.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/output.h"
#include "cli/environment.h"
#include "cli/program.h"
#include "cli/strays.h"
#include "driver/driver.h"
#include "report/text/report.h"
#include "store/reader.h"

#define MAX_TRACES_NAMED 4

static const char *likely_reason(const struct run_options *options, bool has_trace)
{
    const char *program = options->program[0];

    if (has_trace)
        return "CUDA started, but the program allocated nothing, or did so only in a graph's nodes "
               "or from a library that was loaded with RTLD_DEEPBIND or dlmopen";
    if (program_is_static(program))
        return "the program is statically linked, so nothing can be preloaded into it";
    if (program_changes_identity(program))
        return "the program is setuid or setgid, so the loader ignores LD_PRELOAD";
    if (options->simulate && program_has_nvidia_runtime(program))
        return "its static CUDA runtime cannot start on the simulated device";
    if (options->simulate)
        return "the program did not use CUDA, or did so through a library that has NVIDIA's "
               "runtime built in, which cannot start on the simulated device";
    if (!driver_get())
        return "this machine has no CUDA driver; see 'gpuheap info', or try --simulate";
    return "the program did not use CUDA, CUDA failed to start (see 'gpuheap info'), or the work "
           "ran where LD_PRELOAD does not reach: in a container, under sudo or on another host";
}

static void explain_silence(const struct run_options *options, bool has_trace)
{
    message("no GPU allocation was seen: %s", likely_reason(options, has_trace));
}

/* Completes a trace if its writer could not. False, with a message, if it cannot be read. */
static bool settle(const struct recording *recording, const struct child *child)
{
    struct spool *spool = recording->spool;
    g_autoptr(GError) error = NULL;
    struct reader *reader = reader_open(recording->trace, &error);

    if (!reader && spool)
        message("%s; at least %" PRIu64 " events are lost", error->message,
                spool->shared->lost + spool_count_events(spool, spool->shared->tail));
    else if (!reader)
        message("%s", error->message);
    if (!reader)
        return false;
    reader_close(reader);

    g_autofree char *ending = child_ending(child);
    if (spool && spool_is_live(spool))
        message("process %d still runs, and its trace goes on growing", recording->program);
    else if (recording->program == child->pid)
        reader_note_ending(recording->trace, ending, NULL);
    return true;
}

static const char *from_here(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    size_t length = strlen(here);

    return !strncmp(path, here, length) && path[length] == '/' ? path + length + 1 : path;
}

/* Other endings stay, so that the reports of trace.0 and trace.1 do not collide. */
static char *page_beside(const char *trace)
{
    static const char *const endings[] = {".sqlite", ".sqlite3", ".db"};
    size_t length = strlen(trace);

    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(trace, endings[i]))
            length -= strlen(endings[i]);
    return g_strdup_printf("%.*s.html", (int)length, trace);
}

/* The default name of a trace says whose it is, which would mislead on a page about many. */
static char *name_page(const struct analysis *analysis)
{
    const struct trace *first = analysis->traces->pdata[0];
    g_autofree char *folder = g_path_get_dirname(first->path);
    g_autofree char *program = g_strdelimit(g_strdup(first->program), "/", '_');

    if (analysis->traces->len == 1 || !output_is_default(environment_output()))
        return page_beside(first->path);
    return g_strdup_printf("%s/gpuheap.%s.job.%" PRIu64 ".html", folder, program, first->pid);
}

/* Returns the page's path, if it wrote one. */
static char *summarise(const struct run_options *options, char **traces, bool with_page)
{
    g_autoptr(GError) error = NULL;
    struct analysis *analysis = analysis_open(&(struct input){.paths = traces}, &error);
    char *page = analysis && with_page ? name_page(analysis) : NULL;

    if (page)
        report_write_page(analysis, page, &error);
    if (error) {
        message("%s", error->message);
        g_clear_error(&error);
        g_clear_pointer(&page, g_free);
    }
    if (!analysis)
        return NULL;
    if (!report_print_brief(analysis, &error))
        message("%s", error->message);
    else if (!report_saw_allocation(analysis))
        explain_silence(options, true);
    analysis_free(analysis);
    return page;
}

static void report_on(const struct run_options *options, GPtrArray *traces, bool with_page)
{
    unsigned count = traces->len;

    if (!count)
        return;
    g_ptr_array_add(traces, NULL);
    g_autofree char *page = summarise(options, (char **)traces->pdata, with_page);
    g_ptr_array_set_size(traces, (int)count);

    for (unsigned i = 0; i < count && i < MAX_TRACES_NAMED; i++)
        message("trace: %s", from_here(traces->pdata[i]));
    if (count > MAX_TRACES_NAMED)
        message("and %u more", count - MAX_TRACES_NAMED);
    if (page)
        message("report: %s", from_here(page));
}

/* A launcher answers one rank's failure by killing the rest, and then there may be no last one. */
static void report_first_failure(const struct run_options *options, const struct child *child,
                                 const struct job *job, GPtrArray *traces)
{
    g_autofree char *ending = child_ending(child);
    bool told_to_end = WIFSIGNALED(child->status) &&
                       (WTERMSIG(child->status) == SIGTERM || WTERMSIG(child->status) == SIGINT);

    if (job->folder && child->status && !told_to_end && traces->len && job_claim_failure(job)) {
        message("rank %u is the first to fail (%s). For that rank alone:", job->rank, ending);
        report_on(options, traces, false);
    }
}

void conclude(const struct run_options *options, const struct child *child,
              const struct writers *writers, const struct job *job, time_t started)
{
    g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < writers->recordings->len; i++) {
        struct recording *recording = writers->recordings->pdata[i];

        if (settle(recording, child))
            g_ptr_array_add(traces, g_strdup(recording->trace));
    }
    /* Were each of a job's ranks to look, each would open the traces of all. */
    if (!job->folder)
        strays_find(environment_output(), getenv(SPOOL_SOCKET_VARIABLE), started, traces);
    report_first_failure(options, child, job, traces);

    enum job_turn turn = job_finish(job, traces);
    if (turn == JOB_FIRST)
        message("rank %u has ended. The last of the %u ranks will report on them all; should it "
                "not, give their traces to 'gpuheap report'",
                job->rank, job->size);
    if (turn == JOB_FIRST || turn == JOB_BETWEEN)
        return;
    if (!traces->len && !writers->recordings->len)
        explain_silence(options, false);
    report_on(options, traces, options->report);
}
