/* Graphs, their nodes and their executables. */
#ifndef GPUHEAP_SIM_DRIVER_GRAPH_H
#define GPUHEAP_SIM_DRIVER_GRAPH_H

#include "sim/driver/objects.h"

/* What a node does. One of the members is in use, by its type. */
struct operation {
    CUgraphNodeType type;
    struct work *work; /* of which each launch queues a copy */
    void **places;     /* of a kernel's arguments in that, once they were asked for */
    CUgraph child;
    struct allocation *allocation;
    CUevent event;
};

struct CUgraphNode_st {
    CUgraph graph;
    uint64_t id;
    size_t index; /* in the graph's list */
    struct operation operation;
    struct nodes after; /* the nodes that it depends on */
    bool disabled;
};

struct CUgraph_st {
    int references;          /* its handle and its captures */
    struct nodes nodes;      /* in the order of their making */
    struct map clones;       /* its nodes, by the id of those that they were copied from */
    struct map user_objects; /* how many references it holds, by object */
    uint64_t id;
    bool has_memory, is_child;
    CUgraphExec instance; /* the one executable that a graph with memory may have */
};

/* graph.c */
void nodes_add(struct nodes *set, CUgraphNode node); /* unless it is there */
CUgraph graph_new(void);
CUresult graph_check(CUgraph graph);
CUresult node_check(CUgraphNode node);
void graph_destroy(CUgraph graph); /* its handle */
void graph_release(CUgraph graph);
CUgraph graph_clone(CUgraph graph);
CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count);

/* The node owns the operation from here on. */
CUgraphNode graph_add(CUgraph graph, const CUgraphNode *after, size_t count,
                      const struct operation *operation);

/* Appends the nodes, with those of children in place of theirs, in an order in which they can run.
 * False for a cycle. */
bool graph_order(CUgraph graph, struct nodes *order);

/* node.c. The first writes the address of a new allocation into `given`. */
CUresult operation_new(struct operation *operation, CUgraphNodeParams *given, CUgraph graph);
struct operation operation_copy(const struct operation *operation);
void operation_release(struct operation *operation);
CUresult node_set(CUgraphNode node, CUgraphNodeParams *given);

/* instance.c: the executable's own copy of a node. */
CUresult instance_node(CUgraphExec instance, CUgraphNode *node);

/* graph_memory.c */
CUresult graph_allocation_new(struct allocation **allocation, CUgraph owner, CUdevice device,
                              size_t bytes);
CUresult graph_allocation_add_free(struct allocation **allocation, CUgraph graph,
                                   CUdeviceptr address);
void graph_allocation_release(struct allocation *allocation);

/* Reserves what these nodes need. For a launch, it also makes their allocations and frees. */
CUresult graph_memory_map(const struct nodes *order, bool auto_free, bool launch);

/* user_object.c */
void user_objects_copy(CUgraph copy, CUgraph graph);
void user_objects_release(CUgraph graph);

#endif
