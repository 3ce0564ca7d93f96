/* Graphs, whose handles are the driver's own. */
#include <string.h>

#include "sim/runtime/runtime.h"

#define PLACE cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define PLACE_VALUES node, graph, after, count

/* For functions that are the driver's of the same name, with the same arguments. */
#define SAME(name, parameters, arguments) FORWARD(cuda##name, parameters, arguments, name arguments)

SAME(GraphCreate, (cudaGraph_t * graph, unsigned flags), (graph, flags))
SAME(GraphDestroy, (cudaGraph_t graph), (graph))
SAME(GraphClone, (cudaGraph_t * copy, cudaGraph_t graph), (copy, graph))
SAME(GraphNodeFindInClone, (cudaGraphNode_t * found, cudaGraphNode_t node, cudaGraph_t copy),
     (found, node, copy))
SAME(GraphDestroyNode, (cudaGraphNode_t node), (node))
SAME(GraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
     (graph, nodes, count))
SAME(GraphGetRootNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
     (graph, nodes, count))
SAME(GraphAddEmptyNode, (PLACE), (PLACE_VALUES))
SAME(GraphAddChildGraphNode, (PLACE, cudaGraph_t child), (PLACE_VALUES, child))
SAME(GraphAddEventRecordNode, (PLACE, cudaEvent_t event), (PLACE_VALUES, event))
SAME(GraphAddEventWaitNode, (PLACE, cudaEvent_t event), (PLACE_VALUES, event))
SAME(GraphChildGraphNodeGetGraph, (cudaGraphNode_t node, cudaGraph_t *child), (node, child))
SAME(GraphExecChildGraphNodeSetParams,
     (cudaGraphExec_t instance, cudaGraphNode_t node, cudaGraph_t child), (instance, node, child))
SAME(GraphInstantiateWithFlags,
     (cudaGraphExec_t * instance, cudaGraph_t graph, unsigned long long flags),
     (instance, graph, flags))
SAME(GraphExecDestroy, (cudaGraphExec_t instance), (instance))
SAME(GraphNodeSetEnabled, (cudaGraphExec_t instance, cudaGraphNode_t node, unsigned enabled),
     (instance, node, enabled))
SAME(GraphNodeGetEnabled, (cudaGraphExec_t instance, cudaGraphNode_t node, unsigned *enabled),
     (instance, node, enabled))
SAME(DeviceGraphMemTrim, (int device), (device))
SAME(UserObjectCreate,
     (cudaUserObject_t * object, void *data, cudaHostFn_t destroy, unsigned count, unsigned flags),
     (object, data, destroy, count, flags))
SAME(UserObjectRetain, (cudaUserObject_t object, unsigned count), (object, count))
SAME(UserObjectRelease, (cudaUserObject_t object, unsigned count), (object, count))
SAME(GraphRetainUserObject,
     (cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags),
     (graph, object, count, flags))
SAME(GraphReleaseUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count),
     (graph, object, count))

FORWARD(cudaGraphInstantiate,
        (cudaGraphExec_t * instance, cudaGraph_t graph, unsigned long long flags),
        (instance, graph, flags), GraphInstantiateWithFlags(instance, graph, flags))
STREAM_FORWARD(cudaGraphInstantiateWithParams, _ptsz,
               (cudaGraphExec_t * instance, cudaGraph_t graph, cudaGraphInstantiateParams *how),
               (instance, graph, how),
               GraphInstantiateWithParams(instance, graph, (CUDA_GRAPH_INSTANTIATE_PARAMS *)how))
STREAM_FORWARD(cudaGraphLaunch, _ptsz, (cudaGraphExec_t instance, cudaStream_t stream),
               (instance, stream), GraphLaunch(instance, stream))
STREAM_FORWARD(cudaGraphUpload, _ptsz, (cudaGraphExec_t instance, cudaStream_t stream),
               (instance, stream), GraphUpload(instance, stream))
FORWARD(cudaGraphExecUpdate,
        (cudaGraphExec_t instance, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *report),
        (instance, graph, report),
        GraphExecUpdate(instance, graph, (CUgraphExecUpdateResultInfo *)report))
FORWARD(cudaGraphNodeGetType, (cudaGraphNode_t node, enum cudaGraphNodeType *type), (node, type),
        GraphNodeGetType(node, (CUgraphNodeType *)type))
FORWARD(cudaGraphAddMemAllocNode, (PLACE, struct cudaMemAllocNodeParams *given),
        (PLACE_VALUES, given),
        GraphAddMemAllocNode(PLACE_VALUES, (CUDA_MEM_ALLOC_NODE_PARAMS *)given))
FORWARD(cudaGraphMemAllocNodeGetParams,
        (cudaGraphNode_t node, struct cudaMemAllocNodeParams *given), (node, given),
        GraphMemAllocNodeGetParams(node, (CUDA_MEM_ALLOC_NODE_PARAMS *)given))
FORWARD(cudaGraphAddMemFreeNode, (PLACE, void *pointer), (PLACE_VALUES, pointer),
        GraphAddMemFreeNode(PLACE_VALUES, (uintptr_t)pointer))
FORWARD(cudaGraphMemFreeNodeGetParams, (cudaGraphNode_t node, void *pointer), (node, pointer),
        GraphMemFreeNodeGetParams(node, pointer))
FORWARD(cudaDeviceGetGraphMemAttribute,
        (int device, enum cudaGraphMemAttributeType attribute, void *value),
        (device, attribute, value),
        DeviceGetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value))
FORWARD(cudaDeviceSetGraphMemAttribute,
        (int device, enum cudaGraphMemAttributeType attribute, void *value),
        (device, attribute, value),
        DeviceSetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value))

/* CUDA 13 gave these functions the data of edges, which is all zero here. */
#if CUDART_VERSION >= 13000
#define EDGES(qualifier) qualifier cudaGraphEdgeData *edges,
#define EDGES_VALUE edges,
#define CLEAR_EDGES(count) \
    (edges && (count) ? (void)memset(edges, 0, *(count) * sizeof(*edges)) : (void)0)
#define IGNORE_EDGES (void)edges
#else
#define EDGES(qualifier)
#define EDGES_VALUE
#define CLEAR_EDGES(count)
#define IGNORE_EDGES
#endif

API(cudaGraphGetEdges, bind,
    (cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to, EDGES() size_t *count),
    (graph, from, to, EDGES_VALUE count))
{
    CLEAR_EDGES(count);
    return cu->GraphGetEdges(graph, from, to, count);
}

#define NEIGHBOURS(name)                                                                           \
    API(cuda##name, bind, (cudaGraphNode_t node, cudaGraphNode_t * nodes, EDGES() size_t * count), \
        (node, nodes, EDGES_VALUE count))                                                          \
    {                                                                                              \
        CLEAR_EDGES(count);                                                                        \
        return cu->name(node, nodes, count);                                                       \
    }
#define CHANGE_EDGES(name)                                                          \
    API(cuda##name, bind,                                                           \
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, \
         EDGES(const) size_t count),                                                \
        (graph, from, to, EDGES_VALUE count))                                       \
    {                                                                               \
        IGNORE_EDGES;                                                               \
        return cu->name(graph, from, to, count);                                    \
    }

NEIGHBOURS(GraphNodeGetDependencies)
NEIGHBOURS(GraphNodeGetDependentNodes)
CHANGE_EDGES(GraphAddDependencies)
CHANGE_EDGES(GraphRemoveDependencies)

STREAM_API(cudaStreamUpdateCaptureDependencies, _ptsz,
           (cudaStream_t stream, cudaGraphNode_t *nodes, EDGES(const) size_t count, unsigned flags),
           (stream, nodes, EDGES_VALUE count, flags))
{
    IGNORE_EDGES;
    return cu->StreamUpdateCaptureDependencies(stream, nodes, count, flags);
}

/* From the runtime's struct of a node to the driver's, and back. */
static int to_Kernel(CUDA_KERNEL_NODE_PARAMS *result, const struct cudaKernelNodeParams *given)
{
    *result = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                        given->gridDim.x,
                                        given->gridDim.y,
                                        given->gridDim.z,
                                        given->blockDim.x,
                                        given->blockDim.y,
                                        given->blockDim.z,
                                        given->sharedMemBytes,
                                        given->kernelParams,
                                        given->extra};
    return sim_runtime_function(&result->func, given->func);
}

static int from_Kernel(struct cudaKernelNodeParams *result, const CUDA_KERNEL_NODE_PARAMS *given)
{
    *result = (struct cudaKernelNodeParams){(void *)sim_runtime_host_of(given->func),
                                            {given->gridDimX, given->gridDimY, given->gridDimZ},
                                            {given->blockDimX, given->blockDimY, given->blockDimZ},
                                            given->sharedMemBytes,
                                            given->kernelParams,
                                            given->extra};
    return result->func ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

#define to_Memcpy sim_runtime_copy_to_driver
#define from_Memcpy sim_runtime_copy_from_driver

/* For fills and host functions the two are alike. */
#define ALIKE(result, given) (memcpy(result, given, sizeof(*(given))), cudaSuccess)
#define to_Memset ALIKE
#define from_Memset ALIKE
#define to_Host ALIKE
#define from_Host ALIKE

#define NO_CONTEXT(...) (__VA_ARGS__)
#define CONTEXT(...) (__VA_ARGS__, current_context(cu))

static CUcontext current_context(const struct driver *cu)
{
    CUcontext context = NULL;

    cu->CtxGetCurrent(&context);
    return context;
}

#define NODE_APIS(Type, Ours, Drivers, WITH)                                                      \
    API(cudaGraphAdd##Type##Node, bind, (PLACE, const struct Ours *given), (PLACE_VALUES, given)) \
    {                                                                                             \
        Drivers same;                                                                             \
        TRY(given ? to_##Type(&same, given) : cudaErrorInvalidValue);                             \
        return cu->GraphAdd##Type##Node WITH(PLACE_VALUES, &same);                                \
    }                                                                                             \
    API(cudaGraph##Type##NodeSetParams, bind, (cudaGraphNode_t node, const struct Ours *given),   \
        (node, given))                                                                            \
    {                                                                                             \
        Drivers same;                                                                             \
        TRY(given ? to_##Type(&same, given) : cudaErrorInvalidValue);                             \
        return cu->Graph##Type##NodeSetParams(node, &same);                                       \
    }                                                                                             \
    API(cudaGraphExec##Type##NodeSetParams, bind,                                                 \
        (cudaGraphExec_t instance, cudaGraphNode_t node, const struct Ours *given),               \
        (instance, node, given))                                                                  \
    {                                                                                             \
        Drivers same;                                                                             \
        TRY(given ? to_##Type(&same, given) : cudaErrorInvalidValue);                             \
        return cu->GraphExec##Type##NodeSetParams WITH(instance, node, &same);                    \
    }                                                                                             \
    API(cudaGraph##Type##NodeGetParams, bind, (cudaGraphNode_t node, struct Ours * given),        \
        (node, given))                                                                            \
    {                                                                                             \
        Drivers same;                                                                             \
        TRY(given ? (int)cu->Graph##Type##NodeGetParams(node, &same) : cudaErrorInvalidValue);    \
        return from_##Type(given, &same);                                                         \
    }

NODE_APIS(Kernel, cudaKernelNodeParams, CUDA_KERNEL_NODE_PARAMS, NO_CONTEXT)
NODE_APIS(Memcpy, cudaMemcpy3DParms, CUDA_MEMCPY3D, CONTEXT)
NODE_APIS(Memset, cudaMemsetParams, CUDA_MEMSET_NODE_PARAMS, CONTEXT)
NODE_APIS(Host, cudaHostNodeParams, CUDA_HOST_NODE_PARAMS, NO_CONTEXT)

#define ROW void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind
#define ROW_VALUES target, source, bytes, kind
#define ROW_AS_BLOCK                                                          \
    (&(struct cudaMemcpy3DParms){.srcPtr = {(void *)source, bytes, bytes, 1}, \
                                 .dstPtr = {target, bytes, bytes, 1},         \
                                 .extent = {bytes, 1, 1},                     \
                                 .kind = kind})

API(cudaGraphAddMemcpyNode1D, bind, (PLACE, ROW), (PLACE_VALUES, ROW_VALUES))
{
    return run_cudaGraphAddMemcpyNode(cu, PLACE_VALUES, ROW_AS_BLOCK);
}

API(cudaGraphMemcpyNodeSetParams1D, bind, (cudaGraphNode_t node, ROW), (node, ROW_VALUES))
{
    return run_cudaGraphMemcpyNodeSetParams(cu, node, ROW_AS_BLOCK);
}

API(cudaGraphExecMemcpyNodeSetParams1D, bind, (cudaGraphExec_t instance, cudaGraphNode_t node, ROW),
    (instance, node, ROW_VALUES))
{
    return run_cudaGraphExecMemcpyNodeSetParams(cu, instance, node, ROW_AS_BLOCK);
}

/* The general structs differ only for kernels and copies. */
static int to_general(CUgraphNodeParams *result, const struct cudaGraphNodeParams *given)
{
    struct cudaKernelNodeParams kernel;
    CUDA_KERNEL_NODE_PARAMS converted;

    REQUIRE(given);
    memcpy(result, given, sizeof(*result));
    if (given->type == cudaGraphNodeTypeMemcpy)
        return to_Memcpy(&result->memcpy.copyParams, &given->memcpy.copyParams);
    if (given->type != cudaGraphNodeTypeKernel)
        return cudaSuccess;
    memcpy(&kernel, &given->kernel, sizeof(kernel));
    TRY(to_Kernel(&converted, &kernel));
    memcpy(&result->kernel, &converted, sizeof(converted));
    return cudaSuccess;
}

API(cudaGraphAddNode, bind,
    (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *after,
     EDGES(const) size_t count, struct cudaGraphNodeParams *given),
    (node, graph, after, EDGES_VALUE count, given))
{
    CUgraphNodeParams general;

    IGNORE_EDGES;
    TRY(cu->GraphAddNode ? to_general(&general, given) : cudaErrorCallRequiresNewerDriver);
    TRY(cu->GraphAddNode(PLACE_VALUES, &general));
    if (given->type == cudaGraphNodeTypeMemAlloc)
        given->alloc.dptr = (void *)general.alloc.dptr;
    return cudaSuccess;
}

API(cudaGraphNodeSetParams, bind, (cudaGraphNode_t node, struct cudaGraphNodeParams *given),
    (node, given))
{
    CUgraphNodeParams general;

    TRY(cu->GraphNodeSetParams ? to_general(&general, given) : cudaErrorCallRequiresNewerDriver);
    return cu->GraphNodeSetParams(node, &general);
}

API(cudaGraphExecNodeSetParams, bind,
    (cudaGraphExec_t instance, cudaGraphNode_t node, struct cudaGraphNodeParams *given),
    (instance, node, given))
{
    CUgraphNodeParams general;

    TRY(cu->GraphExecNodeSetParams ? to_general(&general, given)
                                   : cudaErrorCallRequiresNewerDriver);
    return cu->GraphExecNodeSetParams(instance, node, &general);
}
