/* Hooks of the calls on graphs. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_GRAPHS_H
#define GPUHEAP_HOOKS_ROWS_GRAPHS_H

#include "hooks/use/graphs.h"
#include "hooks/use/use.h"

/* clang-format off */
#define DESTROY_GRAPH(call, ready) if (use_tracking) graphs_forget(ready); WATCH(call, )
#define DESTROY_GRAPH_IS_VITAL false

#define GRAPH_HOOKS                                                                                \
    HOOK(GraphInstantiate, , 10000, 11000,                                                         \
         (CUgraphExec *ready, CUgraph graph, CUgraphNode *faulty, char *log, size_t log_bytes),    \
         (ready, graph, faulty, log, log_bytes),                                                   \
         AFTER, graph_memory_instantiated(*ready, graph, 0),                                       \
         NOTE, graphs_instantiate(*ready, graph, 0))                                               \
    HOOK(GraphInstantiate, _v2, 11000, 0,                                                          \
         (CUgraphExec *ready, CUgraph graph, CUgraphNode *faulty, char *log, size_t log_bytes),    \
         (ready, graph, faulty, log, log_bytes),                                                   \
         AFTER, graph_memory_instantiated(*ready, graph, 0),                                       \
         NOTE, graphs_instantiate(*ready, graph, 0))                                               \
    HOOK(GraphInstantiateWithFlags, , 11040, 0,                                                    \
         (CUgraphExec *ready, CUgraph graph, unsigned long long flags), (ready, graph, flags),     \
         AFTER, graph_memory_instantiated(*ready, graph, flags),                                   \
         NOTE, graphs_instantiate(*ready, graph, flags))                                           \
    STREAM_HOOK(GraphInstantiateWithParams, , _ptsz, 12000, 0,                                     \
         (CUgraphExec *ready, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *settings),             \
         (ready, graph, settings),                                                                 \
         AFTER, graph_memory_instantiated(*ready, graph, settings->flags),                         \
         NOTE, graphs_instantiate(*ready, graph, settings->flags))                                 \
    STREAM_HOOK(GraphUpload, , _ptsz, 11010, 0, (CUgraphExec ready, CUstream stream),              \
         (ready, stream), WORK_AND, MEMORY, true, stream, , MAP_GRAPH, ready, stream, false)       \
    STREAM_HOOK(GraphLaunch, , _ptsz, 10000, 0, (CUgraphExec ready, CUstream stream),              \
         (ready, stream), WORK_AND, GRAPH, true, stream, queued.work.graph = ready,                \
         MAP_GRAPH, ready, stream, true)                                                           \
    HOOK(GraphExecDestroy, , 10000, 0, (CUgraphExec ready), (ready),                               \
         BEFORE, graph_memory_forget(ready), DESTROY_GRAPH, ready)                                 \
    HOOK(GraphExecUpdate, , 10020, 12000,                                                          \
         (CUgraphExec ready, CUgraph graph, CUgraphNode *faulty, void *outcome),                   \
         (ready, graph, faulty, outcome),                                                          \
         AFTER, graph_memory_updated(ready, graph), NOTE, graphs_update(ready, graph))             \
    HOOK(GraphExecUpdate, _v2, 12000, 0, (CUgraphExec ready, CUgraph graph, void *outcome),        \
         (ready, graph, outcome),                                                                  \
         AFTER, graph_memory_updated(ready, graph), NOTE, graphs_update(ready, graph))

#define GRAPH_NODE_HOOKS                                                                           \
    HOOK(GraphAddKernelNode, , 10000, 12000,                                                       \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          const void *settings), (node, graph, after, count, settings),                            \
         NOTE, graphs_note_node(*node))                                                            \
    HOOK(GraphAddKernelNode, _v2, 12000, 0,                                                        \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          const void *settings), (node, graph, after, count, settings),                            \
         NOTE, graphs_note_node(*node))                                                            \
    HOOK(GraphAddMemcpyNode, , 10000, 0,                                                           \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          const void *settings, CUcontext context),                                                \
         (node, graph, after, count, settings, context), NOTE, graphs_note_node(*node))            \
    HOOK(GraphAddMemsetNode, , 10000, 0,                                                           \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          const void *settings, CUcontext context),                                                \
         (node, graph, after, count, settings, context), NOTE, graphs_note_node(*node))            \
    HOOK(GraphAddBatchMemOpNode, , 11070, 0,                                                       \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          const void *settings), (node, graph, after, count, settings),                            \
         NOTE, graphs_note_node(*node))                                                            \
    HOOK(GraphAddNode, , 12020, 12030,                                                             \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          void *settings), (node, graph, after, count, settings),                                  \
         AFTER, graph_memory_add_node(graph, settings), NOTE, graphs_note_node(*node))             \
    HOOK(GraphAddNode, _v2, 12030, 13040,                                                          \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const void *edges,           \
          size_t count, void *settings), (node, graph, after, edges, count, settings),             \
         AFTER, graph_memory_add_node(graph, settings), NOTE, graphs_note_node(*node))             \
    HOOK(GraphAddNode, _v3, 13040, 0,                                                              \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const void *edges,           \
          size_t count, void *settings), (node, graph, after, edges, count, settings),             \
         AFTER, graph_memory_add_node(graph, settings), NOTE, graphs_note_node(*node))             \
    HOOK(GraphKernelNodeSetParams, , 10000, 12000, (CUgraphNode node, const void *settings),       \
         (node, settings), NOTE, graphs_note_node(node))                                           \
    HOOK(GraphKernelNodeSetParams, _v2, 12000, 0, (CUgraphNode node, const void *settings),        \
         (node, settings), NOTE, graphs_note_node(node))                                           \
    HOOK(GraphMemcpyNodeSetParams, , 10000, 0, (CUgraphNode node, const void *settings),           \
         (node, settings), NOTE, graphs_note_node(node))                                           \
    HOOK(GraphMemsetNodeSetParams, , 10000, 0, (CUgraphNode node, const void *settings),           \
         (node, settings), NOTE, graphs_note_node(node))                                           \
    HOOK(GraphBatchMemOpNodeSetParams, , 11070, 0, (CUgraphNode node, const void *settings),       \
         (node, settings), NOTE, graphs_note_node(node))                                           \
    HOOK(GraphNodeSetParams, , 12020, 13040, (CUgraphNode node, const void *settings),             \
         (node, settings), NOTE, graphs_note_node(node))                                           \
    HOOK(GraphNodeSetParams, _v2, 13040, 0, (CUgraphNode node, const void *settings),              \
         (node, settings), NOTE, graphs_note_node(node))                                           \
    HOOK(GraphExecKernelNodeSetParams, , 10010, 12000,                                             \
         (CUgraphExec ready, CUgraphNode node, const void *settings), (ready, node, settings),     \
         NOTE, graphs_set_node(ready, node, CU_GRAPH_NODE_TYPE_KERNEL, settings))                  \
    HOOK(GraphExecKernelNodeSetParams, _v2, 12000, 0,                                              \
         (CUgraphExec ready, CUgraphNode node, const void *settings), (ready, node, settings),     \
         NOTE, graphs_set_node(ready, node, CU_GRAPH_NODE_TYPE_KERNEL, settings))                  \
    HOOK(GraphExecMemcpyNodeSetParams, , 10020, 0,                                                 \
         (CUgraphExec ready, CUgraphNode node, const void *settings, CUcontext context),           \
         (ready, node, settings, context),                                                         \
         NOTE, graphs_set_node(ready, node, CU_GRAPH_NODE_TYPE_MEMCPY, settings))                  \
    HOOK(GraphExecMemsetNodeSetParams, , 10020, 0,                                                 \
         (CUgraphExec ready, CUgraphNode node, const void *settings, CUcontext context),           \
         (ready, node, settings, context),                                                         \
         NOTE, graphs_set_node(ready, node, CU_GRAPH_NODE_TYPE_MEMSET, settings))                  \
    HOOK(GraphExecBatchMemOpNodeSetParams, , 11070, 0,                                             \
         (CUgraphExec ready, CUgraphNode node, const void *settings), (ready, node, settings),     \
         NOTE, graphs_set_node(ready, node, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, settings))            \
    HOOK(GraphExecChildGraphNodeSetParams, , 11010, 0,                                             \
         (CUgraphExec ready, CUgraphNode node, CUgraph child), (ready, node, child),               \
         NOTE, graphs_set_node(ready, node, CU_GRAPH_NODE_TYPE_GRAPH, &child))                     \
    HOOK(GraphExecNodeSetParams, , 12020, 0,                                                       \
         (CUgraphExec ready, CUgraphNode node, void *settings), (ready, node, settings),           \
         NOTE, graphs_set_any_node(ready, node, settings))
/* clang-format on */

#endif
