/* One thing that a program asked of its allocator, as a trace or a log tells it. */
#ifndef GPUHEAP_REPORT_WHATIF_STEP_H
#define GPUHEAP_REPORT_WHATIF_STEP_H

#include <stdbool.h>
#include <stdint.h>

enum step_kind {
    STEP_ALLOC,
    STEP_FREE,
    STEP_LOCK,
    STEP_UNLOCK,
    STEP_GC,
    STEP_FAILURE,        /* an allocation that failed when it was recorded */
    STEP_UNMATCHED_FREE, /* of a block that the log did not see allocated */
};

struct step {
    enum step_kind kind;
    uint64_t block;    /* the same from a block's allocation to its end */
    uint64_t bytes;    /* as requested */
    uint64_t time_ns;  /* never falls */
    uint64_t line;     /* in a log, or 0 */
    uint64_t capacity; /* of the device, or 0 where that is not known */
    uint64_t uncached; /* the room of a block of a kind that no pool keeps, or 0 */
    uint64_t others;   /* a failure: what was in use outside the process's allocations, or 0 */
    uint64_t idle;     /* in the driver's stream-ordered pools and its pool for graphs, after it */
    int device;
    bool spilled; /* it went to host memory, after the driver had refused it */
    bool implied; /* no call of the program's: from before the time range, or a context's end */
};

typedef void step_visitor(const struct step *step, void *data);

#endif
