/* The ways in which a program, or a library in it, comes to allocate. The claims run these under
 * gpuheap and count what it saw. */
#include <dlfcn.h>

#include "tests/programs/behaviour/driver.h"

/* Ten blocks of each family. */
static void families(void)
{
    struct cudaChannelFormatDesc bytes = {8, 0, 0, 0, cudaChannelFormatKindUnsigned};
    cudaArray_t array;
    void *block;

    for (int i = 0; i < 10; i++) {
        check_usable(block = allocate(BLOCK), BLOCK);
        OK(cudaFree(block));
        OK(cudaMallocHost(&block, BLOCK));
        OK(cudaFreeHost(block));
        OK(cudaMallocManaged(&block, BLOCK, cudaMemAttachGlobal));
        OK(cudaFree(block));
        OK(cudaMallocPitch(&block, &(size_t){0}, 1000, 1000));
        OK(cudaFree(block));
        OK(cudaMallocAsync(&block, BLOCK, 0));
        OK(cudaFreeAsync(block, 0));
        OK(cudaMallocArray(&array, &bytes, 1024, 1024, 0));
        OK(cudaFreeArray(array));
        OK(cuMemUnmap((CUdeviceptr)map_virtual(BLOCK), BLOCK));
    }
    OK(cudaDeviceSynchronize());
}

/* Blocks of many sizes, each of which must keep what was written to it while others come and go. */
static void mixed_sizes(void)
{
    struct {
        char *block;
        size_t bytes;
    } live[16] = {0};
    unsigned seed = 1;

    for (int i = 0; i < 400; i++) {
        int slot = rand_r(&seed) % 16;

        EXPECT(!live[slot].block || device_holds(live[slot].block, slot, live[slot].bytes));
        OK(cudaFree(live[slot].block));
        live[slot].bytes = (size_t)1000 << rand_r(&seed) % 12;
        live[slot].block = allocate(live[slot].bytes);
        OK(cudaMemset(live[slot].block, slot, live[slot].bytes));
    }
    for (int slot = 0; slot < 16; slot++)
        OK(cudaFree(live[slot].block));
}

static void driver_entry_point(void)
{
    __typeof__(cuMemAlloc) *alloc;
    CUdeviceptr block;

    OK(cudaFree(NULL));
    OK(cudaGetDriverEntryPointByVersion("cuMemAlloc", (void **)&alloc, 12000, 0, NULL));
    OK(alloc(&block, BLOCK));
    OK(cuMemFree(block));
}

/* NVIDIA's libraries need NVIDIA's driver. */
static void *open_library(const char *name)
{
    struct cudaDeviceProp properties;

    OK(cudaGetDeviceProperties(&properties, 0));
    skip_unless(strncmp(properties.name, "Simulated", strlen("Simulated")) != 0, "a real GPU");
    void *library = dlopen(name, RTLD_NOW);
    skip_unless(library, name);
    return library;
}

static void inside_cublas(void)
{
    void *library = open_library("libcublas.so"), *handle = NULL;
    int (*create)(void **) = dlsym(library, "cublasCreate_v2");
    int (*destroy)(void *) = dlsym(library, "cublasDestroy_v2");

    EXPECT(create && destroy && !create(&handle) && !destroy(handle));
}

static void inside_cufft(void)
{
    const int complex_to_complex = 0x29, prime = 1000003; /* which needs a work area */
    void *library = open_library("libcufft.so");
    int (*plan)(int *, int, int, int) = dlsym(library, "cufftPlan1d");
    int (*destroy)(int) = dlsym(library, "cufftDestroy");
    int handle = 0;

    EXPECT(plan && destroy && !plan(&handle, prime, complex_to_complex, 1) && !destroy(handle));
}

MAIN(CASE(families, ""), CASE(mixed_sizes, ""), CASE(driver_entry_point, ""),
     CASE(inside_cublas, ""), CASE(inside_cufft, ""))
