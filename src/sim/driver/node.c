/* What nodes do. Every call for one type of node is turned into CUgraphNodeParams, the general
 * form.
 */
#include <stdlib.h>
#include <string.h>

#include "sim/driver/graph.h"

static CUcontext or_current(CUcontext context)
{
    return context ? context : this_thread.context;
}

static CUresult check_context(CUcontext context)
{
    TRY(context_known(context));
    return context_check(context);
}

static CUgraph child_from(CUgraph graph)
{
    CUgraph child = graph_clone(graph);

    child->is_child = true;
    return child;
}

CUresult operation_new(struct operation *operation, CUgraphNodeParams *given, CUgraph graph)
{
    *operation = (struct operation){given->type};
    switch (given->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_KERNEL:
        TRY(check_context(or_current(given->kernel.ctx)));
        return launch_new(&operation->work, &given->kernel, or_current(given->kernel.ctx), true);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        TRY(check_context(or_current(given->memcpy.copyCtx)));
        return copy_new(&operation->work, &given->memcpy.copyParams,
                        or_current(given->memcpy.copyCtx));
    case CU_GRAPH_NODE_TYPE_MEMSET:
        TRY(check_context(or_current(given->memset.ctx)));
        return fill_new(&operation->work, &given->memset, or_current(given->memset.ctx));
    case CU_GRAPH_NODE_TYPE_HOST:
        REQUIRE(given->host.fn);
        operation->work = host_work_new(given->host.fn, given->host.userData);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        TRY(graph_check(given->graph.graph));
        if (given->graph.graph->has_memory)
            return CUDA_ERROR_NOT_SUPPORTED;
        operation->child = child_from(given->graph.graph);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        operation->event = given->eventRecord.event;
        return handle_check(HANDLE_EVENT, operation->event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        REQUIRE(!graph->is_child &&
                given->alloc.poolProps.allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                given->alloc.poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                !device_check(given->alloc.poolProps.location.id));
        TRY(graph_allocation_new(&operation->allocation, graph, given->alloc.poolProps.location.id,
                                 given->alloc.bytesize));
        given->alloc.dptr = operation->allocation->address;
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        REQUIRE(!graph->is_child);
        return graph_allocation_add_free(&operation->allocation, graph, given->free.dptr);
    default:
        MESSAGE_ONCE("the simulated device does not imitate graph nodes of type %d", given->type);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

struct operation operation_copy(const struct operation *operation)
{
    struct operation copy = *operation;

    copy.places = NULL;
    if (copy.work)
        copy.work = work_copy(copy.work);
    if (copy.child)
        copy.child = child_from(copy.child);
    if (copy.allocation)
        copy.allocation->references++;
    return copy;
}

void operation_release(struct operation *operation)
{
    free(operation->work);
    free(operation->places);
    if (operation->child)
        graph_destroy(operation->child);
    if (operation->allocation)
        graph_allocation_release(operation->allocation);
}

CUresult node_set(CUgraphNode node, CUgraphNodeParams *given)
{
    struct operation operation;

    TRY(node_check(node));
    REQUIRE(given && given->type == node->operation.type && !node->operation.allocation);
    TRY(operation_new(&operation, given, node->graph));
    operation_release(&node->operation);
    node->operation = operation;
    return CUDA_SUCCESS;
}

static CUresult node_get(CUgraphNode node, CUgraphNodeType type, CUgraphNodeParams *given)
{
    TRY(node_check(node));
    struct operation *operation = &node->operation;
    REQUIRE(operation->type == type);
    *given = (struct CUgraphNodeParams_st){type};
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        launch_describe(operation->work, &given->kernel, &operation->places);
    else if (type == CU_GRAPH_NODE_TYPE_MEMCPY)
        copy_describe(operation->work, &given->memcpy.copyParams);
    else if (type == CU_GRAPH_NODE_TYPE_MEMSET)
        fill_describe(operation->work, &given->memset);
    else if (type == CU_GRAPH_NODE_TYPE_HOST)
        host_work_describe(operation->work, &given->host);
    else if (type == CU_GRAPH_NODE_TYPE_GRAPH)
        given->graph.graph = operation->child;
    else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        given->free.dptr = operation->allocation->address;
    else if (type != CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        given->eventRecord.event = operation->event;
    else
        given->alloc = (CUDA_MEM_ALLOC_NODE_PARAMS_v2){
            .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                          .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                       .id = operation->allocation->device}},
            .bytesize = operation->allocation->bytes,
            .dptr = operation->allocation->address};
    return CUDA_SUCCESS;
}

#define PLACE CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count
#define PLACE_VALUES node, graph, after, count

ENTRY(cuGraphAddNode, , 12020, NEEDS_INIT, (PLACE, CUgraphNodeParams *given), (PLACE_VALUES, given))
{
    struct operation operation;

    REQUIRE(node && given);
    TRY(graph_check_nodes(graph, after, count));
    TRY(operation_new(&operation, given, graph));
    *node = graph_add(graph, after, count, &operation);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphAddNode, _v2, 12030, NEEDS_INIT,
      (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
       size_t count, CUgraphNodeParams *given),
      (node, graph, after, edges, count, given))
{
    (void)edges;
    return run_cuGraphAddNode(PLACE_VALUES, given);
}

ENTRY(cuGraphNodeSetParams, , 12020, NEEDS_INIT, (CUgraphNode node, CUgraphNodeParams *given),
      (node, given))
{
    return node_set(node, given);
}

ENTRY(cuGraphExecNodeSetParams, , 12020, NEEDS_INIT,
      (CUgraphExec instance, CUgraphNode node, CUgraphNodeParams *given), (instance, node, given))
{
    TRY(instance_node(instance, &node));
    return node_set(node, given);
}

ENTRY(cuGraphNodeGetType, , 10000, NEEDS_INIT | READS, (CUgraphNode node, CUgraphNodeType *type),
      (node, type))
{
    TRY(node_check(node));
    return GIVE(type, node->operation.type);
}

ENTRY(cuGraphAddEmptyNode, , 10000, NEEDS_INIT, (PLACE), (PLACE_VALUES))
{
    return run_cuGraphAddNode(PLACE_VALUES, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_EMPTY});
}

/* Each type's own struct is the start of its member in the general one. NULL stays NULL. */
static CUgraphNodeParams *widen(CUgraphNodeParams *general, CUgraphNodeType type, size_t offset,
                                const void *given, size_t bytes)
{
    memset(general, 0, sizeof(*general));
    general->type = type;
    if (!given)
        return NULL;
    memcpy((char *)general + offset, given, bytes);
    return general;
}

#define GENERAL(TYPE, member, given)                                                               \
    widen(&(CUgraphNodeParams){0}, CU_GRAPH_NODE_TYPE_##TYPE, offsetof(CUgraphNodeParams, member), \
          given, sizeof(*(given)))

#define GET_ENTRY(name, suffix, version, TYPE, member, Given)                              \
    ENTRY(name, suffix, version, NEEDS_INIT, (CUgraphNode node, __typeof__(Given) *given), \
          (node, given))                                                                   \
    {                                                                                      \
        CUgraphNodeParams general;                                                         \
        REQUIRE(given);                                                                    \
        TRY(node_get(node, CU_GRAPH_NODE_TYPE_##TYPE, &general));                          \
        memcpy(given, &general.member, sizeof(*given));                                    \
        return CUDA_SUCCESS;                                                               \
    }

/* For copies and fills, two of the calls also name a context, which is only checked. */
#define NO_CONTEXT_PARAMETER
#define NO_CONTEXT_ARGUMENT
#define NO_CONTEXT_CHECK CUDA_SUCCESS
#define CONTEXT_PARAMETER , CUcontext context
#define CONTEXT_ARGUMENT , context
#define CONTEXT_CHECK context ? check_context(context) : CUDA_SUCCESS

#define NODE_ENTRIES(Type, suffix, version, instance_version, TYPE, member, Given, WITH)       \
    ENTRY(cuGraphAdd##Type##Node, suffix, version, NEEDS_INIT,                                 \
          (PLACE, const Given *given WITH##_PARAMETER), (PLACE_VALUES, given WITH##_ARGUMENT)) \
    {                                                                                          \
        TRY(WITH##_CHECK);                                                                     \
        return run_cuGraphAddNode(PLACE_VALUES, GENERAL(TYPE, member, given));                 \
    }                                                                                          \
    ENTRY(cuGraph##Type##NodeSetParams, suffix, version, NEEDS_INIT,                           \
          (CUgraphNode node, const Given *given), (node, given))                               \
    {                                                                                          \
        return node_set(node, GENERAL(TYPE, member, given));                                   \
    }                                                                                          \
    ENTRY(cuGraphExec##Type##NodeSetParams, suffix, instance_version, NEEDS_INIT,              \
          (CUgraphExec instance, CUgraphNode node, const Given *given WITH##_PARAMETER),       \
          (instance, node, given WITH##_ARGUMENT))                                             \
    {                                                                                          \
        TRY(WITH##_CHECK);                                                                     \
        return run_cuGraphExecNodeSetParams(instance, node, GENERAL(TYPE, member, given));     \
    }                                                                                          \
    GET_ENTRY(cuGraph##Type##NodeGetParams, suffix, version, TYPE, member, Given)

NODE_ENTRIES(Kernel, , 10000, 10010, KERNEL, kernel, CUDA_KERNEL_NODE_PARAMS_v1, NO_CONTEXT)
NODE_ENTRIES(Kernel, _v2, 12000, 12000, KERNEL, kernel, CUDA_KERNEL_NODE_PARAMS_v2, NO_CONTEXT)
NODE_ENTRIES(Memcpy, , 10000, 10020, MEMCPY, memcpy.copyParams, CUDA_MEMCPY3D, CONTEXT)
NODE_ENTRIES(Memset, , 10000, 10020, MEMSET, memset, CUDA_MEMSET_NODE_PARAMS, CONTEXT)
NODE_ENTRIES(Host, , 10000, 10020, HOST, host, CUDA_HOST_NODE_PARAMS, NO_CONTEXT)

/* These are given one handle or address, and no struct. */
#define ADD_ENTRY(name, version, TYPE, Given, ...)                                               \
    ENTRY(name, , version, NEEDS_INIT, (PLACE, Given given), (PLACE_VALUES, given))              \
    {                                                                                            \
        return run_cuGraphAddNode(PLACE_VALUES,                                                  \
                                  &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_##TYPE, __VA_ARGS__}); \
    }

ADD_ENTRY(cuGraphAddChildGraphNode, 10000, GRAPH, CUgraph, .graph = {given})
ADD_ENTRY(cuGraphAddEventRecordNode, 11010, EVENT_RECORD, CUevent, .eventRecord = {given})
ADD_ENTRY(cuGraphAddEventWaitNode, 11010, WAIT_EVENT, CUevent, .eventWait = {given})
ADD_ENTRY(cuGraphAddMemFreeNode, 11040, MEM_FREE, CUdeviceptr, .free = {given})
// NOLINTBEGIN(bugprone-sizeof-expression): what is copied is a handle
GET_ENTRY(cuGraphChildGraphNodeGetGraph, , 10000, GRAPH, graph.graph, CUgraph)
GET_ENTRY(cuGraphEventRecordNodeGetEvent, , 11010, EVENT_RECORD, eventRecord.event, CUevent)
GET_ENTRY(cuGraphEventWaitNodeGetEvent, , 11010, WAIT_EVENT, eventWait.event, CUevent)
// NOLINTEND(bugprone-sizeof-expression)
GET_ENTRY(cuGraphMemFreeNodeGetParams, , 11040, MEM_FREE, free.dptr, CUdeviceptr)
GET_ENTRY(cuGraphMemAllocNodeGetParams, , 11040, MEM_ALLOC, alloc, CUDA_MEM_ALLOC_NODE_PARAMS)

ENTRY(cuGraphAddMemAllocNode, , 11040, NEEDS_INIT | ALLOCATES,
      (PLACE, CUDA_MEM_ALLOC_NODE_PARAMS *given), (PLACE_VALUES, given))
{
    CUgraphNodeParams *general = GENERAL(MEM_ALLOC, alloc, given);

    REQUIRE(given);
    TRY(run_cuGraphAddNode(PLACE_VALUES, general));
    given->dptr = general->alloc.dptr;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphExecChildGraphNodeSetParams, , 11010, NEEDS_INIT,
      (CUgraphExec instance, CUgraphNode node, CUgraph child), (instance, node, child))
{
    return run_cuGraphExecNodeSetParams(
        instance, node, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_GRAPH, .graph = {child}});
}
