/* One process's trace, and the state of its memory as the events are scanned.
 * Times are on the trace's own clock; add `offset_ns` to compare traces. */
#ifndef GPUHEAP_REPORT_MODEL_TRACE_H
#define GPUHEAP_REPORT_MODEL_TRACE_H

#include "report/model/process.h"
#include "report/model/space.h"

#define NEVER UINT64_MAX
#define ALL_DEVICES (-1)

struct trace {
    char *path;
    uint32_t index; /* in analysis.traces */
    struct reader *reader;
    struct symbols *symbols;
    struct process process;

    /* What it lacks. */
    uint64_t lost_events;
    bool gap_open;      /* frees may be missing from its end */
    uint64_t folded_ns; /* before this, finished allocations are only in the totals; or 0 */

    /* What is to be read of it. */
    uint64_t offset_ns; /* its start, after that of the earliest trace */
    uint64_t end_ns;
    uint64_t since_ns; /* the range, both ends included, within 0 to end_ns */
    uint64_t until_ns;
    int32_t device; /* the only one, or ALL_DEVICES */

    /* Kept by the scan. Each pass keeps its own results: see pass.h. */
    GPtrArray *spaces;       /* struct space */
    struct map blocks;       /* struct block, by id; emptied when the scan is freed */
    struct map reservations; /* struct reservation; likewise */
    GSList *caches_seen;     /* struct framework: those whose tensors it has met */
    void **pass_states;

    /* After the scan. */
    struct totals totals[MEMORY_CLASSES]; /* `at_peak` is that of `peak` */
    struct space *peak[MEMORY_CLASSES];   /* the space with the highest peak, or NULL */

    struct map stacks;
};

struct trace *trace_open(const char *path, char **debug_dirs, struct symbols *symbols,
                         GError **error);
void trace_free(struct trace *trace);

/* To follow a running program: lets the writer go on, and later catches up with it. Resuming
 * extends the range to the trace's new end. */
void trace_pause(struct trace *trace);
bool trace_resume(struct trace *trace, GError **error);

/* Never NULL: an unknown id gives a stack with no frames. */
const struct stack *trace_stack(struct trace *trace, uint32_t id);

static inline bool trace_reads_device(const struct trace *trace, int32_t device)
{
    return trace->device == ALL_DEVICES || trace->device == device;
}

/* After the scan: the most that was live on any one of its devices. */
static inline uint64_t trace_peak(const struct trace *trace)
{
    return trace->peak[CLASS_DEVICE] ? trace->peak[CLASS_DEVICE]->at_peak.live : 0;
}

/* Calls `visit` with each NVTX range that touches the time range, by rising start. `thread` is 0
 * for one that covers the process, and one that never closed ends at end_ns. */
bool trace_each_range(struct trace *trace,
                      void (*visit)(const char *name, uint64_t start_ns, uint64_t end_ns,
                                    uint32_t thread, void *data),
                      void *data, GError **error);

/* Calls `visit` with each row of a statement of queries.sql. */
bool trace_each_row(const struct trace *trace, const char *query,
                    void (*visit)(sqlite3_stmt *row, void *data), void *data, GError **error);

#endif
