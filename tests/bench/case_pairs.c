/* The cost of one allocation and its free, and of the driver's calls that allocators make. */
#include <cuda.h>

#include "tests/bench/measure.h"

#define SIZES 16
#define LIVE_BYTES 512
#define MAX_LIVE 10000000

static cudaEvent_t events[MAX_THREADS];
static void **live;
static long live_count;

/* From 300 B to 1.5 MB, in no order. Every peer caches all of them. */
static const size_t sizes[SIZES] = {4096, 300,   262144, 12000,  1500000, 1024,  65536,  700000,
                                    2500, 40000, 512,    150000, 8192,    24000, 400000, 100000};

static void pairs(long count, int thread)
{
    while (count--) {
        size_t bytes = sizes[(size_t)(count + 5 * thread) % SIZES];

        peer->release(peer->allocate(bytes, NULL), bytes, NULL);
    }
}

void case_pair(const char *threads)
{
    measure(&(struct job){"ns", pairs, 10000}, 1, (int)parse_count(threads, MAX_THREADS));
}

/* Defines a job that repeats one statement. */
#define REPEAT(name, statement)              \
    static void name(long count, int thread) \
    {                                        \
        (void)thread;                        \
        while (count--) {                    \
            statement;                       \
        }                                    \
    }

REPEAT(waits, CHECK(cudaDeviceSynchronize()))
REPEAT(id_queries, unsigned long long id; CHECK(cuCtxGetId(NULL, &id)))
REPEAT(event_records, CHECK(cudaEventRecord(events[thread], NULL)))
REPEAT(event_queries, cudaEventQuery(events[thread]))

void case_calls(const char *threads)
{
    static const struct job jobs[] = {
        {"record", event_records, 5000},
        {"query", event_queries, 5000},
        {"id", id_queries, 5000},
        {"wait", waits, 5000},
    };

    for (int i = 0; i < MAX_THREADS; i++)
        CHECK(cudaEventCreateWithFlags(&events[i], cudaEventDisableTiming));
    measure(jobs, sizeof(jobs) / sizeof(*jobs), (int)parse_count(threads, MAX_THREADS));
}

/* The blocks are shuffled, so any misses of the processor's cache here are the allocator's. */
static void replacements(long count, int thread)
{
    static long next;

    (void)thread;
    for (; count--; next = next + 1 < live_count ? next + 1 : 0) {
        peer->release(live[next], LIVE_BYTES, NULL);
        live[next] = peer->allocate(LIVE_BYTES, NULL);
    }
}

void case_live(const char *blocks)
{
    static const struct job jobs[] = {{"ns", pairs, 5000}, {"random", replacements, 5000}};
    uint64_t seed = 1;

    live_count = parse_count(blocks, MAX_LIVE);
    live = calloc((size_t)live_count, sizeof(*live));
    CHECK(!live);
    for (long i = 0; i < live_count; i++) {
        long other = (long)(next_random(&seed) % (uint32_t)(i + 1));

        live[i] = live[other];
        live[other] = peer->allocate(LIVE_BYTES, NULL);
    }
    measure(jobs, sizeof(jobs) / sizeof(*jobs), 1);
}
