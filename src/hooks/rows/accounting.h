/* Hooks of calls that give the program no block, but that change what it holds or what it sees of
 * the device, and the bodies that go with them. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_ACCOUNTING_H
#define GPUHEAP_HOOKS_ROWS_ACCOUNTING_H

#include "hooks/graph_memory.h"
#include "hooks/spill.h"
#include "runtime/estimates.h"
#include "runtime/reserves.h"

/* BODY with a statement before it, or after it if it succeeds. */
#define BEFORE(call, statement, BODY, ...) \
    statement;                             \
    BODY(call, __VA_ARGS__)

#define AFTER(call, statement, BODY, ...) \
    BODY(call, __VA_ARGS__);              \
    if (!result)                          \
    statement

/* A call that may change the memory of code. */
#define MEASURE(call, change)                                     \
    struct estimate estimate = estimate_begin(ESTIMATE_##change); \
    WATCH(call, );                                                \
    estimate_end(&estimate, result)

/* A launch or an upload of a graph. */
#define MAP_GRAPH(call, ready, stream, runs)                                       \
    struct graph_launch *launch = graph_memory_begin(ready, NAMED(stream), runs);  \
    WATCH((result = launch ? graph_memory_admit(launch) : 0) ? result : (call), ); \
    result = launch ? graph_memory_end(launch, result) : result

/* BODY, which allocates, and then `spilled` if it has run out of memory. */
#define OR_SPILL(call, spilled, BODY, ...)               \
    BODY(call, __VA_ARGS__);                             \
    if (result == CUDA_ERROR_OUT_OF_MEMORY && (spilled)) \
    result = CUDA_SUCCESS

/* BODY, unless `handled` has answered the call. */
#define UNLESS_HANDLED(call, handled, BODY, ...) \
    if (!(handled)) {                            \
        BODY(call, __VA_ARGS__);                 \
    }

#define BEFORE_IS_VITAL false
#define AFTER_IS_VITAL false
#define UNLESS_HANDLED_IS_VITAL false
#define MEASURE_IS_VITAL false
#define OR_SPILL_IS_VITAL true

/* clang-format off */
#define ACCOUNTING_HOOKS                                                                           \
    HOOK(DeviceTotalMem, _v2, 3020, 0, (size_t *total, CUdevice device), (total, device), WATCH, ) \
    HOOK(MemPoolCreate, , 11020, 0, (CUmemoryPool *pool, const CUmemPoolProps *properties),        \
         (pool, properties), WATCH, )                                                              \
    HOOK(MemPoolDestroy, , 11020, 0, (CUmemoryPool pool), (pool),                                  \
         BEFORE, reserves_forget(pool), WATCH, )                                                   \
    HOOK(MemPoolTrimTo, , 11020, 0, (CUmemoryPool pool, size_t keep), (pool, keep),                \
         AFTER, reserves_refresh(), WATCH, )                                                       \
    HOOK(DeviceGraphMemTrim, , 11040, 0, (CUdevice device), (device),                              \
         AFTER, reserves_refresh(), WATCH, )                                                       \
    HOOK(GraphAddMemAllocNode, , 11040, 0,                                                         \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          CUDA_MEM_ALLOC_NODE_PARAMS *settings), (node, graph, after, count, settings),            \
         AFTER, graph_memory_add_alloc(graph, settings), WATCH, )                                  \
    HOOK(GraphAddMemFreeNode, , 11040, 0,                                                          \
         (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,                \
          CUdeviceptr address), (node, graph, after, count, address),                              \
         AFTER, graph_memory_add_free(graph, address), WATCH, )                                    \
    HOOK(GraphDestroy, , 10000, 0, (CUgraph graph), (graph),                                       \
         BEFORE, graph_memory_forget(graph), WATCH, )
/* clang-format on */

#endif
