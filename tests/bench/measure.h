/* Timing, counting the driver's calls, and printing figures, for the allocator benchmark. */
#ifndef GPUHEAP_BENCH_MEASURE_H
#define GPUHEAP_BENCH_MEASURE_H

#include <stdint.h>
#include <time.h>

#include "tests/bench/peer.h"

#define MAX_THREADS 16

/* Something to time. It does its operation `count` times, as one of several threads. */
struct job {
    const char *name;
    void (*run)(long count, int thread);
    long count; /* enough for about a millisecond */
};

extern const struct peer *peer;

/* Prints one line of the result: a name and a number. */
void figure(const char *name, double value);

/* Runs the jobs in turns, each on this many threads at once. For each it prints NAME, the median
 * nanoseconds that a thread took for an operation, and its driver calls an operation. */
void measure(const struct job *jobs, int count, int threads);

/* The simulator never sleeps, so there a thread's processor time is all of its time, without what
 * other programs took. On a GPU this is the wall clock. */
clockid_t one_thread_clock(void);

/* The driver's calls of each kind so far. Only the simulated device tells; others give zeros. */
enum call_kind {
    CALLS_MEMORY,
    CALLS_MAP,
    CALLS_UNMAP,
    CALLS_EVENT,
    CALLS_ALL,
    CALL_KINDS
};

struct calls {
    double of[CALL_KINDS];
};

struct calls calls_so_far(void);

/* Prints PREFIX_memory_calls and so on: the calls since `before`, divided by `operations`. */
void figure_calls(const char *prefix, struct calls before, double operations);

/* The same numbers in every run. */
static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(*state >> 32);
}

/* The cases, by file. */
void case_pair(const char *threads);
void case_calls(const char *threads);
void case_live(const char *blocks);
void case_streams(const char *unused);
void case_handoff(const char *unused);
void case_busy(const char *unused);
void case_pitched(const char *unused);
void case_replay(const char *log);
void case_memory(const char *log);

/* A whole number from 1 to `most`, or the end of the process. */
long parse_count(const char *text, long most);

#endif
