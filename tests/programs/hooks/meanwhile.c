/* Things that happen while a call is half done. Run it with awkward_driver.c, on a 1 GiB device. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/use/kit.h"

#define MOST (600 * MIB)
#define HEAD_START_NS 100000000
#define HUNG_SECONDS 20

static CUcontext survivor;
static pthread_t racer;
static sem_t allocated;
static bool ordered;

static CUcontext new_context(void)
{
    CUresult (*create)(CUcontext *, unsigned, CUdevice) = dlsym(RTLD_DEFAULT, "cuCtxCreate_v2");
    CUcontext context;

    CHECK(create(&context, 0, 0));
    return context;
}

static void *take_the_memory(void *unused)
{
    CUdeviceptr block;

    CHECK(cuCtxSetCurrent(survivor));
    CHECK(ordered ? cuMemAllocAsync(&block, MOST, NULL) : cuMemAlloc(&block, MOST));
    sem_post(&allocated);
    return unused;
}

/* gpuheap may hold the racer back until the teardown has returned, so this wait has an end. */
static void start_racer(void)
{
    struct timespec until;

    if (racer || pthread_create(&racer, NULL, take_the_memory, NULL))
        return;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += HEAD_START_NS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    sem_timedwait(&allocated, &until);
}

static void race_with_teardown(const char *how)
{
    void (**during_teardown)(void) = dlsym(RTLD_DEFAULT, "during_teardown");
    CUdeviceptr block;
    CUarray array;

    sem_init(&allocated, 0, 0);
    survivor = new_context();
    CUcontext doomed = strcmp(how, "destroy") ? kit.context : new_context();
    CHECK(cuCtxSetCurrent(doomed));
    ALLOC(block, MOST / 2);
    CHECK(cuArrayCreate(
        &array, &(CUDA_ARRAY_DESCRIPTOR){16384, MOST / 2 / 16384, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    *during_teardown = start_racer;
    CHECK(!strcmp(how, "destroy") ? cuCtxDestroy(doomed)
          : !strcmp(how, "reset") ? cuDevicePrimaryCtxReset(0)
                                  : cuDevicePrimaryCtxRelease(0));
    pthread_join(racer, NULL);
}

static _Thread_local bool forks_in_calloc;
static int forks;

/* CUDA fails in a child, but a destructor there still makes these calls, and they must return. */
static void *fork_and_clean_up(void *unused)
{
    int status;
    pid_t child = fork();

    if (!child) {
        alarm(HUNG_SECONDS);
        cuGraphExecDestroy(NULL);
        cuModuleUnload(kit.module);
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || status) {
        fprintf(stderr, "the child of fork %d did not end well\n", forks);
        _exit(1);
    }
    forks++;
    return unused;
}

void *__libc_calloc(size_t count, size_t size); /* NOLINT: glibc's name */

/* gpuheap's tables grow under their locks. Another thread forks at each such moment. */
void *calloc(size_t count, size_t size)
{
    Dl_info caller;
    pthread_t thread;

    if (forks_in_calloc && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "libgpuheap") &&
        !pthread_create(&thread, NULL, fork_and_clean_up, NULL))
        pthread_join(thread, NULL);
    return __libc_calloc(count, size);
}

static void fork_under_locks(bool graphs)
{
    CUdeviceptr block;
    CUgraph graph;
    CUgraphExec ready;

    ALLOC(block, MIB);
    forks_in_calloc = !graphs;
    CHECK(cuStreamBeginCapture(kit.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH_ON(kit.stream, kit.pair, PAIR(block, block));
    CHECK(cuStreamEndCapture(kit.stream, &graph));
    forks_in_calloc = graphs;
    CHECK(cuGraphInstantiate(&ready, graph, 0));
    forks_in_calloc = false;
    printf("%d\n", forks);
}

static void copy_from_unknown_memory(void)
{
    CUdeviceptr block;

    ALLOC(block, MIB);
    CHECK(cuMemcpyHtoD(block, mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MIB));
}

/* The driver destroys the capture's graph with the stream, and gives a later graph its handle. */
static void destroy_capturing_streams(void)
{
    CUdeviceptr block;
    CUstream doomed;
    CUgraph graph;
    CUgraphExec ready;

    for (int i = 0; i < 32; i++) {
        CHECK(cuStreamCreate(&doomed, CU_STREAM_DEFAULT));
        CHECK(cuStreamBeginCapture(doomed, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(cuMemAllocAsync(&block, 4 * MIB, doomed));
        CHECK(cuStreamDestroy(doomed));

        CHECK(cuStreamBeginCapture(kit.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(cuMemAllocAsync(&block, 2 * MIB, kit.stream));
        CHECK(cuMemFreeAsync(block, kit.stream));
        CHECK(cuStreamEndCapture(kit.stream, &graph));
        CHECK(cuGraphInstantiate(&ready, graph, 0));
        CHECK(cuGraphLaunch(ready, kit.stream));
    }
    CHECK(cuStreamSynchronize(kit.stream));
}

int main(int count, char **words)
{
    if (count < 2)
        return 2;
    const char *variant = count > 2 ? words[2] : "";

    kit_start();
    ordered = !strcmp(variant, "ordered");
    if (!strcmp(words[1], "fork"))
        fork_under_locks(!strcmp(variant, "graphs"));
    else if (!strcmp(words[1], "copy"))
        copy_from_unknown_memory();
    else if (!strcmp(words[1], "streams"))
        destroy_capturing_streams();
    else
        race_with_teardown(words[1]);
    return 0;
}
