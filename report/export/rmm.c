/* The CSV of RMM's logging adaptor, which its replay benchmark reads. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "report/export/export.h"
#include "report/model/table.h"
#include "report/model/text.h"

/* Above every real address. */
#define MADE_UP_POINTERS (UINT64_C(1) << 62)

struct log {
    FILE *out;
    struct map allocated; /* struct block, by pointer: those whose free has not been printed */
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

/* A handle is no address, and may be given out again while its memory is still mapped. */
static uint64_t pointer_of(const struct block *block)
{
    return block->memory == MEMORY_ARRAY || block->memory == MEMORY_VIRTUAL
               ? MADE_UP_POINTERS | block->id
               : block->address;
}

static void print_free(struct log *log, uint32_t thread, uint64_t time_ns,
                       const struct block *block)
{
    if (map_get(&log->allocated, pointer_of(block)) != block)
        return;
    map_remove(&log->allocated, pointer_of(block));
    print_row(log->out, thread, time_ns, "free", pointer_of(block), block->bytes);
}

/* A free that reaches the driver is recorded when it returns. By then another thread may have been
 * given the address, and a log must have the free first. */
static void print_alloc(struct log *log, uint32_t thread, const struct block *block)
{
    const struct block *earlier = map_get(&log->allocated, pointer_of(block));

    if (earlier)
        print_free(log, thread, block->alloc_ns, earlier);
    table_put(&log->allocated, pointer_of(block), (void *)block);
    print_row(log->out, thread, block->alloc_ns, "allocate", pointer_of(block), block->bytes);
}

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return falling((*(struct block *const *)b)->id, (*(struct block *const *)a)->id);
}

/* Blocks from before the range come first, so that every free has its allocation. */
static void print_earlier_blocks(struct trace *trace, void *log)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    struct block *next;

    for (size_t cursor = 0; (next = map_next(&trace->blocks, &cursor));)
        if (next->held && next->usage->space->class == CLASS_DEVICE)
            g_ptr_array_add(blocks, next);
    g_ptr_array_sort(blocks, compare_ids);
    TABLE_EACH (struct block, block, blocks)
        print_alloc(log, (uint32_t)trace->pid, block);
}

static void print_event(G_GNUC_UNUSED struct trace *trace, const struct event *event,
                        struct space *space, const struct block *block, void *data)
{
    struct log *log = data;

    if (space->class != CLASS_DEVICE)
        return;
    if (event->kind == EVENT_OOM)
        print_row(log->out, event->thread, event->time_ns, "allocate failure", 0, event->bytes);
    else if (block && event->kind == EVENT_ALLOC)
        print_alloc(log, event->thread, block);
    else if (block && event->kind == EVENT_FREE)
        print_free(log, event->thread, event->time_ns, block);
}

bool export_rmm(struct analysis *analysis, G_GNUC_UNUSED enum metric metric, FILE *out,
                GError **error)
{
    struct log log = {out};
    const struct observer observer = {print_earlier_blocks, print_event, NULL, &log};
    bool written;

    if (analysis->simulated)
        message("this trace was recorded on a simulated device");
    fputs("Thread,Time,Action,Pointer,Size,Stream\n", out);
    written = analysis_run(analysis, &observer, error);
    map_clear(&log.allocated);
    return written;
}
