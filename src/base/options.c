#include "base/options.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/environment.h"
#include "base/lock_order.h"
#include "base/message.h"
#include "base/output.h"

#define MIN_MEMORY_LIMIT (UINT64_C(1) << 20)
#define MIN_TRACE_SIZE (UINT64_C(1) << 20)

static bool refuse(struct option_error *error, const char *text, const char *why)
{
    snprintf(error->text, sizeof(error->text), "'%.100s' %.300s", text, why);
    return false;
}

/* The power of two that a unit stands for, or -1. */
static int unit_shift(const char *unit)
{
    static const char letters[] = "KkMmGgTt";

    if (!*unit || !strcasecmp(unit, "B"))
        return 0;
    const char *letter = strchr(letters, *unit++);
    if (!letter || (*unit && strcasecmp(unit, "B") != 0 && strcasecmp(unit, "iB") != 0))
        return -1;
    return 10 * (int)(1 + (letter - letters) / 2);
}

/* Not strtod(): its decimal point follows the host program's locale. */
bool options_parse_size(const char *text, uint64_t *bytes, struct option_error *error)
{
    static const char digits[] = "0123456789";
    size_t whole = strspn(text, digits);
    size_t decimals = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
    const char *unit = text + whole + (decimals ? decimals + 1 : 0);
    int shift = unit_shift(unit + (unit[0] == ' ' && unit[1]));

    if (!whole || shift < 0 || (decimals && !shift))
        return refuse(error, text, "is not a size: give bytes, or a number with K, M, G or T");
    uint64_t value = strtoull(text, NULL, 10);
    if (value > (uint64_t)INT64_MAX >> shift)
        return refuse(error, text, "is too large a size");

    uint64_t fraction = 0;
    for (size_t i = decimals; i > 0; i--)
        fraction = (fraction + ((uint64_t)(text[whole + i] - '0') << shift)) / 10;
    *bytes = (value << shift) + fraction;
    return true;
}

static bool parse_size(const struct option_spec *spec, const char *text, void *field,
                       struct option_error *error)
{
    (void)spec;
    return options_parse_size(text, field, error);
}

static bool parse_memory_limit(const struct option_spec *spec, const char *text, void *field,
                               struct option_error *error)
{
    uint64_t bytes;

    (void)spec;
    if (!options_parse_size(text, &bytes, error))
        return false;
    if (bytes < MIN_MEMORY_LIMIT)
        return refuse(error, text, "is too small: a limit is at least 1M. Is its unit missing?");
    *(uint64_t *)field = bytes;
    return true;
}

static bool parse_trace_size(const struct option_spec *spec, const char *text, void *field,
                             struct option_error *error)
{
    uint64_t bytes;

    (void)spec;
    if (!options_parse_size(text, &bytes, error))
        return false;
    if (bytes < MIN_TRACE_SIZE)
        return refuse(error, text, "is too small: a trace needs at least 1M");
    *(uint64_t *)field = bytes;
    return true;
}

static bool parse_choice(const struct option_spec *spec, const char *text, void *field,
                         struct option_error *error)
{
    const char *choice = spec->argument;
    char why[128];

    for (int index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && !strncmp(choice, text, length)) {
            *(_Atomic int *)field = index;
            return true;
        }
        choice += length + (choice[length] == '|');
    }
    snprintf(why, sizeof(why), "is not one of %s", spec->argument);
    return refuse(error, text, why);
}

static bool parse_path(const struct option_spec *spec, const char *text, void *field,
                       struct option_error *error)
{
    (void)spec;
    if (!*text || strlen(text) >= PATH_MAX)
        return refuse(error, text, *text ? "is too long for a path" : "is an empty path");
    memcpy(field, text, strlen(text) + 1);
    return true;
}

static bool parse_pattern(const struct option_spec *spec, const char *text, void *field,
                          struct option_error *error)
{
    char path[PATH_MAX];
    const char *why = output_expand(text, "program", 0, path);

    return why ? refuse(error, text, why) : parse_path(spec, text, field, error);
}

#define FIELD(name) offsetof(struct options, name)

const struct option_spec option_table[] = {
    {"output", 'o', "GPUHEAP_OUTPUT", "PATTERN", NULL, OUTPUT_DEFAULT_PATTERN,
     "where the trace goes: %e is the program, %p its pid, %h the host, %r the rank and %q{VAR} a "
     "variable; under a launcher the default also has the host and the rank",
     FIELD(output), parse_pattern},
    {"pool", 0, "GPUHEAP_POOL", "blocks|arena|off", NULL, "blocks",
     "cache whole driver allocations; cut blocks from one range of virtual memory, which is "
     "tighter but rules out IPC and RDMA; or only record, which is the default "
     "under a framework that has a cache of its own",
     FIELD(pool), parse_choice},
    {"free", 0, "GPUHEAP_FREE", "sync|async|auto", NULL, "sync",
     "whether a free waits for the device, as the driver's does; auto waits only if the program "
     "could tell, and async is for programs that do not rely on that wait",
     FIELD(free), parse_choice},
    {"cache-limit", 0, "GPUHEAP_CACHE_LIMIT", "SIZE", NULL, NULL,
     "the most idle memory to keep for each device, and of pinned memory; without it, the cache "
     "follows the recent peak",
     FIELD(cache_limit), parse_size},
    {"memory-limit", 0, "GPUHEAP_MEMORY_LIMIT", "SIZE", NULL, NULL,
     "the most memory that the process may hold on each device, which then looks that small",
     FIELD(memory_limit), parse_memory_limit},
    {"spill", 0, "GPUHEAP_SPILL", "SIZE", NULL, NULL,
     "when the device is out of memory, go on with up to this much of the host's, which is much "
     "slower",
     FIELD(spill), parse_size},
    {"fill", 0, "GPUHEAP_FILL", "none|zero|poison", NULL, "none",
     "fill each allocation with zeros or with 0xFF bytes, which read as NaN", FIELD(fill),
     parse_choice},
    {"cupti", 0, "GPUHEAP_CUPTI", "memory|all|off", NULL, "memory",
     "what CUPTI adds to the trace: memory calls, those and every kernel and copy, or nothing",
     FIELD(cupti), parse_choice},
    {"nvtx", 0, "GPUHEAP_NVTX", "on|off", NULL, "on",
     "whether the program's NVTX ranges become the phases of the trace; off leaves NVTX alone",
     FIELD(nvtx), parse_choice},
    {"track-use", 0, "GPUHEAP_TRACK_USE", "0|1", "1", "0",
     "follow which blocks each launch, copy and fill is given, to find the changes that would "
     "lower the peak",
     FIELD(track_use), parse_choice},
    {"no-record", 0, "GPUHEAP_RECORD", "0|1", "0", NULL, "only cache: write no trace",
     FIELD(record), parse_choice},
    {"max-trace-size", 0, "GPUHEAP_MAX_TRACE_SIZE", "SIZE", NULL, "2G",
     "past this, the oldest finished allocations fold into totals", FIELD(max_trace_size),
     parse_trace_size},
    {"spool-dir", 0, "GPUHEAP_SPOOL_DIR", "DIR", NULL, NULL,
     "where events wait for the writer; without it, beside the trace", FIELD(spool_dir),
     parse_path},
    {NULL},
};

bool options_set(struct options *options, const struct option_spec *spec, const char *text,
                 struct option_error *error)
{
    bool valid = spec->parse(spec, text, (char *)options + spec->field, error);

    if (valid && spec->field == FIELD(pool))
        options->pool_named = true;
    return valid;
}

void options_init(struct options *options)
{
    struct option_error unused;

    memset(options, 0, sizeof(*options));
    options->cache_limit = CACHE_LIMIT_AUTOMATIC;
    options->record = RECORD_WHEN_PRELOADED;
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (spec->initial)
            options_set(options, spec, spec->initial, &unused);
    options->pool_named = false;
}

bool options_load(struct options *options, struct option_error *error)
{
    bool valid = true;

    options_init(options);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        const char *text = environment_option(spec->variable);
        struct option_error cause;

        if (!text || !*text)
            continue;
        if (options_set(options, spec, text, &cause)) {
            /* Naming a trace asks for one. GPUHEAP_RECORD comes later and has the last word. */
            if (spec->field == FIELD(output))
                options->record = RECORD_ALWAYS;
        } else if (valid) {
            snprintf(error->text, sizeof(error->text), "%s: %.450s", spec->variable, cause.text);
            valid = false;
        }
    }
    return valid;
}

static struct options process_options;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void options_acquire(void)
{
    mutex_take(&lock, LOCK_SETTINGS);
}

void options_release(void)
{
    mutex_give(&lock, LOCK_SETTINGS);
}

void options_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void load_process_options(void)
{
    struct option_error error;

    if (!options_load(&process_options, &error))
        message("%s; using the default", error.text);
}

struct options *options_of_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool loaded; /* spares every hooked free a call into the C library */

    if (!atomic_load_explicit(&loaded, memory_order_acquire)) {
        pthread_once(&once, load_process_options);
        loaded = true;
    }
    return &process_options;
}
