#include "hooks/use/graphs.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/lock_order.h"
#include "base/map.h"
#include "driver/driver.h"
#include "format/use.h"
#include "hooks/arguments.h"
#include "hooks/shapes.h"
#include "hooks/use/blocks.h"
#include "hooks/use/search.h"
#include "hooks/use/use.h"
#include "record/record.h"

#define NODE_IS_CONDITIONAL 13 /* CU_GRAPH_NODE_TYPE_CONDITIONAL, which CUDA 12.0 lacks */

/* A pointer among a kernel's arguments, in `from` with no space; or what other work names. */
struct operands {
    struct work_range from, to;
    bool copied;
};

/* All that one node uses, with the nodes of any child graph. */
struct node_use {
    struct operands *list;
    size_t count, capacity;
};

/* A map of executable graphs, each a struct map of struct node_use by node. The lock is held while
 * a graph is launched, and is taken before the live index's. No stack is taken under it, since that
 * needs the loader's lock, which a constructor that launches a graph would hold. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map executables;

IN_CHILD_OF_FORK(abandon_in_child)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    executables = (struct map){0};
}

static void add(struct node_use *use, struct operands operands)
{
    if (use->count == use->capacity) {
        size_t capacity = use->capacity ? 2 * use->capacity : 4;
        struct operands *list = realloc(use->list, capacity * sizeof(*list));

        if (!list) {
            blocks_give_up(USE_NO_HOST_MEMORY);
            return;
        }
        use->list = list;
        use->capacity = capacity;
    }
    use->list[use->count++] = operands;
}

static void add_words(const uint64_t *words, size_t count, void *use)
{
    for (size_t i = 0; i < count; i++) {
        live_lock();
        bool plausible = blocks_may_hold(words[i]);
        live_unlock();
        if (plausible)
            add(use, (struct operands){.from.address = words[i]});
    }
}

/* Each of these returns false if the node may use more than it could add. */

static bool add_kernel(struct node_use *use, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    /* The older form of the struct ends before `kern`, and always has a function. */
    struct work launch = {.function = kernel->func ? kernel->func : (CUfunction)kernel->kern,
                          .values = kernel->kernelParams,
                          .extra = kernel->extra};

    return arguments_each(&launch, add_words, use);
}

static bool add_values(struct node_use *use, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    struct work_call call = {0};

    shape_values(&call, batch->paramArray, batch->count);
    for (size_t i = 0; call.piece && i < call.count; i++) {
        struct work work = {.kind = WORK_VALUE};

        call.piece(&call, i, &work);
        if (work.kind == WORK_UNKNOWN)
            return false;
        use_escape(work.value, REASON_IN_MEMORY);
        if (work.from.space || work.to.space)
            add(use, (struct operands){work.from, work.to});
    }
    return true;
}

static bool add_graph(struct node_use *use, CUgraph graph);

static bool add_parameters(struct node_use *use, CUgraphNodeType type, const void *parameters)
{
    const CUDA_MEMSET_NODE_PARAMS *fill = parameters;
    struct work_call call = {0};

    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return add_kernel(use, parameters);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        shape_copy_3d(&call, parameters);
        add(use, (struct operands){call.work.from, call.work.to, true});
        return true;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        shape_fill(&call, fill->dst, fill->pitch, fill->width * fill->elementSize, fill->height);
        add(use, (struct operands){.to = call.work.to});
        return true;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return add_values(use, parameters);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return add_graph(use, *(const CUgraph *)parameters);
    default:
        /* The body of a conditional node cannot be read back, and later types are unknown. */
        return type < NODE_IS_CONDITIONAL;
    }
}

#define ASK(entry, ...) (driver->entry && !driver->entry(__VA_ARGS__))

static bool add_node(struct node_use *use, CUgraphNode node)
{
    const struct driver *driver = driver_get();
    CUgraphNodeType type;
    union {
        CUDA_KERNEL_NODE_PARAMS kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUDA_BATCH_MEM_OP_NODE_PARAMS values;
        CUgraph child;
    } got = {.copy = {0}};
    bool told = ASK(cuGraphNodeGetType, node, &type);

    if (told && type == CU_GRAPH_NODE_TYPE_KERNEL)
        told = ASK(cuGraphKernelNodeGetParams, node, &got.kernel);
    else if (told && type == CU_GRAPH_NODE_TYPE_MEMCPY)
        told = ASK(cuGraphMemcpyNodeGetParams, node, &got.copy);
    else if (told && type == CU_GRAPH_NODE_TYPE_MEMSET)
        told = ASK(cuGraphMemsetNodeGetParams, node, &got.fill);
    else if (told && type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        told = ASK(cuGraphBatchMemOpNodeGetParams, node, &got.values);
    else if (told && type == CU_GRAPH_NODE_TYPE_GRAPH)
        told = ASK(cuGraphChildGraphNodeGetGraph, node, &got.child);
    return told && add_parameters(use, type, &got);
}

/* NULL if they cannot be listed. Caller frees. */
static CUgraphNode *list_nodes(CUgraph graph, size_t *count)
{
    const struct driver *driver = driver_get();
    CUgraphNode *nodes =
        ASK(cuGraphGetNodes, graph, NULL, count) ? calloc(*count + 1, sizeof(CUgraphNode)) : NULL;

    if (nodes && (!*count || ASK(cuGraphGetNodes, graph, nodes, count)))
        return nodes;
    free(nodes);
    return NULL;
}

static bool add_graph(struct node_use *use, CUgraph graph)
{
    size_t count;
    CUgraphNode *nodes = list_nodes(graph, &count);
    bool told = nodes;

    for (size_t i = 0; nodes && i < count; i++)
        told &= add_node(use, nodes[i]);
    free(nodes);
    return told;
}

static void touch(struct history *history, void *now)
{
    blocks_touch(history, now);
    history->in_graph = true;
}

/* Needs the live index's lock. */
static void touch_all(const struct node_use *use, struct moment *now)
{
    for (const struct operands *at = use->list; at < use->list + use->count; at++) {
        if (!at->from.space && !at->to.space)
            blocks_at_pointer(at->from.address, touch, now);
        blocks_in_range(&at->from, touch, now);
        blocks_in_range(&at->to, touch, now);
    }
}

static void note_unknown(void)
{
    live_lock();
    blocks_note_unknown_graph();
    live_unlock();
}

void graphs_note_node(CUgraphNode node)
{
    struct node_use use = {0};
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    const struct driver *driver = driver_get();
    bool told = add_node(&use, node);

    /* A conditional node names no memory itself: the nodes of its body will each come here. */
    if (!told && ASK(cuGraphNodeGetType, node, &type))
        told = type == NODE_IS_CONDITIONAL;
    struct moment now = blocks_lock_now();
    touch_all(&use, &now);
    if (!told)
        blocks_note_unknown_work(&now);
    live_unlock();
    free(use.list);
}

static void free_use(struct node_use *use)
{
    if (use)
        free(use->list);
    free(use);
}

/* Needs the lock, and takes over the list. */
static void put(CUgraphExec ready, CUgraphNode node, struct node_use use)
{
    struct map *nodes = map_get(&executables, (uintptr_t)ready);
    struct node_use *kept = malloc(sizeof(*kept));

    if (!nodes && (nodes = calloc(1, sizeof(*nodes))) &&
        !map_put(&executables, (uintptr_t)ready, nodes)) {
        free(nodes);
        nodes = NULL;
    }
    if (nodes)
        free_use(map_remove(nodes, (uintptr_t)node));
    if (kept)
        *kept = use;
    if (!nodes || !kept || !map_put(nodes, (uintptr_t)node, kept)) {
        free(use.list);
        free(kept);
        blocks_give_up(USE_NO_HOST_MEMORY);
    }
}

/* Needs the lock. Touches all that the graph uses. */
static void touch_graph(CUgraphExec ready, uint32_t stack)
{
    const struct map *nodes = map_get(&executables, (uintptr_t)ready);
    struct moment now = blocks_lock_with(stack);
    size_t cursor = 0;

    for (const struct node_use *use; nodes && (use = map_next(nodes, &cursor));)
        touch_all(use, &now);
    if (!nodes)
        blocks_note_unknown_work(&now);
    live_unlock();
}

void graphs_forget(CUgraphExec ready)
{
    size_t cursor = 0;

    mutex_take(&lock, LOCK_GRAPHS);
    struct map *nodes = map_remove(&executables, (uintptr_t)ready);
    mutex_give(&lock, LOCK_GRAPHS);
    for (struct node_use *use; nodes && (use = map_next(nodes, &cursor));)
        free_use(use);
    if (nodes)
        map_clear(nodes);
    free(nodes);
}

/* A later change to one node names it as in the graph that was instantiated. So only that graph's
 * nodes are kept apart. An update's are kept as one, under no node, and a change adds to them. */
static void read_graph(CUgraphExec ready, CUgraph graph, bool by_node)
{
    uint32_t stack = record_call_begin().stack;
    struct node_use rest = {0};
    size_t count;
    CUgraphNode *nodes = by_node ? list_nodes(graph, &count) : NULL;
    bool told = nodes || add_graph(&rest, graph);

    graphs_forget(ready);
    for (size_t i = 0; nodes && i < count; i++) {
        struct node_use use = {0};

        told &= add_node(&use, nodes[i]);
        mutex_take(&lock, LOCK_GRAPHS);
        put(ready, nodes[i], use);
        mutex_give(&lock, LOCK_GRAPHS);
    }
    free(nodes);
    mutex_take(&lock, LOCK_GRAPHS);
    put(ready, NULL, rest);
    touch_graph(ready, stack);
    mutex_give(&lock, LOCK_GRAPHS);
    if (!told)
        note_unknown();
}

void graphs_instantiate(CUgraphExec ready, CUgraph graph, unsigned long long flags)
{
    /* A kernel can launch such a graph, and change it too. */
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        note_unknown();
    read_graph(ready, graph, true);
}

void graphs_update(CUgraphExec ready, CUgraph graph)
{
    read_graph(ready, graph, false);
}

void graphs_set_node(CUgraphExec ready, CUgraphNode node, CUgraphNodeType type,
                     const void *parameters)
{
    struct node_use use = {0};
    bool told = add_parameters(&use, type, parameters);
    struct moment now = blocks_lock_now();

    touch_all(&use, &now);
    if (!told)
        blocks_note_unknown_work(&now);
    live_unlock();
    mutex_take(&lock, LOCK_GRAPHS);
    put(ready, node, use);
    mutex_give(&lock, LOCK_GRAPHS);
}

void graphs_set_any_node(CUgraphExec ready, CUgraphNode node, const void *parameters)
{
    const struct {
        CUgraphNodeType type;
        int reserved[3];
        uint64_t before_copy[2]; /* where the structs of the other types start */
        CUDA_MEMCPY3D copy;
    } *any = parameters;

    graphs_set_node(ready, node, any->type,
                    any->type == CU_GRAPH_NODE_TYPE_MEMCPY ? (const void *)&any->copy
                                                           : any->before_copy);
}

void graphs_launch(CUgraphExec ready)
{
    uint32_t stack = record_call_begin().stack;
    size_t cursor = 0;

    mutex_take(&lock, LOCK_GRAPHS);
    touch_graph(ready, stack);
    /* A copy node reads its source anew at each launch. */
    const struct map *nodes = map_get(&executables, (uintptr_t)ready);
    for (const struct node_use *use; nodes && (use = map_next(nodes, &cursor));)
        for (size_t i = 0; i < use->count; i++)
            if (use->list[i].copied)
                search_copy(&use->list[i].from, &use->list[i].to);
    mutex_give(&lock, LOCK_GRAPHS);
}
