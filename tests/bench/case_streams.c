/* Allocation across streams and threads, and beside work that keeps the device busy. */
#include <cuda.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "tests/bench/measure.h"

#define STREAMS 4
#define WINDOW 64 /* blocks in flight */
#define BUSY_STEPS 200
#define BUSY_NS 100000
#define BUSY_BYTES (1 << 20)

struct slot {
    void *block;
    size_t bytes;
    cudaStream_t stream;
};

static struct slot slots[WINDOW];
static cudaStream_t streams[STREAMS];
static uint64_t seed = 1;

/* From 512 B to 256 KiB, with as many in each doubling. */
static size_t random_size(void)
{
    size_t least = (size_t)512 << next_random(&seed) % 9;

    return least + next_random(&seed) % least;
}

static void stream_steps(long count, int thread)
{
    (void)thread;
    while (count--) {
        struct slot *slot = &slots[next_random(&seed) % WINDOW];

        if (slot->block)
            peer->release(slot->block, slot->bytes, slot->stream);
        slot->bytes = random_size();
        slot->stream = streams[next_random(&seed) % STREAMS];
        slot->block = peer->allocate(slot->bytes, slot->stream);
        CHECK(cudaMemsetAsync(slot->block, 0, 4, slot->stream));
    }
    CHECK(cudaDeviceSynchronize());
}

void case_streams(const char *unused)
{
    (void)unused;
    for (int i = 0; i < STREAMS; i++)
        CHECK(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    measure(&(struct job){"ns", stream_steps, 2000}, 1, 1);
}

/* Thread 0 allocates, and thread 1 frees. */
static void handoffs(long count, int thread)
{
    static _Alignas(64) atomic_long produced;
    static _Alignas(64) atomic_long consumed;
    atomic_long *own = thread ? &consumed : &produced, *other = thread ? &produced : &consumed;
    long limit = 0;

    for (long at = *own, end = at + count; at < end; at++) {
        struct slot *slot = &slots[at % WINDOW];

        while (at >= limit && at >= (limit = *other + (thread ? 0 : WINDOW)))
            sched_yield();
        if (thread) {
            peer->release(slot->block, slot->bytes, NULL);
        } else {
            slot->bytes = random_size();
            slot->block = peer->allocate(slot->bytes, NULL);
        }
        atomic_store_explicit(own, at + 1, memory_order_release);
    }
}

void case_handoff(const char *unused)
{
    (void)unused;
    measure(&(struct job){"ns", handoffs, 4000}, 1, 2);
}

/* A kernel that runs for as many nanoseconds as it is told. The simulator goes by `kernel_ns`. */
static CUfunction load_spinner(void)
{
    static const char code[] = {
#include "tests/bench/spin.ptx.inc"
    };
    CUmodule module;
    CUfunction kernel;

    CHECK(cuModuleLoadData(&module, code));
    CHECK(cuModuleGetFunction(&kernel, module, "spin"));
    return kernel;
}

static void stay_busy(void)
{
    uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + BUSY_NS;

    while (clock_ns(CLOCK_MONOTONIC) < end_ns)
        ;
}

/* Each step gives the stream and the host as much work, which could overlap. */
void case_busy(const char *unused)
{
    uint64_t allocating_ns = 0, freeing_ns = 0, kernel_ns = BUSY_NS;
    CUfunction spin = load_spinner();

    (void)unused;
    CHECK(cudaStreamCreateWithFlags(streams, cudaStreamNonBlocking));
    struct calls before = calls_so_far();
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (int step = 0; step < BUSY_STEPS; step++) {
        uint64_t ns = clock_ns(CLOCK_MONOTONIC);
        void *block = peer->allocate(BUSY_BYTES, *streams);

        allocating_ns += clock_ns(CLOCK_MONOTONIC) - ns;
        CHECK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, *streams, (void *[]){&block, &kernel_ns},
                             NULL));
        ns = clock_ns(CLOCK_MONOTONIC);
        peer->release(block, BUSY_BYTES, *streams);
        freeing_ns += clock_ns(CLOCK_MONOTONIC) - ns;
        stay_busy();
    }
    CHECK(cudaDeviceSynchronize());
    figure("ns", (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / BUSY_STEPS);
    figure("allocating", (double)allocating_ns / BUSY_STEPS);
    figure("freeing", (double)freeing_ns / BUSY_STEPS);
    figure_calls("ns", before, BUSY_STEPS);
}
