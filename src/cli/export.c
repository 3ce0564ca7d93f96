#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/input.h"
#include "report/export/export.h"
#include "report/export/prometheus.h"
#include "report/html/document.h"
#include "report/model/text.h"

static const struct format {
    const char *name;
    bool (*write)(struct analysis *, enum metric, FILE *, GError **); /* NULL for metrics */
    bool binary;
    bool profile; /* it weighs stacks; the others list events */
} formats[] = {
    {"perfetto", export_perfetto, true, false},
    {"pprof", export_pprof, true, true},
    {"folded", export_folded, false, true},
    {"rmm", export_rmm, false, false},
    {"prometheus"},
};

static const char *const metrics[METRICS] = {"peak", "leaked", "allocated"};

struct request {
    const struct format *format;
    enum metric metric;
    const char *path; /* NULL for stdout */
    bool follows;
};

static int parse_request(struct request *request, const char *format, const char *metric)
{
    if (!format)
        return input_misuse("export",
                            "export needs --format perfetto, pprof, folded, rmm or prometheus");
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (strcmp(format, formats[i].name) == 0)
            request->format = &formats[i];
    if (!request->format)
        return input_misuse(
            "export", "--format: '%s' is not perfetto, pprof, folded, rmm or prometheus", format);
    if (metric && !request->format->profile)
        return input_misuse("export", "--metric applies only to pprof and folded");
    while (metric && request->metric < METRICS && strcmp(metric, metrics[request->metric]) != 0)
        request->metric++;
    if (request->metric == METRICS)
        return input_misuse("export", "--metric: '%s' is not peak, leaked or allocated", metric);
    if (request->follows && request->format->write)
        return input_misuse("export", "--follow and --interval apply only to prometheus");
    if (request->follows && !request->path)
        return input_misuse("export", "--follow keeps a file up to date: name it with -o");
    if (request->format->binary && !request->path && isatty(STDOUT_FILENO))
        return input_misuse("export", "%s is a binary format: name a file with -o", format);
    return EXIT_SUCCESS;
}

static bool fail_to_write(const char *path, GError **error)
{
    g_set_error(error, REPORT_ERROR, 0, "cannot write %s: %s", path, strerror(errno));
    return false;
}

static bool write_file(struct analysis *analysis, const struct request *request, GError **error)
{
    FILE *out = fopen(request->path, "we");
    struct stat status;
    bool written;

    if (!out)
        return fail_to_write(request->path, error);
    written = request->format->write(analysis, request->metric, out, error);
    if (written && (fflush(out) != 0 || ferror(out)))
        written = fail_to_write(request->path, error);
    if (fclose(out) != 0 && written)
        written = fail_to_write(request->path, error);
    /* Half an export would read as a shorter run. */
    if (!written && lstat(request->path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(request->path);
    return written;
}

/* A collector that reads the file at any moment gets one whole look. */
static bool write_metrics(const struct look *look, void *path, GError **error)
{
    g_autoptr(GString) text = export_prometheus(look);
    g_autofree char *target = path ? realpath(path, NULL) : NULL;
    bool is_special =
        path && g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR);

    if (!path)
        return fputs(text->str, stdout) >= 0;
    return g_file_set_contents_full(
        target && !is_special ? target : path, text->str, (gssize)text->len,
        is_special ? G_FILE_SET_CONTENTS_NONE : G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
}

static void warn_of_omissions(const struct trace *trace, const struct format *format)
{
    if (trace->lost_events)
        message("the trace lacks %s", text_count(trace->lost_events, "lost event").s);
    if (!format->profile && trace->folded_ns > trace->since_ns)
        message("most events before %s were folded into totals, and are not in the export",
                text_duration(trace->folded_ns).s);
}

static int export_input(const struct input *input, const struct request *request,
                        const char *interval)
{
    g_autoptr(GError) error = NULL;
    struct analysis *analysis;
    bool written;

    if (request->path && !document_check_path(request->path, &error))
        return input_fail(error);
    if (!request->format->write)
        return follow("export", input, interval, !request->follows, write_metrics,
                      (char *)request->path);
    analysis = analysis_open(input, &error);
    if (!analysis)
        return input_fail(error);
    written = request->path ? write_file(analysis, request, &error)
                            : request->format->write(analysis, request->metric, stdout, &error);
    if (written)
        warn_of_omissions(analysis->traces->pdata[0], request->format);
    analysis_free(analysis);
    return written ? EXIT_SUCCESS : input_fail(error);
}

int cmd_export(int argc, char **argv)
{
    g_autofree char *format = NULL;
    g_autofree char *metric = NULL;
    g_autofree char *path = NULL;
    g_autofree char *interval = NULL;
    gboolean follows = FALSE;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "One of the formats below", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write here, not to stdout", "FILE"},
        {"metric", 0, 0, G_OPTION_ARG_FILENAME, &metric,
         "The bytes that weigh a stack (default: peak)", "peak|leaked|allocated"},
        {"follow", 0, 0, G_OPTION_ARG_NONE, &follows,
         "Keep the file of metrics up to date until the program ends"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval,
         "Follow, and look this often (default 1s)", "TIME"},
        {0},
    };
    const struct input_syntax syntax = {
        .name = "export",
        .operands = "TRACE",
        .summary = "Convert a trace for another tool.",
        .details = "Formats:\n"
                   "  perfetto    a timeline for Perfetto: memory, events, NVTX ranges, kernels\n"
                   "  pprof       a heap profile for pprof\n"
                   "  folded      a line for each stack, for flamegraph.pl or speedscope\n"
                   "  rmm         allocations and frees, as the CSV of RMM's logger\n"
                   "  prometheus  metrics, for node_exporter's textfile collector\n\n"
                   "Example: gpuheap export app.sqlite --format pprof -o app.pb.gz",
        .options = options,
        .traces = 1,
    };
    struct request request = {0};
    struct input input;
    int status;

    if (!input_parse(&input, &syntax, argc, argv))
        return EXIT_USAGE;
    request.path = path && strcmp(path, "-") != 0 ? path : NULL;
    request.follows = follows || interval;
    status = parse_request(&request, format, metric);
    if (status == EXIT_SUCCESS && request.format)
        status = export_input(&input, &request, interval);
    input_clear(&input);
    return status;
}
