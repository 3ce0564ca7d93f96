/* Which process a trace is of, and how it ended. */
#ifndef GPUHEAP_REPORT_MODEL_PROCESS_H
#define GPUHEAP_REPORT_MODEL_PROCESS_H

#include "report/model/stacks.h"
#include "store/reader.h"

enum ending {
    ENDING_NONE,     /* it still runs */
    ENDING_SUCCESS,  /* it exited with 0 */
    ENDING_FAILURE,  /* it exited with another status, or crashed */
    ENDING_REPLACED, /* by exec */
    ENDING_CUT_OFF,  /* it was told to end or killed, it stopped the recording, or nobody saw */
};

/* All text is safe to print, and none is NULL. */
struct process {
    const char *label; /* "rank 3", or "app (pid 1234)" */
    const char *program;
    const char *command;
    const char *host;
    const char *rank;  /* empty when it has none */
    const char *ended; /* as the trace spells it, such as "exit 1" */
    const char *uncached_frameworks;
    const char *imported; /* the framework whose snapshot it was made from, or empty */
    const char *python;   /* the interpreter's version, or empty */
    uint64_t pid;
    uint64_t start_unix_ns;
    uint64_t memory_limit; /* these two are the options of those names, or 0 */
    uint64_t spill;
    enum ending ending;
    bool running;
    bool simulated;
    bool python_frames; /* whether stacks have the interpreter's frames */
};

struct process process_read(struct reader *reader, struct symbols *symbols);

/* One of the trace's properties as a number. A missing or negative one gives 0. */
uint64_t process_number(struct reader *reader, const char *key);

#endif
