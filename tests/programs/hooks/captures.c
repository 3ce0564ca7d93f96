/* Frees a block during a capture that was begun by the call named on the command line, which is
 * looked up as the runtime would. With no name it only looks one up. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                     \
    do {                                                \
        CUresult result = (call);                       \
        if (result) {                                   \
            printf("%s gave %d\n", #call, (int)result); \
            exit(1);                                    \
        }                                               \
    } while (0)

int main(int count, char **words)
{
    const char *name = count > 1 ? words[1] : "cuStreamBeginCaptureOfTomorrow";
    CUresult (*begin)(CUstream, CUstreamCaptureMode, CUgraph, void *, void *);
    CUcontext context;
    CUstream stream;
    CUgraph graph;
    CUdeviceptr block;
    int version;

    CHECK(cuInit(0));
    CHECK(cuDriverGetVersion(&version));
    CHECK(cuGetProcAddress(name, (void **)&begin, version, 0, NULL));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuMemAlloc(&block, 4096));
    if (count > 1)
        CHECK(begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED, graph, NULL, NULL));
    CHECK(cuMemFree(block));
    if (count > 1)
        CHECK(cuStreamEndCapture(stream, &graph));
    for (int i = 0; i < 2; i++) {
        CHECK(cuMemAlloc(&block, 4096));
        CHECK(cuMemFree(block));
    }
    return 0;
}
