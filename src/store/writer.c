#include "store/writer.h"

#include "base/clock.h"
#include "store/db.h"
#include "store/ingest.h"
#include "store/nvml.h"

#define POLL_MS 50
#define BLOCKED_POLL_MS 10
/* How long records wait for more, so that most frees find their allocations in the same commit. */
#define GATHER_NS (500 * NS_PER_MS)
/* How often an idle trace is told that its program still runs. */
#define IDLE_COMMIT_NS (10 * NS_PER_SECOND)
/* Once the program has ended: how long a reader may keep it and `gpuheap run` waiting, and how long
 * the writer. After that the rest stays in the spool, for the next command that opens the trace. */
#define BRIEF_PATIENCE_NS NS_PER_SECOND
#define WRITER_PATIENCE_NS (3600 * NS_PER_SECOND)
/* From this age a run is worth a sync at each commit, against the loss of the machine. */
#define SYNC_AFTER_NS (60 * NS_PER_SECOND)

struct writer {
    struct spool *spool;
    struct ingest *ingest;
    enum writer_mode mode;
    uint64_t started_ns;
    uint64_t committed_ns;
    uint64_t seen_ns;        /* in the trace's time: when the program was last found running */
    bool blocked;            /* a reader was in the way of the last commit */
    struct nvml_watch *nvml; /* NULL unless it follows the program */
};

static void take_record(uint32_t type, const void *payload, size_t bytes, void *ingest)
{
    ingest_record(ingest, type, payload, bytes);
}

static bool program_runs(struct writer *writer)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC) - writer->spool->fixed.start_monotonic_ns;
    bool live = spool_is_live(writer->spool);

    if (live)
        writer->seen_ns = now_ns;
    return live;
}

static void describe_run(struct writer *writer, bool complete)
{
    const struct spool_header *fixed = &writer->spool->fixed;
    struct spool_header *shared = writer->spool->shared;

    if (!ingest_position(writer->ingest)) {
        ingest_meta(writer->ingest, "host", fixed->host);
        ingest_number(writer->ingest, "pid", fixed->pid);
        ingest_number(writer->ingest, "start_unix_ns", fixed->start_unix_ns);
        ingest_number(writer->ingest, "max_trace_size", fixed->max_trace_bytes);
    }
    ingest_losses(writer->ingest, shared->lost, shared->gap_open);
    /* Not the present time: reading symbols can take longer than a short program ran. */
    ingest_time(writer->ingest, writer->seen_ns);
    ingest_time(writer->ingest, shared->end_ns);
    if (complete) {
        g_autofree char *ending = spool_ending(writer->spool);
        ingest_meta(writer->ingest, "ended", ending);
    }
}

/* One commit, on the way to `head`. A reader in the way is no failure: it sets `blocked`. */
static bool store_batch(struct writer *writer, uint64_t head, bool live, GError **error)
{
    uint64_t position = ingest_position(writer->ingest);
    g_autoptr(GError) failure = NULL;

    if (writer->blocked && !ingest_can_commit(writer->ingest))
        return true;
    if (!spool_read(writer->spool, &position, take_record, writer->ingest, error))
        return false;
    describe_run(writer, !live && position >= head);
    nvml_watch_store(writer->nvml, ingest_db(writer->ingest));
    ingest_commit(writer->ingest, position, &failure);
    writer->blocked = g_error_matches(failure, STORE_ERROR, STORE_ERROR_BUSY);
    if (writer->blocked)
        return true;
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    nvml_watch_committed(writer->nvml);
    spool_release(writer->spool, position);
    writer->committed_ns = clock_ns(CLOCK_MONOTONIC);
    if (writer->committed_ns - writer->started_ns > SYNC_AFTER_NS)
        ingest_sync_commits(writer->ingest);
    return true;
}

/* Commits everything up to the present head, unless a reader gets in the way. */
static bool store_all(struct writer *writer, bool live, GError **error)
{
    uint64_t head = writer->spool->shared->head;

    do {
        if (!store_batch(writer, head, live, error))
            return false;
        uint64_t position = ingest_position(writer->ingest);
        if (live && (writer->blocked || position < writer->spool->shared->tail))
            spool_set_aside(writer->spool, position, writer->blocked);
    } while (!writer->blocked && ingest_position(writer->ingest) < head);
    return true;
}

static bool store_all_patiently(struct writer *writer, bool live, GError **error)
{
    struct spool *spool = writer->spool;
    uint64_t patience = writer->mode == WRITER_FOLLOW ? WRITER_PATIENCE_NS : BRIEF_PATIENCE_NS;
    bool done;

    writer->committed_ns = clock_ns(CLOCK_MONOTONIC);
    while ((done = store_all(writer, live, error)) && writer->blocked) {
        uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - writer->committed_ns;
        bool is_long = waited_ns > BRIEF_PATIENCE_NS;

        if (waited_ns > patience) {
            g_set_error(error, STORE_ERROR, STORE_ERROR_BUSY,
                        "%s: another process keeps the trace locked", spool->fixed.trace);
            done = false;
            break;
        }
        if (is_long) {
            spool->notes->waits_for_reader = true;
            spool_end_writing(spool, NULL);
        }
        g_usleep((is_long ? POLL_MS : BLOCKED_POLL_MS) * 1000UL);
    }
    spool->notes->waits_for_reader = false;
    return done;
}

static bool commit_is_due(const struct writer *writer)
{
    uint64_t waiting = writer->spool->shared->head - ingest_position(writer->ingest);
    uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - writer->committed_ns;

    return writer->blocked || waiting >= writer->spool->fixed.capacity / 4 ||
           waited_ns >= (waiting ? GATHER_NS : IDLE_COMMIT_NS);
}

static bool follow(struct writer *writer, GError **error)
{
    struct spool *spool = writer->spool;
    uint32_t served = 0;

    for (uint32_t wake = spool->shared->wake; program_runs(writer); wake = spool->shared->wake) {
        if (wake != served || commit_is_due(writer)) {
            served = wake;
            if (!store_all(writer, true, error))
                return false;
        }
        if (writer->blocked || !commit_is_due(writer))
            spool_wait(spool, wake, writer->blocked ? BLOCKED_POLL_MS : POLL_MS);
    }
    return true;
}

static bool begin(struct writer *writer, const char *trace, GError **error)
{
    struct spool *spool = writer->spool;
    g_autofree char *beside_trace = g_strconcat(trace, SPOOL_SUFFIX, NULL);
    bool runs_here = spool_is_local(spool) && spool_is_live(spool);

    ingest_set_program(writer->ingest, beside_trace, runs_here ? spool->fixed.pid : 0);
    if (ingest_is_run(writer->ingest, spool->fixed.start_unix_ns))
        return true;
    g_set_error(error, STORE_ERROR, STORE_ERROR_OTHER_RUN, "%s is the spool of another run than %s",
                writer->spool->path, trace);
    return false;
}

static bool drain(struct writer *writer, const char *trace, GError **error)
{
    if (!begin(writer, trace, error))
        return false;
    /* The last writer may have died between its commit and this. */
    spool_release(writer->spool, ingest_position(writer->ingest));
    if (writer->mode == WRITER_FOLLOW && !follow(writer, error))
        return false;

    bool live = program_runs(writer);
    if (!store_all_patiently(writer, live, error))
        return false;
    if (!live)
        spool_remove(writer->spool, trace);
    return true;
}

bool writer_drain(struct spool *spool, const char *trace, enum writer_mode mode, GError **error)
{
    /* First, since the program may be waiting for a reading. */
    struct nvml_watch *nvml = mode == WRITER_FOLLOW ? nvml_watch_start(spool) : NULL;
    struct writer writer = {
        .spool = spool,
        .nvml = nvml,
        .ingest = ingest_open(trace, spool->fixed.max_trace_bytes, error),
        .mode = mode,
        .started_ns = clock_ns(CLOCK_MONOTONIC),
    };
    bool done = writer.ingest && drain(&writer, trace, error);

    nvml_watch_stop(nvml);
    ingest_close(writer.ingest);
    return done;
}

bool writer_copy(struct spool *spool, struct db *copy, GError **error)
{
    struct writer writer = {spool, ingest_attach(copy, spool->fixed.max_trace_bytes, error)};
    uint64_t head = spool->shared->head;
    bool done = writer.ingest && begin(&writer, copy->path, error);

    for (bool more = true; done && more;) {
        uint64_t position = ingest_position(writer.ingest);

        done = spool_read(spool, &position, take_record, writer.ingest, error);
        more = position < head;
        describe_run(&writer, !more);
        done = done && ingest_commit(writer.ingest, position, error);
    }
    ingest_close(writer.ingest);
    return done;
}
