/* NVTX is header-only. Each module's copy, at its first call, loads the library that
 * NVTX_INJECTION64_PATH names and lets it fill in that module's function tables. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "base/guest.h"
#include "base/lock_order.h"
#include "base/map.h"
#include "driver/loader.h"
#include "record/ranges.h"
#include "record/record.h"

#define MAX_NAME 256

/* A domain or a registered string. Programs keep their handles for good, so we do too. */
struct name {
    struct name *same_hash;
    char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map names; /* by hash */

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

static struct name *intern(const char *text)
{
    text = text ? text : "";
    size_t length = strnlen(text, MAX_NAME - 1);
    uint64_t hash = map_hash(text, length);

    mutex_take(&lock, LOCK_LEAF);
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
    mutex_give(&lock, LOCK_LEAF);
    return name;
}

static struct name *intern_wide(const wchar_t *wide)
{
    return intern(to_utf8(wide, (char[MAX_NAME]){0}));
}

/* XLA takes a handle for this domain as a sign that Nsight is there. It then sends its annotations
 * to NVTX, and no longer to JAX's or TensorFlow's own profiler. */
static struct name *create_domain(const char *text)
{
    return text && !strcmp(text, "TSL") ? NULL : intern(text);
}

static const char *text_of(const struct name *domain)
{
    return domain ? domain->text : NULL;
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
#define OPENERS(verb, type)                                                                \
    static type verb##_ascii(const char *text)                                             \
    {                                                                                      \
        return ranges_##verb(NULL, text);                                                  \
    }                                                                                      \
    static type verb##_wide(const wchar_t *wide)                                           \
    {                                                                                      \
        return verb##_ascii(to_utf8(wide, (char[MAX_NAME]){0}));                           \
    }                                                                                      \
    static type verb##_in(const struct name *domain, const nvtxEventAttributes_t *details) \
    {                                                                                      \
        char text[MAX_NAME];                                                               \
                                                                                           \
        return ranges_##verb(text_of(domain), message_of(details, text));                  \
    }                                                                                      \
    static type verb##_ex(const nvtxEventAttributes_t *details)                            \
    {                                                                                      \
        return verb##_in(NULL, details);                                                   \
    }

OPENERS(push, int)
OPENERS(start, nvtxRangeId_t)

static int pop_in(const struct name *domain)
{
    return ranges_pop(text_of(domain));
}

static int pop(void)
{
    return pop_in(NULL);
}

static void end_in(const struct name *domain, nvtxRangeId_t id)
{
    (void)domain;
    ranges_end(id);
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
    ENTRY(CORE, RangeEnd, ranges_end),
    ENTRY(CORE2, DomainRangePushEx, push_in),
    ENTRY(CORE2, DomainRangePop, pop_in),
    ENTRY(CORE2, DomainRangeStartEx, start_in),
    ENTRY(CORE2, DomainRangeEnd, end_in),
    ENTRY(CORE2, DomainCreateA, create_domain),
    ENTRY(CORE2, DomainCreateW, intern_wide),
    ENTRY(CORE2, DomainRegisterStringA, register_ascii),
    ENTRY(CORE2, DomainRegisterStringW, register_wide),
};

/* Another thread of the parent may have been adding a name. */
static void forget_names_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    names = (struct map){0};
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get)
{
    GUEST_ENTER(InitializeInjectionNvtx2, (get));
    static atomic_flag first = ATOMIC_FLAG_INIT;
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);

    /* A parent process, with other options, may have set the variable. */
    if (!callbacks || options_of_process()->nvtx == NVTX_MODE_OFF)
        return 0;
    if (!atomic_flag_test_and_set(&first))
        pthread_atfork(NULL, NULL, forget_names_in_child);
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
