/* Programs that are hard on a library inside them. The first argument names one. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <gpuheap.h>
#include <malloc.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/programs/record/check.h"

#define PAINT 0xa5
#define GUARD_BYTES ((size_t)64 << 10)

static char **arguments;

static long number(int index)
{
    return strtol(arguments[index], NULL, 10);
}

static void allocate_and_free(void)
{
    void *block;

    CHECK(cudaMalloc(&block, 1000)); /* allocates */
    CHECK(cudaFree(block));
}

static void call_through(void *plugin, void (*function)(void))
{
    CHECK(!plugin);
    ((void (*)(void (*)(void)))dlsym(plugin, "plugin_call"))(function);
}

static void on_a_thread(void *(*work)(void *), void *argument, const pthread_attr_t *attributes,
                        void *result)
{
    pthread_t thread;
    void *returned;

    CHECK(pthread_create(&thread, attributes, work, argument) || pthread_join(thread, &returned));
    CHECK(returned != result);
}

static void launch_with(void *block)
{
    CUmodule module;
    CUfunction kernel;

    CHECK(cuModuleLoadData(&module, ".version 7.0\n.entry k(.param .u64 a){}"));
    CHECK(cuModuleGetFunction(&kernel, module, "k"));
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&block}, NULL));
    CHECK(cuCtxSynchronize() || cuModuleUnload(module));
}

/* As PyTorch's allocator does. Its last argument is CUDA's device 0. */
static void report_a_tensor(void *block)
{
    void (*report)(void *, int64_t, size_t, size_t, uint16_t) =
        dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

    for (int sign = 1; report && sign >= -1; sign -= 2)
        report(block, sign * (int64_t)512, 0, 0, 1);
}

#define API(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))

/* Only where the variable asks for it, as that takes the simulator a compiler's time. */
static void evaluate_an_array(void)
{
    gpuheap_array *array, *root;
    char *text;

    if (!getenv("WITH_ARRAYS") || !API(gpuheap_init))
        return;
    CHECK(API(gpuheap_array_constant)(&array, GPUHEAP_TYPE_F32, 1, (int64_t[]){4}, 9));
    CHECK(API(gpuheap_unary)(&root, GPUHEAP_OP_SQRT, array) || API(gpuheap_eval)(&root, 1));
    CHECK(API(gpuheap_array_str)(&text, root, 1) || !strstr(text, "3.0"));
    CHECK(API(gpuheap_info_str)(&text, true) || API(gpuheap_record_flush)());
    CHECK(API(gpuheap_array_release)(array) || API(gpuheap_array_release)(root));
}

/* The first call, each kind of hook, a new library in the stack, a failure and a message. */
static void use_everything(void)
{
    void *block, *pinned, *managed, *ordered, *huge;
    cudaStream_t stream;
    cudaGraph_t graph;
    size_t available, total;
    char host[64] = "";

    nvtxRangePushA("range");
    CHECK(cudaMalloc(&block, 1 << 20) || cudaMallocHost(&pinned, 4096));
    CHECK(cudaMallocManaged(&managed, 4096, cudaMemAttachGlobal));
    CHECK(cudaStreamCreate(&stream) || cudaMallocAsync(&ordered, 4096, stream));
    CHECK(cudaMemset(block, 0, 64) || cudaMemcpy(block, host, 64, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy2DAsync(block, 32, pinned, 32, 32, 2, cudaMemcpyHostToDevice, stream));
    report_a_tensor(block);
    launch_with(block);
    evaluate_an_array();
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    CHECK(cudaStreamEndCapture(stream, &graph) || cudaGraphDestroy(graph));
    CHECK(cudaFreeAsync(ordered, stream) || cudaFree(managed) || cudaFreeHost(pinned));
    CHECK(cudaMemGetInfo(&available, &total) || !cudaMalloc(&huge, 2 * total));
    cudaIpcGetMemHandle(&(cudaIpcMemHandle_t){0}, block); /* an arena says that it cannot */
    CHECK(cudaFree(block) || !cudaFree(block));
    allocate_and_free();
    nvtxRangePop();
    CHECK(cudaDeviceReset());
}

static atomic_bool got_through;

static void *work_cancelled(void *plugin)
{
    pthread_cancel(pthread_self());
    call_through(plugin, use_everything);
    got_through = true;
    pthread_testcancel();
    return NULL;
}

/* The cancellation is pending all along, and must wait for the program's own cancellation point. */
static void cancelled(void)
{
    CHECK(cudaGetDeviceCount(&(int){0})); /* the driver has cancellation points of its own */
    on_a_thread(work_cancelled, dlopen(arguments[0], RTLD_NOW), NULL, PTHREAD_CANCELED);
    CHECK(!got_through);
    allocate_and_free();
}

static char *painted_stack(size_t bytes)
{
    char *stack =
        mmap(NULL, GUARD_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE));
    return memset(stack + GUARD_BYTES, PAINT, bytes);
}

static char *stack, *stack_top;

static void print_stack_used(void)
{
    char *deepest = stack;

    while (*deepest == (char)PAINT)
        deepest++;
    dprintf(STDOUT_FILENO, "%td\n", stack_top - deepest);
}

static void *work_and_exit(void *plugin)
{
    stack_top = __builtin_frame_address(0);
    call_through(plugin, use_everything);
    print_stack_used();
    exit(0);
}

/* stack PLUGIN BYTES: prints how much of a thread's stack was used, and exits on that thread. */
static void small_stack(void)
{
    pthread_attr_t attributes;

    stack = painted_stack((size_t)number(1));
    CHECK(pthread_attr_init(&attributes) ||
          pthread_attr_setstack(&attributes, stack, (size_t)number(1)));
    on_a_thread(work_and_exit, dlopen(arguments[0], RTLD_NOW), &attributes, NULL);
}

static void fiber(void)
{
    ucontext_t back, context;

    CHECK(getcontext(&context));
    context.uc_stack = (stack_t){.ss_sp = painted_stack(16 << 10), .ss_size = 16 << 10};
    context.uc_link = &back;
    makecontext(&context, use_everything, 0);
    CHECK(swapcontext(&back, &context));
}

static void allocate_in_handler(int signal)
{
    (void)signal;
    allocate_and_free();
}

/* With both kinds of array, the frame is realigned and its unwind table holds expressions. */
static void in_handler(void)
{
    _Alignas(64) volatile char aligned[64] = "";
    volatile char variable[strlen(arguments[-1])];

    variable[0] = aligned[0];
    allocate_and_free();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = allocate_in_handler}, NULL);
    raise(SIGUSR1);
    aligned[0] = variable[0];
}

static void change_environment(void)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    char *libraries = strdup(path ? path : "");

    /* As a program does that changes its title. */
    for (char **entry = environ; *entry; entry++)
        memset(*entry, 'x', strlen(*entry));
    CHECK(clearenv() || setenv("GPUHEAP_POOL", "arena", 1) || setenv("RANK", "7", 1));
    CHECK(setenv("LD_LIBRARY_PATH", libraries, 1));
    free(libraries);
    allocate_and_free();
}

/* Runs `step` COUNT times after as many to warm up, and prints by how much the heap then grew. */
static void print_growth(void (*step)(long), long count)
{
    size_t before = 0;

    for (long i = 0; i < 2 * count; i++) {
        if (i == count)
            before = mallinfo2().uordblks;
        step(i);
    }
    printf("%ld\n", (long)(mallinfo2().uordblks - before));
}

static void load_call_unload(long round)
{
    void *plugin = dlopen(arguments[1 + round % 2], RTLD_NOW);

    call_through(plugin, allocate_and_free);
    CHECK(dlclose(plugin));
    allocate_and_free();
}

/* reload COUNT PLUGIN OTHER: the two take turns, most likely at one address. */
static void reload(void)
{
    print_growth(load_call_unload, number(0));
}

static void deleted(void)
{
    void *plugin = dlopen(arguments[0], RTLD_NOW);

    CHECK(unlink(arguments[0]));
    call_through(plugin, allocate_and_free);
    call_through(plugin, allocate_and_free);
    CHECK(dlclose(plugin));
}

static void *outlive(void *main_thread)
{
    CHECK(pthread_join(*(pthread_t *)main_thread, NULL));
    /* The kernel lets go of the main thread a little after the join. */
    while (!access("/proc/self/exe", F_OK))
        sched_yield();
    allocate_and_free();
    exit(0);
}

static void main_thread_exits(void)
{
    static pthread_t main_thread, other;

    main_thread = pthread_self();
    CHECK(pthread_create(&other, NULL, outlive, &main_thread));
    pthread_exit(NULL);
}

static void *push_and_end(void *unused)
{
    nvtxRangePushA("thread");
    return unused;
}

static void leave_open(long round)
{
    nvtxEventAttributes_t details = {NVTX_VERSION, sizeof(details),
                                     .messageType = NVTX_MESSAGE_TYPE_ASCII, .message = {"ex"}};

    CHECK(nvtxRangePushA("pushed") != round + 1);
    CHECK(nvtxDomainRangePushEx(nvtxDomainCreateA("domain"), &details) != round);
    nvtxRangeStartW(L"started");
    if (round % 100 == 0)
        on_a_thread(push_and_end, NULL, NULL, NULL);
    allocate_and_free();
}

/* Late, the program pops them after all. */
static void open_ranges(void)
{
    nvtxRangePushA("outermost");
    print_growth(leave_open, number(0));
    for (long level = 2 * number(0); level > 0; level--)
        CHECK(nvtxRangePop() != level);
}

static void *allocate_elsewhere(void *unused)
{
    allocate_and_free();
    return unused;
}

static void empty_ranges(void)
{
    allocate_and_free();
    for (long i = 0; i < number(0); i++) {
        nvtxRangePushA("empty");
        nvtxRangeEnd(nvtxRangeStartA("empty"));
        nvtxRangePop();
    }
    nvtxRangePushA("outer");
    nvtxRangeId_t started = nvtxRangeStartA("started");
    nvtxRangePushA("inner");
    allocate_and_free();
    nvtxRangePop();
    nvtxRangeEnd(started);
    nvtxRangePushA("another thread's");
    on_a_thread(allocate_elsewhere, NULL, NULL, NULL);
    nvtxRangePop();
}

static void print_domains(void)
{
    allocate_and_free();
    printf("%d %d %d\n", !!nvtxDomainCreateA("TSL"), !!nvtxDomainCreateA("other"),
           !!getenv("NVTX_INJECTION64_PATH"));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
        {"cancelled", cancelled},
        {"stack", small_stack},
        {"fiber", fiber},
        {"in_handler", in_handler},
        {"environment", change_environment},
        {"reload", reload},
        {"deleted", deleted},
        {"main_thread_exits", main_thread_exits},
        {"open_ranges", open_ranges},
        {"empty_ranges", empty_ranges},
        {"domains", print_domains},
    };

    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof(programs) / sizeof(*programs); i++) {
        if (!strcmp(argv[1], programs[i].name)) {
            programs[i].run();
            return 0;
        }
    }
    return 2;
}
