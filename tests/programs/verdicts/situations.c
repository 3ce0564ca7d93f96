/* situations NAME: small programs about which it is easy to say something untrue. */
#include <cuda_runtime_api.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

static void check(cudaError_t error)
{
    if (error)
        exit(EXIT_FAILURE);
}

static void dies_for_memory(void)
{
    void *table, *work;

    check(cudaMalloc(&table, 3 * GIB)); // held at the failure
    check(cudaMalloc(&work, 7 * GIB));  // refused
    check(cudaFree(work));
    check(cudaFree(table));
}

static void halves_its_batch(void)
{
    size_t bytes = 24 * GIB;
    void *batch;

    while (cudaMalloc(&batch, bytes))
        bytes /= 2;
    check(cudaFree(batch));
}

static void crashes(void)
{
    void *state;

    check(cudaMalloc(&state, GIB));
    abort();
}

static void cleans_up_and_fails(void)
{
    void *state;

    check(cudaMalloc(&state, GIB));
    check(cudaFree(state));
    exit(EXIT_FAILURE);
}

static void leaks_managed_memory(void)
{
    void *tile, *staging;

    for (int i = 0; i < 6; i++)
        check(cudaMallocManaged(&tile, 2 * GIB, cudaMemAttachGlobal)); // managed
    check(cudaMallocHost(&staging, 8 * MIB));
    check(cudaFreeHost(staging));
}

static void uses_stream_ordered_temporaries(void)
{
    uint64_t keep = UINT64_MAX;
    cudaStream_t stream;
    cudaMemPool_t pool;
    void *scratch;

    check(cudaStreamCreate(&stream));
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    for (int i = 0; i < 3000; i++) {
        check(cudaMallocAsync(&scratch, MIB, stream));
        check(cudaFreeAsync(scratch, stream));
    }
    check(cudaStreamSynchronize(stream));
}

static void *storage_for(size_t bytes)
{
    void *storage;

    check(cudaMalloc(&storage, bytes)); // the helper
    return storage;
}

static void shares_a_helper(void)
{
    void *mesh = storage_for(3 * GIB);   // first caller
    void *fields = storage_for(GIB);     // second caller
    void *halo = storage_for(128 * MIB); // third caller

    check(cudaFree(halo));
    check(cudaFree(fields));
    check(cudaFree(mesh));
}

static void uses_three_devices(void)
{
    void *part;

    check(cudaSetDevice(0));
    check(cudaMalloc(&part, 2 * GIB)); // on device 0
    check(cudaSetDevice(1));
    check(cudaMalloc(&part, 5 * GIB)); // on device 1
    check(cudaFree(part));
    check(cudaSetDevice(2));
    check(cudaMalloc(&part, GIB)); // on device 2
}

int main(int argc, char **argv)
{
#define SITUATION(function) \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } situations[] = {
        SITUATION(dies_for_memory),
        SITUATION(halves_its_batch),
        SITUATION(crashes),
        SITUATION(cleans_up_and_fails),
        SITUATION(leaks_managed_memory),
        SITUATION(uses_stream_ordered_temporaries),
        SITUATION(shares_a_helper),
        SITUATION(uses_three_devices),
    };

    for (size_t i = 0; argc == 2 && i < sizeof(situations) / sizeof(*situations); i++) {
        if (strcmp(argv[1], situations[i].name) == 0) {
            situations[i].run();
            return EXIT_SUCCESS;
        }
    }
    fputs("no such situation\n", stderr);
    return 2;
}
