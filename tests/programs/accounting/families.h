/* Allocating and freeing in each family of device memory, behind one pair of functions. */
#ifndef GPUHEAP_TESTS_ACCOUNTING_FAMILIES_H
#define GPUHEAP_TESTS_ACCOUNTING_FAMILIES_H

#include "tests/programs/behaviour/cases.h"

#define ROW_BYTES 8192

enum family {
    PLAIN,
    PITCHED,
    ORDERED,
    OWN_POOL,
    VIRTUAL,
    ARRAY,
    MANAGED,
    GRAPH,
    FAMILIES
};

struct piece {
    enum family family;
    size_t bytes;
    cudaStream_t stream;
    void *pointer; /* or the array */
    cudaMemPool_t pool;
};

static inline CUmemAllocationProp on_device(void)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
}

/* Only its mapping keeps it alive. */
static inline int take_virtual(struct piece *piece)
{
    CUmemAllocationProp kind = on_device();
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CUresult result = cuMemCreate(&handle, piece->bytes, &kind, 0);

    if (result)
        return (int)result;
    OK(cuMemAddressReserve(&address, piece->bytes, 0, 0, 0));
    OK(cuMemMap(address, piece->bytes, 0, handle, 0));
    OK(cuMemSetAccess(address, piece->bytes, &access, 1));
    OK(cuMemRelease(handle));
    piece->pointer = (void *)(uintptr_t)address;
    return 0;
}

/* The block outlives the graph that allocated it. */
static inline int take_by_graph(struct piece *piece)
{
    CUDA_MEM_ALLOC_NODE_PARAMS wanted = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device().location},
        .bytesize = piece->bytes};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec ready;

    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &wanted)); /* the node */
    OK(cuGraphInstantiateWithFlags(&ready, graph, 0));
    CUresult result = cuGraphLaunch(ready, piece->stream);
    OK(cuStreamSynchronize(piece->stream));
    OK(cuGraphExecDestroy(ready));
    OK(cuGraphDestroy(graph));
    piece->pointer = (void *)(uintptr_t)wanted.dptr;
    return (int)result;
}

static inline cudaMemPool_t pool_that_keeps(void)
{
    struct cudaMemPoolProps kind = {.allocType = cudaMemAllocationTypePinned,
                                    .location.type = cudaMemLocationTypeDevice};
    cudaMemPool_t pool;

    OK(cudaMemPoolCreate(&pool, &kind));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
    return pool;
}

/* CUDA's result. The size is a multiple of 2 MiB. */
static inline int take(struct piece *piece)
{
    CUDA_ARRAY_DESCRIPTOR shape = {ROW_BYTES, piece->bytes / ROW_BYTES, CU_AD_FORMAT_UNSIGNED_INT8,
                                   1};
    size_t pitch;

    switch (piece->family) {
    case PLAIN:
        return cudaMalloc(&piece->pointer, piece->bytes); /* plain */
    case PITCHED:
        return cudaMallocPitch(&piece->pointer, &pitch, ROW_BYTES, piece->bytes / ROW_BYTES);
    case ORDERED:
        return cudaMallocAsync(&piece->pointer, piece->bytes, piece->stream);
    case OWN_POOL:
        return cudaMallocFromPoolAsync(&piece->pointer, piece->bytes, piece->pool, piece->stream);
    case VIRTUAL:
        return take_virtual(piece);
    case ARRAY:
        return (int)cuArrayCreate((CUarray *)&piece->pointer, &shape);
    case MANAGED:
        return cudaMallocManaged(&piece->pointer, piece->bytes, cudaMemAttachGlobal);
    default:
        return take_by_graph(piece);
    }
}

static inline void give(const struct piece *piece)
{
    if (piece->family == ORDERED || piece->family == OWN_POOL || piece->family == GRAPH) {
        OK(cudaFreeAsync(piece->pointer, piece->stream));
    } else if (piece->family == VIRTUAL) {
        OK(cuMemUnmap((uintptr_t)piece->pointer, piece->bytes));
        OK(cuMemAddressFree((uintptr_t)piece->pointer, piece->bytes));
    } else if (piece->family == ARRAY) {
        OK(cuArrayDestroy(piece->pointer));
    } else {
        OK(cudaFree(piece->pointer));
    }
}

#endif
