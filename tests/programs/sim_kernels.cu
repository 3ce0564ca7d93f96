// What only code from nvcc asks of the simulated device. Prints what it is told.
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                         \
    if (cudaError_t error = (call)) {                       \
        printf("%s: %s\n", #call, cudaGetErrorName(error)); \
        exit(1);                                            \
    }

struct Operands {
    int count;
    float *values;
    char label[12];
};

__global__ void scale(char factor, float *result, Operands operands)
{
    *result = factor * *operands.values;
}

int main()
{
    cudaFuncAttributes attributes;
    cudaKernelNodeParams launch;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    size_t offset, size, count = 1;
    float *block;

    CHECK(cudaFuncGetAttributes(&attributes, scale));
    printf("registers %d\n", attributes.numRegs);
    for (size_t i = 0; i < 3; i++) {
        CHECK(cudaFuncGetParamInfo((void *)scale, i, &offset, &size));
        printf("parameter %zu+%zu\n", offset, size);
    }
    CHECK(cudaMalloc(&block, 8));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    scale<<<1, 1, 0, stream>>>(2, block, Operands{1, block + 1});
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphGetNodes(graph, &node, &count));
    CHECK(cudaGraphKernelNodeGetParams(node, &launch));
    printf("captured %d %d\n", launch.func == (void *)scale,
           ((Operands *)launch.kernelParams[2])->values == block + 1);
}
