/* Putting the limit in front of the driver's entry points. */
#include "runtime/limit/limit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/options.h"
#include "runtime/limit/internal.h"

#define NOT_FIXED UINT64_MAX
#define QUOTE(symbol) #symbol

void *_Atomic limit_reals[LIMIT_ENTRY_COUNT];

static _Atomic uint64_t fixed = NOT_FIXED;
static struct driver limited_driver;

static const struct {
    const char *symbol;
    void *stand_in;
} entries[LIMIT_ENTRY_COUNT] = {
#define X(name, parameters) {"cu" #name, limited_##name},
    LIMIT_ENTRIES(X)
#undef X
};

uint64_t limit_bytes(void)
{
    if (fixed == NOT_FIXED)
        atomic_compare_exchange_strong(&fixed, &(uint64_t){NOT_FIXED},
                                       options_of_process()->memory_limit);
    return fixed;
}

bool limit_is_fixed(void)
{
    return fixed != NOT_FIXED;
}

void *limit_wrap(const char *symbol, void *real)
{
    /* The stand-ins need the driver's table, and could not load it under their lock. */
    if (!real || !limit_bytes() || !driver_get())
        return real;
    for (size_t i = 0; i < LIMIT_ENTRY_COUNT; i++) {
        if (!strcmp(entries[i].symbol, symbol)) {
            atomic_compare_exchange_strong(&limit_reals[i], &(void *){NULL}, real);
            return entries[i].stand_in;
        }
    }
    return real;
}

static void make_limited_driver(void)
{
    limited_driver = *driver_get();
#define X(name) limited_driver.name = limit_wrap(QUOTE(name), limited_driver.name);
    DRIVER_ENTRIES(X)
    DRIVER_OPTIONAL_ENTRIES(X)
#undef X
}

const struct driver *limit_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct driver *driver = driver_get();

    if (!driver || !limit_bytes())
        return driver;
    pthread_once(&once, make_limited_driver);
    return &limited_driver;
}
