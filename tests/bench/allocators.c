/* One case of the benchmark, through one allocator, on device 0. It prints a figure a line, with
 * times in nanoseconds. run.py runs it many times and makes the tables. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/measure.h"

#define FIXED_BYTES (1 << 20)

static void case_about(const char *unused);

static const struct {
    const char *name;
    const char *argument;
    void (*run)(const char *argument);
    const char *help;
} cases[] = {
    {"about", "", case_about, "the device, and the allocator's version"},
    {"pair", "THREADS", case_pair, "a warm allocation and its free, over 16 sizes"},
    {"calls", "THREADS", case_calls, "the driver's event calls and its wait"},
    {"live", "BLOCKS", case_live, "a pair, and replacing a random block, among this many"},
    {"streams", "", case_streams, "blocks with work on four streams"},
    {"handoff", "", case_handoff, "one thread allocates and another frees"},
    {"busy", "", case_busy, "frees while the device has work"},
    {"pitched", "", case_pitched, "the temporaries of an image pipeline; always cudaMallocPitch"},
    {"replay", "LOG", case_replay, "the time of a workload"},
    {"memory", "LOG", case_memory, "the most that a workload takes of the device"},
    {NULL},
};

const struct peer *peer;

static void case_about(const char *unused)
{
    struct cudaDeviceProp properties;

    (void)unused;
    peer->release(peer->allocate(1, NULL), 1, NULL);
    CHECK(cudaGetDeviceProperties(&properties, 0));
    printf("device %s\nversion %s\n", properties.name, peer->version);
}

static void *plain_allocate(size_t bytes, cudaStream_t stream)
{
    void *block;

    (void)stream;
    CHECK(cudaMalloc(&block, bytes));
    return block;
}

static void plain_release(void *block, size_t bytes, cudaStream_t stream)
{
    (void)bytes;
    (void)stream;
    CHECK(cudaFree(block));
}

static void *ordered_allocate(size_t bytes, cudaStream_t stream)
{
    void *block;

    CHECK(cudaMallocAsync(&block, bytes, stream));
    return block;
}

static void ordered_release(void *block, size_t bytes, cudaStream_t stream)
{
    (void)bytes;
    CHECK(cudaFreeAsync(block, stream));
}

static void raise_release_threshold(void)
{
    uint64_t threshold = UINT64_MAX;
    cudaMemPool_t pool;

    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}

static void *fixed_allocate(size_t bytes, cudaStream_t stream)
{
    static _Thread_local void *block;

    (void)bytes;
    return block ? block : (block = plain_allocate(FIXED_BYTES, stream));
}

static void fixed_release(void *block, size_t bytes, cudaStream_t stream)
{
    (void)block;
    (void)bytes;
    (void)stream;
}

static const struct peer *open_peer(const char *name)
{
    static const struct peer plain = {"", plain_allocate, plain_release};
    static const struct peer fixed = {"", fixed_allocate, fixed_release};
    static const struct peer ordered = {"", ordered_allocate, ordered_release};

    if (!strcmp(name, "async-raised"))
        raise_release_threshold();
    if (!strcmp(name, "async") || !strcmp(name, "async-raised"))
        return &ordered;
    if (!strcmp(name, "plain") || !strcmp(name, "fixed"))
        return !strcmp(name, "plain") ? &plain : &fixed;
    void *library = dlopen(name, RTLD_LAZY);
    __typeof__(peer_open) *open = library ? dlsym(library, "peer_open") : NULL;
    if (!open) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return open();
}

/* A real driver has threads of its own, and the C library's locks are cheaper without any. */
static void *stay_alive(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static int usage(void)
{
    fputs("usage: allocators ALLOCATOR CASE [ARGUMENT]\n"
          "ALLOCATOR is the path of a library from peers/; `plain`, for cudaMalloc and cudaFree;\n"
          "`async`, for cudaMallocAsync, or `async-raised`, with its release threshold raised;\n"
          "or `fixed`, which hands out one block again and again. The cases:\n",
          stderr);
    for (int i = 0; cases[i].name; i++)
        fprintf(stderr, "  %-8s%-9s%s\n", cases[i].name, cases[i].argument, cases[i].help);
    return 2;
}

int main(int argc, char **argv)
{
    pthread_t second;
    int i = 0;

    while (cases[i].name && (argc < 3 || strcmp(cases[i].name, argv[2]) != 0))
        i++;
    if (!cases[i].name || argc != (*cases[i].argument ? 4 : 3))
        return usage();
    CHECK(pthread_create(&second, NULL, stay_alive, NULL));
    CHECK(cudaSetDevice(0));
    CHECK(cudaFree(NULL));
    peer = open_peer(argv[1]);
    cases[i].run(argv[3]);
    return EXIT_SUCCESS;
}
