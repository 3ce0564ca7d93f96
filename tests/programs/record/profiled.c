/* A program of the runtime API, beside CUPTI's other clients. The first argument names a case. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/record/check.h"

#define THREADS 8

static void fill_a_block(void)
{
    void *block;

    CHECK(cudaMalloc(&block, 4096) || cudaMemset(block, 1, 4096) || cudaDeviceSynchronize());
    CHECK(cudaFree(block));
}

static void profile_with(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    CHECK(!library && fputs(dlerror(), stderr));
    ((void (*)(void (*)(void)))dlsym(library, "profile"))(fill_a_block);
}

/* Each size names its allocation. The same addresses come again and again. */
static void *churn(void *first_size)
{
    for (size_t i = 0; i < 1000; i++) {
        void *block;

        CHECK(cudaMalloc(&block, (size_t)first_size + i) || cudaFree(block));
    }
    return NULL;
}

static void churn_on_threads(void)
{
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, (void *)(1 + i * 1000)));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Every family through the hooks, and between them one block past the hooks. */
static void each_family(void)
{
    void *(*plain_dlsym)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *block;
    struct cudaChannelFormatDesc bytes = {8, 0, 0, 0, cudaChannelFormatKindUnsigned};
    cudaArray_t array;
    CUdeviceptr unseen;

    CHECK(!plain_dlsym || cudaMalloc(&block, 1001) || cudaFree(block));
    CHECK(((__typeof__(cuMemAlloc) *)plain_dlsym(driver, "cuMemAlloc_v2"))(&unseen, 777));
    CHECK(((__typeof__(cuMemFree) *)plain_dlsym(driver, "cuMemFree_v2"))(unseen));
    CHECK(cudaMalloc(&block, 1002) || cudaFree(block));
    CHECK(cudaMallocHost(&block, 1003) || cudaFreeHost(block));
    CHECK(cudaMallocManaged(&block, 1004, cudaMemAttachGlobal) || cudaFree(block));
    CHECK(cudaMallocAsync(&block, 1005, 0) || cudaFreeAsync(block, 0));
    CHECK(cudaMallocArray(&array, &bytes, 1006, 1, 0) || cudaFreeArray(array));
}

static void print_blocked_signals(void)
{
    fill_a_block();
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command */
    CHECK(system(
        "cd /proc/$PPID/task && grep -h '^SigBlk' $PPID/status $(ls | grep -vx $PPID)/status"));
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    if (!strcmp(name, "profiler_later")) {
        fill_a_block();
        profile_with(argv[2]);
    } else if (!strcmp(name, "profiler_first")) {
        profile_with(argv[2]);
    } else if (!strcmp(name, "threads")) {
        churn_on_threads();
    } else if (!strcmp(name, "families")) {
        each_family();
    } else if (!strcmp(name, "signals")) {
        print_blocked_signals();
    } else {
        CHECK(strcmp(name, "probe") != 0);
        fill_a_block();
        CHECK(dlsym(RTLD_DEFAULT, "cuptiSubscribe") || !dlerror());
    }
    return 0;
}
