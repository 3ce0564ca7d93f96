#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "report/whatif/comparison.h"
#include "report/whatif/log.h"
#include "report/whatif/recorded.h"

#define SQLITE_MAGIC "SQLite format 3"

struct request {
    struct input input;
    uint64_t capacity; /* or 0 */
    int pool;
    bool pool_given;
    gboolean json;
};

/* A pipe is never a trace, and must not be read twice. A trace's file is empty until its writer has
 * run, and is then completed from the spool. */
static bool is_trace(const char *path)
{
    char start[sizeof(SQLITE_MAGIC)];
    FILE *file = strcmp(path, "-") != 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR)
                     ? fopen(path, "rbe")
                     : NULL;

    if (!file)
        return false;
    size_t size = fread(start, 1, sizeof(start), file);
    fclose(file);
    return size ? !memcmp(start, SQLITE_MAGIC, size) : g_str_has_suffix(path, ".sqlite");
}

static bool parse_values(struct request *request, const char *pool, const char *capacity)
{
    struct option_error error;
    struct options options;

    options_init(&options);
    if (pool && !options_set(&options, comparison_pool_option(), pool, &error))
        input_misuse("replay", "--pool: %s", error.text);
    else if (capacity && !options_parse_size(capacity, &request->capacity, &error))
        input_misuse("replay", "--capacity: %s", error.text);
    else if (capacity && !request->capacity)
        input_misuse("replay", "--capacity: a device cannot be empty");
    else {
        request->pool = options.pool;
        request->pool_given = pool;
        return true;
    }
    return false;
}

static int replay(const struct request *request)
{
    const char *path = request->input.paths[0];
    struct analysis *analysis = NULL;
    g_autoptr(GError) error = NULL;
    struct comparison comparison;
    bool trace = is_trace(path);
    bool log = !trace && (!strcmp(path, "-") || g_file_test(path, G_FILE_TEST_EXISTS));

    if (log && request->input.one_device)
        return input_misuse("replay", "--device needs a trace, which %s is not", path);
    if (log && (request->input.since.set || request->input.until.set))
        return input_misuse("replay", "--since and --until need a trace, which %s is not", path);
    if (trace && !(analysis = analysis_open(&request->input, &error)))
        return input_fail(error);
    comparison_init(&comparison, request->capacity);
    bool done = analysis ? recorded_read(analysis, comparison_step, &comparison, &error)
                         : log_read(path, comparison_step, &comparison, &error);
    if (done)
        comparison_finish(&comparison, analysis);
    if (done && request->json)
        comparison_print_json(&comparison, analysis, request->pool);
    else if (done)
        comparison_print(&comparison, analysis, request->pool_given ? request->pool : -1);
    comparison_clear(&comparison);
    if (analysis)
        analysis_free(analysis);
    return done ? EXIT_SUCCESS : input_fail(error);
}

int cmd_replay(int argc, char **argv)
{
    g_autofree char *pool = NULL;
    g_autofree char *capacity = NULL;
    struct request request = {0};
    const struct input_syntax syntax = {
        .name = "replay",
        .operands = "TRACE|LOG.csv",
        .summary = "Run recorded allocations through the real pools, with no GPU: would they fit,\n"
                   "with which pool, and how many driver calls would it save?",
        .details =
            "A log is the CSV of RMM's logging adaptor, plain or packed by gzip or xz; - is\n"
            "standard input. The pool `off` is the driver alone. A workload that does not fit\n"
            "is an answer, and the exit status is still 0.\n\n"
            "Example: gpuheap replay train.sqlite --capacity 24G",
        .options =
            (const GOptionEntry[]){
                {"pool", 0, 0, G_OPTION_ARG_FILENAME, &pool, "Show this pool, not all of them",
                 comparison_pool_option()->argument},
                {"capacity", 0, 0, G_OPTION_ARG_FILENAME, &capacity,
                 "Each device's memory (default: as in the trace, or 80G)", "SIZE"},
                {"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "Print JSON"},
                {0},
            },
        .traces = 1,
    };

    if (!input_parse(&request.input, &syntax, argc, argv))
        return EXIT_USAGE;
    int status = parse_values(&request, pool, capacity) ? replay(&request) : EXIT_USAGE;
    input_clear(&request.input);
    return status;
}
