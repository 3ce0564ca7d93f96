/* NVTX is header-only. Each module's copy, at its first call, loads the library that
 * NVTX_INJECTION64_PATH names and lets it fill in that module's function tables. */
#include "record/nvtx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "base/clock.h"
#include "base/map.h"
#include "driver/loader.h"
#include "record/record.h"
#include "record/spool.h"

#define MAX_NAME 256

/* A domain or a registered string. Programs keep their handles for good, so we do too. */
struct name {
    struct name *same_hash;
    char text[];
};

struct range {
    struct range *older, *newer;
    struct range *outer; /* pushed before it by the same thread, in any domain */
    const struct name *domain;
    int level;
    bool written;
    uint64_t id;
    uint32_t thread;
    enum spool_range_edge edge;
    char name[MAX_NAME];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken before the spool's */
static struct range *oldest, *newest;                    /* of those that are open */
static _Thread_local struct range *innermost;
static struct map started; /* by id */
static struct map names;   /* by hash */
static uint64_t last_id;

static const char *to_utf8(const wchar_t *wide, char text[MAX_NAME])
{
    size_t used = 0;

    for (; wide && *wide && used < MAX_NAME - 4; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : '?';
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

        text[used++] = (char)((more ? 0xff80u >> more : 0) | code >> 6 * more);
        while (more--)
            text[used++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    text[used] = '\0';
    return text;
}

static const char *message_of(const nvtxEventAttributes_t *attributes, char text[MAX_NAME])
{
    switch (attributes ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return attributes->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE:
        return to_utf8(attributes->message.unicode, text);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return attributes->message.registered
                   ? ((const struct name *)attributes->message.registered)->text
                   : NULL;
    default:
        return NULL;
    }
}

static bool write_edge(const struct range *range, enum spool_range_edge edge, uint64_t time_ns)
{
    union {
        struct spool_range edge;
        char bytes[sizeof(struct spool_range) + MAX_NAME];
    } record = {{range->id, time_ns, range->thread, edge}};
    size_t length = edge == SPOOL_RANGE_END ? 0 : strlen(range->name);

    memcpy(record.bytes + sizeof(record.edge), range->name, length);
    record.bytes[sizeof(record.edge) + length] = '\0';
    return spool_append(SPOOL_RANGE, &record, sizeof(record.edge) + length + 1);
}

/* The link to the innermost range that this thread has pushed in a domain, or to NULL. */
static struct range **innermost_in(const struct name *domain)
{
    struct range **link = &innermost;

    while (*link && (*link)->domain != domain)
        link = &(*link)->outer;
    return link;
}

/* Returns the range's level if it is pushed, else its id. */
static int64_t open_range(const struct name *domain, const char *name, enum spool_range_edge edge)
{
    struct range *range = malloc(sizeof(*range));
    int64_t result = edge == SPOOL_RANGE_PUSH ? -1 : 0;

    if (!range)
        return result;
    *range = (struct range){.domain = domain, .thread = spool_thread(), .edge = edge};
    snprintf(range->name, MAX_NAME, "%.60s%s%.190s", domain ? domain->text : "", domain ? ": " : "",
             name ? name : "");

    pthread_mutex_lock(&lock);
    range->id = ++last_id;
    if (edge == SPOOL_RANGE_PUSH) {
        const struct range *around = *innermost_in(domain);

        result = range->level = around ? around->level + 1 : 0;
        range->outer = innermost;
        innermost = range;
    } else if (map_put(&started, range->id, range)) {
        result = (int64_t)range->id;
    } else {
        pthread_mutex_unlock(&lock);
        free(range);
        return result;
    }
    range->older = newest;
    *(newest ? &newest->newer : &oldest) = range;
    newest = range;
    range->written =
        record_active && write_edge(range, edge, spool_time(clock_ns(CLOCK_MONOTONIC)));
    pthread_mutex_unlock(&lock);
    return result;
}

/* Closes the range with this id or, given 0, the thread's innermost. Returns its level, or -1. */
static int close_range(const struct name *domain, uint64_t id)
{
    struct range **link = innermost_in(domain);

    pthread_mutex_lock(&lock);
    struct range *range = id ? map_remove(&started, id) : *link;
    if (range) {
        if (!id)
            *link = range->outer;
        *(range->older ? &range->older->newer : &oldest) = range->newer;
        *(range->newer ? &range->newer->older : &newest) = range->older;
        if (range->written)
            write_edge(range, SPOOL_RANGE_END, spool_time(clock_ns(CLOCK_MONOTONIC)));
    }
    pthread_mutex_unlock(&lock);

    int level = range ? range->level : -1;
    free(range);
    return level;
}

void nvtx_restart(void)
{
    pthread_mutex_lock(&lock);
    for (struct range *range = oldest; range; range = range->newer)
        range->written = write_edge(range, range->edge, 0);
    pthread_mutex_unlock(&lock);
}

static struct name *intern(const char *text)
{
    text = text ? text : "";
    size_t length = strnlen(text, MAX_NAME - 1);
    uint64_t hash = map_hash(text, length);

    pthread_mutex_lock(&lock);
    struct name *first = map_get(&names, hash), *name = first;
    while (name && strncmp(name->text, text, MAX_NAME - 1) != 0)
        name = name->same_hash;
    if (!name && (name = calloc(1, sizeof(*name) + length + 1))) {
        name->same_hash = first;
        memcpy(name->text, text, length);
        if (!map_put(&names, hash, name)) {
            free(name);
            name = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return name;
}

static struct name *intern_wide(const wchar_t *wide)
{
    return intern(to_utf8(wide, (char[MAX_NAME]){0}));
}

static struct name *register_ascii(const struct name *domain, const char *text)
{
    (void)domain;
    return intern(text);
}

static struct name *register_wide(const struct name *domain, const wchar_t *wide)
{
    (void)domain;
    return intern_wide(wide);
}

/* The four ways to name a range that is pushed, and the same four for one that is started. */
#define OPENERS(verb, type, edge)                                                          \
    static type verb##_ascii(const char *text)                                             \
    {                                                                                      \
        return (type)open_range(NULL, text, edge);                                         \
    }                                                                                      \
    static type verb##_wide(const wchar_t *wide)                                           \
    {                                                                                      \
        return verb##_ascii(to_utf8(wide, (char[MAX_NAME]){0}));                           \
    }                                                                                      \
    static type verb##_in(const struct name *domain, const nvtxEventAttributes_t *details) \
    {                                                                                      \
        return (type)open_range(domain, message_of(details, (char[MAX_NAME]){0}), edge);   \
    }                                                                                      \
    static type verb##_ex(const nvtxEventAttributes_t *details)                            \
    {                                                                                      \
        return verb##_in(NULL, details);                                                   \
    }

OPENERS(push, int, SPOOL_RANGE_PUSH)
OPENERS(start, nvtxRangeId_t, SPOOL_RANGE_START)

static int pop_in(const struct name *domain)
{
    return close_range(domain, 0);
}

static int pop(void)
{
    return pop_in(NULL);
}

static void end_in(const struct name *domain, nvtxRangeId_t id)
{
    if (id)
        close_range(domain, id);
}

static void end(nvtxRangeId_t id)
{
    end_in(NULL, id);
}

#define ENTRY(module, call, function)                                                         \
    {                                                                                         \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, (NvtxFunctionPointer)(function) \
    }

static const struct {
    NvtxCallbackModule module;
    unsigned call;
    NvtxFunctionPointer function;
} entries[] = {
    ENTRY(CORE, RangePushA, push_ascii),
    ENTRY(CORE, RangePushW, push_wide),
    ENTRY(CORE, RangePushEx, push_ex),
    ENTRY(CORE, RangePop, pop),
    ENTRY(CORE, RangeStartA, start_ascii),
    ENTRY(CORE, RangeStartW, start_wide),
    ENTRY(CORE, RangeStartEx, start_ex),
    ENTRY(CORE, RangeEnd, end),
    ENTRY(CORE2, DomainRangePushEx, push_in),
    ENTRY(CORE2, DomainRangePop, pop_in),
    ENTRY(CORE2, DomainRangeStartEx, start_in),
    ENTRY(CORE2, DomainRangeEnd, end_in),
    ENTRY(CORE2, DomainCreateA, intern),
    ENTRY(CORE2, DomainCreateW, intern_wide),
    ENTRY(CORE2, DomainRegisterStringA, register_ascii),
    ENTRY(CORE2, DomainRegisterStringW, register_wide),
};

static void forget_ranges_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    oldest = newest = innermost = NULL;
    started = names = (struct map){0};
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get)
{
    static atomic_flag first = ATOMIC_FLAG_INIT;
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);

    if (!callbacks)
        return 0;
    if (!atomic_flag_test_and_set(&first))
        pthread_atfork(NULL, NULL, forget_ranges_in_child);
    for (size_t i = 0; i < sizeof(entries) / sizeof(*entries); i++) {
        NvtxFunctionTable table;
        unsigned size;

        if (callbacks->GetModuleFunctionTable(entries[i].module, &table, &size) &&
            entries[i].call < size && table[entries[i].call])
            *table[entries[i].call] = entries[i].function;
    }
    return 1;
}

/* A profiler that has already claimed the variable keeps it. */
__attribute__((constructor)) static void offer_to_nvtx(void)
{
    struct options options;
    struct option_error unused;
    char path[PATH_MAX];
    Dl_info self;

    options_load(&options, &unused);
    if (record_wanted(&options) && options.nvtx == NVTX_MODE_ON && dladdr(entries, &self) &&
        realpath(self.dli_fname, path) && strstr(basename(path), ".so"))
        setenv("NVTX_INJECTION64_PATH", path, 0);
}
