/* Programs that hold device memory other than through cudaMalloc. Run them on a device of 1G. */
#include <dlfcn.h>

#include "tests/programs/accounting/families.h"

static cudaGraphExec_t end_capture(cudaStream_t stream, unsigned long long flags)
{
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&ready, graph, flags));
    OK(cudaGraphDestroy(graph));
    return ready;
}

static void fail_to_allocate(size_t bytes)
{
    void *block;

    EXPECT(cudaMalloc(&block, bytes) == cudaErrorMemoryAllocation);
    exit(1);
}

static void captured(void)
{
    cudaStream_t stream = new_stream(0);
    void *block;

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&block, 768 * MIB, stream)); /* captured and kept */
    OK(cudaGraphLaunch(end_capture(stream, 0), stream));
    OK(cudaStreamSynchronize(stream));
}

static void captured_then_full(void)
{
    captured();
    fail_to_allocate(512 * MIB);
}

static void by_node(void)
{
    struct piece piece = {GRAPH, 256 * MIB, new_stream(0)};

    OK(take(&piece));
    give(&piece);
}

/* Never more than 96 MiB at once, and nothing left. */
static void relaunched(void)
{
    cudaStream_t stream = new_stream(0);
    void *scratch, *result;

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 64 * MIB, stream));
    OK(cudaMallocAsync(&result, 32 * MIB, stream));
    OK(cudaFreeAsync(scratch, stream));
    cudaGraphExec_t produce = end_capture(stream, cudaGraphInstantiateFlagAutoFreeOnLaunch);
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaFreeAsync(result, stream));
    cudaGraphExec_t consume = end_capture(stream, 0);
    for (int i = 0; i < 500; i++)
        OK(cudaGraphLaunch(produce, stream));
    OK(cudaGraphLaunch(consume, stream));
    OK(cudaStreamSynchronize(stream));
}

static void never_launched(void)
{
    cudaStream_t stream = new_stream(0);
    void *block;

    OK(cudaFree(allocate(2 * MIB)));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&block, 512 * MIB, stream));
    OK(cudaGraphExecDestroy(end_capture(stream, 0)));
}

static void leave_a_reserve(void)
{
    struct piece piece = {OWN_POOL, 768 * MIB, .pool = pool_that_keeps()};

    OK(take(&piece));
    give(&piece);
    OK(cudaDeviceSynchronize());
}

static void reserve(void)
{
    leave_a_reserve();
    OK(cudaFree(allocate(128 * MIB)));
}

/* PyTorch's expandable segments grow like this during a capture, with no change of mode. */
static void reserve_during_capture(void)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    size_t available, total;

    leave_a_reserve();
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(take(&(struct piece){VIRTUAL, 64 * MIB}));
    OK(cudaMemGetInfo(&available, &total));
    end_capture(stream, 0);
    EXPECT(available <= total - (768 + 64) * MIB);
}

/* The driver destroys the graph of a capture that fails, and gives a later graph its handle. */
static void captured_after_failures(void)
{
    cudaStream_t stream = new_stream(0);
    void *block;

    for (int i = 0; i < 32; i++) {
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(cudaMallocAsync(&block, 64 * MIB, stream));
        EXPECT(cudaStreamSynchronize(stream));
        EXPECT(cudaStreamEndCapture(stream, &(cudaGraph_t){NULL}));

        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(cudaMallocAsync(&block, 32 * MIB, stream));
        OK(cudaFreeAsync(block, stream));
        OK(cudaGraphLaunch(end_capture(stream, 0), stream));
    }
    OK(cudaStreamSynchronize(stream));
}

static void reserve_then_full(void)
{
    leave_a_reserve();
    fail_to_allocate(512 * MIB);
}

static void steps(uint64_t threshold)
{
    cudaStream_t stream = new_stream(0);
    cudaMemPool_t pool;
    void *block;

    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    if (threshold)
        OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    for (int i = 0; i < 300; i++) {
        OK(cudaMallocAsync(&block, 64 * MIB, stream)); /* each step */
        OK(cudaFreeAsync(block, stream));
        OK(cudaStreamSynchronize(stream));
    }
}

static void default_threshold(void)
{
    steps(0);
    OK(cudaFree(allocate(32 * MIB)));
}

static void raised_threshold(void)
{
    steps(UINT64_MAX);
}

static void registered(void)
{
    char *kept = aligned_alloc(4096, 16 * MIB), *returned = aligned_alloc(4096, 4 * MIB);

    OK(cudaHostRegister(returned, 4 * MIB, 0));
    OK(cudaHostRegister(kept, 16 * MIB, 0)); /* never unregistered */
    OK(cudaHostUnregister(returned));
    EXPECT(cudaHostUnregister(returned) == cudaErrorHostMemoryNotRegistered);
}

/* Through the C library's own dlsym(), as a library that is loaded with RTLD_DEEPBIND would. */
static void allocate_unseen(size_t bytes)
{
    void *(*real_dlsym)(void *, const char *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");
    CUresult (*real)(CUdeviceptr *, size_t) =
        real_dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");

    OK(real(&(CUdeviceptr){0}, bytes));
}

static void unseen(void)
{
    char *block = allocate(64 * MIB);

    allocate_unseen(600 * MIB);
    OK(cudaFree(allocate(2 * MIB)));
    OK(cudaFree(block));
}

static void unseen_then_full(void)
{
    allocate(64 * MIB);
    allocate_unseen(600 * MIB);
    fail_to_allocate(512 * MIB);
}

/* Waits for a line before it fails, so that another process can take memory meanwhile. */
static void crowded_out(void)
{
    allocate(64 * MIB);
    puts("ready");
    getchar();
    fail_to_allocate(512 * MIB);
}

/* Holds memory until its input ends. */
static void neighbour(void)
{
    allocate(700 * MIB);
    puts("ready");
    getchar();
}

static void libraries(void)
{
    void *(*create)(size_t) = dlsym(dlopen(getenv("NCCL"), RTLD_NOW), "ncclCommInitAll");

    OK(cudaFree(NULL));
    EXPECT(create && create(48 * MIB));
    OK(cudaFree(allocate(16 * MIB)));
}

static void code(void)
{
    static const char text[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                               ".visible .entry nothing() { ret; }\n";
    CUmodule first, second;
    CUlibrary library;
    CUkernel kernel;

    OK(cudaFree(NULL));
    OK(cuModuleLoadData(&first, text));
    OK(cuModuleLoadData(&second, text));
    OK(cuModuleUnload(first));
    /* This one is loaded by its first launch. */
    OK(cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "nothing"));
    OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(cudaFree(allocate(128 * MIB)));
}

MAIN(CASE(captured, ""), CASE(captured_then_full, ""), CASE(by_node, ""), CASE(relaunched, ""),
     CASE(never_launched, ""), CASE(reserve, ""), CASE(reserve_then_full, ""),
     CASE(default_threshold, ""), CASE(raised_threshold, ""), CASE(registered, ""),
     CASE(unseen, ""), CASE(unseen_then_full, ""), CASE(crowded_out, ""), CASE(neighbour, ""),
     CASE(libraries, ""), CASE(code, ""), CASE(reserve_during_capture, ""),
     CASE(captured_after_failures, ""))
