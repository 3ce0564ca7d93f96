/* What code from nvcc calls: the registration of kernels and variables, and launches. The toolkit's
 * crt/host_runtime.h declares these functions, but only for nvcc's own use. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "sim/runtime/runtime.h"

#define MAX_NESTED_LAUNCHES 16

struct program {
    struct sim_program image;
    CUlibrary library; /* once it is first used */
};

/* A kernel or a variable. */
struct symbol {
    struct program *program;
    struct sim_variable variable;
    CUkernel kernel; /* once it is first used */
};

struct configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map symbols; /* by their address in the host program */
static struct map hosts;   /* those addresses, by the functions that were given out */
static _Thread_local struct configuration configurations[MAX_NESTED_LAUNCHES];
static _Thread_local int configured;

#pragma GCC visibility push(default)
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **handle);
void __cudaUnregisterFatBinary(void **handle);
char __cudaInitModule(void **handle);
void __cudaRegisterFunction(void **handle, const char *host, char *device, const char *name, ...);
void __cudaRegisterVar(void **handle, char *host, char *device, const char *name, int external,
                       size_t bytes, ...);
void __cudaRegisterManagedVar(void **handle, void **host, char *device, const char *name,
                              int external, size_t bytes, ...);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host);
#pragma GCC visibility pop

/* Registration runs before main(), and has no way to report a failure. */
static void *needed(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void **__cudaRegisterFatBinary(void *wrapper)
{
    struct program *program = needed(calloc(1, sizeof(*program)));
    static struct map programs; /* they last as long as the process: late destructors use them */

    program->image = (struct sim_program){SIM_PROGRAM_MAGIC, wrapper};
    pthread_mutex_lock(&lock);
    needed(map_put(&programs, (uintptr_t)program, program) ? program : NULL);
    pthread_mutex_unlock(&lock);
    return (void **)program;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

void __cudaUnregisterFatBinary(void **handle)
{
    (void)handle;
}

char __cudaInitModule(void **handle)
{
    return (char)(handle != NULL);
}

static struct symbol *add_symbol(void **handle, const void *host, const char *name, size_t bytes)
{
    struct symbol *symbol = needed(malloc(sizeof(*symbol)));

    *symbol = (struct symbol){(struct program *)handle, {name, bytes}};
    pthread_mutex_lock(&lock);
    needed(map_put(&symbols, (uintptr_t)host, symbol) ? symbol : NULL);
    pthread_mutex_unlock(&lock);
    return symbol;
}

void __cudaRegisterFunction(void **handle, const char *host, char *device, const char *name, ...)
{
    (void)device;
    add_symbol(handle, host, name, 0);
}

void __cudaRegisterVar(void **handle, char *host, char *device, const char *name, int external,
                       size_t bytes, ...)
{
    struct symbol *symbol = add_symbol(handle, host, name, bytes);

    (void)device, (void)external;
    symbol->variable.next = symbol->program->image.variables;
    symbol->program->image.variables = &symbol->variable;
}

void __cudaRegisterManagedVar(void **handle, void **host, char *device, const char *name,
                              int external, size_t bytes, ...)
{
    (void)handle, (void)device, (void)name, (void)external;
    *host = needed(calloc(1, bytes));
}

/* Loads the symbol's library on first use. NULL for an address that nothing was registered at. */
static int locate_locked(struct symbol **symbol, const void *host)
{
    *symbol = map_get(&symbols, (uintptr_t)host);
    struct program *program = *symbol ? (*symbol)->program : NULL;
    if (!program || program->library)
        return cudaSuccess;
    return sim_driver.LibraryLoadData(&program->library, &program->image, NULL, NULL, 0, NULL, NULL,
                                      0);
}

int sim_runtime_symbol(CUdeviceptr *address, size_t *bytes, const void *host)
{
    struct symbol *symbol;

    pthread_mutex_lock(&lock);
    int result = locate_locked(&symbol, host);
    pthread_mutex_unlock(&lock);
    if (result || !symbol)
        return result ? result : cudaErrorInvalidSymbol;
    return sim_driver.LibraryGetGlobal(address, bytes, symbol->program->library,
                                       symbol->variable.name);
}

/* What is not a host stub may be a cudaKernel_t, which the driver will judge. */
static int find_kernel(CUkernel *kernel, const void *host)
{
    struct symbol *symbol;

    pthread_mutex_lock(&lock);
    int result = locate_locked(&symbol, host);
    if (!result && symbol && !symbol->kernel)
        result = sim_driver.LibraryGetKernel(&symbol->kernel, symbol->program->library,
                                             symbol->variable.name);
    *kernel = symbol ? symbol->kernel : (CUkernel)host;
    pthread_mutex_unlock(&lock);
    return result;
}

int sim_runtime_function(CUfunction *function, const void *host)
{
    CUkernel kernel;

    TRY(find_kernel(&kernel, host));
    int result = sim_driver.KernelGetFunction(function, kernel);
    if (result)
        return result == CUDA_ERROR_INVALID_HANDLE ? cudaErrorInvalidDeviceFunction : result;
    pthread_mutex_lock(&lock);
    needed(map_put(&hosts, (uintptr_t)*function, (void *)host) ? function : NULL);
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

static bool is_function_of(const struct symbol *symbol, CUfunction function)
{
    CUfunction own;

    return symbol->kernel && !sim_driver.KernelGetFunction(&own, symbol->kernel) && own == function;
}

/* A captured launch may have gone by its kernel's handle, and then all kernels are tried. */
const void *sim_runtime_host_of(CUfunction function)
{
    pthread_mutex_lock(&lock);
    const void *host = map_get(&hosts, (uintptr_t)function);
    for (size_t i = 0; !host && i < symbols.capacity; i++) {
        if (symbols.slots[i].value && is_function_of(symbols.slots[i].value, function))
            host = (void *)symbols.slots[i].key;
    }
    pthread_mutex_unlock(&lock);
    return host;
}

API(cudaGetKernel, bind, (cudaKernel_t * kernel, const void *host), (kernel, host))
{
    REQUIRE(kernel);
    return find_kernel(kernel, host);
}

API(cudaGetFuncBySymbol, bind, (cudaFunction_t * function, const void *host), (function, host))
{
    REQUIRE(function);
    return sim_runtime_function(function, host);
}

API(cudaGetSymbolAddress, bind, (void **pointer, const void *symbol), (pointer, symbol))
{
    return sim_runtime_symbol((CUdeviceptr *)pointer, NULL, symbol);
}

API(cudaGetSymbolSize, bind, (size_t * bytes, const void *symbol), (bytes, symbol))
{
    return sim_runtime_symbol(NULL, bytes, symbol);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    if (configured == MAX_NESTED_LAUNCHES)
        return sim_runtime_result(cudaErrorInvalidConfiguration);
    configurations[configured++] = (struct configuration){grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream)
{
    if (!configured)
        return sim_runtime_result(cudaErrorMissingConfiguration);
    const struct configuration *top = &configurations[--configured];
    *grid = top->grid;
    *block = top->block;
    *shared = top->shared;
    *(cudaStream_t *)stream = top->stream;
    return cudaSuccess;
}

/* The driver may not have started yet, so this handle is the address of the host stub. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host)
{
    *kernel = (cudaKernel_t)host;
    return cudaSuccess;
}

#define LAUNCH dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream
#define LAUNCH_VALUES grid, block, arguments, shared, stream
#define SHAPE grid.x, grid.y, grid.z, block.x, block.y, block.z, (unsigned)shared, stream

static int launched(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE ? cudaErrorInvalidConfiguration : (int)result;
}

STREAM_API(cudaLaunchKernel, _ptsz, (const void *host, LAUNCH), (host, LAUNCH_VALUES))
{
    CUfunction function;

    TRY(sim_runtime_function(&function, host));
    return launched(cu->LaunchKernel(function, SHAPE, arguments, NULL));
}

/* What nvcc 13 makes of <<<...>>>. It gives the driver a CUkernel in place of a CUfunction. */
STREAM_API(__cudaLaunchKernel, _ptsz, (cudaKernel_t host, LAUNCH), (host, LAUNCH_VALUES))
{
    CUkernel kernel;

    TRY(find_kernel(&kernel, host));
    return launched(cu->LaunchKernel((CUfunction)kernel, SHAPE, arguments, NULL));
}

STREAM_API(cudaLaunchCooperativeKernel, _ptsz, (const void *host, LAUNCH), (host, LAUNCH_VALUES))
{
    CUfunction function;

    TRY(sim_runtime_function(&function, host));
    return launched(cu->LaunchCooperativeKernel(function, SHAPE, arguments));
}

STREAM_API(cudaLaunchKernelExC, _ptsz,
           (const cudaLaunchConfig_t *how, const void *host, void **arguments),
           (how, host, arguments))
{
    CUfunction function;

    REQUIRE(how);
    TRY(sim_runtime_function(&function, host));
    dim3 grid = how->gridDim, block = how->blockDim;
    size_t shared = how->dynamicSmemBytes;
    cudaStream_t stream = how->stream;
    CUlaunchConfig same = {SHAPE, (CUlaunchAttribute *)how->attrs, how->numAttrs};
    return launched(cu->LaunchKernelEx(&same, function, arguments, NULL));
}

API(cudaFuncGetParamInfo, bind, (const void *host, size_t index, size_t *offset, size_t *size),
    (host, index, offset, size))
{
    CUfunction function;

    TRY(cu->FuncGetParamInfo ? sim_runtime_function(&function, host)
                             : cudaErrorCallRequiresNewerDriver);
    return cu->FuncGetParamInfo(function, index, offset, size);
}

API(cudaFuncSetCacheConfig, bind, (const void *host, enum cudaFuncCache preference),
    (host, preference))
{
    CUfunction function;

    TRY(sim_runtime_function(&function, host));
    return cu->FuncSetCacheConfig(function, (CUfunc_cache)preference);
}

API(cudaFuncGetAttributes, bind, (struct cudaFuncAttributes * result, const void *host),
    (result, host))
{
    CUfunction function;

    REQUIRE(result);
    TRY(sim_runtime_function(&function, host));
    memset(result, 0, sizeof(*result));
    TRY(cu->FuncGetAttribute(&result->maxDynamicSharedSizeBytes,
                             CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
    TRY(cu->FuncGetAttribute(&result->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    TRY(cu->FuncGetAttribute(&result->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function));
    TRY(cu->FuncGetAttribute(&result->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function));
    return cu->FuncGetAttribute(&result->maxThreadsPerBlock,
                                CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
}

API(cudaFuncSetAttribute, bind, (const void *host, enum cudaFuncAttribute attribute, int value),
    (host, attribute, value))
{
    CUfunction function;

    TRY(sim_runtime_function(&function, host));
    return cu->FuncSetAttribute(function, (CUfunction_attribute)attribute, value);
}

API(cudaOccupancyMaxActiveBlocksPerMultiprocessor, bind,
    (int *blocks, const void *host, int threads, size_t shared), (blocks, host, threads, shared))
{
    CUfunction function;

    TRY(sim_runtime_function(&function, host));
    return cu->OccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}

API(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, bind,
    (int *blocks, const void *host, int threads, size_t shared, unsigned flags),
    (blocks, host, threads, shared, flags))
{
    REQUIRE(flags <= cudaOccupancyDisableCachingOverride);
    return run_cudaOccupancyMaxActiveBlocksPerMultiprocessor(cu, blocks, host, threads, shared);
}

FORWARD(cudaLibraryLoadData,
        (cudaLibrary_t * library, const void *code, enum cudaJitOption *jit_options,
         void **jit_values, unsigned jit_count, enum cudaLibraryOption *options, void **values,
         unsigned count),
        (library, code, jit_options, jit_values, jit_count, options, values, count),
        LibraryLoadData(library, code, (CUjit_option *)jit_options, jit_values, jit_count,
                        (CUlibraryOption *)options, values, count))
FORWARD(cudaLibraryUnload, (cudaLibrary_t library), (library), LibraryUnload(library))
FORWARD(cudaLibraryGetKernel, (cudaKernel_t * kernel, cudaLibrary_t library, const char *name),
        (kernel, library, name), LibraryGetKernel(kernel, library, name))
FORWARD(cudaKernelSetAttributeForDevice,
        (cudaKernel_t kernel, enum cudaFuncAttribute attribute, int value, int device),
        (kernel, attribute, value, device),
        KernelSetAttribute((CUfunction_attribute)attribute, value, kernel, device))
