/* Initialisation, and which device is current. */
#include "device/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/guest.h"
#include "base/message.h"
#include "base/speed.h"

enum choice {
    CHOICE_ANY,
    CHOICE_CUDA,
    CHOICE_CPU
};

struct platform *_Atomic the_platform;
static _Atomic enum choice chosen_in_code;
static _Thread_local struct device *selected, *followed;

static gpuheap_status parse_choice(enum choice *choice, const char *text)
{
    if (!strcmp(text, "cuda"))
        *choice = CHOICE_CUDA;
    else if (!strcmp(text, "cpu"))
        *choice = CHOICE_CPU;
    else
        return FAIL(ARGUMENT, "GPUHEAP_BACKEND: '%.100s' is not one of cuda|cpu", text);
    return GPUHEAP_OK;
}

gpuheap_status platform_choose(const char *backend)
{
    enum choice choice;

    TRY(parse_choice(&choice, backend));
    chosen_in_code = choice;
    return GPUHEAP_OK;
}

static gpuheap_status platform_new(struct platform **platform)
{
    const char *variable = environment_option("GPUHEAP_BACKEND");
    enum choice choice = chosen_in_code;

    if (choice == CHOICE_ANY && variable && *variable)
        TRY(parse_choice(&choice, variable));
    if (choice == CHOICE_CPU)
        return cpu_platform_new(platform);

    gpuheap_status status = cuda_platform_new(platform);
    if (!status || choice == CHOICE_CUDA)
        return status;
    MESSAGE_ONCE("using the cpu back end: %s", gpuheap_last_error());
    error_set("%s", "");
    return cpu_platform_new(platform);
}

/* This loads libraries, so it takes no lock: threads may race, and the first to finish wins. */
SLOW_PATH static gpuheap_status start(void)
{
    GUEST_ENTER(start, ());
    struct platform *platform, *none = NULL;

    TRY(platform_new(&platform));

    bool cuda = platform->backend == &cuda_backend;
    record_start_if_wanted(cuda);
    if (atomic_compare_exchange_strong(&the_platform, &none, platform)) {
        if (!cuda)
            cpu_platform_describe(platform);
    } else {
        if (!cuda)
            pool_destroy(platform->pool);
        free(platform);
    }
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_init(void)
{
    return platform_get() ? GPUHEAP_OK : start();
}

struct device *device_with_ordinal(int ordinal)
{
    struct platform *platform = platform_get();

    for (int id = 0; id < platform->device_count; id++)
        if (platform->devices[id].ordinal == ordinal)
            return &platform->devices[id];
    return NULL;
}

static struct device *current_device(struct platform *platform)
{
    if (platform->device_count == 1)
        return platform->devices;
    if (selected)
        return selected;

    int ordinal = platform->backend->current_ordinal();
    if (ordinal != DEAD_CONTEXT)
        followed = device_with_ordinal(ordinal);
    return followed ? followed : platform->devices;
}

struct device *device_last_used_of_many(void)
{
    return selected ? selected : followed ? followed : platform_get()->devices;
}

static gpuheap_status no_such_device(int id)
{
    return FAIL(DEVICE, "there is no device %d: the ids run from 0 to %d", id,
                platform_get()->device_count - 1);
}

gpuheap_status device_find(struct device **device, int id)
{
    if (!platform_get())
        TRY(start());

    struct platform *platform = platform_get();
    if (id < GPUHEAP_CURRENT_DEVICE || id >= platform->device_count)
        return no_such_device(id);
    *device = id == GPUHEAP_CURRENT_DEVICE ? current_device(platform) : &platform->devices[id];
    return GPUHEAP_OK;
}

FAST_PATH gpuheap_status device_open(struct context **context, int id)
{
    struct device *device;

    TRY(device_find(&device, id));

    const struct backend *backend = platform_get()->backend;
    *context = device_peek(device);
    while (!*context) {
        TRY(backend->open(device));
        *context = device->context;
    }
    /* Otherwise the thread's first call to the runtime would pick ordinal 0, and we would follow.
     */
    if (!selected && device->id == 0 && backend->current_ordinal() == NO_CONTEXT)
        return backend->make_current(*context);
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_get_device_count(int *count)
{
    REQUIRE(count);
    TRY(gpuheap_init());
    *count = platform_get()->device_count;
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_get_device(int *id)
{
    struct device *device;

    REQUIRE(id);
    TRY(device_find(&device, GPUHEAP_CURRENT_DEVICE));
    *id = device->id;
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_set_device(int id)
{
    struct context *context;

    TRY(gpuheap_init());
    if (id < 0)
        return no_such_device(id);
    TRY(device_open(&context, id));
    TRY(platform_get()->backend->make_current(context));
    selected = context->device;
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_sync(int device)
{
    struct device *found;

    TRY(device_find(&found, device));

    struct context *context = device_peek(found);
    return context ? platform_get()->backend->sync(context) : GPUHEAP_OK;
}

static gpuheap_status require_cuda(const char *call)
{
    TRY(gpuheap_init());
    if (!platform_is_cuda())
        return FAIL(UNSUPPORTED, "%s needs the cuda back end, and this is the cpu", call);
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_get_stream(gpuheap_stream *stream, int device)
{
    struct context *context;

    REQUIRE(stream);
    TRY(require_cuda(__func__));
    TRY(device_open(&context, device));
    *stream = context->stream;
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_get_native_id(int *ordinal, int device)
{
    struct device *found;

    REQUIRE(ordinal);
    TRY(require_cuda(__func__));
    TRY(device_find(&found, device));
    *ordinal = found->ordinal;
    return GPUHEAP_OK;
}

gpuheap_status gpuheap_set_native_id(int ordinal)
{
    TRY(require_cuda(__func__));

    const struct device *device = device_with_ordinal(ordinal);
    if (!device)
        return FAIL(DEVICE, "no device has the CUDA ordinal %d", ordinal);
    return gpuheap_set_device(device->id);
}
