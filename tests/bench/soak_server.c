/* A service in a steady state. For each number on its input it makes that many events, with blocks
 * of mixed sizes and lifetimes and some stream-ordered ones, and then prints a line. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SLOTS 512

static void *slots[SLOTS];

static void check(cudaError_t result)
{
    if (result) {
        fprintf(stderr, "soak_server: %s\n", cudaGetErrorName(result));
        exit(EXIT_FAILURE);
    }
}

/* Returns the least number of events that it made. */
static long serve(unsigned *seed)
{
    unsigned choice = (unsigned)rand_r(seed);
    /* Low slots turn over often, and high ones seldom. */
    void **slot = &slots[choice % (1U << (1 + rand_r(seed) % 9))], *scratch;
    size_t bytes = (size_t)512 << rand_r(seed) % 12;

    check(cudaFree(*slot));
    if (choice % 3)
        check(cudaMalloc(slot, bytes));
    else
        check(cudaMalloc(slot, 3 * bytes));
    if (choice % 251)
        return 2;
    check(cudaMallocAsync(&scratch, bytes, 0));
    check(cudaFreeAsync(scratch, 0));
    check(cudaStreamSynchronize(0));
    return 6;
}

int main(void)
{
    unsigned seed = 1;
    char line[32];

    check(cudaFree(NULL));
    for (long events = 0;; events = strtol(line, NULL, 10)) {
        while (events > 0)
            events -= serve(&seed);
        printf("%d\n", getpid());
        fflush(stdout);
        if (!fgets(line, sizeof(line), stdin))
            break;
    }
    for (int i = 0; i < SLOTS; i++)
        check(cudaFree(slots[i]));
    return EXIT_SUCCESS;
}
