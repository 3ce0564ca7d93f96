/* For the simulated device: each case does something, and then prints how many driver calls the
 * next rounds of allocating, filling and freeing make to keep the order. */
#include <dlfcn.h>
#include <stdint.h>

#include "tests/programs/behaviour/cases.h"

#define PAIRS 10

static uint64_t calls(const char *name)
{
    uint64_t (*count)(const char *) = dlsym(RTLD_DEFAULT, "gpuheap_sim_calls");

    return count(name);
}

static void pairs_on(cudaStream_t stream)
{
    static const char *const names[] = {"cuCtxSynchronize", "cuEventSynchronize", "cuEventRecord",
                                        "cuCtxRecordEvent", "cuCtxWaitEvent"};
    enum {
        COUNT = sizeof(names) / sizeof(*names)
    };
    uint64_t before[COUNT];

    for (int round = -2; round < PAIRS; round++) {
        for (int i = 0; round == 0 && i < COUNT; i++)
            before[i] = calls(names[i]);
        char *block = allocate(MIB);
        OK(cudaMemsetAsync(block, 1, 1, stream));
        OK(cudaFree(block));
    }
    for (int i = 0; i < COUNT; i++)
        if (calls(names[i]) != before[i])
            printf("%s %d\n", names[i], (int)(calls(names[i]) - before[i]));
}

static void legacy_stream(void)
{
    pairs_on(0);
}

static void other_stream(void)
{
    pairs_on(new_stream(cudaStreamNonBlocking));
}

static void pinned_memory_untouched(void)
{
    void *pinned;

    OK(cudaMallocHost(&pinned, MIB));
    pairs_on(0);
}

static void after_a_reset(void)
{
    churn();
    OK(cudaDeviceReset());
    pairs_on(0);
}

static void after_a_capture(void)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    cudaGraph_t graph;

    churn();
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaStreamEndCapture(stream, &graph));
    pairs_on(stream);
}

static void ipc(void)
{
    cudaIpcMemHandle_t handle;

    OK(cudaIpcGetMemHandle(&handle, allocate(BLOCK)));
    pairs_on(0);
}

static void peer_access(void)
{
    OK(cudaDeviceEnablePeerAccess(1, 0));
    pairs_on(0);
}

static void rdma_pointer(void)
{
    OK(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                             (CUdeviceptr)allocate(BLOCK)));
    pairs_on(0);
}

static void rdma_context(void)
{
    churn();
    OK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
    pairs_on(0);
}

static void another_devices_memory(void)
{
    static _Alignas(4096) char registers[4096];

    churn();
    OK(cuMemHostRegister(registers, sizeof(registers), CU_MEMHOSTREGISTER_IOMEMORY));
    pairs_on(0);
}

static void rdma_library(void)
{
    churn();
    EXPECT(dlopen("libibverbs.so.1", RTLD_LAZY));
    pairs_on(0);
}

/* The query must pay for the free, and for nothing that was queued after it. */
static void query_before_later_work(void)
{
    cudaEvent_t before, after;
    char *kept = allocate(MIB);

    OK(cudaEventCreate(&before));
    OK(cudaEventCreate(&after));
    OK(cudaMemsetAsync(kept, 1, 1, 0));
    OK(cudaEventRecord(before, 0));
    OK(cudaFree(allocate(MIB)));
    OK(cudaMemsetAsync(kept, 2, 1, 0));
    OK(cudaEventRecord(after, 0));
    OK(cudaEventQuery(before));
    EXPECT(cudaEventQuery(after) == cudaErrorNotReady);
}

static void half_visible(void)
{
    for (int i = 0; i < 2 * PAIRS; i++) {
        if (i % 2)
            stall(0);
        OK(cudaFree(allocate(MIB)));
    }
}

static void fault(void)
{
    CUmodule module;
    CUfunction kernel;
    void *block = allocate(MIB);

    OK(cuModuleLoadData(&module, ".version 7.0\n.entry k() {}"));
    OK(cuModuleGetFunction(&kernel, module, "k"));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    printf("%d ", cudaFree(block));
    printf("%d ", cudaDeviceSynchronize());
    printf("%d\n", cudaMalloc(&block, MIB));
}

static char *written_last;

static void look_at_exit(void)
{
    printf("%d\n", *written_last); /* only the simulator lets the host read it */
}

static void exit_after_a_free(void)
{
    EXPECT(!atexit(look_at_exit));
    written_last = allocate(MIB);
    OK(cudaMemsetAsync(written_last, 42, 1, 0));
    OK(cudaFree(allocate(MIB)));
}

MAIN(CASE(legacy_stream, ""), CASE(other_stream, ""), CASE(pinned_memory_untouched, ""),
     CASE(after_a_reset, ""), CASE(after_a_capture, ""), CASE(ipc, ""), CASE(peer_access, ""),
     CASE(rdma_pointer, ""), CASE(rdma_context, ""), CASE(rdma_library, ""),
     CASE(query_before_later_work, ""), CASE(half_visible, ""), CASE(fault, ""),
     CASE(exit_after_a_free, ""), CASE(another_devices_memory, ""))
