/* PyTorch links to CUPTI, and so meets the exports below. JAX, TensorFlow and ctypes use dlsym().
 */
#include "hooks/profilers.h"

#include <cupti_result.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"
#include "driver/driver.h"
#include "record/cupti.h"

/* The calls with which a client may begin. Handles and callbacks only pass through. */
#define FIRST_CALLS(X)                                                                      \
    X(cuptiSubscribe, (void *handle, void *callback, void *data), (handle, callback, data)) \
    X(cuptiSubscribe_v2, (void *handle, void *callback, void *data, void *more),            \
      (handle, callback, data, more))                                                       \
    X(cuptiActivityRegisterCallbacks, (void *request, void *complete), (request, complete)) \
    X(cuptiActivityRegisterTimestampCallback, (void *clock), (clock))                       \
    X(cuptiActivityEnable, (int kind), (kind))

/* A library's own definition of the symbol, or that of one of its dependencies. */
static void *find_from(const char *library, const char *symbol, const void *ours)
{
    void *scope = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *address = scope ? driver_dlsym(scope, symbol) : NULL;

    if (scope)
        dlclose(scope);
    return address == ours ? NULL : address;
}

/* The definition that the caller would have reached without ours, or NULL. */
static void *real_function(const char *symbol, const void *ours, const void *caller)
{
    void *address = driver_dlsym(RTLD_NEXT, symbol);
    Dl_info from;

    /* RTLD_NEXT does not see what a library that was loaded locally has brought with it. */
    if (!address && dladdr(caller, &from))
        address = find_from(from.dli_fname, symbol, ours);
    return address;
}

static void *make_way(const char *symbol, const void *ours, const void *caller)
{
    GUEST_ENTER(make_way, (symbol, ours, caller));
    int saved_errno = errno;
    void *address = real_function(symbol, ours, caller);
    char *mapped = address ? NULL : malloc(PATH_MAX);

    /* After a tail call, the caller is not the library that is linked to CUPTI. */
    if (mapped && loader_is_mapped("libcupti.so", mapped))
        address = find_from(mapped, symbol, ours);
    free(mapped);
    if (address)
        cupti_yield();
    dlerror();
    errno = saved_errno;
    return address;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter and argument lists come in their own. */
#define X(name, parameters, arguments)                                                      \
    __attribute__((visibility("default"))) CUptiResult name parameters;                     \
    CUptiResult name parameters                                                             \
    {                                                                                       \
        CUptiResult(*real) parameters = make_way(#name, name, __builtin_return_address(0)); \
                                                                                            \
        return real ? real arguments : CUPTI_ERROR_NOT_INITIALIZED;                         \
    }
FIRST_CALLS(X)
#undef X
/* NOLINTEND(bugprone-macro-parentheses) */

static void *our_export(const char *symbol)
{
#define X(name, ...)            \
    if (!strcmp(symbol, #name)) \
        return name;
    FIRST_CALLS(X)
#undef X
    return NULL;
}

/* The program gets the real function, so the lookup is the last moment at which we can leave. */
struct dlsym_answer profilers_dlsym(void *handle, const char *symbol, const void *caller)
{
    GUEST_ENTER(profilers_dlsym, (handle, symbol, caller));
    struct dlsym_answer answer = {.forward = loader_real_dlsym()};
    void *ours = our_export(symbol);

    if (!ours || handle == RTLD_NEXT ||
        !strncmp(loader_file_of(caller), "libcupti.so", strlen("libcupti.so")))
        return answer;
    void *address = driver_dlsym(handle, symbol);
    if (address == ours)
        address = real_function(symbol, ours, caller);
    if (address)
        cupti_yield();
    /* Our export must not make a program believe that it has CUPTI. This also sets dlerror(). */
    if (!address)
        driver_dlsym(RTLD_NEXT, symbol);
    else
        dlerror();
    return (struct dlsym_answer){.address = address};
}
