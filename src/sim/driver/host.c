/* Host functions and callbacks. Like other work they run on a thread that waits for their stream.
 * But a program may wait for one in a way that the driver cannot see, such as on a semaphore. So a
 * stream with a host function gets a thread of its own, which runs it once the stream has stood
 * still for a while. */
#include <signal.h>
#include <time.h>

#include "base/clock.h"
#include "sim/driver/objects.h"

/* Long at first, so that a missing wait still shows; short once the program is known to need it. */
#define FIRST_PATIENCE_NS NS_PER_SECOND
#define LATER_PATIENCE_NS NS_PER_MS

struct host_work {
    struct work work;
    CUhostFn function;
    CUstreamCallback callback;
    CUstream handle;
    void *data;
};

static uint64_t patience_ns = FIRST_PATIENCE_NS;

/* A host function may block on another thread, which may be about to call the driver. */
static CUresult run_host_work(struct work *work)
{
    const struct host_work *host = (struct host_work *)work;

    driver_unlock();
    spend_until(work->end_ns);
    if (host->function)
        host->function(host->data);
    else
        host->callback(host->handle, CUDA_SUCCESS, host->data);
    driver_lock();
    return CUDA_SUCCESS;
}

static void *watch(void *argument)
{
    static const struct entry_point no_call; /* makes the driver refuse a host function's calls */
    CUstream stream = argument;

    this_thread.entry = &no_call;
    driver_lock();
    while (stream->completed < stream->last_host) {
        uint64_t completed = stream->completed, last_host = stream->last_host;
        struct timespec pause = {(time_t)(patience_ns / NS_PER_SECOND),
                                 (long)(patience_ns % NS_PER_SECOND)};
        driver_unlock();
        nanosleep(&pause, NULL);
        driver_lock();
        if (stream->completed == completed && !work_is_running(stream)) {
            patience_ns = LATER_PATIENCE_NS;
            work_finish((struct mark){stream, last_host});
        }
    }
    stream->watched = false;
    driver_unlock();
    return NULL;
}

void host_work_queued(CUstream stream, const struct work *work)
{
    sigset_t all, previous;
    pthread_t thread;

    if (work->run != run_host_work)
        return;
    stream->last_host = stream->submitted;
    if (stream->watched)
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    stream->watched = !pthread_create(&thread, NULL, watch, stream);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (stream->watched)
        pthread_detach(thread);
}

struct work *host_work_new(CUhostFn function, void *data)
{
    struct host_work *host = work_new(sizeof(*host), run_host_work);

    host->work.type = CU_GRAPH_NODE_TYPE_HOST;
    host->function = function;
    host->data = data;
    return &host->work;
}

void host_work_describe(const struct work *work, CUDA_HOST_NODE_PARAMS_v2 *given)
{
    const struct host_work *host = (const struct host_work *)work;

    *given = (CUDA_HOST_NODE_PARAMS_v2){host->function, host->data};
}

STREAM_ENTRY(cuLaunchHostFunc, , _ptsz, 10000, NEEDS_INIT,
             (CUstream stream, CUhostFn function, void *data), (stream, function, data))
{
    REQUIRE(function);
    TRY(stream_use(&stream));
    return work_submit(stream, host_work_new(function, data));
}

STREAM_ENTRY(cuStreamAddCallback, , _ptsz, 5000, NEEDS_INIT,
             (CUstream handle, CUstreamCallback callback, void *data, unsigned flags),
             (handle, callback, data, flags))
{
    CUstream stream = handle;

    REQUIRE(callback && !flags);
    TRY(stream_use(&stream));
    TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    struct host_work *host = (struct host_work *)host_work_new(NULL, data);
    host->callback = callback;
    host->handle = handle;
    return work_submit(stream, &host->work);
}
