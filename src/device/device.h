/* The device API's devices, and what it needs from a back end. */
#ifndef GPUHEAP_DEVICE_DEVICE_H
#define GPUHEAP_DEVICE_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "device/error.h"
#include "driver/driver.h"
#include "pool/pool.h"
#include "record/record.h"

struct device {
    int id;
    int ordinal;
    char name[256];
    uint64_t memory;
    int compute; /* 90 for compute capability 9.0; 0 on the cpu */
    int multiprocessors;
    int clock_khz;
    struct context *_Atomic context; /* NULL until first used, and again after a reset */
    struct context *dead;            /* those from before resets */
};

/* One life of a device, from its first use to a reset. It is never freed, so whatever was made in
 * it can always ask context_alive(). */
struct context {
    struct device *device;
    void *handle; /* as the pool knows it */
    gpuheap_stream stream;
    uint64_t generation;                    /* the pool's */
    const _Atomic uint64_t *generation_now; /* NULL on the cpu, which has no reset */
    unsigned long long driver_id;           /* the driver's */
    atomic_bool ended;
    struct context *next_dead;
    struct map kernels; /* belongs to array/run_cuda.c */
};

enum copy_direction {
    COPY_TO_DEVICE,
    COPY_TO_HOST,
    COPY_ON_DEVICE
};

struct platform {
    const struct backend *backend;
    struct pool *pool;
    int driver_version; /* 13000 for CUDA 13.0; 0 on the cpu */
    int device_count;
    struct device devices[]; /* by id */
};

#define NO_CONTEXT (-1)
#define DEAD_CONTEXT (-2) /* as after a reset */

struct backend {
    const char *name;

    /* Gives the device its context, unless another thread just has. */
    gpuheap_status (*open)(struct device *device);

    /* The ordinal that the program has made current by other means, or NO_ or DEAD_CONTEXT. */
    int (*current_ordinal)(void);
    gpuheap_status (*make_current)(struct context *context);
    gpuheap_status (*sync)(struct context *context);

    /* In order on the library stream. It waits when either side is the host. */
    gpuheap_status (*copy)(struct context *context, enum copy_direction direction, uint64_t to,
                           uint64_t from, uint64_t bytes);

    /* Fails if kernels would fault on either end of a range that is not in the pool. */
    gpuheap_status (*check_range)(struct context *context, uint64_t address, uint64_t bytes);

    /* The bytes from an address to the end of its allocation, or 0 if that is not known. */
    uint64_t (*bytes_after)(struct context *context, uint64_t address);
};

/* Each back end's platform, to free(). */
gpuheap_status cuda_platform_new(struct platform **platform);
gpuheap_status cpu_platform_new(struct platform **platform);
void cpu_platform_describe(const struct platform *platform); /* to the trace */

extern const struct backend cuda_backend;

extern struct platform *_Atomic the_platform;

/* NULL until gpuheap_init() has succeeded. */
static inline struct platform *platform_get(void)
{
    return atomic_load_explicit(&the_platform, memory_order_acquire);
}

static inline bool platform_is_cuda(void)
{
    return platform_get()->backend == &cuda_backend;
}

/* Has a later gpuheap_init() take this back end, whatever the environment says. */
gpuheap_status platform_choose(const char *backend);

/* Initialises the library, and finds a device by its id or as GPUHEAP_CURRENT_DEVICE. */
gpuheap_status device_find(struct device **device, int id);

struct device *device_last_used_of_many(void);

/* The thread's current device as far as is known without asking the driver. */
static inline struct device *device_last_used(void)
{
    struct platform *platform = platform_get();

    return platform->device_count == 1 ? platform->devices : device_last_used_of_many();
}

/* NULL if there is none. */
struct device *device_with_ordinal(int ordinal);

/* When gpuheap is preloaded, the hooks have told the pool of a reset. When it is merely linked,
 * only the driver knows. */
static inline bool cuda_was_reset(const struct context *context)
{
    unsigned long long id;

    if (*context->generation_now != context->generation)
        return true;
    CUresult result = driver_get()->cuCtxGetId(context->handle, &id);
    if (result)
        return result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT;
    return id != context->driver_id;
}

/* Takes such a context from its device, and from the pool. */
void cuda_end_context(struct context *context);

/* The device's context, or NULL if it has none. It makes none and changes nothing in CUDA. */
static inline struct context *device_peek(struct device *device)
{
    struct context *context = device->context;

    if (!context || !context->generation_now || !cuda_was_reset(context))
        return context;
    cuda_end_context(context);
    return device->context;
}

/* device_find(), and then the device's context, made if need be. */
gpuheap_status device_open(struct context **context, int id);

static inline bool device_has_half(const struct device *device)
{
    return !device->compute || device->compute >= 53;
}

static inline bool context_alive(const struct context *context)
{
    return device_peek(context->device) == context;
}

#endif
