/* What a free waits for, and what it does in a capture. */
#include <stdatomic.h>

#include "tests/hardware/driver/probe.h"

static atomic_bool finished;

static void finish_slowly(void *unused)
{
    (void)unused;
    usleep(100000);
    finished = true;
}

/* Frees a block that `stream` will write after a long host function. */
static void report_wait(const char *what, char *block, cudaStream_t stream, CUcontext freeing)
{
    finished = false;
    OK(cudaLaunchHostFunc(stream, finish_slowly, NULL));
    OK(cudaMemsetAsync(block, 1, 1, stream));
    OK(cuCtxPushCurrent(freeing));
    OK(cuMemFree((CUdeviceptr)block));
    printf("cuMemFree waits: %s\t%s\n", what, finished ? "yes" : "NO");
    OK(cuCtxPopCurrent(&freeing));
    OK(cudaStreamSynchronize(stream));
}

static void free_waits(void)
{
    CUcontext context = start(), other = push_new_context();
    cudaStream_t apart;

    OK(cuCtxSetCurrent(context));
    apart = new_stream(cudaStreamNonBlocking);
    allocate(512); /* a neighbour, so that the small block is not the last in its page */
    report_wait("512 B, default stream", allocate(512), 0, context);
    report_wait("512 B, non-blocking stream", allocate(512), apart, context);
    report_wait("64 MiB, default stream", allocate(64 * MIB), 0, context);
    report_wait("64 MiB, non-blocking stream", allocate(64 * MIB), apart, context);
    report_wait("another context is current", allocate(64 * MIB), apart, other);
}

static void free_waits_for_a_peer(void)
{
    CUcontext owner = start();
    char *block = allocate(64 * MIB);

    need_two_devices();
    OK(cudaSetDevice(1));
    skip_unless(!cudaDeviceEnablePeerAccess(0, 0), "peer access");
    report_wait("a peer's stream", block, new_stream(cudaStreamNonBlocking), owner);
}

static void free_during_capture(void)
{
    static const char *const modes[] = {"global", "thread-local", "relaxed"};
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    cudaGraph_t graph;

    for (int mode = 0; mode < 3; mode++) {
        CUdeviceptr block = (CUdeviceptr)allocate(BLOCK);
        OK(cudaStreamBeginCapture(stream, (enum cudaStreamCaptureMode)mode));
        CUresult result = cuMemFree(block);
        printf("cuMemFree in a %s capture\t%s; the capture %s\n", modes[mode], name_of(result),
               cudaStreamEndCapture(stream, &graph) ? "fails" : "survives");
    }
}

static void free_async_of_a_plain_block(void)
{
    CUdeviceptr block = (CUdeviceptr)allocate(BLOCK);

    printf("cuMemFreeAsync of a cuMemAlloc block\t%s\n", name_of(cuMemFreeAsync(block, NULL)));
}

MAIN(CASE(free_waits, ""), CASE(free_waits_for_a_peer, ""), CASE(free_during_capture, ""),
     CASE(free_async_of_a_plain_block, ""))
