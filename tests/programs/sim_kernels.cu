// Kernels from nvcc, graphs and arrays, through the stand-in runtime. Prints what it is told.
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

// The runtime counts an array's columns in elements in some calls, and in bytes in others.
static void copy_through_an_array(cudaStream_t stream)
{
    int rows[2][3] = {{1, 2, 3}, {4, 5, 6}}, corner[2] = {0};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaMemcpy3DParms copy = {}, again;
    cudaArray_t array;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t instance;

    CHECK(cudaMallocArray(&array, &format, 3, 2));
    CHECK(cudaMemcpy2DToArray(array, 0, 0, rows, 12, 12, 2, cudaMemcpyHostToDevice));
    copy.srcArray = array;
    copy.srcPos = make_cudaPos(1, 1, 0);
    copy.dstPtr = make_cudaPitchedPtr(corner, 8, 2, 1);
    copy.extent = make_cudaExtent(2, 1, 1);
    copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddMemcpyNode(&node, graph, NULL, 0, &copy));
    CHECK(cudaGraphMemcpyNodeGetParams(node, &again));
    CHECK(cudaGraphInstantiate(&instance, graph, 0));
    CHECK(cudaGraphLaunch(instance, stream));
    CHECK(cudaStreamSynchronize(stream));
    printf("copied %d %d from %zu\n", corner[0], corner[1], again.srcPos.x);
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
    copy_through_an_array(stream);
}
