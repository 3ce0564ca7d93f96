/* One or more traces, scanned once each and merged. */
#ifndef GPUHEAP_REPORT_MODEL_ANALYSIS_H
#define GPUHEAP_REPORT_MODEL_ANALYSIS_H

#include "report/model/pass.h"

/* A time after the earliest trace's start, or before the latest one's end. */
struct time_bound {
    bool set;
    bool from_end;
    uint64_t ns;
};

/* What to read. Zeroed, with only `paths` set, it asks for the whole of each trace. */
struct input {
    char **paths;      /* ends with NULL */
    char **debug_dirs; /* ends with NULL, or is NULL */
    char **alloc_fns;  /* likewise */
    struct time_bound since;
    struct time_bound until;
    bool one_device; /* only `device` */
    int32_t device;
    bool whole_helpers; /* do not split them by caller */
};

/* A physical device, known by its UUID, with all the processes that used it. */
struct gpu {
    GPtrArray *spaces;  /* struct space; the first gives the name, UUID, host and capacity */
    uint64_t peak_live; /* of their sum at one moment of wall-clock time */
    uint64_t peak_reserved;
    uint64_t peak_ns; /* after the earliest trace's start */
};

struct analysis {
    /* Known once it is open. */
    GPtrArray *traces; /* struct trace, by rank, and otherwise in the order given */
    struct symbols symbols;
    uint64_t since_ns; /* the range, after the earliest trace's start */
    uint64_t until_ns;
    bool partial;   /* --since or --until was given */
    bool simulated; /* any trace is */
    bool whole_helpers;

    /* Known once it has run. */
    bool begun;
    bool done;
    struct totals totals[MEMORY_CLASSES];
    struct space *peak[MEMORY_CLASSES]; /* the highest peak of any one process, or NULL */
    GPtrArray *gpus;                    /* struct gpu */
    uint64_t peak_live;                 /* the highest of any GPU */
    uint64_t peak_reserved;
    uint64_t driver_calls; /* for device memory */
    uint64_t lost_events;
    bool leaks_certain; /* in every trace */
    bool shows_leaks;   /* any trace does */
    /* What says most about the memory of a device: CLASS_TENSOR where tensors are seen and their
     * segments are most of the peak, and otherwise CLASS_DEVICE. */
    enum memory_class main_class;
    GPtrArray *helpers;          /* struct site: those that were split by caller */
    const struct trace *outlier; /* the process whose peak stands out, or NULL */
    const struct trace *median;  /* what that was measured against */
};

struct analysis *analysis_open(const struct input *input, GError **error);

/* Scans each trace, showing progress if stderr is a terminal. `extra`, which may be NULL, sees each
 * trace in turn with the same `state`. Once an analysis is done, this does nothing. */
bool analysis_run(struct analysis *analysis, const struct pass *extra, void *state, GError **error);

/* Opens and runs. */
struct analysis *analysis_load(const struct input *input, GError **error);

void analysis_free(struct analysis *analysis);

/* Whether an analysis that has run met an allocation of any kind of memory, even a failed one. */
bool analysis_saw_allocation(const struct analysis *analysis);

/* The highest peak of any one process, or 0. */
static inline uint64_t analysis_peak(const struct analysis *analysis, enum memory_class class)
{
    return analysis->peak[class] ? analysis->peak[class]->at_peak.live : 0;
}

/* The sites that allocated or held any of the class, in the order of totals_compare(). Segments are
 * left to their tensors. Caller frees the array. */
GPtrArray *analysis_sites(const struct analysis *analysis, enum memory_class class);

/* The failure of the class that the program did not recover from and that needed most, or NULL. */
const struct autopsy *analysis_fatal_failure(const struct analysis *analysis,
                                             enum memory_class class);

/* "leaked", or "not freed yet" unless every program has exited. */
const char *analysis_leak_word(const struct analysis *analysis);

#endif
