/* What --free auto rests on: a wait for a context's event holds back all of its later work. */
#include "tests/hardware/driver/probe.h"

static void barrier(void)
{
    CUcontext context = start();
    cudaStream_t early = new_stream(cudaStreamNonBlocking), old = new_stream(cudaStreamNonBlocking);
    char *copy = allocate(BLOCK);
    CUevent event;

    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int made_later = 0; made_later < 2; made_later++) {
        char *block = allocate(BLOCK);

        check_usable(block, BLOCK);
        stall(early);
        OK(cudaMemsetAsync(block, 0xaa, BLOCK, early));
        skip_unless(!cuCtxRecordEvent(context, event), "CUDA 12.5");
        OK(cuCtxWaitEvent(context, event));
        cudaStream_t late = made_later ? new_stream(cudaStreamNonBlocking) : old;
        OK(cudaMemcpyAsync(copy, block, BLOCK, cudaMemcpyDeviceToDevice, late));
        OK(cudaStreamSynchronize(late));
        EXPECT(device_holds(copy, 0xaa, BLOCK));
        printf("cuCtxWaitEvent holds back a stream made %s it\tyes\n",
               made_later ? "after" : "before");
    }
}

MAIN(CASE(barrier, ""))
