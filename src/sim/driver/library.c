/* Libraries: images that belong to no context. Each gets a module in a context when one of its
 * kernels or variables is first used there. */
#include <stdlib.h>

#include "sim/driver/code.h"

#define LOAD_OPTIONS                                                                            \
    CUjit_option *jit_options, void **jit_values, unsigned jit_count, CUlibraryOption *options, \
        void **values, unsigned count

ENTRY(cuLibraryLoadData, , 12000, NEEDS_INIT | ALLOCATES,
      (CUlibrary * library, const void *bytes, LOAD_OPTIONS),
      (library, bytes, jit_options, jit_values, jit_count, options, values, count))
{
    struct image *image;

    REQUIRE(library && bytes && (!jit_count || (jit_options && jit_values)) &&
            (!count || (options && values)));
    TRY(image_load(&image, bytes));
    *library = handle_add(HANDLE_LIBRARY, zeroed(sizeof(**library)));
    (*library)->image = image;
    return CUDA_SUCCESS;
}

ENTRY(cuLibraryLoadFromFile, , 12000, NEEDS_INIT | ALLOCATES,
      (CUlibrary * library, const char *path, LOAD_OPTIONS),
      (library, path, jit_options, jit_values, jit_count, options, values, count))
{
    char *bytes = path ? read_path(path) : NULL;
    CUresult result = run_cuLibraryLoadData(library, bytes, jit_options, jit_values, jit_count,
                                            options, values, count);

    free(bytes);
    return result;
}

ENTRY(cuLibraryUnload, , 12000, NEEDS_INIT | UNSAFE_IN_CAPTURE, (CUlibrary library), (library))
{
    context_finish_all();
    TRY(handle_check(HANDLE_LIBRARY, library));
    while (library->modules.count)
        module_unload(map_next(&library->modules, &(size_t){0}));
    size_t cursor = 0;
    for (CUkernel kernel; (kernel = map_next(&library->kernels, &cursor));) {
        handle_remove(HANDLE_KERNEL, kernel);
        free(kernel);
    }
    map_clear(&library->modules);
    map_clear(&library->kernels);
    image_release(library->image);
    handle_remove(HANDLE_LIBRARY, library);
    free(library);
    return CUDA_SUCCESS;
}

static CUresult module_in(CUmodule *module, CUlibrary library, CUcontext context)
{
    *module = map_get(&library->modules, context->id);
    if (*module)
        return CUDA_SUCCESS;
    TRY(module_new(module, library->image, context));
    (*module)->library = library;
    table_put(&library->modules, context->id, *module);
    return CUDA_SUCCESS;
}

ENTRY(cuLibraryGetModule, , 12000, NEEDS_CONTEXT | ALLOCATES,
      (CUmodule * module, CUlibrary library), (module, library))
{
    REQUIRE(module);
    TRY(handle_check(HANDLE_LIBRARY, library));
    return module_in(module, library, this_thread.context);
}

ENTRY(cuLibraryGetGlobal, , 12000, NEEDS_CONTEXT,
      (CUdeviceptr * address, size_t *bytes, CUlibrary library, const char *name),
      (address, bytes, library, name))
{
    CUmodule module;

    TRY(run_cuLibraryGetModule(&module, library));
    return module_global(module, name, address, bytes);
}

ENTRY(cuLibraryGetKernel, , 12000, NEEDS_INIT,
      (CUkernel * result, CUlibrary library, const char *name), (result, library, name))
{
    struct kernel *kernel;

    REQUIRE(result && name);
    TRY(handle_check(HANDLE_LIBRARY, library));
    TRY(image_find_kernel(library->image, name, &kernel));
    *result = map_get(&library->kernels, (uintptr_t)kernel);
    if (!*result) {
        *result = handle_add(HANDLE_KERNEL, zeroed(sizeof(**result)));
        **result = (struct CUkern_st){library, kernel};
        table_put(&library->kernels, (uintptr_t)kernel, *result);
    }
    return CUDA_SUCCESS;
}

CUresult function_find(CUfunction *function, CUcontext context)
{
    CUkernel kernel = (CUkernel)*function;
    CUmodule module;

    TRY(context_check(context));
    if (!handle_check(HANDLE_FUNCTION, *function))
        return (*function)->module->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    TRY(handle_check(HANDLE_KERNEL, kernel));
    TRY(module_in(&module, kernel->library, context));
    *function = module_function(module, kernel->kernel);
    return CUDA_SUCCESS;
}

ENTRY(cuKernelGetFunction, , 12000, NEEDS_CONTEXT, (CUfunction * function, CUkernel kernel),
      (function, kernel))
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    TRY(GIVE(function, (CUfunction)kernel));
    return function_find(function, this_thread.context);
}

ENTRY(cuKernelGetLibrary, , 12050, NEEDS_INIT | READS, (CUlibrary * library, CUkernel kernel),
      (library, kernel))
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    return GIVE(library, kernel->library);
}

ENTRY(cuKernelGetName, , 12030, NEEDS_INIT | READS, (const char **name, CUkernel kernel),
      (name, kernel))
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    return GIVE(name, kernel->kernel->name);
}

ENTRY(cuKernelGetParamInfo, , 12040, NEEDS_INIT,
      (CUkernel kernel, size_t index, size_t *offset, size_t *size), (kernel, index, offset, size))
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    return kernel_parameter(kernel->library->image, kernel->kernel, index, offset, size);
}

ENTRY(cuKernelGetAttribute, , 12000, NEEDS_INIT | READS,
      (int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device),
      (value, attribute, kernel, device))
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    TRY(device_check(device));
    return kernel_attribute(value, attribute, kernel->library->image);
}

/* The kernel will not run, so its tuning has no effect. */
ENTRY(cuKernelSetAttribute, , 12000, NEEDS_INIT | READS,
      (CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device),
      (attribute, value, kernel, device))
{
    TRY(handle_check(HANDLE_KERNEL, kernel));
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX && value >= -1);
    return device_check(device);
}
