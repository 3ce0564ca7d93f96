/* Hooks of the calls on graphs. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_GRAPHS_H
#define GPUHEAP_HOOKS_ROWS_GRAPHS_H

/* clang-format off */
#define GRAPH_HOOKS                                                                                \
    HOOK(GraphInstantiateWithFlags, , 11040, 0,                                                    \
         (CUgraphExec *ready, CUgraph graph, unsigned long long flags), (ready, graph, flags),     \
         WATCH, )                                                                                  \
    STREAM_HOOK(GraphInstantiateWithParams, , _ptsz, 12000, 0,                                     \
         (CUgraphExec *ready, CUgraph graph, void *settings), (ready, graph, settings), WATCH, )   \
    STREAM_HOOK(GraphUpload, , _ptsz, 11010, 0, (CUgraphExec ready, CUstream stream),              \
         (ready, stream), WORK, MEMORY, stream, )                                                  \
    STREAM_HOOK(GraphLaunch, , _ptsz, 10000, 0, (CUgraphExec ready, CUstream stream),              \
         (ready, stream), WORK, GRAPH, stream, queued.work.graph = ready)
/* clang-format on */

#endif
