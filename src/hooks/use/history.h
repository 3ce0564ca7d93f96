/* What is remembered of one block's use: the first, the last and a few gaps, and never each launch.
 * A history hangs on its block in the live index, whose lock guards it. */
#ifndef GPUHEAP_HOOKS_USE_HISTORY_H
#define GPUHEAP_HOOKS_USE_HISTORY_H

#include "hooks/work.h"
#include "record/live.h"

#define HISTORY_GAPS 4
#define HISTORY_FIRST_USES 5

/* One call of the program. All the blocks that it names share the moment. */
struct moment {
    uint64_t ns;   /* on the events' clock; no two moments have the same; 0 for none */
    uint64_t tick; /* counts moments and allocations, so that lengths do not depend on speed */
    uint32_t stack;
};

/* The time between two uses. It matters if something is allocated in it. A quiet one, with nothing,
 * may come to matter once allocations are moved, and is kept only among a block's first uses. */
struct gap {
    uint64_t from_ns, to_ns;
    uint32_t from_stack, to_stack;
    uint64_t rank;
    bool quiet;
};

/* What one device's allocations, or its tensors, hold. */
struct device_total {
    uint64_t bytes, peak;
    uint64_t opened_tick, peak_tick; /* the latest allocation, and the latest to reach the peak */
};

struct history {
    /* A launch touches only these, which share a cache line. */
    _Alignas(64) struct moment last;
    struct device_total *total; /* NULL unless it is device memory */
    uint8_t uses;               /* counted up to HISTORY_FIRST_USES */
    uint8_t escape;             /* an enum event_reason, or 0 */
    bool changed;               /* since the trace last heard of it */
    bool host_writes;           /* pinned or managed: the host can put pointers there unseen */
    bool in_graph;
    bool write_is_unread;

    bool shared, in_virtual;
    bool starts_filled; /* its first use was a fill or a copy from the host, which could wait */
    struct event opened;
    uint64_t opened_tick;
    struct moment first, second;
    struct gap longest[HISTORY_GAPS], at_peaks[HISTORY_GAPS];

    /* The part of an earlier copy or fill that nothing has read or written over. */
    struct {
        struct moment moment;
        uint64_t start, end, bytes;
        CUstream stream;
    } write;

    /* The first line whose write was all written over. */
    struct {
        struct moment moment, by;
        uint64_t bytes; /* of all such writes of that line */
    } dead;
};

void history_touch_slowly(struct history *history, const struct moment *now);

/* The block may be read or written now. */
static inline void history_touch(struct history *history, const struct moment *now)
{
    if (history->uses < HISTORY_FIRST_USES ||
        (history->total && history->total->opened_tick > history->last.tick))
        history_touch_slowly(history, now);
    history->last = *now;
    history->changed = true;
    history->write_is_unread = false;
}

/* A copy or a fill writes to the block, and reads none of it. */
void history_write(struct history *history, const struct moment *now, const struct work *work,
                   bool from_device);

/* Writes it to the trace. Give it a copy, or one whose block has closed, and hold no lock. */
void history_record(const struct history *history);

#endif
