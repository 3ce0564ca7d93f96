#include "hooks/session.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/launcher.h"
#include "base/message.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "hooks/auto_free.h"
#include "hooks/first_launch.h"
#include "hooks/frameworks/caching.h"
#include "hooks/peers.h"
#include "hooks/use/use.h"

atomic_bool session_started;

struct pool *session_start(void)
{
    int saved_errno = errno;

    caching_look_for_frameworks();
    peers_start();
    if (heap_get())
        record_start_if_wanted(true);
    else
        MESSAGE_ONCE("%s; neither caching nor recording",
                     driver_get() ? "the host is out of memory" : driver_failure());
    first_launch_start();
    use_start();
    auto_free_start();
    session_started = true;
    errno = saved_errno;
    return heap_made;
}

void session_prepare(void)
{
    const struct driver *driver = session_started ? NULL : driver_get();
    int devices;

    if (driver && !driver->cuDeviceGetCount(&devices))
        session_start();
}

/* The errors after which cuda.h says that all further work returns the same error. */
static bool is_sticky(CUresult result)
{
    switch ((int)result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case 226: /* CUDA_ERROR_CONTAINED, which CUDA 12.0 does not name */
    case 721: /* CUDA_ERROR_TENSOR_MEMORY_LEAK, likewise */
    case 810: /* CUDA_ERROR_MPS_CLIENT_TERMINATED */
        return true;
    default:
        return false;
    }
}

bool session_failed(CUresult result)
{
    struct pool *pool = heap_made;
    CUcontext context;

    if (pool && is_sticky(result) && (context = session_context()))
        pool_bypass_context(pool, context);
    if (!pool || result != CUDA_ERROR_OUT_OF_MEMORY || options_of_process()->pool == POOL_OFF)
        return false;
    /* Try again even if this frees nothing: another thread may just have emptied the cache. */
    pool_gc(pool, -1, REASON_OOM, NULL);
    return true;
}

void session_stop_caching(const char *format, ...)
{
    static atomic_flag stopped = ATOMIC_FLAG_INIT;
    struct options *options = options_of_process();
    char reason[256];
    va_list arguments;

    if (atomic_flag_test_and_set(&stopped) || options->pool == POOL_OFF)
        return;
    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    if (*reason && (launcher_leads() || strncmp(reason, SESSION_UCX, strlen(SESSION_UCX)) != 0))
        message("%s, so the cache is off and gpuheap only records", reason);

    options_acquire();
    options->pool = POOL_OFF;
    struct pool *pool = heap_made;
    if (pool)
        pool_configure(pool, options);
    options_release();
    if (pool) {
        record_meta("pool", "off");
        pool_gc(pool, -1, REASON_LIMIT, NULL);
    }
}
