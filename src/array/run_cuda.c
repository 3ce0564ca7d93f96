/* Runs a program on a GPU. Its kernel comes from the context's table, else from the disk, else from
 * the compiler. */
#include <stdlib.h>
#include <string.h>

#include "array/disk_cache.h"
#include "array/hash.h"
#include "array/source.h"
#include "base/guest.h"
#include "base/lock_order.h"
#include "device/cuda_context.h"

struct kernel {
    CUmodule module;
    CUfunction function;
    struct kernel *same_hash;
    int lanes;
    int rank;
    size_t step_count;
    struct step steps[];
};

/* Guards every context's `kernels`. Two threads may both build a kernel; the first is kept. */
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;

static size_t step_bytes(const struct program *program)
{
    return program->step_count * sizeof(struct step);
}

static struct kernel *match(struct kernel *kernel, const struct program *program, int lanes)
{
    while (kernel && (kernel->lanes != lanes || kernel->rank != program->rank ||
                      kernel->step_count != program->step_count ||
                      memcmp(kernel->steps, program->steps, step_bytes(program)) != 0))
        kernel = kernel->same_hash;
    return kernel;
}

static CUresult try_to_load(struct kernel *kernel, const struct image *image)
{
    const struct driver *driver = driver_get();
    CUresult result = driver->cuModuleLoadData(&kernel->module, image->bytes);

    if (result)
        return result;
    result = driver->cuModuleGetFunction(&kernel->function, kernel->module, KERNEL_NAME);
    if (result)
        driver->cuModuleUnload(kernel->module);
    return result;
}

/* Code takes device memory too, which the cache may be holding. */
static CUresult load(struct kernel *kernel, const struct image *image, const struct device *device)
{
    CUresult result = try_to_load(kernel, image);

    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return result;
    pool_gc(platform_get()->pool, device->ordinal, REASON_OOM, NULL);
    return try_to_load(kernel, image);
}

static gpuheap_status load_or_compile(struct kernel *kernel, bool *compiled, const char *source,
                                      const char *key, const struct device *device)
{
    struct image image;
    CUresult result;

    if (disk_cache_read(&image, key)) {
        result = load(kernel, &image, device);
        free(image.bytes);
        if (!result)
            return GPUHEAP_OK;
    }
    TRY(compiler_compile(&image, source, device->compute));
    *compiled = true;
    result = load(kernel, &image, device);
    if (!result)
        disk_cache_write(&image, key);
    free(image.bytes);
    return cuda_status(result, "load the kernel");
}

static gpuheap_status kernel_new(struct kernel **kernel, bool *compiled,
                                 const struct program *program, int lanes,
                                 const struct device *device)
{
    struct kernel *made = malloc(sizeof(*made) + step_bytes(program));
    char *source = NULL, *key = NULL;

    if (!made)
        return FAIL_HOST_MEMORY();
    *made =
        (struct kernel){.lanes = lanes, .rank = program->rank, .step_count = program->step_count};
    memcpy(made->steps, program->steps, step_bytes(program));

    gpuheap_status status = source_new(&source, program, lanes);
    if (!status)
        status = compiler_key(&key, source, device->compute);
    if (!status)
        status = load_or_compile(made, compiled, source, key, device);
    free(key);
    free(source);
    if (status)
        free(made);
    else
        *kernel = made;
    return status;
}

static gpuheap_status find_kernel(struct kernel **kernel, bool *compiled,
                                  const struct program *program, struct context *context)
{
    uint64_t hash = hash_bytes(HASH_START, program->steps, step_bytes(program));
    int lanes = source_lanes(program);
    struct kernel *made;

    mutex_take(&kernels_lock, LOCK_LEAF);
    *kernel = match(map_get(&context->kernels, hash), program, lanes);
    mutex_give(&kernels_lock, LOCK_LEAF);
    if (*kernel)
        return GPUHEAP_OK;
    TRY(kernel_new(&made, compiled, program, lanes, context->device));

    mutex_take(&kernels_lock, LOCK_LEAF);
    made->same_hash = map_get(&context->kernels, hash);
    *kernel = match(made->same_hash, program, lanes);
    if (!*kernel && map_put(&context->kernels, hash, made))
        *kernel = made;
    mutex_give(&kernels_lock, LOCK_LEAF);
    if (*kernel != made) {
        driver_get()->cuModuleUnload(made->module);
        free(made);
    }
    return *kernel ? GPUHEAP_OK : FAIL_HOST_MEMORY();
}

static gpuheap_status launch(const struct kernel *kernel, const struct program *program,
                             struct context *context, struct record_call *call)
{
    uint64_t per_block = (uint64_t)kernel->lanes * KERNEL_BLOCK_THREADS;
    uint64_t blocks = (program->words[WORD_COUNT] + per_block - 1) / per_block;
    void *arguments[] = {(void *)program->words};

    if (call->on)
        record_want_kernels();
    record_driver_enter(call);
    CUresult result = driver_get()->cuLaunchKernel(
        kernel->function, blocks < INT32_MAX ? (unsigned)blocks : INT32_MAX, 1, 1,
        KERNEL_BLOCK_THREADS, 1, 1, 0, context->stream, arguments, NULL);
    record_driver_leave(call);
    return cuda_status(result, "launch the kernel");
}

gpuheap_status program_run_cuda(bool *compiled, const struct program *program,
                                struct context *context, struct record_call *call)
{
    GUEST_ENTER(program_run_cuda, (compiled, program, context, call));
    struct kernel *kernel;

    TRY(cuda_enter(context));

    gpuheap_status status = find_kernel(&kernel, compiled, program, context);
    if (!status)
        status = launch(kernel, program, context, call);
    cuda_leave();
    return status;
}
