// Peaks at 112 MiB where 48 would do, with pointers in a struct and in a captured graph.
#include <cstdio>
#include <initializer_list>

#include <cuda_runtime.h>

struct Pair {
    int count;
    float *to, *from;
};

__global__ void move(Pair pair)
{
    pair.to[0] = pair.from[0] + pair.count;
}

int main()
{
    float *never, *early, *kept, *late;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    cudaStreamCreate(&stream);
    cudaMalloc(&never, 48 << 20);
    cudaMalloc(&early, 16 << 20);
    cudaMalloc(&kept, 16 << 20);
    move<<<1, 1>>>({1, kept, early + 100});
    cudaMalloc(&late, 32 << 20);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    move<<<1, 1, 0, stream>>>({1, late, kept});
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphLaunch(ready, stream);
    for (float *block : {never, early, kept, late})
        cudaFree(block);
    std::puts(cudaGetErrorName(cudaGetLastError()));
}
