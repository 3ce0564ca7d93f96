/* What each executable graph uses when it is launched. A graph is read back from the driver as it
 * is instantiated or updated, so it does not matter whether it was captured or built node by node.
 * Call these after the driver's call has succeeded, with no lock held. */
#ifndef GPUHEAP_HOOKS_USE_GRAPHS_H
#define GPUHEAP_HOOKS_USE_GRAPHS_H

#include <cuda.h>

/* A node was added or changed. That is a use: its blocks must exist by now. */
void graphs_note_node(CUgraphNode node);

/* The executable graph now does what `graph` says. */
void graphs_instantiate(CUgraphExec ready, CUgraph graph, unsigned long long flags);
void graphs_update(CUgraphExec ready, CUgraph graph);

/* One of its nodes has new parameters: the struct of that type of node, or a child's CUgraph. */
void graphs_set_node(CUgraphExec ready, CUgraphNode node, CUgraphNodeType type,
                     const void *parameters);

/* The same from a CUgraphNodeParams, which CUDA 12.0 lacks. */
void graphs_set_any_node(CUgraphExec ready, CUgraphNode node, const void *parameters);

void graphs_launch(CUgraphExec ready);

/* Call this one before the driver's call, after which the handle may be another's. */
void graphs_forget(CUgraphExec ready);

#endif
