/* Modules: an image in one context, with its functions and variables. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "sim/driver/code.h"

#define REGISTERS 32

static void release_globals(CUmodule module)
{
    size_t cursor = 0;

    for (struct allocation *global; (global = map_next(&module->globals, &cursor));)
        allocation_release(global);
    map_clear(&module->globals);
}

void module_unload(CUmodule module)
{
    size_t cursor = 0;

    for (CUfunction function; (function = map_next(&module->functions, &cursor));) {
        handle_remove(HANDLE_FUNCTION, function);
        free(function);
    }
    map_clear(&module->functions);
    release_globals(module);
    if (module->library)
        map_remove(&module->library->modules, module->context->id);
    capacity_return(module->context->device, settings.module);
    image_release(module->image);
    handle_remove(HANDLE_MODULE, module);
    free(module);
}

static void unload_if_of(void *object, void *context)
{
    CUmodule module = object;

    if (module->context == context)
        module_unload(module);
}

void modules_drop(CUcontext context)
{
    handle_each(HANDLE_MODULE, unload_if_of, context);
}

static CUresult make_globals(CUmodule module)
{
    for (const struct sim_variable *each = module->image->variables; each; each = each->next) {
        struct allocation *global;
        TRY(allocation_new(&global, FAMILY_STATIC, each->bytes ? each->bytes : 1, NULL));
        if (each->bytes <= MIB)
            memset((void *)global->address, 0, each->bytes);
        table_put(&module->globals, (uintptr_t)each, global);
    }
    return CUDA_SUCCESS;
}

CUresult module_new(CUmodule *result, struct image *image, CUcontext context)
{
    CUcontext current = this_thread.context;

    if (!pools_take_capacity(context->device, settings.module))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUmodule module = handle_add(HANDLE_MODULE, zeroed(sizeof(*module)));
    *module = (struct CUmod_st){context, image};
    image->references++;
    this_thread.context = context;
    CUresult failure = make_globals(module);
    this_thread.context = current;
    if (failure)
        module_unload(module);
    else
        *result = module;
    return failure;
}

ENTRY(cuModuleLoadData, , 2000, NEEDS_CONTEXT | ALLOCATES, (CUmodule * module, const void *bytes),
      (module, bytes))
{
    struct image *image;

    REQUIRE(module && bytes);
    TRY(image_load(&image, bytes));
    CUresult result = module_new(module, image, this_thread.context);
    image_release(image);
    return result;
}

ENTRY(cuModuleLoadDataEx, , 2010, NEEDS_CONTEXT | ALLOCATES,
      (CUmodule * module, const void *bytes, unsigned count, CUjit_option *options, void **values),
      (module, bytes, count, options, values))
{
    REQUIRE(!count || (options && values));
    return run_cuModuleLoadData(module, bytes);
}

ENTRY(cuModuleLoadFatBinary, , 2000, NEEDS_CONTEXT | ALLOCATES,
      (CUmodule * module, const void *bytes), (module, bytes))
{
    return run_cuModuleLoadData(module, bytes);
}

char *read_whole(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *bytes = size < 0 ? NULL : calloc(1, (size_t)size + 1);

    if (bytes && pread(file, bytes, (size_t)size, 0) == size)
        return bytes;
    free(bytes);
    return NULL;
}

char *read_path(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    char *bytes = file < 0 ? NULL : read_whole(file);

    if (file >= 0)
        close(file);
    return bytes;
}

ENTRY(cuModuleLoad, , 2000, NEEDS_CONTEXT | ALLOCATES, (CUmodule * module, const char *path),
      (module, path))
{
    REQUIRE(path);
    char *bytes = read_path(path);
    CUresult result = bytes ? run_cuModuleLoadData(module, bytes) : CUDA_ERROR_FILE_NOT_FOUND;
    free(bytes);
    return result;
}

ENTRY(cuModuleUnload, , 2000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE, (CUmodule module), (module))
{
    work_finish_context(this_thread.context);
    TRY(handle_check(HANDLE_MODULE, module));
    if (module->library)
        return CUDA_ERROR_NOT_PERMITTED;
    module_unload(module);
    return CUDA_SUCCESS;
}

ENTRY(cuModuleGetLoadingMode, , 11070, NEEDS_INIT | NO_LOCK, (CUmoduleLoadingMode * mode), (mode))
{
    return GIVE(mode, CU_MODULE_LAZY_LOADING);
}

CUfunction module_function(CUmodule module, struct kernel *kernel)
{
    CUfunction function = map_get(&module->functions, (uintptr_t)kernel);

    if (!function) {
        function = handle_add(HANDLE_FUNCTION, zeroed(sizeof(*function)));
        *function = (struct CUfunc_st){module, kernel};
        table_put(&module->functions, (uintptr_t)kernel, function);
    }
    return function;
}

ENTRY(cuModuleGetFunction, , 2000, NEEDS_CONTEXT,
      (CUfunction * function, CUmodule module, const char *name), (function, module, name))
{
    struct kernel *kernel;

    REQUIRE(function && name);
    TRY(handle_check(HANDLE_MODULE, module));
    TRY(image_find_kernel(module->image, name, &kernel));
    return GIVE(function, module_function(module, kernel));
}

CUresult module_global(CUmodule module, const char *name, CUdeviceptr *address, size_t *bytes)
{
    REQUIRE(name && (address || bytes));
    for (const struct sim_variable *each = module->image->variables; each; each = each->next) {
        const struct allocation *global = map_get(&module->globals, (uintptr_t)each);
        if (!global || strcmp(each->name, name) != 0)
            continue;
        if (address)
            *address = global->address;
        return bytes ? GIVE(bytes, global->bytes) : CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

ENTRY(cuModuleGetGlobal, _v2, 3020, NEEDS_CONTEXT | READS,
      (CUdeviceptr * address, size_t *bytes, CUmodule module, const char *name),
      (address, bytes, module, name))
{
    TRY(handle_check(HANDLE_MODULE, module));
    return module_global(module, name, address, bytes);
}

CUresult kernel_attribute(int *value, CUfunction_attribute attribute, const struct image *image)
{
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return GIVE(value, image->architecture);
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return GIVE(value, MAX_THREADS);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return GIVE(value, REGISTERS);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return GIVE(value, 48 << 10);
    default:
        REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX);
        return GIVE(value, 0);
    }
}

ENTRY(cuFuncGetAttribute, , 2020, NEEDS_CONTEXT | READS,
      (int *value, CUfunction_attribute attribute, CUfunction function),
      (value, attribute, function))
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
        function->dynamic_shared_bytes)
        return GIVE(value, function->dynamic_shared_bytes);
    return kernel_attribute(value, attribute, function->module->image);
}

ENTRY(cuFuncSetAttribute, , 9000, NEEDS_CONTEXT,
      (CUfunction function, CUfunction_attribute attribute, int value),
      (function, attribute, value))
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX && value >= -1);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        REQUIRE(value <= MAX_SHARED_BYTES);
        function->dynamic_shared_bytes = value;
    }
    return CUDA_SUCCESS;
}

ENTRY(cuFuncSetCacheConfig, , 3000, NEEDS_CONTEXT | READS,
      (CUfunction function, CUfunc_cache preference), (function, preference))
{
    REQUIRE(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
    return handle_check(HANDLE_FUNCTION, function);
}

ENTRY(cuFuncGetName, , 12030, NEEDS_INIT | READS, (const char **name, CUfunction function),
      (name, function))
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    return GIVE(name, function->kernel->name);
}

ENTRY(cuFuncGetModule, , 11000, NEEDS_INIT | READS, (CUmodule * module, CUfunction function),
      (module, function))
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    return GIVE(module, function->module);
}

CUresult kernel_parameter(struct image *image, const struct kernel *kernel, size_t index,
                          size_t *offset, size_t *size)
{
    if (!kernel->laid_out && !cuobjdump_read(image))
        MESSAGE_ONCE(
            "the simulated device needs cuobjdump to tell a kernel's parameters: put it on "
            "PATH, or run: pip install nvidia-cuda-cuobjdump");
    if (!kernel->laid_out)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(index < kernel->count);
    if (size)
        *size = kernel->parameters[index].size;
    return GIVE(offset, kernel->parameters[index].offset);
}

ENTRY(cuFuncGetParamInfo, , 12040, NEEDS_INIT,
      (CUfunction function, size_t index, size_t *offset, size_t *size),
      (function, index, offset, size))
{
    TRY(handle_check(HANDLE_FUNCTION, function));
    return kernel_parameter(function->module->image, function->kernel, index, offset, size);
}

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, , 6050, NEEDS_CONTEXT,
      (int *blocks, CUfunction function, int threads, size_t shared),
      (blocks, function, threads, shared))
{
    (void)shared;
    TRY(function_find(&function, this_thread.context));
    REQUIRE(threads > 0);
    return GIVE(blocks, threads < 64 ? 32 : 2 * MAX_THREADS / threads);
}
