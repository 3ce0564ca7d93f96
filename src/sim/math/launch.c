/* The stand-in libraries' way to the driver. */
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "sim/math/math.h"

#define FUNCTIONS(X)                \
    X(Init, 2000)                   \
    X(CtxGetCurrent, 4000)          \
    X(CtxSetCurrent, 4000)          \
    X(CtxGetId, 12000)              \
    X(DevicePrimaryCtxRetain, 7000) \
    X(MemAlloc, 3020)               \
    X(MemFree, 3020)                \
    X(Memcpy2D, 3020)               \
    X(Memcpy2DAsync, 3020)          \
    X(ModuleLoadData, 2000)         \
    X(ModuleGetFunction, 2000)      \
    X(LaunchKernel, 4000)

static struct {
#define X(name, version) PFN_cu##name##_v##version name;
    FUNCTIONS(X)
#undef X
} cu;

static CUresult load_result;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map kernels; /* by context and name; under the lock */

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    PFN_cuGetProcAddress_v12000 get = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;

#define X(name, version)                                                          \
    if (!get || get("cu" #name, (void **)&cu.name, version, 0, NULL) || !cu.name) \
        load_result = CUDA_ERROR_NOT_FOUND;
    FUNCTIONS(X)
#undef X
    if (!load_result)
        load_result = cu.Init(0);
}

static CUresult bind_context(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUcontext context = NULL;

    pthread_once(&once, load);
    CUresult result = load_result ? load_result : cu.CtxGetCurrent(&context);
    if (result || context)
        return result;
    result = cu.DevicePrimaryCtxRetain(&context, 0);
    return result ? result : cu.CtxSetCurrent(context);
}

CUresult math_create(struct math_handle **handle, size_t workspace_bytes)
{
    CUresult result = bind_context();

    if (result)
        return result;
    *handle = calloc(1, sizeof(**handle));
    if (!*handle)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (workspace_bytes && (result = cu.MemAlloc(&(*handle)->workspace, workspace_bytes))) {
        free(*handle);
        *handle = NULL;
    }
    return result;
}

void math_destroy(struct math_handle *handle)
{
    if (handle && handle->workspace && !bind_context())
        cu.MemFree(handle->workspace);
    free(handle);
}

CUresult math_copy_rows(const CUDA_MEMCPY2D *copy, CUstream stream, bool synchronous)
{
    CUresult result = bind_context();

    return result ? result : synchronous ? cu.Memcpy2D(copy) : cu.Memcpy2DAsync(copy, stream);
}

static CUresult load_kernel(CUfunction *kernel, const char *name, uint64_t key)
{
    char ptx[256];
    CUmodule module;

    snprintf(ptx, sizeof(ptx), ".version 7.0\n.entry %s(.param .align 8 .b8 words[%zu]) { ret; }",
             name, MATH_MAX_WORDS * sizeof(uintptr_t));
    CUresult result = cu.ModuleLoadData(&module, ptx);
    if (!result)
        result = cu.ModuleGetFunction(kernel, module, name);
    return result || map_put(&kernels, key, *kernel) ? result : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult find_kernel(CUfunction *kernel, const char *name)
{
    unsigned long long context;
    CUresult result = bind_context();

    if (result || (result = cu.CtxGetId(NULL, &context)))
        return result;
    /* The names all lie in this library, so the low half of an address tells them apart. */
    uint64_t key = context << 32 | (uint32_t)(uintptr_t)name;
    pthread_mutex_lock(&lock);
    *kernel = map_get(&kernels, key);
    if (!*kernel)
        result = load_kernel(kernel, name, key);
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult math_launch(const char *name, CUstream stream, const uintptr_t *words, int count)
{
    CUfunction kernel;
    CUresult result = find_kernel(&kernel, name);

    for (int at = 0; !result && (!at || at < count); at += MATH_MAX_WORDS) {
        uintptr_t part[MATH_MAX_WORDS] = {0};
        void *arguments[] = {part};
        for (int i = 0; i < MATH_MAX_WORDS && at + i < count; i++)
            part[i] = words[at + i];
        result = cu.LaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
    }
    return result;
}

CUresult math_launch_list(const char *name, CUstream stream, va_list words, int count)
{
    uintptr_t copies[MATH_MAX_WORDS];

    for (int i = 0; i < count; i++)
        copies[i] = va_arg(words, uintptr_t);
    return math_launch(name, stream, copies, count);
}
