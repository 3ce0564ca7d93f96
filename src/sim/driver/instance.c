/* Executable graphs. Each has its own copy of the graph. A launch queues the nodes one after
 * another in its stream, which satisfies every dependency. */
#include <stdlib.h>

#include "sim/driver/graph.h"

struct CUgraphExec_st {
    CUgraph graph;
    CUgraph source; /* only if that has memory */
    uint64_t flags;
};

static CUresult instance_check(CUgraphExec instance)
{
    return handle_check(HANDLE_GRAPH_EXEC, instance) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult instance_node(CUgraphExec instance, CUgraphNode *node)
{
    TRY(instance_check(instance));
    TRY(node_check(*node));
    *node = map_get(&instance->graph->clones, (*node)->id);
    return node_check(*node);
}

ENTRY(cuGraphInstantiateWithFlags, , 11040, NEEDS_CONTEXT | ALLOCATES,
      (CUgraphExec * instance, CUgraph graph, unsigned long long flags), (instance, graph, flags))
{
    struct nodes order = {0};

    TRY(graph_check(graph));
    bool sound = graph_order(graph, &order);
    free(order.at);
    REQUIRE(instance && sound);
    if (graph->instance)
        return CUDA_ERROR_NOT_SUPPORTED;
    *instance = handle_add(HANDLE_GRAPH_EXEC, zeroed(sizeof(**instance)));
    **instance =
        (struct CUgraphExec_st){graph_clone(graph), graph->has_memory ? graph : NULL, flags};
    if (graph->has_memory) {
        graph->instance = *instance;
        graph->references++;
    }
    return CUDA_SUCCESS;
}

#define INSTANTIATE_WITH_LOG(suffix, version)                                                     \
    ENTRY(cuGraphInstantiate, suffix, version, NEEDS_CONTEXT | ALLOCATES,                         \
          (CUgraphExec * instance, CUgraph graph, CUgraphNode * culprit, char *log, size_t size), \
          (instance, graph, culprit, log, size))                                                  \
    {                                                                                             \
        if (culprit)                                                                              \
            *culprit = NULL;                                                                      \
        if (log && size)                                                                          \
            *log = '\0';                                                                          \
        return run_cuGraphInstantiateWithFlags(instance, graph, 0);                               \
    }

INSTANTIATE_WITH_LOG(, 10000)
INSTANTIATE_WITH_LOG(_v2, 11000)

ENTRY(cuGraphExecDestroy, , 10000, NEEDS_INIT, (CUgraphExec instance), (instance))
{
    TRY(instance_check(instance));
    handle_remove(HANDLE_GRAPH_EXEC, instance);
    if (instance->source) {
        instance->source->instance = NULL;
        graph_release(instance->source);
    }
    graph_destroy(instance->graph);
    free(instance);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphExecGetFlags, , 12000, NEEDS_INIT | READS, (CUgraphExec instance, cuuint64_t *flags),
      (instance, flags))
{
    TRY(instance_check(instance));
    return GIVE(flags, instance->flags & ~(uint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
}

static CUresult queue(CUgraphNode node, CUstream stream)
{
    const struct operation *operation = &node->operation;

    if (operation->event && operation->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        return event_record(operation->event, stream);
    if (operation->event)
        return event_wait(operation->event, stream);
    if (!operation->work || node->disabled)
        return CUDA_SUCCESS;
    struct work *work = work_copy(operation->work);
    work->activity.graph = (uint32_t)node->graph->id;
    return work_submit(stream, work);
}

static CUresult upload(CUgraphExec instance, CUstream stream, bool launch)
{
    struct nodes order = {0};

    TRY(instance_check(instance));
    TRY(stream_use(&stream));
    TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    graph_order(instance->graph, &order);
    CUresult result = graph_memory_map(
        &order, instance->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, launch);
    for (size_t i = 0; launch && !result && i < order.count; i++)
        result = queue(order.at[i], stream);
    free(order.at);
    return result;
}

STREAM_ENTRY(cuGraphLaunch, , _ptsz, 10000, NEEDS_INIT, (CUgraphExec instance, CUstream stream),
             (instance, stream))
{
    return upload(instance, stream, true);
}

STREAM_ENTRY(cuGraphUpload, , _ptsz, 11010, NEEDS_INIT | ALLOCATES,
             (CUgraphExec instance, CUstream stream), (instance, stream))
{
    return upload(instance, stream, false);
}

STREAM_ENTRY(cuGraphInstantiateWithParams, , _ptsz, 12000, NEEDS_CONTEXT | ALLOCATES,
             (CUgraphExec * instance, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *how),
             (instance, graph, how))
{
    REQUIRE(how);
    how->hErrNode_out = NULL;
    how->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    TRY(run_cuGraphInstantiateWithFlags(instance, graph, how->flags));
    CUresult failure = how->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD
                           ? upload(*instance, how->hUploadStream, false)
                           : CUDA_SUCCESS;
    if (failure)
        run_cuGraphExecDestroy(*instance);
    else
        how->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return failure;
}

/* Nodes are paired by the order of their making, and their edges must be alike. */
static CUgraphExecUpdateResult compare(CUgraph old, CUgraph new, CUgraphNode *culprit)
{
    if (old->nodes.count != new->nodes.count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < new->nodes.count; i++) {
        CUgraphNode was = old->nodes.at[i], node = *culprit = new->nodes.at[i];
        if (was->after.count != node->after.count)
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        for (size_t j = 0; j < node->after.count; j++) {
            if (was->after.at[j]->index != node->after.at[j]->index)
                return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        }
        if (was->operation.type != node->operation.type)
            return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
        CUgraphExecUpdateResult inner =
            node->operation.child ? compare(was->operation.child, node->operation.child, culprit)
                                  : CU_GRAPH_EXEC_UPDATE_SUCCESS;
        if (inner)
            return inner;
    }
    *culprit = NULL;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

ENTRY(cuGraphExecUpdate, _v2, 12000, NEEDS_INIT,
      (CUgraphExec instance, CUgraph graph, CUgraphExecUpdateResultInfo *outcome),
      (instance, graph, outcome))
{
    TRY(instance_check(instance));
    TRY(graph_check(graph));
    TRY(GIVE(outcome, (CUgraphExecUpdateResultInfo){0}));
    outcome->result = compare(instance->graph, graph, &outcome->errorNode);
    if (outcome->result)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct operation operation = operation_copy(&graph->nodes.at[i]->operation);
        operation_release(&instance->graph->nodes.at[i]->operation);
        instance->graph->nodes.at[i]->operation = operation;
    }
    return CUDA_SUCCESS;
}

ENTRY(cuGraphExecUpdate, , 10020, NEEDS_INIT,
      (CUgraphExec instance, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *why),
      (instance, graph, culprit, why))
{
    CUgraphExecUpdateResultInfo outcome = {CU_GRAPH_EXEC_UPDATE_ERROR};

    REQUIRE(culprit && why);
    CUresult result = run_cuGraphExecUpdate_v2(instance, graph, &outcome);
    *culprit = outcome.errorNode;
    *why = outcome.result;
    return result;
}

static CUresult switchable_node(CUgraphExec instance, CUgraphNode *node)
{
    TRY(instance_node(instance, node));
    REQUIRE((*node)->operation.type <= CU_GRAPH_NODE_TYPE_MEMSET);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphNodeSetEnabled, , 11060, NEEDS_INIT,
      (CUgraphExec instance, CUgraphNode node, unsigned enabled), (instance, node, enabled))
{
    TRY(switchable_node(instance, &node));
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphNodeGetEnabled, , 11060, NEEDS_INIT | READS,
      (CUgraphExec instance, CUgraphNode node, unsigned *enabled), (instance, node, enabled))
{
    TRY(switchable_node(instance, &node));
    return GIVE(enabled, !node->disabled);
}
