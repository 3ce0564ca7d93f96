/* What the accounting and --memory-limit take the driver's own pools to do. */
#include "tests/programs/behaviour/cases.h"

static uint64_t attribute(CUmemoryPool pool, CUmemPool_attribute which)
{
    cuuint64_t bytes;

    OK(cuMemPoolGetAttribute(pool, which, &bytes));
    return bytes;
}

static void pool_reserve(void)
{
    cudaStream_t stream = new_stream(0);
    CUmemoryPool pool;
    void *block;

    OK(cuDeviceGetMemPool(&pool, 0));
    OK(cudaMallocAsync(&block, 70 * MIB, stream));
    uint64_t reserved = attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    printf("a pool's reserve as soon as it has given 70 MiB\t%zu MiB\n", reserved / MIB);
    EXPECT(reserved >= 70 * MIB && reserved <= 96 * MIB);
    stall(stream);
    OK(cudaFreeAsync(block, stream));
    printf("its used bytes while the free is queued\t%zu MiB\n",
           attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) / MIB);
    OK(cudaStreamSynchronize(stream));
    EXPECT(!attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
}

static uint64_t graph_reserve(void)
{
    cuuint64_t bytes;

    OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes));
    return bytes;
}

/* What gpuheap may ask while a graph is captured. It asks for figures in the relaxed mode. */
static void ask_during_capture(CUstream stream, CUmemoryPool pool)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    size_t free_bytes, total_bytes;

    OK(cuStreamGetCtx(stream, &(CUcontext){NULL}));
    OK(cuDeviceGetMemPool(&(CUmemoryPool){NULL}, 0));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT(!attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) && !graph_reserve());
    OK(cuMemGetInfo(&free_bytes, &total_bytes));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
}

static void graph_upload(void)
{
    cudaStream_t stream = new_stream(0);
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CUmemoryPool pool;
    void *block;

    OK(cuDeviceGetMemPool(&pool, 0));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&block, 70 * MIB, stream));
    OK(cudaFreeAsync(block, stream));
    ask_during_capture(stream, pool);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&ready, graph, 0));
    EXPECT(!graph_reserve());
    OK(cuGraphUpload(ready, stream));
    uint64_t uploaded = graph_reserve();
    printf("the graphs' reserve as soon as 70 MiB is uploaded\t%zu MiB\n", uploaded / MIB);
    EXPECT(uploaded >= 70 * MIB && uploaded <= 96 * MIB);
    OK(cudaGraphLaunch(ready, stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(graph_reserve() == uploaded);
    OK(cuDeviceGraphMemTrim(0));
    EXPECT(!graph_reserve());
}

MAIN(CASE(pool_reserve, ""), CASE(graph_upload, ""))
