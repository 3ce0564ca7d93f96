#include "hooks/lookup.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/guest.h"
#include "driver/driver.h"
#include "hooks/auto_free.h"
#include "hooks/profilers.h"
#include "hooks/session.h"
#include "hooks/ucx.h"
#include "hooks/unknown.h"
#include "runtime/limit/limit.h"

void *_Atomic lookup_known[HOOK_COUNT];

/* The first answer stays, so that one entry point never changes its route. */
static void *remember(void *_Atomic *slot, void *address)
{
    void *earlier = NULL;

    return atomic_compare_exchange_strong(slot, &earlier, address) ? address : earlier;
}

void *lookup_resolve(enum hook_id id)
{
    void *address = loader_next(hook_table[id].symbol);

    /* A linker that saw our definition may have dropped the program's need for the driver. */
    if (!address && loader_driver(true))
        address = loader_direct(hook_table[id].symbol);
    return remember(&lookup_known[id], limit_wrap(hook_table[id].symbol, address));
}

void *lookup_direct(enum hook_id id)
{
    static void *_Atomic direct[HOOK_COUNT];
    void *address = direct[id];

    if (!address && (address = loader_direct(hook_table[id].symbol)))
        direct[id] = address;
    return address ? address : lookup_next(id);
}

static void *ask_driver(const char *name, int version, uint64_t flags)
{
    CUresult (*ask)(const char *, void **, int, cuuint64_t, void *) =
        lookup_next(HOOK_GetProcAddress_v2);
    void *address = NULL;

    return ask && !ask(name, &address, version, flags, NULL) ? address : NULL;
}

static const struct hook *hook_by_name(const char *name, int version, bool per_thread)
{
    for (const struct hook *hook = hook_table; hook < hook_table + HOOK_COUNT; hook++)
        if (hook->per_thread == per_thread && version >= hook->since &&
            (!hook->until || version < hook->until) && !strcmp(hook->name, name))
            return hook;
    return NULL;
}

void lookup_substitute(const char *name, void **address, int version, uint64_t flags)
{
    if (!name || !address || !*address)
        return;
    const struct hook *hook = hook_by_name(name, version, false);
    if (!hook) {
        if (unknown_matters(name))
            *address = unknown_trap(name, *address);
        return;
    }
    /* A version from before the twin existed is answered with the plain entry point. */
    const struct hook *twin = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                  ? hook_by_name(name, version, true)
                                  : NULL;
    if (twin && *address != ask_driver(name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM))
        hook = twin;

    if (version > HOOK_TABLE_VERSION && *address != ask_driver(name, HOOK_TABLE_VERSION, flags)) {
        if (hook->vital)
            session_stop_caching("the program uses a newer form of %s than gpuheap knows", name);
        if (unknown_matters(name) || auto_free_rule(hook - hook_table) != AUTO_FREE_CARRY_ON)
            *address = unknown_trap(name, *address);
    } else if (*address != hook->wrapper) {
        remember(&lookup_known[hook - hook_table], limit_wrap(hook->symbol, *address));
        *address = hook->wrapper;
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static const struct hook *hook_by_symbol(const char *symbol)
{
    for (const struct hook *hook = hook_table; hook < hook_table + HOOK_COUNT; hook++)
        if (!strcmp(hook->symbol, symbol))
            return hook;
    return NULL;
}

/* False to leave the lookup to the C library. */
static bool answer(void *handle, const char *symbol, const void *caller, void **address)
{
    const struct hook *hook = hook_by_symbol(symbol);
    const char *from = loader_file_of(caller);

    /* UCX rewrites the first bytes of what it looks up, so it gets the driver's and not ours. */
    if (starts_with(from, "libucm") && loader_preloaded()) {
        *address = hook ? loader_direct(symbol) : NULL;
        ucx_note_lookup(symbol, *address);
        return *address;
    }
    if (handle == RTLD_NEXT || (!hook && !unknown_matters(symbol)))
        return false;

    *address = driver_dlsym(handle, symbol);
    if (hook && *address == hook->wrapper && !loader_direct(symbol)) {
        /* Our own export must not make a program believe that a driver is loaded. */
        *address = driver_dlsym(RTLD_NEXT, symbol);
        return true;
    }
    if (!*address || loader_inside || !loader_preloaded() || starts_with(from, "libcuda.so") ||
        starts_with(from, "libcupti.so") || !starts_with(loader_file_of(*address), "libcuda.so"))
        return false;
    /* Our handle keeps the driver mapped: the program may close its own. */
    if (!loader_driver(false))
        return false;
    *address = hook ? hook->wrapper : unknown_trap(symbol, *address);
    return true;
}

static struct dlsym_answer answer_cuda(void *handle, const char *symbol, const void *caller)
{
    GUEST_ENTER(answer_cuda, (handle, symbol, caller));
    int saved_errno = errno;
    void *address;
    bool answered = answer(handle, symbol, caller, &address);

    errno = saved_errno;
    return answered ? (struct dlsym_answer){.address = address}
                    : (struct dlsym_answer){.forward = loader_real_dlsym()};
}

/* Sanitizers call dlsym() before they are ready to run instrumented code. */
__attribute__((no_sanitize("address", "thread", "undefined"))) struct dlsym_answer
lookup_dlsym(void *handle, const char *symbol, const void *caller)
{
    if (symbol && symbol[0] == 'c' && symbol[1] == 'u' && symbol[2] >= 'A' && symbol[2] <= 'Z')
        return answer_cuda(handle, symbol, caller);
    if (symbol && symbol[0] == 'c' && symbol[1] == 'u' && starts_with(symbol, "cupti"))
        return profilers_dlsym(handle, symbol, caller);
    return (struct dlsym_answer){.forward = loader_real_dlsym()};
}
