/* `gpuheap import`. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "base/output.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "report/model/text.h"
#include "store/import/import.h"

/* memory.pickle and memory.pickle.gz give memory.sqlite, in the current folder. */
static char *name_after(const char *snapshot)
{
    g_autofree char *name = g_path_get_basename(snapshot);

    if (g_str_has_suffix(name, ".gz"))
        name[strlen(name) - strlen(".gz")] = '\0';
    return g_strdup_printf("%.*s.sqlite", (int)(output_extension(name) - name), name);
}

static int import(const char *snapshot, const char *output)
{
    g_autoptr(GError) error = NULL;
    struct import_counts counts;
    char trace[PATH_MAX];
    int failure = g_strlcpy(trace, output, PATH_MAX) >= PATH_MAX ? ENAMETOOLONG
                  : g_file_test(trace, G_FILE_TEST_IS_DIR)       ? EISDIR
                                                                 : output_create(trace);

    if (failure) {
        message("cannot create %s: %s", output, strerror(failure));
        return EXIT_FAILURE;
    }
    if (!import_snapshot(snapshot, trace, &counts, &error)) {
        unlink(trace);
        message("cannot import %s: %s", snapshot, error->message);
        return EXIT_FAILURE;
    }
    if (counts.entries)
        message("imported %s, %s of them from before the history began",
                text_count(counts.tensors, "tensor").s, text_number(counts.earlier_tensors).s);
    else
        message("imported %s, and no history: torch.cuda.memory._record_memory_history() "
                "starts one",
                text_count(counts.tensors, "tensor").s);
    message("trace: %s", trace);
    return EXIT_SUCCESS;
}

int cmd_import(int argc, char **argv)
{
    g_autofree char *output = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The trace to make; without it, the snapshot's name with .sqlite", "TRACE"},
        {0},
    };
    const struct syntax syntax = {
        .name = "import",
        .operands = "SNAPSHOT.pickle",
        .summary = "Make a trace from a snapshot of PyTorch's memory.",
        .details = "The snapshot is one that torch.cuda.memory._dump_snapshot() wrote, and may be\n"
                   "compressed with gzip. Nothing in it is run. An existing file is never\n"
                   "replaced: the trace then gets a number in its name.",
        .options = options,
    };
    g_auto(GStrv) operands = arguments_parse(&syntax, argc, argv);

    if (!operands)
        return EXIT_USAGE;
    if (g_strv_length(operands) != 1)
        return input_misuse("import", "give one snapshot");
    if (output && !*output)
        return input_misuse("import", "the output's name is empty");
    if (!output)
        output = name_after(operands[0]);
    return import(operands[0], output);
}
