#include "driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/lock_order.h"
#include "driver/loader.h"

#define QUOTE(symbol) #symbol

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct driver table;
const struct driver *_Atomic driver_loaded;
static char failure[512];

IN_CHILD_OF_FORK(unlock_in_child)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* Returns the name of an entry point that is missing, or NULL. */
static const char *resolve(struct driver *driver)
{
#define X(name) driver->name = (__typeof__(name) *)loader_next(QUOTE(name));
    DRIVER_ENTRIES(X)
    DRIVER_DEVICE_ENTRIES(X)
    DRIVER_OPTIONAL_ENTRIES(X)
#undef X
    driver->synchronize_context = loader_next("cuCtxSynchronize_v2");
#define X(name)        \
    if (!driver->name) \
        return QUOTE(name);
    DRIVER_ENTRIES(X)
    DRIVER_DEVICE_ENTRIES(X)
#undef X
    return NULL;
}

/* No pthread_once(): this takes the loader's lock, which a caller in a library's constructor
 * already holds. Threads that race each build the same table. */
const struct driver *driver_load(void)
{
    struct driver driver;
    const char *error = loader_driver(true) ? NULL : dlerror();
    const char *missing = loader_driver(false) ? resolve(&driver) : "anything";

    mutex_take(&lock, LOCK_LEAF);
    if (!missing && !driver_loaded) {
        table = driver;
        driver_loaded = &table;
    } else if (missing && !failure[0]) {
        snprintf(failure, sizeof(failure), "%s%s", error ? "" : "libcuda.so.1 lacks ",
                 error ? error : missing);
    }
    mutex_give(&lock, LOCK_LEAF);
    return driver_loaded;
}

const char *driver_failure(void)
{
    return failure;
}

const char *driver_result_name(CUresult result)
{
    const char *name = NULL;

    if (driver_loaded)
        table.cuGetErrorName(result, &name);
    return name ? name : "an unknown CUDA error";
}
