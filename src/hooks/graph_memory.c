#include "hooks/graph_memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/lock_order.h"
#include "base/map.h"
#include "hooks/capture.h"
#include "hooks/ledger.h"
#include "hooks/session.h"
#include "pool/sizes.h"
#include "runtime/limit/limit.h"
#include "runtime/reserves.h"

#define MAX_DEVICES 16 /* that one graph allocates on, as far as the limit follows it */

struct node {
    uint64_t address;
    uint64_t bytes; /* 0 for a node that frees */
    uint32_t stack;
    int device;
};

/* In the order that they were made, which is one that they can run in. */
struct nodes {
    size_t count, capacity;
    bool frees_on_launch;
    struct node list[];
};

struct graph_launch {
    struct record_call call;
    CUgraphExec ready;
    CUstream stream;
    bool runs;
    bool admitted;
    struct limit_graph needs[MAX_DEVICES];
    size_t devices;
    struct nodes *nodes; /* a copy */
};

/* The start of a CUgraphNodeParams, which CUDA 12.0 lacks. */
struct any_node {
    CUgraphNodeType type;
    int reserved[3];
    union {
        CUDA_MEM_ALLOC_NODE_PARAMS alloc;
        CUdeviceptr free;
        CUgraph child;
    };
};

/* Taken only while there is a pool, and so never in the child of a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map graphs; /* struct nodes, by the handle of a graph or of an executable */
static atomic_bool any;   /* spares the lock in most programs */

static bool in_use(void)
{
    return any && heap_made;
}

static struct nodes *copy_nodes(const struct nodes *nodes, size_t capacity)
{
    struct nodes *copy = malloc(sizeof(*copy) + capacity * sizeof(struct node));

    if (!copy) {
        record_count_lost();
        return NULL;
    }
    *copy = nodes ? *nodes : (struct nodes){0};
    copy->capacity = capacity;
    if (nodes)
        memcpy(copy->list, nodes->list, nodes->count * sizeof(struct node));
    return copy;
}

/* Needs the lock. Takes `nodes` over, and gives NULL if there are none or they cannot be kept. */
static struct nodes *replace(const void *handle, struct nodes *nodes)
{
    free(map_remove(&graphs, (uintptr_t)handle));
    if (nodes && map_put(&graphs, (uintptr_t)handle, nodes))
        return nodes;
    free(nodes);
    return NULL;
}

/* Needs the lock. */
static void append(CUgraph graph, struct node node)
{
    struct nodes *nodes = map_get(&graphs, (uintptr_t)graph);

    if (!nodes || nodes->count == nodes->capacity)
        nodes = replace(graph, copy_nodes(nodes, nodes ? 2 * nodes->count : 4));
    if (nodes)
        nodes->list[nodes->count++] = node;
    any = true;
}

static void add(CUgraph graph, struct node node)
{
    const struct driver *driver = driver_get();

    if (!graph || !heap_made || !driver->cuDeviceGetGraphMemAttribute ||
        !driver->cuDeviceGraphMemTrim || !driver->cuGraphUpload)
        return;
    mutex_take(&lock, LOCK_RESERVES);
    append(graph, node);
    mutex_give(&lock, LOCK_RESERVES);
}

void graph_memory_add_alloc(CUgraph graph, const CUDA_MEM_ALLOC_NODE_PARAMS *node)
{
    session_prepare();
    if (node->poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE && node->bytesize)
        add(graph, (struct node){node->dptr, node->bytesize, record_call_begin().stack,
                                 node->poolProps.location.id});
}

void graph_memory_add_free(CUgraph graph, CUdeviceptr address)
{
    add(graph, (struct node){.address = address, .stack = record_call_begin().stack});
}

/* A child that allocates or frees has been moved into its parent, as it cannot be cloned. */
static void adopt(CUgraph parent, CUgraph child)
{
    mutex_take(&lock, LOCK_RESERVES);
    struct nodes *nodes = map_remove(&graphs, (uintptr_t)child);
    for (size_t i = 0; nodes && i < nodes->count; i++)
        append(parent, nodes->list[i]);
    mutex_give(&lock, LOCK_RESERVES);
    free(nodes);
}

void graph_memory_add_node(CUgraph graph, const void *node)
{
    const struct any_node *any_node = node;

    if (any_node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        graph_memory_add_alloc(graph, &any_node->alloc);
    else if (any_node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        graph_memory_add_free(graph, any_node->free);
    else if (any_node->type == CU_GRAPH_NODE_TYPE_GRAPH && in_use())
        adopt(graph, any_node->child);
}

void graph_memory_capture_alloc(const struct record_call *call, CUstream stream,
                                CUdeviceptr address, uint64_t bytes, int device)
{
    add(capture_graph(stream), (struct node){address, bytes, call->stack, device});
}

/* The driver refuses any address but a graph's, so nothing is freed here. */
bool graph_memory_capture_free(CUresult *result, CUdeviceptr address, CUstream stream)
{
    if (!in_use() || !address || !capture_active(stream))
        return false;
    if (!(*result = driver_get()->cuMemFreeAsync(address, stream)))
        graph_memory_add_free(capture_graph(stream), address);
    return true;
}

/* `frees_on_launch` NULL leaves that as it was. */
static void copy_to_executable(CUgraphExec ready, CUgraph graph, const bool *frees_on_launch)
{
    if (!in_use())
        return;
    mutex_take(&lock, LOCK_RESERVES);
    const struct nodes *nodes = map_get(&graphs, (uintptr_t)graph);
    const struct nodes *old = map_get(&graphs, (uintptr_t)ready);
    struct nodes *copy = nodes ? copy_nodes(nodes, nodes->count) : NULL;
    if (copy)
        copy->frees_on_launch = frees_on_launch ? *frees_on_launch : old && old->frees_on_launch;
    replace(ready, copy);
    mutex_give(&lock, LOCK_RESERVES);
}

void graph_memory_instantiated(CUgraphExec ready, CUgraph graph, unsigned long long flags)
{
    copy_to_executable(ready, graph,
                       &(bool){flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH});
}

void graph_memory_updated(CUgraphExec ready, CUgraph graph)
{
    copy_to_executable(ready, graph, NULL);
}

void graph_memory_forget(const void *handle)
{
    if (!in_use())
        return;
    mutex_take(&lock, LOCK_RESERVES);
    replace(handle, NULL);
    mutex_give(&lock, LOCK_RESERVES);
}

/* What earlier launches have left allocated on a device. */
static uint64_t outstanding(int device)
{
    uint64_t bytes = 0;

    live_lock();
    for (const struct live_block *block = live_below(LIVE_ALLOCATIONS, UINT64_MAX); block;
         block = live_below(LIVE_ALLOCATIONS, block->address - 1))
        if (block->event.memory == MEMORY_GRAPH && block->event.device == device)
            bytes += block->event.bytes;
    live_unlock();
    return bytes;
}

static uint64_t live_bytes_at(uint64_t address, int device)
{
    struct live_block block;

    return live_lookup(LIVE_ALLOCATIONS, address, &block) && block.address == address &&
                   block.event.memory == MEMORY_GRAPH && block.event.device == device
               ? block.event.bytes
               : 0;
}

/* The most that graphs' allocations take on a device during this launch. `own` gets this one's. */
static uint64_t peak_on(const struct nodes *nodes, int device, uint64_t *own)
{
    uint64_t before = outstanding(device), peak = 0;
    int64_t change = 0;
    struct map open = {0};

    /* Its blocks from the last launch are freed first, or else the driver refuses this one. */
    for (const struct node *node = nodes->list; node < nodes->list + nodes->count; node++) {
        uint64_t bytes = node->bytes && !map_get(&open, node->address) &&
                                 map_put(&open, node->address, (void *)node)
                             ? live_bytes_at(node->address, device)
                             : 0;
        before -= bytes < before ? bytes : before;
    }
    map_clear(&open);
    for (const struct node *node = nodes->list; node < nodes->list + nodes->count; node++) {
        const struct node *freed = node->bytes ? NULL : map_remove(&open, node->address);

        if (node->bytes)
            map_put(&open, node->address, (void *)node);
        if (node->bytes && node->device == device)
            change += (int64_t)node->bytes;
        else if (freed && freed->device == device)
            change -= (int64_t)freed->bytes;
        else if (!node->bytes && !freed)
            change -= (int64_t)live_bytes_at(node->address, device);
        if (change > (int64_t)peak)
            peak = (uint64_t)change;
    }
    map_clear(&open);
    *own = peak;
    return round_up(before + peak, LARGE_STEP);
}

static void list_devices(struct graph_launch *launch)
{
    const struct nodes *nodes = launch->nodes;

    for (const struct node *node = nodes->list; node < nodes->list + nodes->count; node++) {
        size_t i = 0;

        while (i < launch->devices && launch->needs[i].device != node->device)
            i++;
        if (node->bytes && i == launch->devices && i < MAX_DEVICES)
            launch->needs[launch->devices++].device = node->device;
    }
}

struct graph_launch *graph_memory_begin(CUgraphExec ready, CUstream stream, bool runs)
{
    struct graph_launch *launch;

    if (!in_use())
        return NULL;
    mutex_take(&lock, LOCK_RESERVES);
    struct nodes *nodes = map_get(&graphs, (uintptr_t)ready);
    nodes = nodes ? copy_nodes(nodes, nodes->count) : NULL;
    mutex_give(&lock, LOCK_RESERVES);
    if (!nodes || capture_active(stream) || !(launch = malloc(sizeof(*launch)))) {
        free(nodes);
        return NULL;
    }
    *launch = (struct graph_launch){record_call_begin(), ready, stream, runs, .nodes = nodes};
    list_devices(launch);
    record_driver_enter(&launch->call);
    return launch;
}

CUresult graph_memory_admit(struct graph_launch *launch)
{
    if (!launch || !limit_bytes() || !launch->devices || launch->admitted)
        return CUDA_SUCCESS;
    for (size_t i = 0; i < launch->devices; i++)
        launch->needs[i].need = peak_on(launch->nodes, launch->needs[i].device, &(uint64_t){0});
    CUresult result =
        limit_begin_graph(launch->needs, launch->devices, launch->ready, launch->stream);
    launch->admitted = !result;
    return result;
}

static void record_nodes(const struct graph_launch *launch)
{
    const struct nodes *nodes = launch->nodes;
    const struct node *end = nodes->list + nodes->count;
    struct record_call call = launch->call;

    for (const struct node *node = nodes->list; nodes->frees_on_launch && node < end; node++)
        if (node->bytes)
            ledger_close(&call, node->address);
    for (const struct node *node = nodes->list; node < end; node++) {
        call.stack = node->stack;
        if (node->bytes)
            ledger_open(&call, LIVE_ALLOCATIONS, NULL,
                        (struct event){.memory = MEMORY_GRAPH,
                                       .device = node->device,
                                       .address = node->address,
                                       .bytes = node->bytes,
                                       .detail = round_up(node->bytes, SMALL_STEP)});
        else
            ledger_close(&call, node->address);
    }
}

/* At the line that made the largest node. */
static void record_failure(const struct graph_launch *launch)
{
    const struct nodes *nodes = launch->nodes;
    const struct node *largest = nodes->list;
    struct record_call call = launch->call;
    struct event event = {.memory = MEMORY_GRAPH};

    for (const struct node *node = nodes->list; node < nodes->list + nodes->count; node++)
        largest = node->bytes > largest->bytes ? node : largest;
    call.stack = largest->stack;
    event.device = largest->device;
    peak_on(nodes, largest->device, &event.bytes);
    ledger_record_failure(&call, event);
}

CUresult graph_memory_end(struct graph_launch *launch, CUresult result)
{
    if (!launch)
        return result;
    record_driver_leave(&launch->call);
    if (launch->admitted)
        limit_end_graph(launch->needs, launch->devices);
    for (size_t i = 0; i < launch->devices; i++)
        reserves_note_growth(&launch->call, NULL, launch->needs[i].device, 0);
    if (!result && launch->runs)
        record_nodes(launch);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && launch->devices)
        record_failure(launch);
    free(launch->nodes);
    free(launch);
    return result;
}
