/* A server that never exits: a large start-up, requests of varying size, and a slow leak. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <cuda_runtime_api.h>

#define IN_FLIGHT 8

/* Requests are due every 2 ms. After a delay the server catches up, so that it leaks at one rate on
 * a busy machine too. */
static void wait_for_request(struct timespec *due)
{
    due->tv_nsec += 2000000;
    due->tv_sec += due->tv_nsec / 1000000000;
    due->tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

int main(void)
{
    struct timespec due;
    void *requests[IN_FLIGHT] = {0}, *block;

    for (int layer = 0; layer < 32; layer++)
        if (cudaMalloc(&block, 64 << 20))
            return EXIT_FAILURE;
    puts("ready");
    fflush(stdout);
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (size_t count = 0;; count++) {
        void **request = &requests[count % IN_FLIGHT];

        if (cudaFree(*request) || cudaMalloc(request, (count * 7919 % 23 + 1) << 20))
            return EXIT_FAILURE;
        if (count % 4 == 0 && cudaMalloc(&block, 1024)) /* the slow leak */
            return EXIT_FAILURE;
        wait_for_request(&due);
    }
}
