/* One process's trace, and the state of its memory as the events are replayed.
 * Times are on the trace's own clock; add `offset_ns` to compare traces. */
#ifndef GPUHEAP_REPORT_MODEL_TRACE_H
#define GPUHEAP_REPORT_MODEL_TRACE_H

#include "base/map.h"
#include "format/event.h"
#include "report/model/stacks.h"
#include "store/reader.h"

#define NEVER UINT64_MAX

/* reserved = live + locked + rounding + cached, and nvidia-smi shows reserved + besides. */
struct levels {
    uint64_t live;     /* held by an owner, as requested */
    uint64_t outside;  /* the part of `live` that is of a kind that the pool never caches */
    uint64_t locked;   /* let go by its owner, and still locked */
    uint64_t rounding; /* what live and locked blocks take beyond their requests */
    uint64_t cached;
    uint64_t reserved;
    uint64_t besides; /* at the last sample: contexts, code, and other processes */
};

/* One device's memory, or all of a process's pinned memory, or all of its managed memory. */
struct space {
    struct trace *trace;
    uint32_t index; /* in trace.spaces */
    enum memory_class class;
    int32_t device;   /* the CUDA ordinal; -1 for pinned and managed memory */
    const char *name; /* the device's, or empty */
    const char *uuid; /* as the trace spells it, or empty */
    uint64_t capacity;

    struct levels now;
    struct levels at_peak; /* when `live` was first at its highest */
    uint64_t peak_ns;
    uint64_t peak_event; /* that event's id; 0 if the peak was there when the range began */
    const struct phase *peak_phase; /* or NULL */
    bool peak_folded; /* it lies in the folded part of the trace, and its owners are not known */
    uint64_t peak_reserved;
    uint64_t driver_allocs;
    uint64_t driver_frees;
    struct totals totals; /* after the replay */
    GPtrArray *usages;    /* struct usage */

    /* The replay's own. */
    struct map usage_of_stack;
    bool has_arena;        /* whose blocks have no reservations of their own */
    uint64_t driver_bytes; /* in reservations */
    uint64_t used_bytes;   /* the footprints of blocks */
    uint64_t bare_bytes;   /* the footprints of blocks whose reservation is not in the trace */
    uint64_t peaks;        /* how often the peak has risen */
    struct level_log *log;
};

/* What one stack allocated in one space: a leaf of a flame graph. */
struct usage {
    struct space *space;
    const struct stack *stack;
    uint32_t index;       /* in space.usages */
    struct totals totals; /* `at_peak` and `unfreed` are set after the replay */
    uint64_t first_ns;    /* its first and last allocation in the range */
    uint64_t last_ns;

    /* The replay's own. */
    uint64_t peaks_seen;
    uint64_t longest_ns; /* the life of any block that was freed */
    GArray *floors;
    uint64_t floor_stride; /* allocations to a floor */
};

/* One allocation from the driver. It is cached while `block` is NULL. */
struct reservation {
    uint64_t address;
    uint64_t bytes;
    struct space *space;
    struct block *block;
};

/* An allocation, for as long as it is held or locked. */
struct block {
    uint64_t id; /* of its alloc event */
    uint64_t address;
    uint64_t bytes;
    uint64_t footprint; /* with rounding */
    uint64_t alloc_ns;
    uint64_t lock_ns;
    struct usage *usage;
    struct reservation *reservation; /* or NULL */
    struct phase *phase;             /* or NULL */
    struct tally *lock;              /* who locked it; NULL while it is not locked */
    uint8_t memory;
    bool held;
    bool bare;        /* its reservation is not in the trace */
    bool freed_later; /* after the range */
    bool unlocked_later;
};

/* The events of one kind, stack and reason: lock, gc, eval, copy, bad_free, oom and free. */
struct tally {
    struct trace *trace;
    const struct stack *stack;
    enum event_kind kind;
    enum event_reason reason;
    uint64_t count;
    uint64_t bytes;
    uint64_t detail;   /* summed: blocks for gc, nodes for eval, nanoseconds waited for free */
    uint64_t compiled; /* eval */
    uint64_t first_ns;
    uint64_t last_ns;

    /* Locks only. */
    uint64_t unlocks;
    uint64_t longest_ns;
    struct amount forgotten;   /* never unlocked, though the owner let go */
    const struct stack *owner; /* where one of those was allocated */
};

/* All NVTX ranges of one name. A block belongs to the latest range that covered its allocation. */
struct phase {
    const char *name;
    uint32_t index; /* in trace.phases */
    uint64_t ranges;
    uint64_t time_ns;        /* with any of them open */
    uint64_t peak_live;      /* on any one device, with any of them open */
    struct amount allocated; /* device memory, as is the next */
    struct amount unfreed;

    /* The replay's own. */
    uint64_t open;
    uint64_t opened_ns;
};

enum oom_cause {
    OOM_LIVE_DATA,
    OOM_LOCKS,
    OOM_FRAGMENTATION,
    OOM_OTHER_PROCESS,
    OOM_TOO_LARGE, /* the request exceeds the whole device */
};

struct holder {
    const struct stack *stack; /* the site's largest */
    struct amount amount;      /* the whole site's */
    bool locked;               /* let go but locked, and `stack` is the lock's */
};

/* The first failed allocation of a stack in a space. */
struct autopsy {
    struct space *space;
    const struct stack *stack;
    const struct phase *phase; /* or NULL */
    uint64_t time_ns;
    uint64_t failures; /* with the later ones */
    uint64_t request;
    uint64_t capacity;
    uint64_t free;        /* on the device, after the gc */
    uint64_t recovered;   /* by that gc */
    struct levels levels; /* `besides` is as of the failure */
    enum oom_cause cause;
    GArray *holders; /* struct holder: the largest, in falling order */
};

struct trace {
    char *path;
    uint32_t index; /* in analysis.traces */
    struct reader *reader;
    struct symbols *symbols;

    /* Known once it is open. All text is safe to print. */
    const char *label; /* "rank 3", or "app (pid 1234)" */
    const char *program;
    const char *command;
    const char *host;
    const char *rank; /* empty when it has none */
    const char *ended;
    const char *uncached_frameworks;
    const char
        *unread_python; /* the version of an interpreter whose frames are missing, or empty */
    uint64_t pid;
    bool simulated;
    bool running;
    bool gap_open;      /* frees may be missing from the end of the trace */
    bool leaks_certain; /* it exited, with no open gap: only then are unfreed blocks leaks */
    uint64_t lost_events;
    uint64_t folded_ns; /* before this, finished allocations are only in the totals; or 0 */
    uint64_t start_unix_ns;
    uint64_t offset_ns; /* its start, after that of the earliest trace */
    uint64_t end_ns;
    uint64_t since_ns; /* the range, both ends included, within 0 to end_ns */
    uint64_t until_ns;

    /* These grow during the replay. */
    uint64_t events; /* in the range */
    uint64_t events_of_kind[UINT8_MAX + 1];
    GPtrArray *spaces;       /* struct space */
    GPtrArray *tallies;      /* struct tally */
    GPtrArray *phases;       /* struct phase */
    GPtrArray *autopsies;    /* struct autopsy: the first few */
    uint64_t failures;       /* out of memory */
    struct map blocks;       /* struct block, by id; emptied once the observer's end() returns */
    struct map reservations; /* struct reservation; likewise */

    /* After the replay. */
    struct totals totals[MEMORY_CLASSES]; /* `at_peak` is that of `peak` */
    struct space *peak[MEMORY_CLASSES];   /* the space with the highest peak, or NULL */
    uint64_t first_alloc_ns;              /* in the range, or NEVER */
    uint64_t last_call_ns;                /* of an alloc or a free */
    GArray *growths;                      /* struct growth */

    struct map stacks;
    struct map tally_of_key;
    sqlite3_stmt *stack_query;
};

/* Sees each trace's replay in turn. Any member may be NULL. */
struct observer {
    /* With the state as it is at since_ns. */
    void (*begin)(struct trace *trace, void *data);
    /* After each event of the range has been applied. `space` is never NULL. `block` is what an
     * alloc, free, lock or unlock concerns, or NULL; one that is now neither held nor locked is
     * gone once this returns. */
    void (*event)(struct trace *trace, const struct event *event, struct space *space,
                  const struct block *block, void *data);
    /* With the state as it is at until_ns, and the trace's totals complete. */
    void (*end)(struct trace *trace, void *data);
    void *data;
};

struct trace *trace_open(const char *path, char **debug_dirs, struct symbols *symbols,
                         GError **error);
void trace_free(struct trace *trace);

/* To follow a running program: lets the writer go on, and later catches up with it. Resuming
 * extends the range to the trace's new end. */
void trace_pause(struct trace *trace);
bool trace_resume(struct trace *trace, GError **error);

/* Adds what was folded away within the range to the totals of the usages and spaces. */
bool trace_add_folded(struct trace *trace, GError **error);

/* Never NULL: an unknown id gives a stack with no frames. */
const struct stack *trace_stack(struct trace *trace, uint32_t id);

/* Finds or adds. */
struct space *trace_space(struct trace *trace, enum event_memory memory, int32_t device);
struct usage *space_usage(struct space *space, uint32_t stack);
struct tally *trace_tally(struct trace *trace, enum event_kind kind, enum event_reason reason,
                          uint32_t stack);

/* After the replay: the most that was live on any one of its devices. */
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

/* "live_data", "locks", "fragmentation", "other_process" or "too_large". */
const char *oom_cause_name(enum oom_cause cause);

/* The cause, as a sentence with its figures. Caller frees. */
char *autopsy_explain(const struct autopsy *autopsy);

#endif
