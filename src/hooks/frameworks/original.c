#include "hooks/frameworks/original.h"

#include <dlfcn.h>
#include <stddef.h>

#include "driver/driver.h"

static bool is_ours(const void *address)
{
    Dl_info theirs, ours;

    return dladdr(address, &theirs) && dladdr((const void *)is_ours, &ours) &&
           theirs.dli_fbase == ours.dli_fbase;
}

/* Looks in a loaded library and in what it depends on. The handle is never closed, which keeps the
 * function from being unloaded. */
static void *find_through(const char *library, const char *symbol)
{
    void *handle = library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *address = handle ? driver_dlsym(handle, symbol) : NULL;

    return address && !is_ours(address) ? address : NULL;
}

/* RTLD_NEXT finds another interposer, or a framework that the program links. It cannot see one that
 * Python has loaded, as that is outside the global scope. A package may also have renamed the
 * library or linked it into its own, and then only the caller leads to it. */
static void *seek(const struct original *original, const void *caller)
{
    void *address = driver_dlsym(RTLD_NEXT, original->symbol);
    Dl_info place;

    if (!address)
        address = find_through(original->library, original->symbol);
    if (!address && dladdr(caller, &place))
        address = find_through(place.dli_fname, original->symbol);
    dlerror();
    return address;
}

void *original_find(struct original *original, const void *caller)
{
    /* Threads that race here store the same address. */
    if (!atomic_load_explicit(&original->sought, memory_order_acquire)) {
        original->address = seek(original, caller);
        original->sought = true;
    }
    return atomic_load_explicit(&original->address, memory_order_relaxed);
}
