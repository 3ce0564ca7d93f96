/* Whether the writer stays linear under a size limit that is hard to keep: the processor time for
 * ten times as many records, over that for the fewer. */
#include <glib/gstdio.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/ingest.h"

#define LIMIT (1 << 20)
#define STEPS UINT64_C(100000)
#define COMMIT_EVERY 10000
#define DEPTH 256

static void add_block(struct ingest *ingest, uint64_t step, bool freed)
{
    struct event event = {.id = 2 * step, .time_ns = 1000 * step, .kind = EVENT_ALLOC, .bytes = 64};

    event.address = step << 9;
    ingest_event(ingest, &event);
    event.kind = EVENT_FREE;
    event.ref = event.id++;
    if (freed)
        ingest_event(ingest, &event);
}

static void add_edge(struct ingest *ingest, uint64_t id, uint64_t step, enum spool_range_edge edge)
{
    union {
        struct spool_range range;
        char bytes[sizeof(struct spool_range) + 8];
    } record = {.bytes = ""};

    record.range = (struct spool_range){id, 1000 * step, 1, edge};
    g_strlcpy(record.bytes + sizeof(record.range), "step", 8);
    ingest_record(ingest, SPOOL_RANGE, &record, sizeof(record));
}

static void live_blocks(struct ingest *ingest, uint64_t step)
{
    add_block(ingest, step, false);
}

static void open_ranges(struct ingest *ingest, uint64_t step)
{
    add_edge(ingest, step, step, SPOOL_RANGE_PUSH);
    add_block(ingest, step, true);
}

static void overlapping_ranges(struct ingest *ingest, uint64_t step)
{
    open_ranges(ingest, step);
    if (step > DEPTH)
        add_edge(ingest, step - DEPTH, step, SPOOL_RANGE_END);
}

/* Returns the seconds. */
static double write_trace(void (*add)(struct ingest *ingest, uint64_t step), uint64_t steps,
                          const char *path, double *mebibytes)
{
    uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    GError *error = NULL;
    struct ingest *ingest = ingest_open(path, LIMIT, &error);
    GStatBuf info;

    for (uint64_t step = 1; !error && step <= steps; step++) {
        add(ingest, step);
        if (step % COMMIT_EVERY == 0)
            ingest_commit(ingest, step, &error);
    }
    if (error || g_stat(path, &info))
        g_error("%s", error ? error->message : path);
    ingest_close(ingest);
    g_unlink(path);
    *mebibytes = (double)info.st_size / (1 << 20);
    return (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / NS_PER_SECOND;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*add)(struct ingest *ingest, uint64_t step);
    } cases[] = {{"live blocks", live_blocks},
                 {"open ranges", open_ranges},
                 {"overlapping ranges", overlapping_ranges}};
    g_autofree char *folder = g_dir_make_tmp("gpuheap-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "trace.sqlite", NULL);

    puts("under a limit of 1 MiB   100,000  1,000,000  ratio       size");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double size, few = write_trace(cases[i].add, STEPS, path, &size);
        double many = write_trace(cases[i].add, 10 * STEPS, path, &size);

        printf("%-22s %7.2f s %8.2f s %6.1f %6.2f MiB\n", cases[i].name, few, many, many / few,
               size);
    }
    return g_rmdir(folder) ? EXIT_FAILURE : EXIT_SUCCESS;
}
