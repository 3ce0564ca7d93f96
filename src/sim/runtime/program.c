/* What code from nvcc calls: the registration of kernels and variables, and launches. The toolkit's
 * crt/host_runtime.h declares these functions, but only for nvcc's own use. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "sim/runtime/runtime.h"

#define MAX_NESTED_LAUNCHES 16
#define DEFAULT_ARCHITECTURE 75

struct program {
    struct sim_program image;
    struct map modules; /* by the id of their context */
};

/* A kernel or a variable. */
struct symbol {
    struct program *program;
    struct sim_variable variable;
};

struct configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map symbols; /* by their address in the host program */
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

/* CUB refuses to launch unless a kernel reports an architecture that the program was built for.
 * That of a fat binary's first image is at a fixed place after the header. */
static int architecture_of(const void *wrapper)
{
    const unsigned char *binary;
    uint16_t header_bytes;
    uint32_t architecture;

    memcpy(&binary, (const char *)wrapper + 8, sizeof(binary));
    if (memcmp(binary, "\x50\xed\x55\xba", 4) != 0)
        return DEFAULT_ARCHITECTURE;
    memcpy(&header_bytes, binary + 6, sizeof(header_bytes));
    memcpy(&architecture, binary + header_bytes + 28, sizeof(architecture));
    return (int)architecture;
}

void **__cudaRegisterFatBinary(void *wrapper)
{
    struct program *program = needed(calloc(1, sizeof(*program)));
    static struct map programs; /* they last as long as the process: late destructors use them */

    program->image = (struct sim_program){SIM_PROGRAM_MAGIC, architecture_of(wrapper)};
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

static int load_locked(CUmodule *module, struct program *program, uint64_t context)
{
    *module = map_get(&program->modules, context);
    if (*module)
        return cudaSuccess;
    TRY(sim_driver.ModuleLoadData(module, &program->image));
    return map_put(&program->modules, context, *module) ? cudaSuccess : cudaErrorMemoryAllocation;
}

/* Loads the symbol's module into the current context on first use. */
static int locate(CUmodule *module, const char **name, const void *host, int if_unknown)
{
    unsigned long long context;

    TRY(sim_driver.CtxGetId(NULL, &context));
    pthread_mutex_lock(&lock);
    struct symbol *symbol = map_get(&symbols, (uintptr_t)host);
    int result = symbol ? load_locked(module, symbol->program, context) : if_unknown;
    *name = symbol ? symbol->variable.name : NULL;
    pthread_mutex_unlock(&lock);
    return result;
}

int sim_runtime_symbol(CUdeviceptr *address, size_t *bytes, const void *symbol)
{
    CUmodule module = NULL;
    const char *name;

    TRY(locate(&module, &name, symbol, cudaErrorInvalidSymbol));
    return sim_driver.ModuleGetGlobal(address, bytes, module, name);
}

static int find_function(CUfunction *function, const void *host)
{
    CUmodule module = NULL;
    const char *name;

    TRY(locate(&module, &name, host, cudaErrorInvalidDeviceFunction));
    return sim_driver.ModuleGetFunction(function, module, name);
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

/* A kernel's handle is the address of its host stub. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host)
{
    *kernel = (cudaKernel_t)host;
    return cudaSuccess;
}

STREAM_API(cudaLaunchKernel, _ptsz,
           (const void *host, dim3 grid, dim3 block, void **arguments, size_t shared,
            cudaStream_t stream),
           (host, grid, block, arguments, shared, stream))
{
    CUfunction function;

    TRY(find_function(&function, host));
    int result = cu->LaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                  (unsigned)shared, stream, arguments, NULL);
    return result == CUDA_ERROR_INVALID_VALUE ? cudaErrorInvalidConfiguration : result;
}

STREAM_API(__cudaLaunchKernel, _ptsz,
           (cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
            cudaStream_t stream),
           (kernel, grid, block, arguments, shared, stream))
{
    return run_cudaLaunchKernel(cu, kernel, grid, block, arguments, shared, stream);
}

STREAM_API(cudaLaunchKernelExC, _ptsz,
           (const cudaLaunchConfig_t *launch, const void *host, void **arguments),
           (launch, host, arguments))
{
    REQUIRE(launch);
    return run_cudaLaunchKernel(cu, host, launch->gridDim, launch->blockDim, arguments,
                                launch->dynamicSmemBytes, launch->stream);
}

API(cudaFuncGetAttributes, bind, (struct cudaFuncAttributes * result, const void *host),
    (result, host))
{
    CUfunction function;

    REQUIRE(result);
    TRY(find_function(&function, host));
    memset(result, 0, sizeof(*result));
    TRY(cu->FuncGetAttribute(&result->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    TRY(cu->FuncGetAttribute(&result->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function));
    TRY(cu->FuncGetAttribute(&result->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function));
    return cu->FuncGetAttribute(&result->maxThreadsPerBlock,
                                CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
}

/* The kernel will not run, so its tuning has no effect. */
API(cudaFuncSetAttribute, bind, (const void *host, enum cudaFuncAttribute attribute, int value),
    (host, attribute, value))
{
    CUfunction function;

    REQUIRE(attribute < cudaFuncAttributeMax && value >= -1);
    return find_function(&function, host);
}

API(cudaOccupancyMaxActiveBlocksPerMultiprocessor, bind,
    (int *blocks, const void *host, int threads, size_t shared), (blocks, host, threads, shared))
{
    CUfunction function;

    TRY(find_function(&function, host));
    return cu->OccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}

API(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, bind,
    (int *blocks, const void *host, int threads, size_t shared, unsigned flags),
    (blocks, host, threads, shared, flags))
{
    REQUIRE(flags <= cudaOccupancyDisableCachingOverride);
    return run_cudaOccupancyMaxActiveBlocksPerMultiprocessor(cu, blocks, host, threads, shared);
}
