/* The shape of graphs: nodes and the edges between them. Edges carry no data. */
#include <stdlib.h>
#include <string.h>

#include "sim/driver/graph.h"

static uint64_t last_id;

static void nodes_append(struct nodes *set, CUgraphNode node)
{
    if (set->count == set->capacity) {
        set->capacity = 2 * set->count + 1;
        set->at = grown(set->at, set->count, set->capacity, sizeof(CUgraphNode));
    }
    set->at[set->count++] = node;
}

static size_t place_of(const CUgraphNode *nodes, size_t count, CUgraphNode node)
{
    size_t i = 0;

    while (i < count && nodes[i] != node)
        i++;
    return i;
}

static bool nodes_have(const struct nodes *set, CUgraphNode node)
{
    return place_of(set->at, set->count, node) < set->count;
}

void nodes_add(struct nodes *set, CUgraphNode node)
{
    if (!nodes_have(set, node))
        nodes_append(set, node);
}

static bool nodes_remove(struct nodes *set, CUgraphNode node)
{
    size_t i = place_of(set->at, set->count, node);

    if (i == set->count)
        return false;
    memmove(&set->at[i], &set->at[i + 1], (--set->count - i) * sizeof(CUgraphNode));
    return true;
}

CUgraph graph_new(void)
{
    CUgraph graph = handle_add(HANDLE_GRAPH, zeroed(sizeof(*graph)));

    graph->references = 1;
    graph->id = ++last_id;
    return graph;
}

CUresult graph_check(CUgraph graph)
{
    return handle_check(HANDLE_GRAPH, graph) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult node_check(CUgraphNode node)
{
    return handle_check(HANDLE_NODE, node) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static void node_free(CUgraphNode node)
{
    handle_remove(HANDLE_NODE, node);
    operation_release(&node->operation);
    free(node->after.at);
    free(node);
}

void graph_release(CUgraph graph)
{
    if (--graph->references)
        return;
    for (size_t i = 0; i < graph->nodes.count; i++)
        node_free(graph->nodes.at[i]);
    user_objects_release(graph);
    map_clear(&graph->clones);
    free(graph->nodes.at);
    free(graph);
}

void graph_destroy(CUgraph graph)
{
    handle_remove(HANDLE_GRAPH, graph);
    graph_release(graph);
}

CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    TRY(graph_check(graph));
    REQUIRE(nodes || !count);
    for (size_t i = 0; i < count; i++) {
        TRY(node_check(nodes[i]));
        REQUIRE(nodes[i]->graph == graph && place_of(nodes, i, nodes[i]) == i);
    }
    return CUDA_SUCCESS;
}

CUgraphNode graph_add(CUgraph graph, const CUgraphNode *after, size_t count,
                      const struct operation *operation)
{
    CUgraphNode node = handle_add(HANDLE_NODE, zeroed(sizeof(*node)));

    *node = (struct CUgraphNode_st){graph, ++last_id, graph->nodes.count, *operation};
    for (size_t i = 0; i < count; i++)
        nodes_append(&node->after, after[i]);
    nodes_append(&graph->nodes, node);
    graph->has_memory |= operation->allocation != NULL;
    return node;
}

CUgraph graph_clone(CUgraph graph)
{
    CUgraph copy = graph_new();

    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct operation operation = operation_copy(&graph->nodes.at[i]->operation);
        table_put(&copy->clones, graph->nodes.at[i]->id, graph_add(copy, NULL, 0, &operation));
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct nodes *after = &graph->nodes.at[i]->after;
        for (size_t j = 0; j < after->count; j++)
            nodes_append(&copy->nodes.at[i]->after, copy->nodes.at[after->at[j]->index]);
    }
    user_objects_copy(copy, graph);
    return copy;
}

enum visit {
    UNSEEN,
    ENTERED,
    LISTED
};

/* Most nodes depend on older ones, which are listed already, so this seldom goes deep. */
static bool list_after_dependencies(CUgraphNode node, uint8_t *visits, struct nodes *order)
{
    if (visits[node->index])
        return visits[node->index] == LISTED;
    visits[node->index] = ENTERED;
    for (size_t i = 0; i < node->after.count; i++) {
        if (!list_after_dependencies(node->after.at[i], visits, order))
            return false;
    }
    visits[node->index] = LISTED;
    if (node->operation.child)
        return graph_order(node->operation.child, order);
    nodes_append(order, node);
    return true;
}

bool graph_order(CUgraph graph, struct nodes *order)
{
    uint8_t *visits = zeroed(graph->nodes.count);
    bool sound = true;

    for (size_t i = 0; sound && i < graph->nodes.count; i++)
        sound = list_after_dependencies(graph->nodes.at[i], visits, order);
    free(visits);
    return sound;
}

ENTRY(cuGraphCreate, , 10000, NEEDS_INIT, (CUgraph * graph, unsigned flags), (graph, flags))
{
    REQUIRE(!flags);
    return GIVE(graph, graph_new());
}

ENTRY(cuGraphDestroy, , 10000, NEEDS_INIT, (CUgraph graph), (graph))
{
    TRY(graph_check(graph));
    REQUIRE(!graph->is_child);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

ENTRY(cuGraphClone, , 10000, NEEDS_INIT, (CUgraph * copy, CUgraph graph), (copy, graph))
{
    TRY(graph_check(graph));
    return graph->has_memory ? CUDA_ERROR_NOT_SUPPORTED : GIVE(copy, graph_clone(graph));
}

ENTRY(cuGraphNodeFindInClone, , 10000, NEEDS_INIT | READS,
      (CUgraphNode * found, CUgraphNode node, CUgraph copy), (found, node, copy))
{
    TRY(node_check(node));
    TRY(graph_check(copy));
    CUgraphNode twin = map_get(&copy->clones, node->id);
    TRY(node_check(twin));
    return GIVE(found, twin);
}

/* A capture holds on to nodes, and memory depends on their order. */
static CUresult check_may_shrink(CUgraph graph)
{
    return graph->has_memory || graph->references > 1 + !!graph->instance ? CUDA_ERROR_NOT_SUPPORTED
                                                                          : CUDA_SUCCESS;
}

ENTRY(cuGraphDestroyNode, , 10000, NEEDS_INIT, (CUgraphNode node), (node))
{
    TRY(node_check(node));
    TRY(check_may_shrink(node->graph));
    struct nodes *nodes = &node->graph->nodes;
    nodes_remove(nodes, node);
    for (size_t i = 0; i < nodes->count; i++) {
        nodes->at[i]->index = i;
        nodes_remove(&nodes->at[i]->after, node);
    }
    node_free(node);
    return CUDA_SUCCESS;
}

/* Without `nodes` this gives only the count. Room that is left over is filled with NULL. */
static CUresult give_nodes(const struct nodes *set, CUgraphNode *nodes, CUgraphEdgeData *data,
                           size_t *count)
{
    REQUIRE(count && (nodes || !data));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < set->count ? set->at[i] : NULL;
    if (data)
        memset(data, 0, *count * sizeof(*data));
    if (!nodes || *count > set->count)
        *count = set->count;
    return CUDA_SUCCESS;
}

/* The nodes that depend on this one, or on none if it is NULL. */
static CUresult give_followers(CUgraph graph, CUgraphNode of, CUgraphNode *nodes,
                               CUgraphEdgeData *data, size_t *count)
{
    struct nodes found = {0};

    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];
        if (of ? nodes_have(&node->after, of) : !node->after.count)
            nodes_append(&found, node);
    }
    CUresult result = give_nodes(&found, nodes, data, count);
    free(found.at);
    return result;
}

ENTRY(cuGraphGetNodes, , 10000, NEEDS_INIT | READS,
      (CUgraph graph, CUgraphNode *nodes, size_t *count), (graph, nodes, count))
{
    TRY(graph_check(graph));
    return give_nodes(&graph->nodes, nodes, NULL, count);
}

ENTRY(cuGraphGetRootNodes, , 10000, NEEDS_INIT | READS,
      (CUgraph graph, CUgraphNode *nodes, size_t *count), (graph, nodes, count))
{
    TRY(graph_check(graph));
    return give_followers(graph, NULL, nodes, NULL, count);
}

ENTRY(cuGraphNodeGetDependencies, _v2, 12030, NEEDS_INIT | READS,
      (CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data, size_t *count),
      (node, nodes, data, count))
{
    TRY(node_check(node));
    return give_nodes(&node->after, nodes, data, count);
}

ENTRY(cuGraphNodeGetDependencies, , 10000, NEEDS_INIT | READS,
      (CUgraphNode node, CUgraphNode *nodes, size_t *count), (node, nodes, count))
{
    return run_cuGraphNodeGetDependencies_v2(node, nodes, NULL, count);
}

ENTRY(cuGraphNodeGetDependentNodes, _v2, 12030, NEEDS_INIT | READS,
      (CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data, size_t *count),
      (node, nodes, data, count))
{
    TRY(node_check(node));
    return give_followers(node->graph, node, nodes, data, count);
}

ENTRY(cuGraphNodeGetDependentNodes, , 10000, NEEDS_INIT | READS,
      (CUgraphNode node, CUgraphNode *nodes, size_t *count), (node, nodes, count))
{
    return run_cuGraphNodeGetDependentNodes_v2(node, nodes, NULL, count);
}

ENTRY(cuGraphGetEdges, _v2, 12030, NEEDS_INIT | READS,
      (CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data, size_t *count),
      (graph, from, to, data, count))
{
    struct nodes starts = {0}, ends = {0};

    TRY(graph_check(graph));
    REQUIRE(count && !from == !to);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];
        for (size_t j = 0; j < node->after.count; j++) {
            nodes_append(&starts, node->after.at[j]);
            nodes_append(&ends, node);
        }
    }
    give_nodes(&starts, from, NULL, &(size_t){*count});
    CUresult result = give_nodes(&ends, to, data, count);
    free(starts.at);
    free(ends.at);
    return result;
}

ENTRY(cuGraphGetEdges, , 10000, NEEDS_INIT | READS,
      (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count), (graph, from, to, count))
{
    return run_cuGraphGetEdges_v2(graph, from, to, NULL, count);
}

static CUresult change_edges(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                             size_t count, bool add)
{
    TRY(graph_check(graph));
    REQUIRE(!count || (from && to));
    if (!add)
        TRY(check_may_shrink(graph));
    for (size_t i = 0; i < count; i++) {
        TRY(graph_check_nodes(graph, (CUgraphNode[]){from[i], to[i]}, 2));
        REQUIRE(add ? !nodes_have(&to[i]->after, from[i]) : nodes_remove(&to[i]->after, from[i]));
        if (add)
            nodes_append(&to[i]->after, from[i]);
    }
    return CUDA_SUCCESS;
}

#define EDGE_ENTRIES(name, add)                                                          \
    ENTRY(name, , 10000, NEEDS_INIT,                                                     \
          (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count), \
          (graph, from, to, count))                                                      \
    {                                                                                    \
        return change_edges(graph, from, to, count, add);                                \
    }                                                                                    \
    ENTRY(name, _v2, 12030, NEEDS_INIT,                                                  \
          (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,                \
           const CUgraphEdgeData *data, size_t count),                                   \
          (graph, from, to, data, count))                                                \
    {                                                                                    \
        (void)data;                                                                      \
        return change_edges(graph, from, to, count, add);                                \
    }

EDGE_ENTRIES(cuGraphAddDependencies, true)
EDGE_ENTRIES(cuGraphRemoveDependencies, false)
