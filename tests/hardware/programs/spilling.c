/* Run it with --memory-limit 256M --spill 128M. It needs half as much again as that limit. */
#include <time.h>

#include "tests/programs/behaviour/cases.h"

#define PIECE (128 * MIB)
#define PASSES 4

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Gigabytes a second, after a first pass that brings the pages in. */
static double copy_speed(char *to, const char *from)
{
    double start = 0;

    for (int pass = 0; pass <= PASSES; pass++) {
        OK(cudaMemcpyAsync(to, from, PIECE, cudaMemcpyDeviceToDevice, 0));
        OK(cudaDeviceSynchronize());
        start = pass ? start : seconds();
    }
    return PASSES * (double)PIECE / (seconds() - start) / 1e9;
}

static void slowdown(void)
{
    struct cudaDeviceProp properties;
    char *first = allocate(PIECE), *second = allocate(PIECE), *spilled = allocate(PIECE);

    OK(cudaGetDeviceProperties(&properties, 0));
    EXPECT(properties.totalGlobalMem == 2 * PIECE);
    OK(cudaMemset(first, 0x5a, PIECE));
    double on_device = copy_speed(second, first), writing = copy_speed(spilled, first);
    OK(cudaMemset(second, 0, PIECE));
    double reading = copy_speed(second, spilled);
    EXPECT(device_holds(second, 0x5a, PIECE));
    printf("%.0f GB/s on the device; %.1f times slower to read, %.1f to write\n", on_device,
           on_device / reading, on_device / writing);
}

MAIN(CASE(slowdown, ""))
