/* The limit on stream-ordered memory and on graphs. What counts is what the driver's pools reserve,
 * and not what the program has asked of them: a pool keeps freed memory, and shrinks at waits that
 * we need not see. So the driver is asked each time. */
#include <stdlib.h>

#include "pool/sizes.h"
#include "runtime/limit/internal.h"
#include "runtime/relaxed.h"

/* A pool grows by multiples of this. */
#define GROWTH_STEP (UINT64_C(32) << 20)

struct stream_pool {
    CUmemoryPool handle;
    int device; /* -1 if its memory is not a device's */
};

/* Under the limit's lock. */
static struct map pools; /* by handle */
static struct {
    bool used;
    unsigned launching; /* graphs whose memory is mapped for a launch that is not queued yet */
} graphs[LIMIT_DEVICES];

static uint64_t attribute(CUmemoryPool pool, CUmemPool_attribute which)
{
    cuuint64_t bytes = 0;

    RELAX_CAPTURE_MODE;
    driver_get()->cuMemPoolGetAttribute(pool, which, &bytes);
    return bytes;
}

static uint64_t graphs_reserved(int device)
{
    cuuint64_t bytes = 0;

    if (!graphs[device].used)
        return 0;
    RELAX_CAPTURE_MODE;
    driver_get()->cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                               &bytes);
    return bytes;
}

uint64_t stream_pools_reserved(int device)
{
    uint64_t bytes = graphs_reserved(device);
    const struct stream_pool *pool;

    for (size_t cursor = 0; (pool = map_next(&pools, &cursor));)
        if (pool->device == device)
            bytes += attribute(pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    return bytes;
}

void stream_pools_trim(int device)
{
    const struct stream_pool *pool;

    RELAX_CAPTURE_MODE;
    for (size_t cursor = 0; (pool = map_next(&pools, &cursor));)
        if (pool->device == device)
            driver_get()->cuMemPoolTrimTo(pool->handle, 0);
    if (graphs[device].used && !graphs[device].launching)
        driver_get()->cuDeviceGraphMemTrim(device);
}

static struct stream_pool *add_pool(CUmemoryPool handle, int device)
{
    struct stream_pool *pool = malloc(sizeof(*pool));

    if (pool && map_put(&pools, (uintptr_t)handle, pool)) {
        *pool = (struct stream_pool){handle, device < LIMIT_DEVICES ? device : -1};
        return pool;
    }
    free(pool);
    return NULL;
}

/* One that the program did not create is a device's default pool, or is no device's. */
static struct stream_pool *find_pool(CUmemoryPool handle)
{
    struct stream_pool *pool = map_get(&pools, (uintptr_t)handle);
    int device = 0;
    CUmemoryPool its;

    if (pool)
        return pool;
    driver_get()->cuDeviceGetCount(&device);
    while (--device >= 0 &&
           (driver_get()->cuDeviceGetDefaultMemPool(&its, device) || its != handle))
        continue;
    return add_pool(handle, device);
}

CUresult limited_MemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CUresult result = REAL(MemPoolCreate)(pool, properties);

    if (!result) {
        bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;

        limit_lock();
        free(map_remove(&pools, (uintptr_t)*pool));
        add_pool(*pool, on_device ? properties->location.id : -1);
        limit_unlock();
    }
    return result;
}

/* Its blocks stay valid, and from now on each counts by itself. */
CUresult limited_MemPoolDestroy(CUmemoryPool pool)
{
    struct charge *charge;

    limit_lock();
    CUresult result = REAL(MemPoolDestroy)(pool);
    if (!result)
        free(map_remove(&pools, (uintptr_t)pool));
    for (size_t at = 0; !result && (charge = map_next(&charge_tables[CHARGE_POINTERS], &at));) {
        if (charge->pool == pool) {
            charge->pool = NULL;
            limit_adjust(charge->device, (int64_t)charge->bytes);
        }
    }
    limit_unlock();
    return result;
}

/* One call of cuMemAllocAsync() or cuMemAllocFromPoolAsync(). */
struct request {
    CUdeviceptr *pointer;
    size_t bytes;
    CUstream stream; /* never 0 */
    CUmemoryPool pool;
    void *real;      /* the driver's entry point */
    bool names_pool; /* which is cuMemAllocFromPoolAsync() */
    int device;      /* the pool's, once it is known */
};

static CUresult forward(const struct request *request)
{
    __typeof__(limited_MemAllocFromPoolAsync) *from_pool = request->real;
    __typeof__(limited_MemAllocAsync) *from_current = request->real;

    return request->names_pool
               ? from_pool(request->pointer, request->bytes, request->pool, request->stream)
               : from_current(request->pointer, request->bytes, request->stream);
}

/* The most that the pool must grow by, unless its idle memory is in pieces. */
static uint64_t expected_growth(const struct request *request)
{
    uint64_t reserved = attribute(request->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    uint64_t need = attribute(request->pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) +
                    round_up(request->bytes, SMALL_STEP);

    return need > reserved ? round_up(need - reserved, GROWTH_STEP) : 0;
}

/* Needs the lock. A trim may take this pool's own idle memory, so the growth is worked out anew. */
static bool has_room(const struct request *request)
{
    if (limit_held(request->device) + expected_growth(request) <= limit_bytes())
        return true;
    stream_pools_trim(request->device);
    return limit_held(request->device) + expected_growth(request) <= limit_bytes();
}

/* False if the limit refuses. The driver's call is made under the lock, since only afterwards does
 * the pool's reserve show what it took. */
static bool try_to_allocate(struct request *request, CUresult *result)
{
    limit_lock();
    const struct stream_pool *pool = find_pool(request->pool);
    request->device = pool ? pool->device : -1;
    bool counts = request->device >= 0;
    bool admitted = !counts || (request->bytes <= limit_bytes() && has_room(request));
    *result = admitted ? forward(request) : CUDA_ERROR_OUT_OF_MEMORY;
    bool too_much = counts && !*result && !limit_fits(request->device, 0);
    if (counts && !*result && !too_much)
        charge_put(CHARGE_POINTERS, *request->pointer,
                   (struct charge){.bytes = round_up(request->bytes, SMALL_STEP),
                                   .device = request->device,
                                   .pool = request->pool});
    limit_unlock();
    if (!too_much)
        return admitted;

    /* The pool grew although it had idle memory. Undo that. */
    driver_get()->cuMemFreeAsync(*request->pointer, request->stream);
    queued_frees_add(request->stream, NULL);
    queued_frees_wait(request->device);
    limit_lock();
    stream_pools_trim(request->device);
    limit_unlock();
    *request->pointer = 0;
    *result = CUDA_ERROR_OUT_OF_MEMORY;
    return false;
}

/* False for a stream that is being captured, where the call only adds a node, or is not valid. */
static bool runs_now(CUstream stream)
{
    CUstreamCaptureStatus status;

    return !driver_get()->cuStreamIsCapturing(stream, &status) &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUmemoryPool current_pool(CUstream stream)
{
    const struct driver *driver = driver_get();
    CUmemoryPool pool = NULL;
    CUcontext context;
    CUdevice device;

    if (driver->cuStreamGetCtx(stream, &context) || driver->cuCtxPushCurrent(context))
        return NULL;
    if (!driver->cuCtxGetDevice(&device))
        driver->cuDeviceGetMemPool(&pool, device);
    driver->cuCtxPopCurrent(&context);
    return pool;
}

static CUresult allocate(struct request request)
{
    CUresult result;

    if (!request.pointer || !request.bytes || !runs_now(request.stream))
        return forward(&request);
    if (!request.names_pool)
        request.pool = current_pool(request.stream);
    if (!request.pool)
        return forward(&request);
    bool admitted = try_to_allocate(&request, &result);
    if (!admitted) {
        queued_frees_wait(request.device);
        admitted = try_to_allocate(&request, &result);
    }
    limit_answer(admitted);
    return result;
}

CUresult limited_MemAllocAsync(CUdeviceptr *pointer, size_t bytes, CUstream stream)
{
    return allocate((struct request){pointer, bytes, stream ? stream : CU_STREAM_LEGACY,
                                     .real = REAL(MemAllocAsync)});
}

CUresult limited_MemAllocAsync_ptsz(CUdeviceptr *pointer, size_t bytes, CUstream stream)
{
    return allocate((struct request){pointer, bytes, stream ? stream : CU_STREAM_PER_THREAD,
                                     .real = REAL(MemAllocAsync_ptsz)});
}

CUresult limited_MemAllocFromPoolAsync(CUdeviceptr *pointer, size_t bytes, CUmemoryPool pool,
                                       CUstream stream)
{
    return allocate((struct request){pointer, bytes, stream ? stream : CU_STREAM_LEGACY, pool,
                                     REAL(MemAllocFromPoolAsync), true});
}

CUresult limited_MemAllocFromPoolAsync_ptsz(CUdeviceptr *pointer, size_t bytes, CUmemoryPool pool,
                                            CUstream stream)
{
    return allocate((struct request){pointer, bytes, stream ? stream : CU_STREAM_PER_THREAD, pool,
                                     REAL(MemAllocFromPoolAsync_ptsz), true});
}

static CUresult queue_free(__typeof__(limited_MemFreeAsync) *real, CUdeviceptr pointer,
                           CUstream stream)
{
    if (!pointer || !runs_now(stream))
        return real(pointer, stream);
    struct charge *charge = charge_take(CHARGE_POINTERS, pointer);
    CUresult result = real(pointer, stream);

    if (result)
        return charge_release(CHARGE_POINTERS, pointer, charge, result);
    queued_frees_add(stream, charge);
    free(charge);
    return CUDA_SUCCESS;
}

CUresult limited_MemFreeAsync(CUdeviceptr pointer, CUstream stream)
{
    return queue_free(REAL(MemFreeAsync), pointer, stream ? stream : CU_STREAM_LEGACY);
}

CUresult limited_MemFreeAsync_ptsz(CUdeviceptr pointer, CUstream stream)
{
    return queue_free(REAL(MemFreeAsync_ptsz), pointer, stream ? stream : CU_STREAM_PER_THREAD);
}

/* Needs the lock. Graphs share one reserve on each device. */
static bool graph_has_room(const struct limit_graph *graph)
{
    for (int trimmed = 0; trimmed < 2; trimmed++) {
        uint64_t reserved = graphs_reserved(graph->device);
        uint64_t growth =
            graph->need > reserved ? round_up(graph->need - reserved, GROWTH_STEP) : 0;

        if (limit_held(graph->device) + growth <= limit_bytes())
            return true;
        stream_pools_trim(graph->device);
    }
    return false;
}

/* An upload maps a graph's memory and runs nothing, so it can be undone if it took too much. */
static bool try_to_upload(const struct limit_graph *needs, size_t count, CUgraphExec graph,
                          CUstream stream, CUresult *result)
{
    bool admitted = true;

    limit_lock();
    for (size_t i = 0; i < count; i++) {
        graphs[needs[i].device].used = true;
        admitted = admitted && graph_has_room(&needs[i]);
    }
    *result = admitted ? driver_get()->cuGraphUpload(graph, stream) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        graphs[needs[i].device].launching++;
        admitted = admitted && (*result || limit_fits(needs[i].device, 0));
    }
    *result = admitted ? *result : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; *result && i < count; i++) {
        graphs[needs[i].device].launching--;
        stream_pools_trim(needs[i].device);
    }
    limit_unlock();
    return admitted;
}

CUresult limit_begin_graph(const struct limit_graph *needs, size_t count, CUgraphExec graph,
                           CUstream stream)
{
    CUresult result;
    bool admitted = try_to_upload(needs, count, graph, stream, &result);

    if (!admitted) {
        /* An earlier graph on this stream holds its memory until it has run. */
        queued_frees_add(stream, NULL);
        for (size_t i = 0; i < count; i++)
            queued_frees_wait(needs[i].device);
        admitted = try_to_upload(needs, count, graph, stream, &result);
    }
    limit_answer(admitted);
    return result;
}

void limit_end_graph(const struct limit_graph *needs, size_t count)
{
    limit_lock();
    for (size_t i = 0; i < count; i++)
        graphs[needs[i].device].launching--;
    limit_unlock();
}
