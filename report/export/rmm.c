/* The CSV of RMM's logging adaptor, which its replay benchmark reads. Where a framework's tensors
 * are seen, they stand in place of its segments. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "report/export/export.h"
#include "report/model/caches.h"
#include "report/model/table.h"
#include "report/model/text.h"

/* Above every real address. */
#define MADE_UP_POINTERS (UINT64_C(1) << 62)

struct log {
    FILE *out;
    struct map owners;         /* struct block, by address: those that go by their real one */
    struct map segment_stacks; /* by id: those whose allocations hold tensors */
};

static void print_row(FILE *out, uint32_t thread, uint64_t time_ns, const char *action,
                      uint64_t address, uint64_t bytes)
{
    uint64_t seconds = time_ns / NS_PER_SECOND;

    fprintf(out, "%u,%02" PRIu64 ":%02u:%02u.%06u,%s,", thread, seconds / 3600,
            (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60),
            (unsigned)(time_ns % NS_PER_SECOND / 1000), action);
    if (address)
        fprintf(out, "0x%" PRIx64, address);
    else
        fputs("(nil)", out);
    fprintf(out, ",%" PRIu64 ",0x0\n", bytes);
}

static void note_segment_stack(sqlite3_stmt *row, void *log)
{
    table_put(&((struct log *)log)->segment_stacks, db_column(row, 0), log);
}

static bool is_logged(const struct log *log, const struct usage *usage)
{
    return usage->space->class == CLASS_TENSOR ||
           (usage->space->class == CLASS_DEVICE && !usage->has_tensors &&
            !map_get(&log->segment_stacks, usage->stack->id));
}

/* No two live blocks of a log may share a pointer. A handle is no address, and in a trace of
 * format 1 an address may be reused before its free is recorded. Such blocks get made-up ones. */
static void print_alloc(struct log *log, uint32_t thread, const struct block *block)
{
    bool handle = block->usage->space->class == CLASS_DEVICE &&
                  (block->memory == MEMORY_ARRAY || block->memory == MEMORY_VIRTUAL);
    bool real = !handle && block->address && !map_get(&log->owners, block->address);

    if (real)
        table_put(&log->owners, block->address, (void *)block);
    print_row(log->out, thread, block->alloc_ns, "allocate",
              real ? block->address : MADE_UP_POINTERS | block->id, block->bytes);
}

static void print_free(struct log *log, const struct event *event, const struct block *block)
{
    bool real = map_get(&log->owners, block->address) == block;

    if (real)
        map_remove(&log->owners, block->address);
    print_row(log->out, event->thread, event->time_ns, "free",
              real ? block->address : MADE_UP_POINTERS | block->id, block->bytes);
}

/* Blocks from before the range come first, so that every free has its allocation. */
static void print_earlier_blocks(struct trace *trace, void *log)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    struct block *next;

    for (size_t cursor = 0; (next = map_next(&trace->blocks, &cursor));)
        if (next->held && is_logged(log, next->usage))
            g_ptr_array_add(blocks, next);
    g_ptr_array_sort(blocks, block_compare_ages);
    TABLE_EACH (struct block, block, blocks)
        print_alloc(log, (uint32_t)trace->process.pid, block);
}

static void print_event(struct change *change, void *data)
{
    const struct event *event = change->event;
    const struct block *block = change->block;
    struct log *log = data;

    /* A cache's own failures are retried, and it reports those that it passes on. */
    if (event->kind == EVENT_FRAMEWORK_OOM ||
        (event->kind == EVENT_OOM && change->space->class == CLASS_DEVICE &&
         !(log->segment_stacks.count &&
           cache_behind(change->trace, trace_stack(change->trace, event->stack)))))
        print_row(log->out, event->thread, event->time_ns, "allocate failure", 0, event->bytes);
    else if (change->allocated && is_logged(log, block->usage))
        print_alloc(log, event->thread, block);
    else if (change->freed && is_logged(log, block->usage))
        print_free(log, event, block);
}

bool export_rmm(struct analysis *analysis, G_GNUC_UNUSED enum metric metric, FILE *out,
                GError **error)
{
    struct log log = {out};
    const struct pass pass = {.begin = print_earlier_blocks, .event = print_event};
    bool written;

    if (analysis->simulated)
        message("this trace was recorded on a simulated device");
    fputs("Thread,Time,Action,Pointer,Size,Stream\n", out);
    written = trace_each_row(analysis->traces->pdata[0], "segment_stacks", note_segment_stack, &log,
                             error) &&
              analysis_run(analysis, &pass, &log, error);
    map_clear(&log.owners);
    map_clear(&log.segment_stacks);
    return written;
}
