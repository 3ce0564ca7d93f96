/* Programs that are awkward to record. The first argument names one. */
#include <cuda.h>
#include <cupti_activity.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gpuheap.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/record/check.h"

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

#define FILES 16
#define THREADS 16
#define SLOTS 64

static CUcontext context;
static atomic_bool done, churning;
static time_t skipped_seconds;
static _Thread_local bool allocates_while_loading, starts_while_loading;
static CUdeviceptr freed_last;

/* Takes the place of the C library's, so that a second can pass without a wait. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);

    now->tv_sec += skipped_seconds;
    return result;
}

static void use_device(void)
{
    CHECK(cuInit(0));
    if (!context)
        CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
}

static void allocate_and_free(void)
{
    CUdeviceptr block;

    CHECK(cuMemAlloc(&block, 1000));
    CHECK(cuMemFree(block));
}

/* From code with no unwind table, as a JIT makes, so that the unwinder must guess and test
 * addresses. The frame pointer is whatever we like. */
static void allocate_below_generated_code(const void *frame_pointer)
{
#ifdef __x86_64__
    /* push %rbp; mov %rsi,%rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(page == MAP_FAILED);
    memcpy(page, code, sizeof(code));
    ((void (*)(void (*)(void), const void *))page)(allocate_and_free, frame_pointer);
#else
    (void)frame_pointer;
    allocate_and_free();
#endif
}

static void reuse_descriptors(void)
{
    const char *pages = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int files[FILES];

    use_device();
    allocate_and_free();
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    for (int i = 0; i < FILES; i++) {
        CHECK((files[i] = open("own", O_RDWR | O_CREAT, 0600)) < 0);
        CHECK(pwrite(files[i], "data", 4, 0) != 4);
    }
    allocate_below_generated_code(pages);
    CHECK(mprotect((void *)(pages + (1 << 19)), 1 << 19, PROT_NONE));
    allocate_below_generated_code(pages + (1 << 19));
    for (int i = 0; i < FILES; i++)
        CHECK(lseek(files[i], 0, SEEK_CUR) != 0 || lseek(files[i], 0, SEEK_END) != 4);
}

/* Each of its events has the recorder look at the loader's list. */
static void *churn_in_plugin(void *path)
{
    void (*call)(void (*)(void)) =
        (void (*)(void (*)(void)))dlsym(dlopen(path, RTLD_NOW), "plugin_call");

    use_device();
    for (; !done; churning = true)
        call(allocate_and_free);
    return NULL;
}

static void fork_and_load(const char *plugin, const char *other)
{
    pthread_t thread;

    use_device();
    CHECK(pthread_create(&thread, NULL, churn_in_plugin, (void *)plugin));
    while (!churning) /* the first stacks take the loader's locks as any exception does */
        sched_yield();
    for (int i = 0, status; i < 300; i++) {
        if (!fork()) {
            alarm(200);
            _exit(!dlopen(other, RTLD_NOW));
        }
        CHECK(wait(&status) < 0 || status);
    }
    done = true;
    pthread_join(thread, NULL);
}

/* The plugin's constructor calls this, with the loader's lock held. */
void while_loading(void)
{
    CUcontext own;

    if (allocates_while_loading)
        allocate_and_free();
    if (starts_while_loading)
        CHECK(cuDevicePrimaryCtxRetain(&own, 0));
}

static void *load_as_the_trace_starts(void *plugin)
{
    starts_while_loading = true;
    while (access("trace.sqlite", F_OK))
        sched_yield();
    CHECK(!dlopen(plugin, RTLD_NOW));
    return NULL;
}

static void start_beside_a_constructor(const char *plugin)
{
    pthread_t thread;

    CHECK(cuInit(0));
    CHECK(pthread_create(&thread, NULL, load_as_the_trace_starts, (void *)plugin));
    use_device();
    pthread_join(thread, NULL);
}

static void load_beside_a_busy_thread(const char *plugin, const char *other)
{
    pthread_t thread;

    use_device();
    CHECK(pthread_create(&thread, NULL, churn_in_plugin, (void *)plugin));
    allocates_while_loading = true;
    for (int i = 0; i < 200; i++) {
        void *library = dlopen(other, RTLD_NOW);

        CHECK(!library || dlclose(library));
    }
    done = true;
    pthread_join(thread, NULL);
}

static void *reach_the_driver(void *unused)
{
    use_device();
    for (int i = 0; i < 500; i++) {
        CUdeviceptr block;

        CHECK(cuMemAllocManaged(&block, 4096, CU_MEM_ATTACH_GLOBAL));
        CHECK(cuMemFree(block));
    }
    return unused;
}

/* Blocks pass between threads through the slots. */
static void *mix_operations(void *unused)
{
    static _Atomic CUdeviceptr slots[SLOTS];
    static atomic_uint seeds;
    unsigned seed = ++seeds;

    use_device();
    for (int i = 0; i < 1000; i++) {
        int dice = rand_r(&seed);
        size_t bytes = 1 + dice % 100000;
        CUdeviceptr block;
        void *pinned;

        CHECK(dice % 8 ? cuMemAlloc(&block, bytes)
                       : cuMemAllocManaged(&block, bytes, CU_MEM_ATTACH_GLOBAL));
        if (dice % 8 == 1)
            CHECK(FIND(RTLD_DEFAULT, gpuheap_lock_pointer)((void *)block) ||
                  FIND(RTLD_DEFAULT, gpuheap_unlock_pointer)((void *)block));
        if (dice % 8 == 2)
            CHECK(cuMemHostAlloc(&pinned, bytes, 0) || cuMemFreeHost(pinned));
        if (dice % 100 == 3)
            CHECK(FIND(RTLD_DEFAULT, gpuheap_device_gc)());
        block = atomic_exchange(&slots[dice / 8 % SLOTS], block);
        CHECK(block && cuMemFree(block));
    }
    return unused;
}

static void on_many_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];

    use_device();
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void CUPTIAPI give_static_buffer(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    static uint64_t room[4096];

    *buffer = (uint8_t *)room;
    *bytes = sizeof(room);
    *max_records = 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): CUPTI's type */
static void CUPTIAPI drop_buffer(CUcontext unused, uint32_t stream, uint8_t *buffer, size_t bytes,
                                 size_t valid)
{
    (void)unused, (void)stream, (void)buffer, (void)bytes, (void)valid;
}

/* Takes CUPTI's activity stream without subscribing. */
static void profile(const char *path)
{
    void *cupti = dlopen(path, RTLD_NOW);

    CHECK(!cupti || FIND(cupti, cuptiActivityRegisterCallbacks)(give_static_buffer, drop_buffer));
    CHECK(FIND(cupti, cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_DRIVER));
    CHECK(cuInit(0) || cuDeviceGetCount(&(int){0}));
}

static void print_libraries(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];

    CHECK(!maps);
    while (fgets(line, sizeof(line), maps))
        if (strchr(line, '/'))
            fputs(strchr(line, '/'), stdout);
    fclose(maps);
}

static void allocate(size_t bytes)
{
    use_device();
    CHECK(cuMemAlloc(&(CUdeviceptr){0}, bytes));
}

static void note_child(int signal)
{
    done = signal;
}

/* What a program can see of its own process, once it has used the device. */
static void print_state(void)
{
    sigset_t blocked = {0};

    signal(SIGCHLD, note_child);
    allocate(1);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) || !sigisemptyset(&blocked));
    CHECK(done || wait(NULL) != -1 || errno != ECHILD);
    print_libraries();
    fflush(stdout);
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command */
    CHECK(system("grep -E '^(Threads|SigCgt)' /proc/$PPID/status; ls /proc/$PPID/fd; env"));
}

__attribute__((destructor)) static void free_last(void)
{
    CHECK(freed_last && cuMemFree(freed_last));
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    if (!strcmp(name, "descriptors")) {
        reuse_descriptors();
    } else if (!strcmp(name, "forks")) {
        fork_and_load(argv[2], argv[3]);
    } else if (!strcmp(name, "threads")) {
        on_many_threads(reach_the_driver);
    } else if (!strcmp(name, "mixed")) {
        on_many_threads(mix_operations);
    } else if (!strcmp(name, "constructors")) {
        load_beside_a_busy_thread(argv[2], argv[3]);
    } else if (!strcmp(name, "first_call")) {
        start_beside_a_constructor(argv[2]);
    } else if (!strcmp(name, "state")) {
        print_state();
    } else if (!strcmp(name, "late_free")) {
        use_device();
        CHECK(cuMemAlloc(&freed_last, 5));
    } else if (!strcmp(name, "cupti_first")) {
        CHECK(!dlopen(argv[2], RTLD_NOW));
        allocate(1);
        print_libraries();
    } else if (!strcmp(name, "profiler_later")) {
        allocate(1);
        profile(argv[2]);
        allocate(2);
    } else if (!strcmp(name, "killed_later")) {
        allocate(1);
        allocate(2);
        skipped_seconds = 2;
        allocate(3);
        raise(SIGKILL);
    } else {
        CHECK(strcmp(name, "killed_after_reset") != 0);
        allocate(1);
        allocate(2);
        CHECK(cuDevicePrimaryCtxReset(0));
        raise(SIGKILL);
    }
    return 0;
}
