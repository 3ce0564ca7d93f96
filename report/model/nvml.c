#include "report/model/nvml.h"

#include <glib.h>

#include "format/event.h"
#include "report/model/totals.h"

/* How far NVML's figure may be from the trace's for the same allocations, by their rounding. */
#define SLACK ((uint64_t)8 << 20)

static const struct nvml_row *row_of(const struct nvml_row *rows, size_t count, uint64_t pid)
{
    for (size_t i = 0; pid && i < count; i++)
        if (rows[i].pid == pid)
            return &rows[i];
    return NULL;
}

static bool is_large_enough(G_GNUC_UNUSED const struct nvml_process *process,
                            const struct nvml_row *row, uint64_t known)
{
    return row->bytes + SLACK >= known;
}

static bool moved_alike(const struct nvml_process *process, const struct nvml_row *row,
                        uint64_t known)
{
    const struct nvml_row *last = row_of(process->last, process->last_count, row->pid);
    int64_t moved = (int64_t)(known - process->last_known);

    return last && (uint64_t)ABS(moved) > 2 * SLACK &&
           (uint64_t)ABS((int64_t)(row->bytes - last->bytes) - moved) <= SLACK;
}

static bool is_about_as_large(const struct nvml_process *process, const struct nvml_row *row,
                              uint64_t known)
{
    return known > EVENT_LARGEST_CONTEXT && is_large_enough(process, row, known) &&
           row->bytes <= known + EVENT_LARGEST_CONTEXT;
}

/* The process that is alone in passing one of the tests, or NULL. */
static const struct nvml_row *guess(const struct nvml_process *process, const struct nvml_row *rows,
                                    size_t count, uint64_t known)
{
    static bool (*const tests[])(const struct nvml_process *, const struct nvml_row *,
                                 uint64_t) = {is_large_enough, moved_alike, is_about_as_large};

    /* Unless the program stood still, the sizes may be half way through a change. */
    for (size_t test = 0; rows->asked && test < G_N_ELEMENTS(tests); test++) {
        const struct nvml_row *passed = NULL;
        size_t passes = 0;

        for (size_t i = 0; i < count; i++) {
            if (tests[test](process, &rows[i], known)) {
                passed = &rows[i];
                passes++;
            }
        }
        if (passes == 1)
            return passed;
    }
    return NULL;
}

struct nvml_split nvml_split(struct nvml_process *process, const struct nvml_row *rows,
                             size_t count, uint64_t own_pid, uint64_t known, bool fresh)
{
    const struct nvml_row *own = row_of(rows, count, process->pid ? process->pid : own_pid);
    uint64_t sum = 0, largest = 0;

    if (!process->readings++ && fresh && rows->asked) {
        process->first = rows;
        process->first_count = count;
    }
    if (!own && !process->pid)
        own = guess(process, rows, count, known);
    if (own && !process->pid) {
        const struct nvml_row *first = row_of(process->first, process->first_count, own->pid);

        process->pid = own->pid;
        process->by_size = own->pid != own_pid;
        process->has_first = first;
        process->first_bytes = first ? first->bytes : 0;
    }
    process->last = rows;
    process->last_count = count;
    process->last_known = known;
    for (size_t i = 0; i < count; i++) {
        sum = saturating_add(sum, rows[i].bytes);
        largest = MAX(largest, rows[i].bytes);
    }
    /* A process that is known and no longer listed has no context left. */
    if (own || process->pid)
        return (struct nvml_split){own, own ? own->bytes : 0, sum - (own ? own->bytes : 0)};
    return (struct nvml_split){.others = sum - largest};
}
