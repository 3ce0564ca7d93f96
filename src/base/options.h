/* The settings of a run. One table gives the options of `gpuheap run`, their variables and their
 * help; the command passes settings to the library through those variables. */
#ifndef GPUHEAP_BASE_OPTIONS_H
#define GPUHEAP_BASE_OPTIONS_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CACHE_LIMIT_AUTOMATIC UINT64_MAX

/* What --simulate calls its devices. The writer marks a trace that has one as simulated. */
#define SIM_DEVICE_NAME "Simulated GPU"

/* Each in the order of its option's choices. */
enum pool_mode {
    POOL_BLOCKS,
    POOL_ARENA,
    POOL_OFF
};
enum free_mode {
    FREE_SYNC,
    FREE_ASYNC,
    FREE_AUTO
};
enum fill_mode {
    FILL_NONE,
    FILL_ZERO,
    FILL_POISON
};
enum cupti_mode {
    CUPTI_MODE_MEMORY,
    CUPTI_MODE_ALL,
    CUPTI_MODE_OFF
};
enum nvtx_mode {
    NVTX_MODE_ON,
    NVTX_MODE_OFF
};
enum record_mode {
    RECORD_NEVER,
    RECORD_ALWAYS,
    RECORD_WHEN_PRELOADED
};

struct options {
    char output[PATH_MAX];
    char spool_dir[PATH_MAX]; /* empty: beside the trace */
    uint64_t cache_limit;
    uint64_t memory_limit; /* 0 for none */
    uint64_t spill;        /* 0 for none */
    uint64_t max_trace_size;
    _Atomic int pool;
    _Atomic int free;
    int fill;
    int cupti;
    int nvtx;
    int track_use;
    int record;
    atomic_bool pool_named; /* the user has chosen `pool`, even if it is the default */
};

struct option_error {
    char text[512];
};

struct option_spec {
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    const char *variable;
    const char *argument; /* its name in the help, or the choices with '|' between them */
    const char *implied;  /* for an option that takes no argument: the value that it sets */
    const char *initial;  /* the default, as text; NULL where the help explains it */
    const char *help;
    size_t field;
    bool (*parse)(const struct option_spec *, const char *, void *field, struct option_error *);
};

/* Ends with an entry whose name is NULL. */
extern const struct option_spec option_table[];

void options_init(struct options *options);

/* False when the text is not valid, with the cause in `error` and the options unchanged. The cause
 * quotes the text, but does not name the option. */
bool options_set(struct options *options, const struct option_spec *spec, const char *text,
                 struct option_error *error);

/* The defaults, then the variables. A bad variable keeps its default; the first one is named in
 * `error`, and the result is false. */
bool options_load(struct options *options, struct option_error *error);

/* Bytes, or a number with K, M, G or T (powers of 1024), as in 512, 64M, 1.5G, 2GiB or 8gb. */
bool options_parse_size(const char *text, uint64_t *bytes, struct option_error *error);

/* The library's settings, parsed on first use from what environment_option() gives. */
struct options *options_of_process(void);

/* Hold this to change those settings, and to read any but the atomic ones while another thread may
 * change them. It comes before the pool's lock. Load no library under it. */
void options_acquire(void);
void options_release(void);

/* For the child of a fork, in which the thread that held that lock is gone. */
void options_after_fork(void);

#endif
