/* The memory of graphs. A node that allocates takes nothing when it is made: it allocates at each
 * launch. So the nodes are followed from graph to executable, each with the stack that made it, and
 * are recorded when they are launched. */
#ifndef GPUHEAP_HOOKS_GRAPH_MEMORY_H
#define GPUHEAP_HOOKS_GRAPH_MEMORY_H

#include <cuda.h>
#include <stdbool.h>

#include "record/record.h"

/* Each of these follows a call that has succeeded. */
void graph_memory_add_alloc(CUgraph graph, const CUDA_MEM_ALLOC_NODE_PARAMS *node);
void graph_memory_add_free(CUgraph graph, CUdeviceptr address);
void graph_memory_add_node(CUgraph graph, const void *node); /* a CUgraphNodeParams */
void graph_memory_capture_alloc(const struct record_call *call, CUstream stream,
                                CUdeviceptr address, uint64_t bytes, int device);
void graph_memory_instantiated(CUgraphExec ready, CUgraph graph, unsigned long long flags);
void graph_memory_updated(CUgraphExec ready, CUgraph graph);

/* cuMemFreeAsync(). False unless it only adds a node to a capture; then it has set `result`. */
bool graph_memory_capture_free(CUresult *result, CUdeviceptr address, CUstream stream);

/* Call it before a graph or an executable is destroyed, and its handle may be another's. */
void graph_memory_forget(const void *handle);

struct graph_launch;

/* These bracket a launch, or with `runs` false an upload. The first gives NULL for a graph without
 * such nodes. Between them, graph_memory_admit() comes before each try: it is --memory-limit's
 * answer. The last returns its `result`. */
struct graph_launch *graph_memory_begin(CUgraphExec ready, CUstream stream, bool runs);
CUresult graph_memory_admit(struct graph_launch *launch);
CUresult graph_memory_end(struct graph_launch *launch, CUresult result);

#endif
