/* The median times of the calls that gpuheap saves, and of those that it adds. */
#include "base/clock.h"
#include "tests/hardware/driver/probe.h"

#define SAMPLES 31
#define CALLS_A_SAMPLE 200

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static double median(double samples[SAMPLES])
{
    qsort(samples, SAMPLES, sizeof(*samples), by_value);
    return samples[SAMPLES / 2];
}

/* Microseconds since the last call. */
static double lap(void)
{
    static uint64_t last;
    uint64_t before = last;

    last = clock_ns(CLOCK_MONOTONIC);
    return (double)(last - before) / 1000;
}

static void cost_by_size(void)
{
    double allocating[SAMPLES], freeing[SAMPLES];
    CUdeviceptr block;

    for (const size_t *size = sizes; *size; size++) {
        size_t bytes = *size;
        if (!fits(bytes))
            continue;
        for (int i = 0; i < SAMPLES; i++) {
            lap();
            OK(cuMemAlloc(&block, bytes));
            allocating[i] = lap();
            OK(cuMemFree(block));
            freeing[i] = lap();
        }
        printf("cuMemAlloc / cuMemFree, %s\t%.1f / %.1f us\n", size_name(bytes), median(allocating),
               median(freeing));
    }
}

static void pinned_cost_by_size(void)
{
    double allocating[SAMPLES], freeing[SAMPLES];
    void *block;

    start();
    for (const size_t *size = sizes; *size && *size <= 64 * MIB; size++) {
        for (int i = 0; i < SAMPLES; i++) {
            lap();
            OK(cuMemHostAlloc(&block, *size, 0));
            allocating[i] = lap();
            OK(cuMemFreeHost(block));
            freeing[i] = lap();
        }
        printf("cuMemHostAlloc / cuMemFreeHost, %s\t%.1f / %.1f us\n", size_name(*size),
               median(allocating), median(freeing));
    }
}

static void cost_of_asking(void)
{
    double memory[SAMPLES], identity[SAMPLES];
    CUcontext context = start();
    unsigned long long id;
    size_t bytes, total;

    for (int i = 0; i < SAMPLES; i++) {
        lap();
        OK(cuMemGetInfo(&bytes, &total));
        memory[i] = lap();
        for (int call = 0; call < CALLS_A_SAMPLE; call++)
            OK(cuCtxGetId(context, &id));
        identity[i] = lap() / CALLS_A_SAMPLE;
    }
    printf("cuMemGetInfo\t%.1f us\ncuCtxGetId\t%.3f us\n", median(memory), median(identity));
}

static void cost_of_waiting(void)
{
    __typeof__(cuCtxRecordEvent) *record = NULL;
    double waiting[SAMPLES], recording[SAMPLES];
    CUcontext context = start();
    char *block = allocate(1);
    CUevent event;

    cuGetProcAddress("cuCtxRecordEvent", (void **)&record, 12050, 0, NULL);
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int streams = 1; streams <= 100; streams++) {
        OK(cudaMemsetAsync(block, 0, 1, new_stream(cudaStreamNonBlocking)));
        if (streams != 1 && streams != 100)
            continue;
        for (int i = 0; i < SAMPLES; i++) {
            OK(cuCtxSynchronize());
            lap();
            for (int call = 0; call < CALLS_A_SAMPLE; call++)
                OK(cuCtxSynchronize());
            waiting[i] = lap() / CALLS_A_SAMPLE;
            for (int call = 0; record && call < CALLS_A_SAMPLE; call++)
                OK(record(context, event));
            recording[i] = lap() / CALLS_A_SAMPLE;
        }
        printf("idle cuCtxSynchronize, streams: %d\t%.2f us\n", streams, median(waiting));
        if (record)
            printf("idle cuCtxRecordEvent, streams: %d\t%.2f us\n", streams, median(recording));
    }
}

MAIN(CASE(cost_by_size, ""), CASE(pinned_cost_by_size, ""), CASE(cost_of_asking, ""),
     CASE(cost_of_waiting, ""))
