/* The first CUDA call, which loads the driver, comes from the smallest stack that a thread can
 * have. The program must not be linked with libcuda. */
#include <cuda_runtime_api.h>
#include <pthread.h>

#include "tests/programs/record/check.h"

static void *work(void *block)
{
    CHECK(cudaMalloc(&block, 1 << 20) || cudaFree(block));
    return NULL;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    CHECK(pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, 16 << 10));
    CHECK(pthread_create(&thread, &attributes, work, NULL) || pthread_join(thread, NULL));
    return 0;
}
