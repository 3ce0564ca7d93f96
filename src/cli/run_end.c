#include "cli/run_end.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/message.h"
#include "base/output.h"
#include "base/run_socket.h"
#include "cli/environment.h"
#include "cli/nothing_seen.h"
#include "cli/out_of_memory.h"
#include "cli/remote_traces.h"
#include "report/html/page.h"
#include "report/text/summary.h"
#include "store/reader.h"

#define MAX_TRACES_NAMED 4
#define SHELL_SIGNAL_BASE 128

/* A run that has ended. */
struct run {
    const struct run_options *options;
    const struct child *child;
    const struct writers *writers;
};

/* The child's status is that of its last image. Those before were replaced by exec. */
static char *ending_of(const struct recording *recording, const struct child *child)
{
    if (recording->replaced)
        return g_strdup("exec");
    return recording->program == child->pid ? child_ending(child) : NULL;
}

static void report_unreadable(const struct recording *recording, const GError *error)
{
    struct spool *spool = recording->spool, *reopened = NULL;

    if (spool && spool->fd < 0)
        spool = reopened = spool_open(spool->path, NULL);
    if (spool)
        message("%s; at least %" PRIu64 " events are lost", error->message,
                spool->shared->lost + spool_count_events(spool, spool->shared->tail));
    else
        message("%s", error->message);
    spool_close(reopened);
}

/* Completes a trace if its writer could not, and notes how its process ended. False, with a
 * message, if it cannot be read. */
static bool complete_trace(const struct recording *recording, const struct child *child)
{
    struct spool *spool = recording->spool;
    bool live = spool && spool_is_live(spool);
    g_autofree char *ending = live ? NULL : ending_of(recording, child);
    g_autoptr(GError) error = NULL;

    /* In the spool first, for whoever stores the rest of it. */
    if (spool && ending)
        spool_note_ending(spool, ending);
    struct reader *reader = reader_look(recording->trace, &error);
    if (!reader) {
        report_unreadable(recording, error);
        return false;
    }
    reader_close(reader);
    if (live)
        message("process %d still runs, and its trace goes on growing", recording->program);
    else if (spool && spool_waits_for_reader(spool))
        message("another process is reading %s, so its latest events wait in its spool until that "
                "is done. None is lost, and this summary has them",
                recording->trace);
    else if (ending)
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
    g_autofree char *program = g_strdelimit(g_strdup(first->process.program), "/", '_');

    if (analysis->traces->len == 1 || !output_is_default(environment_output()))
        return page_beside(first->path);
    return g_strdup_printf("%s/gpuheap.%s.job.%" PRIu64 ".html", folder, program,
                           first->process.pid);
}

static bool print_brief(struct analysis *analysis, GError **error)
{
    struct verdict *verdict;

    if (!analysis_run(analysis, NULL, NULL, error))
        return false;
    verdict = verdict_new(analysis);
    summary_print_brief(verdict);
    verdict_free(verdict);
    return true;
}

/* Returns the page's path, if it wrote one. */
static char *summarise(const struct run *run, char **traces, bool with_page)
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
    if (!print_brief(analysis, &error))
        message("%s", error->message);
    else if (!analysis_saw_allocation(analysis))
        nothing_seen_explain(run->options, run->child, run->writers, true);
    analysis_free(analysis);
    return page;
}

static void report_on(const struct run *run, GPtrArray *traces, bool with_page)
{
    unsigned count = traces->len;

    if (!count)
        return;
    g_ptr_array_add(traces, NULL);
    g_autofree char *page = summarise(run, (char **)traces->pdata, with_page);
    g_ptr_array_set_size(traces, (int)count);

    for (unsigned i = 0; i < count && i < MAX_TRACES_NAMED; i++)
        message("trace: %s", from_here(traces->pdata[i]));
    if (count > MAX_TRACES_NAMED)
        message("and %u more", count - MAX_TRACES_NAMED);
    if (page)
        message("report: %s", from_here(page));
}

/* A launcher answers one rank's failure by killing the rest, and then there may be no last one. */
static void report_first_failure(const struct run *run, const struct job *job, GPtrArray *traces)
{
    const struct child *child = run->child;
    g_autofree char *ending = child_ending(child);
    bool told_to_end = WIFSIGNALED(child->status) &&
                       (WTERMSIG(child->status) == SIGTERM || WTERMSIG(child->status) == SIGINT);

    if (job->folder && child->status && !told_to_end && traces->len && job_claim_failure(job)) {
        message("rank %u is the first to fail (%s). For that rank alone:", job->rank, ending);
        report_on(run, traces, false);
    }
}

void run_end(const struct run_options *options, const struct child *child,
             const struct writers *writers, const struct job *job, time_t started)
{
    g_autoptr(GPtrArray) traces = g_ptr_array_new_with_free_func(g_free);
    const struct run run = {options, child, writers};

    out_of_memory_set_status(WIFEXITED(child->status)
                                 ? WEXITSTATUS(child->status)
                                 : SHELL_SIGNAL_BASE + WTERMSIG(child->status));
    for (unsigned i = 0; i < writers->recordings->len; i++) {
        struct recording *recording = writers->recordings->pdata[i];

        if (complete_trace(recording, child))
            g_ptr_array_add(traces, g_strdup(recording->trace));
    }
    /* Were each of a job's ranks to look, each would open the traces of all. */
    if (!job->folder)
        remote_traces_find(environment_output(), getenv(RUN_SOCKET_VARIABLE), started, traces);
    report_first_failure(&run, job, traces);

    enum job_turn turn = job_finish(job, traces);
    if (turn == JOB_FIRST)
        message("rank %u has ended. The last of the %u ranks will report on them all; should it "
                "not, give their traces to 'gpuheap report'",
                job->rank, job->size);
    if (turn == JOB_FIRST || turn == JOB_BETWEEN)
        return;
    if (!traces->len && !writers->recordings->len)
        nothing_seen_explain(options, child, writers, false);
    report_on(&run, traces, options->report);
}
