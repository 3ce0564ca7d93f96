/* Modules and launches. Kernels from the stand-in NVRTC run on the host. Any other kernel takes its
 * turn in its stream, and does nothing. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "sim/driver/objects.h"

#define COST_LAUNCH 2500
#define MAX_THREADS 1024
#define MAX_PARAMETER_BYTES 4096
#define PARAMETER_ALIGNMENT 16

struct CUfunc_st {
    CUmodule module;
    const char *name;
    const struct sim_kernel *kernel; /* NULL when it cannot be run */
    CUfunction next;
};

struct global {
    const char *name;
    struct allocation *allocation;
    struct global *next;
};

struct CUmod_st {
    CUcontext context;
    void *object; /* from dlopen(), and never closed: a graph may outlive its module */
    int architecture;
    CUfunction functions;
    struct global *globals;
};

struct launch {
    struct work work;
    const struct sim_kernel *kernel;
    _Alignas(PARAMETER_ALIGNMENT) char parameters[];
};

static void *places[MAX_PARAMETER_BYTES]; /* of a launch's parameters; under the driver's lock */

/* Activity records point at the names of kernels, so these last as long as the process. */
static const char *lasting_name(const char *text)
{
    static struct name {
        struct name *next;
        char text[];
    } * names;
    struct name *name = names;

    while (name && strcmp(name->text, text) != 0)
        name = name->next;
    if (!name) {
        name = zeroed(sizeof(*name) + strlen(text) + 1);
        memcpy(name->text, text, strlen(text) + 1);
        name->next = names;
        names = name;
    }
    return name->text;
}

static void unload_if_of(void *object, void *context)
{
    CUmodule module = object;

    if (module->context != context)
        return;
    while (module->functions) {
        CUfunction function = module->functions;
        module->functions = function->next;
        handle_remove(HANDLE_FUNCTION, function);
        free(function);
    }
    while (module->globals) {
        struct global *global = module->globals;
        module->globals = global->next;
        allocation_release(global->allocation);
        free(global);
    }
    handle_remove(HANDLE_MODULE, module);
    free(module);
}

void modules_drop(CUcontext context)
{
    handle_each(HANDLE_MODULE, unload_if_of, context);
}

static CUresult load_object(CUmodule module, const void *image)
{
    const char *folder = getenv("TMPDIR");
    struct sim_object header;
    char path[PATH_MAX];

    memcpy(&header, image, sizeof(header));
    snprintf(path, sizeof(path), "%s/gpuheap-kernel-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkstemp(path);
    if (file < 0) {
        message("simulator: cannot create %s: %m", path);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    if (write(file, (const char *)image + sizeof(header), header.bytes) == (ssize_t)header.bytes) {
        /* A library's constructor may be calling the driver under the loader's lock. */
        driver_unlock();
        module->object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        driver_lock();
    }
    close(file);
    unlink(path);
    return module->object ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

static CUresult load_program(CUmodule module, const struct sim_program *program)
{
    module->architecture = program->architecture;
    for (const struct sim_variable *each = program->variables; each; each = each->next) {
        struct allocation *allocation;
        TRY(allocation_new(&allocation, FAMILY_STATIC, each->bytes ? each->bytes : 1, NULL));
        if (each->bytes < MIB)
            memset((void *)allocation->address, 0, each->bytes);
        struct global *global = zeroed(sizeof(*global));
        *global = (struct global){lasting_name(each->name), allocation, module->globals};
        module->globals = global;
    }
    return CUDA_SUCCESS;
}

static bool starts_with(const void *image, const char *magic)
{
    return !strncmp(image, magic, strlen(magic));
}

static CUresult load(CUmodule module, const void *image)
{
    if (starts_with(image, SIM_OBJECT_MAGIC))
        return load_object(module, image);
    if (starts_with(image, SIM_PROGRAM_MAGIC))
        return load_program(module, image);
    bool is_cubin = starts_with(image, "\177ELF");
    bool is_fatbin = starts_with(image, "\x50\xed\x55\xba");
    return is_cubin || is_fatbin || strstr(image, ".version") ? CUDA_SUCCESS
                                                              : CUDA_ERROR_INVALID_IMAGE;
}

ENTRY(cuModuleLoadData, , 2000, NEEDS_CONTEXT | ALLOCATES, (CUmodule * result, const void *image),
      (result, image))
{
    REQUIRE(result && image);
    CUmodule module = zeroed(sizeof(*module));
    module->context = this_thread.context;
    module->architecture = 80;
    CUresult failure = load(module, image);
    if (failure)
        unload_if_of(module, module->context);
    else
        *result = handle_add(HANDLE_MODULE, module);
    return failure;
}

ENTRY(cuModuleLoadDataEx, , 2010, NEEDS_CONTEXT | ALLOCATES,
      (CUmodule * result, const void *image, unsigned count, CUjit_option *options, void **values),
      (result, image, count, options, values))
{
    REQUIRE(!count || (options && values));
    return run_cuModuleLoadData(result, image);
}

ENTRY(cuModuleUnload, , 2000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE, (CUmodule module), (module))
{
    work_finish_context(this_thread.context);
    TRY(handle_check(HANDLE_MODULE, module));
    unload_if_of(module, module->context);
    return CUDA_SUCCESS;
}

static const struct sim_kernel *find_kernel(void *object, const char *name)
{
    char symbol[1024];

    snprintf(symbol, sizeof(symbol), SIM_KERNEL_PREFIX "%s", name);
    driver_unlock();
    const struct sim_kernel *kernel = dlsym(object, symbol);
    driver_lock();
    return kernel;
}

ENTRY(cuModuleGetFunction, , 2000, NEEDS_CONTEXT,
      (CUfunction * result, CUmodule module, const char *name), (result, module, name))
{
    REQUIRE(result && name);
    TRY(handle_check(HANDLE_MODULE, module));
    for (*result = module->functions; *result; *result = (*result)->next) {
        if (!strcmp((*result)->name, name))
            return CUDA_SUCCESS;
    }
    const struct sim_kernel *kernel = module->object ? find_kernel(module->object, name) : NULL;
    TRY(handle_check(HANDLE_MODULE, module));
    if (module->object && !kernel)
        return CUDA_ERROR_NOT_FOUND;
    *result = handle_add(HANDLE_FUNCTION, zeroed(sizeof(**result)));
    **result = (struct CUfunc_st){module, lasting_name(name), kernel, module->functions};
    module->functions = *result;
    return CUDA_SUCCESS;
}

ENTRY(cuModuleGetGlobal, _v2, 3020, NEEDS_CONTEXT,
      (CUdeviceptr * address, size_t *bytes, CUmodule module, const char *name),
      (address, bytes, module, name))
{
    REQUIRE(name && (address || bytes));
    TRY(handle_check(HANDLE_MODULE, module));
    for (const struct global *global = module->globals; global; global = global->next) {
        if (strcmp(global->name, name) != 0)
            continue;
        if (address)
            *address = global->allocation->address;
        return bytes ? GIVE(bytes, global->allocation->bytes) : CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

ENTRY(cuFuncGetAttribute, , 2020, NEEDS_CONTEXT,
      (int *value, CUfunction_attribute attribute, CUfunction function),
      (value, attribute, function))
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX);
    if (attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION || attribute == CU_FUNC_ATTRIBUTE_BINARY_VERSION)
        return GIVE(value, function->module->architecture);
    if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS)
        return GIVE(value, 32);
    return GIVE(value, attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? MAX_THREADS : 0);
}

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, , 6050, NEEDS_CONTEXT,
      (int *blocks, CUfunction function, int threads, size_t shared),
      (blocks, function, threads, shared))
{
    (void)shared;
    TRY(handle_check(HANDLE_FUNCTION, function));
    REQUIRE(threads > 0);
    return GIVE(blocks, threads < 64 ? 32 : 2 * MAX_THREADS / threads);
}

/* Gives the size of a kernel's parameters. With a buffer, it also fills `places`. */
static size_t lay_out(const struct sim_kernel *kernel, char *buffer)
{
    size_t at = 0;

    for (size_t i = 0; kernel && kernel->sizes[i]; i++) {
        at = round_up(at, kernel->alignments[i]);
        if (buffer)
            places[i] = buffer + at;
        at += kernel->sizes[i];
    }
    return at;
}

static CUresult run_kernel(struct work *work)
{
    static uint64_t kernels;
    struct launch *launch = (struct launch *)work;

    if (++kernels == settings.fault_at)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (!launch->kernel)
        return CUDA_SUCCESS;
    kernels_run++;
    lay_out(launch->kernel, launch->parameters);
    return launch->kernel->run(work->activity.shape, places) ? CUDA_SUCCESS
                                                             : CUDA_ERROR_LAUNCH_FAILED;
}

static bool shape_is_valid(const unsigned shape[6])
{
    static const unsigned most[6] = {INT32_MAX, 65535, 65535, MAX_THREADS, MAX_THREADS, 64};

    for (int i = 0; i < 6; i++) {
        if (!shape[i] || shape[i] > most[i])
            return false;
    }
    return shape[3] * shape[4] * shape[5] <= MAX_THREADS;
}

/* The buffer that `extra` names, if it holds that many bytes. */
static const void *packed_parameters(void **extra, size_t bytes)
{
    const void *buffer = NULL;
    size_t size = 0;

    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(size_t *)extra[1];
    }
    return size >= bytes ? buffer : NULL;
}

STREAM_ENTRY(cuLaunchKernel, , _ptsz, 4000, NEEDS_CONTEXT,
             (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
              unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
              CUstream stream, void **parameters, void **extra),
             (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream,
              parameters, extra))
{
    struct sim_activity activity = {SIM_KERNEL,
                                    .shape = {grid_x, grid_y, grid_z, block_x, block_y, block_z}};

    TRY(stream_use(&stream));
    if (handle_check(HANDLE_FUNCTION, function) || function->module->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    const struct sim_kernel *kernel = function->kernel;
    size_t bytes = lay_out(kernel, NULL);
    const void *packed = packed_parameters(extra, bytes);
    REQUIRE(shape_is_valid(activity.shape) && shared <= 163 << 10 && !(parameters && extra));
    REQUIRE(bytes <= MAX_PARAMETER_BYTES && (!bytes || parameters || packed));

    struct launch *launch = work_new(sizeof(*launch) + bytes, run_kernel);
    launch->kernel = kernel;
    launch->work.duration_ns = settings.kernel_ns;
    launch->work.observed = true;
    launch->work.activity = activity;
    launch->work.activity.name = function->name;
    lay_out(kernel, launch->parameters);
    if (packed)
        memcpy(launch->parameters, packed, bytes);
    for (size_t i = 0; kernel && parameters && kernel->sizes[i]; i++)
        memcpy(places[i], parameters[i], kernel->sizes[i]);
    charge(COST_LAUNCH);
    return work_submit(stream, &launch->work);
}
