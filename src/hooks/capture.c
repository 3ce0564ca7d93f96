#include "hooks/capture.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/spinlock.h"
#include "driver/driver.h"
#include "driver/loader.h"
#include "hooks/graph_memory.h"
#include "hooks/session.h"
#include "runtime/owed_wait.h"

/* Each holds one pause of the pool. */
struct capture {
    struct capture *next;
    struct account *paused;
    CUstream stream;
    CUcontext context;
    CUgraph graph;
    pthread_t thread; /* tells per-thread streams apart */
    bool was_active;
};

static struct spinlock lock;
static struct capture *open_captures; /* but for those that a thread is beginning or ending */
static atomic_uint count;             /* of all */

static CUcontext context_of(CUstream stream)
{
    CUcontext context;

    return driver_get()->cuStreamGetCtx(stream, &context) ? NULL : context;
}

CUgraph capture_graph(CUstream stream)
{
    /* By its symbol, since each version of cuda.h gives the plain name to another form. */
    CUresult (*ask)(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                    const CUgraphNode **, size_t *) = loader_next("cuStreamGetCaptureInfo_v2");
    CUstreamCaptureStatus status;
    CUgraph graph = NULL;

    return ask && !ask(stream, &status, NULL, &graph, NULL, NULL) ? graph : NULL;
}

static void put(struct capture *capture)
{
    spinlock_take(&lock);
    capture->next = open_captures;
    open_captures = capture;
    spinlock_give(&lock);
}

/* By its stream or, without one, by its context alone. */
static struct capture *take(CUstream stream, CUcontext context)
{
    struct capture **link = &open_captures, *found;

    spinlock_take(&lock);
    for (; (found = *link); link = &found->next) {
        bool same_owner =
            found->context == context && (!stream || pthread_equal(found->thread, pthread_self()));

        if ((!stream || found->stream == stream) && (!context || same_owner)) {
            *link = found->next;
            break;
        }
    }
    spinlock_give(&lock);
    return found;
}

static void finish(struct capture *capture)
{
    pool_resume(heap_made, capture->paused);
    owed_wait_resume();
    free(capture);
    count--;
}

/* The driver has destroyed the capture's graph, and may give its handle to another. */
static void fail(struct capture *capture)
{
    graph_memory_forget(capture->graph);
    finish(capture);
}

struct capture *capture_begin(CUstream stream)
{
    session_prepare();
    struct pool *pool = heap_made;

    if (!pool)
        return NULL;
    struct capture *capture = malloc(sizeof(*capture));
    if (!capture)
        session_stop_caching("%s", "the host is out of memory"); /* the pause will never end */
    owed_wait_suspend();
    CUcontext context = context_of(stream);
    struct account *paused = pool_pause(pool, context);
    count++;
    if (capture)
        *capture = (struct capture){
            .paused = paused, .stream = stream, .context = context, .thread = pthread_self()};
    return capture;
}

CUresult capture_begun(struct capture *capture, CUresult result)
{
    if (capture && !result)
        capture->graph = capture_graph(capture->stream);
    if (capture)
        (result ? finish : put)(capture);
    return result;
}

bool capture_active(CUstream stream)
{
    CUstreamCaptureStatus status;

    return count && !driver_get()->cuStreamIsCapturing(stream, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* It leaves the list before the call, after which the stream's handle may be another's. */
struct capture *capture_end(CUstream stream)
{
    if (!count || !heap_made || !stream)
        return NULL;
    struct capture *capture =
        take(stream, stream == CU_STREAM_PER_THREAD ? session_context() : NULL);
    if (capture)
        capture->was_active = capture_active(stream);
    return capture;
}

struct capture *capture_discard(CUstream stream)
{
    struct capture *capture = capture_end(stream);

    if (capture)
        graph_memory_forget(capture->graph);
    return capture;
}

CUresult capture_ended(struct capture *capture, CUresult result)
{
    if (capture && !result)
        finish(capture);
    /* Some errors end the capture and some leave it open, so ask the stream which it was. */
    else if (capture)
        (capture->was_active && !capture_active(capture->stream) ? fail : put)(capture);
    return result;
}

bool capture_any_in(CUcontext context)
{
    if (!count || !heap_made)
        return false;
    spinlock_take(&lock);
    const struct capture *capture = open_captures;
    while (capture && capture->context != context)
        capture = capture->next;
    spinlock_give(&lock);
    return capture;
}

void capture_forget_context(CUcontext context)
{
    for (struct capture *capture; count && (capture = take(NULL, context));)
        fail(capture);
}
