/* Stream capture and its rules. */
#include <stdlib.h>

#include "sim/driver/graph.h"

struct capture {
    uint64_t id;
    CUstream origin;
    CUstreamCaptureMode mode;
    const struct thread *thread;
    CUgraph graph;
    CUgraph original; /* of a recapture: it takes the parameters of `graph` at the end */
    bool invalidated;
    struct map streams;
    struct nodes left; /* the last nodes of streams that were destroyed meanwhile */
    LIST_ENTRY(capture) link;
};

static LIST_HEAD(, capture) captures;
static uint64_t last_id;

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

static struct capture *capture_with(uint64_t id)
{
    struct capture *capture;

    LIST_FOREACH(capture, &captures, link)
    {
        if (capture->id == id)
            break;
    }
    return capture;
}

CUresult capture_refuse_id(uint64_t id, CUresult result)
{
    return capture_with(id) ? invalidate(capture_with(id), result) : CUDA_SUCCESS;
}

static void add_all(struct nodes *set, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        nodes_add(set, nodes[i]);
}

static CUresult add(CUstream stream, const struct operation *operation)
{
    struct nodes *last = &stream->captured;
    CUgraphNode node = graph_add(stream->capture->graph, last->at, last->count, operation);

    last->count = 0;
    nodes_add(last, node);
    return CUDA_SUCCESS;
}

CUresult capture_add(CUstream stream, struct work *work)
{
    return add(stream, &(struct operation){work->type, work});
}

CUresult capture_add_node(CUstream stream, CUgraphNodeParams *given)
{
    struct operation operation;

    TRY(operation_new(&operation, given, stream->capture->graph));
    return add(stream, &operation);
}

static void enter(struct capture *capture, CUstream stream)
{
    stream->capture = capture;
    table_put(&capture->streams, stream->id, stream);
}

static void leave(CUstream stream)
{
    stream->capture = NULL;
    free(stream->captured.at);
    stream->captured = (struct nodes){0};
}

void capture_note(CUstream stream, struct nodes *nodes)
{
    nodes->count = 0;
    add_all(nodes, stream->captured.at, stream->captured.count);
}

CUresult capture_join(CUstream stream, uint64_t id, const struct nodes *nodes)
{
    struct capture *capture = capture_with(id);

    if (!capture)
        return CUDA_ERROR_CAPTURED_EVENT;
    if (stream == stream->context->legacy)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return invalidate(capture, capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    enter(capture, stream);
    add_all(&stream->captured, nodes->at, nodes->count);
    return CUDA_SUCCESS;
}

/* Whether the stream that began the capture comes after all these nodes. A captured node depends
 * only on older ones, so one pass from the newest finds all that it comes after. */
static bool are_joined(const struct capture *capture, const struct nodes *nodes)
{
    const struct nodes *all = &capture->graph->nodes, *last = &capture->origin->captured;
    bool *before = zeroed(all->count), joined = true;

    for (size_t i = 0; i < last->count; i++)
        before[last->at[i]->index] = true;
    for (size_t i = all->count; i--;) {
        for (size_t j = 0; before[i] && j < all->at[i]->after.count; j++)
            before[all->at[i]->after.at[j]->index] = true;
    }
    for (size_t i = 0; i < nodes->count; i++)
        joined &= before[nodes->at[i]->index];
    free(before);
    return joined;
}

/* Frees the capture, and says whether its graph is sound. */
static CUresult end(struct capture *capture)
{
    CUresult result = capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    size_t cursor = 0;

    for (CUstream member; (member = map_next(&capture->streams, &cursor));) {
        add_all(&capture->left, member->captured.at, member->captured.count);
        if (member != capture->origin)
            leave(member);
    }
    if (!result && !are_joined(capture, &capture->left))
        result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    leave(capture->origin);
    if (result && !graph_check(capture->graph))
        graph_destroy(capture->graph);
    graph_release(
        capture->graph); // NOLINT(clang-analyzer-unix.Malloc): the capture's own reference
    LIST_REMOVE(capture, link);
    map_clear(&capture->streams);
    free(capture->left.at);
    free(capture);
    return result;
}

void capture_abandon(CUstream stream)
{
    struct capture *capture = stream->capture;

    if (capture && capture->origin == stream) {
        capture->invalidated = true;
        end(capture);
    } else if (capture) {
        add_all(&capture->left, stream->captured.at, stream->captured.count);
        map_remove(&capture->streams, stream->id);
        leave(stream);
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
    (void)edges;
    TRY(graph_check_nodes(graph, after, count));
    TRY(stream_find(&stream));
    TRY(begin(stream, graph, mode));
    add_all(&stream->captured, after, count);
    return CUDA_SUCCESS;
}

/* The callback, for nodes whose parameters differ, is not imitated. */
STREAM_ENTRY(cuStreamBeginRecaptureToGraph, , _ptsz, 13030, NEEDS_INIT,
             (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *callback, void *data),
             (stream, mode, graph, callback, data))
{
    (void)data;
    if (callback)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(graph_check(graph));
    TRY(stream_find(&stream));
    TRY(begin(stream, NULL, mode));
    stream->capture->original = graph;
    return CUDA_SUCCESS;
}

/* The two must have nodes of the same types, made in the same order. */
static CUresult take_parameters(CUgraph original, CUgraph captured)
{
    TRY(graph_check(original));
    REQUIRE(original->nodes.count == captured->nodes.count);
    for (size_t i = 0; i < captured->nodes.count; i++) {
        struct operation *old = &original->nodes.at[i]->operation;

        REQUIRE(old->type == captured->nodes.at[i]->operation.type);
        operation_release(old);
        *old = operation_copy(&captured->nodes.at[i]->operation);
    }
    return CUDA_SUCCESS;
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
    CUgraph graph = capture->graph, original = capture->original;
    TRY(end(capture));
    if (original) {
        CUresult taken = take_parameters(original, graph); // NOLINT(clang-analyzer-unix.Malloc)
        graph_destroy(graph);
        TRY(taken);
        graph = original;
    }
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
    if (nodes)
        *nodes = stream->captured.at;
    if (node_count)
        *node_count = stream->captured.count;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamGetCaptureInfo, _v3, _ptsz, 12030, NEEDS_INIT,
             (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
              const CUgraphNode **nodes, const CUgraphEdgeData **edges, size_t *node_count),
             (stream, status, id, graph, nodes, edges, node_count))
{
    static const CUgraphEdgeData plain_edges[1024];
    size_t count = 0;

    REQUIRE(nodes || !edges);
    TRY(run_cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, &count));
    if (node_count)
        *node_count = count;
    if (edges)
        *edges = plain_edges;
    return edges && count > SIM_COUNT(plain_edges) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamUpdateCaptureDependencies, , _ptsz, 11030, NEEDS_INIT,
             (CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags),
             (stream, nodes, count, flags))
{
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    TRY(stream_use(&stream));
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    TRY(graph_check_nodes(stream->capture->graph, nodes, count));
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->captured.count = 0;
    add_all(&stream->captured, nodes, count);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamUpdateCaptureDependencies, _v2, _ptsz, 12030, NEEDS_INIT,
             (CUstream stream, CUgraphNode *nodes, const CUgraphEdgeData *edges, size_t count,
              unsigned flags),
             (stream, nodes, edges, count, flags))
{
    (void)edges;
    return run_cuStreamUpdateCaptureDependencies(stream, nodes, count, flags);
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
