/* Settings and recording, from code. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/guest.h"
#include "device/device.h"
#include "runtime/heap.h"
#include "runtime/limit/limit.h"

static bool record_was_set;

/* The pool that a new setting must reach, or NULL. Before initialisation, the hooks may have one.
 */
static struct pool *running_pool(void)
{
    if (platform_get())
        return platform_get()->pool;

    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return NULL;
    dlclose(driver);
    return heap_get();
}

/* Naming a trace asks for one, unless GPUHEAP_RECORD has had its say. */
static void follow_output(struct options *options, const char *variable)
{
    const char *record = environment_option("GPUHEAP_RECORD");

    if (!strcmp(variable, "GPUHEAP_RECORD"))
        record_was_set = true;
    if (!strcmp(variable, "GPUHEAP_OUTPUT") && !record_was_set && !(record && *record))
        options->record = RECORD_ALWAYS;
}

gpuheap_status gpuheap_set_option(const char *variable, const char *value)
{
    const struct option_spec *spec = option_table;
    struct option_error error;

    REQUIRE(variable);
    REQUIRE(value);

    bool backend = !strcmp(variable, "GPUHEAP_BACKEND");
    if (platform_get() && (backend || !strcmp(variable, "GPUHEAP_RECORD")))
        return FAIL(ARGUMENT, "%s can only be set before the library is initialised", variable);
    if (backend)
        return platform_choose(value);
    while (spec->name && strcmp(spec->variable, variable) != 0)
        spec++;
    if (!spec->name)
        return FAIL(ARGUMENT, "'%.100s' is not one of gpuheap's variables, such as GPUHEAP_POOL",
                    variable);

    struct options *options = options_of_process();
    bool limit = spec->field == offsetof(struct options, memory_limit);
    if (limit && limit_is_fixed())
        return FAIL(ARGUMENT, "%s can only be set before the first call to CUDA", variable);
    struct pool *pool = limit ? NULL : running_pool();

    options_acquire();
    bool valid = options_set(options, spec, value, &error);
    if (valid)
        follow_output(options, variable);
    if (valid && pool)
        pool_configure(pool, options);
    options_release();
    if (!valid)
        return FAIL(ARGUMENT, "%s: %s", variable, error.text);
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_record_start(void)
{
    GUEST_ENTER(gpuheap_record_start, ());
    TRY(gpuheap_init());
    if (record_active)
        return GPUHEAP_OK;

    const char *failure = record_start(platform_is_cuda());
    if (failure)
        return record_active ? GPUHEAP_OK : FAIL(IO, "cannot start a trace: %s", failure);
    if (!platform_is_cuda())
        cpu_platform_describe(platform_get());
    pool_report_existing(platform_get()->pool, record_last_old_event());
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_record_flush(void)
{
    GUEST_ENTER(gpuheap_record_flush, ());
    if (record_active && !record_flush())
        return FAIL(IO, "cannot flush the trace: its writer has stalled or failed");
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_record_stop(void)
{
    GUEST_ENTER(gpuheap_record_stop, ());
    record_stop();
    return GPUHEAP_OK;
}
