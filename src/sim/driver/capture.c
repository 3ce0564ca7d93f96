/* Stream capture and its rules. A graph is its work in the order of capture, which satisfies every
 * dependency that a capture can express. */
#include <stdlib.h>
#include <string.h>

#include "sim/driver/objects.h"

struct CUgraph_st {
    int references; /* its own handle and its executables */
    struct work *first, *last;
    struct map kept; /* allocations, by address */
};

struct CUgraphExec_st {
    CUgraph graph;
};

struct capture {
    uint64_t id;
    CUstream origin;
    CUstreamCaptureMode mode;
    const struct thread *thread;
    CUgraph graph;
    bool invalidated;
    struct map streams;
    LIST_ENTRY(capture) link;
};

static LIST_HEAD(, capture) captures;
static uint64_t last_id;

static CUgraph graph_new(void)
{
    CUgraph graph = handle_add(HANDLE_GRAPH, zeroed(sizeof(*graph)));

    graph->references = 1;
    return graph;
}

static void graph_release(CUgraph graph)
{
    if (--graph->references)
        return;
    while (graph->first) {
        struct work *work = graph->first;
        graph->first = work->next;
        free(work);
    }
    if (graph->kept.count)
        context_finish_all();
    size_t cursor = 0;
    for (struct allocation *kept; (kept = map_next(&graph->kept, &cursor));)
        allocation_release(kept);
    map_clear(&graph->kept);
    free(graph);
}

ENTRY(cuGraphCreate, , 10000, NEEDS_INIT, (CUgraph * graph, unsigned flags), (graph, flags))
{
    REQUIRE(!flags);
    return GIVE(graph, graph_new());
}

ENTRY(cuGraphDestroy, , 10000, NEEDS_INIT, (CUgraph graph), (graph))
{
    REQUIRE(!handle_check(HANDLE_GRAPH, graph));
    handle_remove(HANDLE_GRAPH, graph);
    graph_release(graph);
    return CUDA_SUCCESS;
}

static CUresult invalidate(struct capture *capture, CUresult result)
{
    capture->invalidated = true;
    return result;
}

CUresult capture_refuse(CUstream stream, CUresult result)
{
    return stream->capture ? invalidate(stream->capture, result) : CUDA_SUCCESS;
}

CUresult capture_check_unsafe(void)
{
    CUresult result = CUDA_SUCCESS;
    struct capture *capture;

    LIST_FOREACH(capture, &captures, link)
    {
        CUstreamCaptureMode mode = this_thread.capture_mode;
        bool forbids = capture->thread == &this_thread
                           ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                                 mode != CU_STREAM_CAPTURE_MODE_RELAXED
                           : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                 mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids)
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

CUresult capture_check_context(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    struct capture *capture;

    LIST_FOREACH(capture, &captures, link)
    {
        if (capture->origin->context == context || capture->origin->context->parent == context)
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

/* The capture, if any, that the use of this stream would depend on through the legacy rules. */
static struct capture *implied_by(CUstream stream)
{
    struct capture *capture;

    LIST_FOREACH(capture, &captures, link)
    {
        size_t cursor = 0;
        for (CUstream member; (member = map_next(&capture->streams, &cursor));) {
            if (member->context->legacy == stream && !(member->flags & CU_STREAM_NON_BLOCKING))
                return capture;
        }
    }
    return NULL;
}

CUresult capture_check_stream(CUstream stream)
{
    if (stream->capture)
        return stream->capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    struct capture *capture = implied_by(stream);
    return capture ? invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

uint64_t capture_id(CUstream stream)
{
    return stream->capture ? stream->capture->id : 0;
}

CUresult capture_add(CUstream stream, struct work *work)
{
    CUgraph graph = stream->capture->graph;

    *(graph->first ? &graph->last->next : &graph->first) = work;
    graph->last = work;
    stream->captured++;
    return CUDA_SUCCESS;
}

void capture_keep(CUstream stream, struct allocation *allocation)
{
    table_put(&stream->capture->graph->kept, allocation->address, allocation);
    stream->captured++;
}

static void enter(struct capture *capture, CUstream stream)
{
    stream->capture = capture;
    stream->captured = stream->joined = 0;
    table_put(&capture->streams, stream->id, stream);
}

CUresult capture_join(CUstream stream, uint64_t id, CUstream source, uint64_t count)
{
    struct capture *capture = source->capture;

    if (capture_id(source) != id)
        return CUDA_ERROR_CAPTURED_EVENT;
    if (stream == stream->context->legacy)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return invalidate(capture, capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (!stream->capture)
        enter(capture, stream);
    if (source != capture->origin && source != stream && count > source->joined) {
        source->joined = count;
        stream->captured++;
    }
    return CUDA_SUCCESS;
}

/* Frees the capture, and says whether its graph is sound. */
static CUresult end(struct capture *capture)
{
    CUresult result = capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    size_t cursor = 0;

    for (CUstream member; (member = map_next(&capture->streams, &cursor));) {
        if (!result && member != capture->origin && member->joined < member->captured)
            result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
        member->capture = NULL;
    }
    CUgraph graph = capture->graph;
    LIST_REMOVE(capture, link);
    map_clear(&capture->streams);
    free(capture);
    if (result)
        run_cuGraphDestroy(graph);
    graph_release(graph);
    return result;
}

void capture_abandon(CUstream stream)
{
    struct capture *capture = stream->capture;

    if (capture && capture->origin == stream) {
        capture->invalidated = true;
        end(capture);
    } else if (capture) {
        capture->invalidated |= stream->joined < stream->captured;
        map_remove(&capture->streams, stream->id);
        stream->capture = NULL;
    }
}

static CUresult begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode)
{
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(stream_find(&stream));
    if (stream == stream->context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;

    struct capture *capture = zeroed(sizeof(*capture));
    *capture = (struct capture){++last_id, stream, mode, &this_thread, graph ? graph : graph_new()};
    capture->graph->references++;
    LIST_INSERT_HEAD(&captures, capture, link);
    enter(capture, stream);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamBeginCapture, _v2, _ptsz, 10010, NEEDS_INIT,
             (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
{
    return begin(stream, NULL, mode);
}

STREAM_ENTRY(cuStreamBeginCapture, , _ptsz, 10000, NEEDS_INIT, (CUstream stream), (stream))
{
    return begin(stream, NULL, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

STREAM_ENTRY(cuStreamBeginCaptureToGraph, , _ptsz, 12030, NEEDS_INIT,
             (CUstream stream, CUgraph graph, const CUgraphNode *after,
              const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
             (stream, graph, after, edges, count, mode))
{
    (void)after, (void)edges;
    REQUIRE(!handle_check(HANDLE_GRAPH, graph) && !count);
    return begin(stream, graph, mode);
}

STREAM_ENTRY(cuStreamEndCapture, , _ptsz, 10000, NEEDS_INIT, (CUstream stream, CUgraph *result),
             (stream, result))
{
    TRY(stream_find(&stream));
    struct capture *capture = stream->capture;
    if (result)
        *result = NULL;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != &this_thread)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    CUgraph graph = capture->graph;
    TRY(end(capture));
    if (result)
        *result = graph; // NOLINT(clang-analyzer-unix.Malloc): its handle holds a reference
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamIsCapturing, , _ptsz, 10000, NEEDS_INIT | READS,
             (CUstream stream, CUstreamCaptureStatus *status), (stream, status))
{
    TRY(stream_find(&stream));
    if (implied_by(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    if (!stream->capture)
        return GIVE(status, CU_STREAM_CAPTURE_STATUS_NONE);
    return GIVE(status, stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

STREAM_ENTRY(cuStreamGetCaptureInfo, _v2, _ptsz, 11030, NEEDS_INIT,
             (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
              const CUgraphNode **nodes, size_t *node_count),
             (stream, status, id, graph, nodes, node_count))
{
    TRY(run_cuStreamIsCapturing(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    TRY(stream_find(&stream));
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph;
    /* A simulated graph is a list of work, and has no nodes. */
    return nodes || node_count ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

ENTRY(cuThreadExchangeStreamCaptureMode, , 10010, NEEDS_INIT | NO_LOCK,
      (CUstreamCaptureMode * mode), (mode))
{
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphInstantiateWithFlags, , 11040, NEEDS_CONTEXT | ALLOCATES,
      (CUgraphExec * exec, CUgraph graph, unsigned long long flags), (exec, graph, flags))
{
    (void)flags;
    REQUIRE(exec && !handle_check(HANDLE_GRAPH, graph));
    *exec = handle_add(HANDLE_GRAPH_EXEC, zeroed(sizeof(**exec)));
    (*exec)->graph = graph;
    graph->references++;
    return CUDA_SUCCESS;
}

ENTRY(cuGraphExecDestroy, , 10000, NEEDS_INIT, (CUgraphExec exec), (exec))
{
    REQUIRE(!handle_check(HANDLE_GRAPH_EXEC, exec));
    handle_remove(HANDLE_GRAPH_EXEC, exec);
    graph_release(exec->graph);
    free(exec);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuGraphLaunch, , _ptsz, 10000, NEEDS_INIT, (CUgraphExec exec, CUstream stream),
             (exec, stream))
{
    REQUIRE(!handle_check(HANDLE_GRAPH_EXEC, exec));
    TRY(stream_use(&stream));
    TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    for (const struct work *work = exec->graph->first; work; work = work->next)
        TRY(work_submit(stream, memcpy(zeroed(work->size), work, work->size)));
    return CUDA_SUCCESS;
}
