/* The streams' queues. Work runs only when something has to wait for it, on the thread that waits,
 * so a wait that is missing shows as wrong data.
 *
 * With cost=published the device also has a clock. It says when each piece of work would have ended
 * had it started as early as it could, and a wait lasts until then. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "sim/driver/objects.h"

#define QUEUE_DEPTH 1024 /* past it, the caller waits for the oldest work, as on a real device */
#define POLLS_TO_FINISH 4

static uint64_t last_order, last_barrier, pending;

static void advance(uint64_t *clock, uint64_t ns)
{
    if (ns > *clock)
        *clock = ns;
}

static struct mark end_of(CUstream stream)
{
    return (struct mark){stream, stream->submitted, stream->end_ns};
}

static bool reached(struct mark mark)
{
    return !mark.stream || mark.stream->completed >= mark.count;
}

void *work_new(size_t size, CUresult (*run)(struct work *work))
{
    struct work *work = zeroed(size);

    work->size = size;
    work->run = run;
    return work;
}

struct work *work_copy(const struct work *work)
{
    return memcpy(zeroed(work->size), work, work->size);
}

bool work_is_all_done(void)
{
    return !pending;
}

void work_after_wait(void)
{
    pools_release_surplus();
    graph_memory_collect();
    user_objects_collect();
}

static void append(CUstream stream, struct work *work)
{
    work->order = ++last_order;
    work->next = NULL;
    if (settings.charge_costs) {
        advance(&stream->end_ns, this_thread.clock_ns);
        work->end_ns = stream->end_ns += work->duration_ns;
    }
    if (stream->first) {
        stream->last->next = work;
    } else {
        stream->first = work;
        LIST_INSERT_HEAD(&stream->context->busy, stream, busy_link);
    }
    stream->last = work;
    stream->submitted++;
    pending++;
}

static void append_wait(CUstream stream, struct mark mark)
{
    advance(&stream->end_ns, mark.ns);
    if (reached(mark) || mark.stream == stream)
        return;
    struct work *work = work_new(sizeof(*work), NULL);
    work->wait = mark;
    append(stream, work);
}

/* The legacy stream waits for the blocking streams of its context, and they wait for it. */
static void order_with_legacy(CUstream stream)
{
    CUstream legacy = stream->context->legacy;
    CUstream other;

    if (stream == legacy) {
        LIST_FOREACH(other, &stream->context->busy, busy_link)
        {
            if (!(other->flags & CU_STREAM_NON_BLOCKING) &&
                other->seen_by_legacy < other->submitted)
                append_wait(legacy, end_of(other));
            other->seen_by_legacy = other->submitted;
        }
    } else if (!(stream->flags & CU_STREAM_NON_BLOCKING) &&
               stream->seen_of_legacy < legacy->submitted) {
        stream->seen_of_legacy = legacy->submitted;
        append_wait(stream, end_of(legacy));
    }
}

struct mark work_end(CUstream stream)
{
    if (stream->submitted - stream->completed > QUEUE_DEPTH)
        work_finish((struct mark){stream, stream->submitted - QUEUE_DEPTH});
    order_with_legacy(stream);
    return end_of(stream);
}

/* A later mark of a stream stands for an earlier one. */
void work_add_barrier(CUcontext context, struct mark mark)
{
    if (reached(mark))
        return;
    struct mark *marks = zeroed((context->barrier_count + 1) * sizeof(*marks));
    size_t count = 0;
    for (size_t i = 0; i < context->barrier_count; i++) {
        struct mark old = context->barrier[i];
        if (old.stream == mark.stream && old.count > mark.count)
            mark = old;
        else if (old.stream != mark.stream && !reached(old))
            marks[count++] = old;
    }
    marks[count++] = mark;
    free(context->barrier);
    context->barrier = marks;
    context->barrier_count = count;
    context->barrier_version = ++last_barrier;
}

struct mark work_begin(CUstream stream)
{
    work_end(stream);
    for (CUcontext at = stream->context; at; at = at->parent) {
        for (size_t i = 0; at->barrier_version > stream->seen_barrier && i < at->barrier_count; i++)
            append_wait(stream, at->barrier[i]);
    }
    stream->seen_barrier = last_barrier;
    return end_of(stream);
}

void work_wait(CUstream stream, struct mark mark)
{
    work_end(stream);
    append_wait(stream, mark);
}

CUresult work_submit(CUstream stream, struct work *work)
{
    if (stream->capture)
        return capture_add(stream, work);
    work_begin(stream);
    if (work->observed && this_thread.observer) {
        work->activity.device = (uint32_t)stream->context->device;
        work->activity.context = (uint32_t)stream->context->id;
        work->activity.stream = (uint32_t)stream->id;
        work->ticket = this_thread.observer->activity(&work->activity);
    }
    append(stream, work);
    host_work_queued(stream, work);
    return CUDA_SUCCESS;
}

static void run_first(CUstream stream)
{
    struct work *work = stream->first;
    const struct sim_observer *watcher = work->ticket ? observer : NULL;

    if (watcher)
        watcher->work_reaches(work->ticket, false);
    if (work->run && !stream->context->fault) {
        stream->running = true;
        CUresult result = work->run(work);
        if (result)
            stream->context->fault = result;
        stream->running = false;
        driver_announce_progress();
    }
    if (watcher)
        watcher->work_reaches(work->ticket, true);

    advance(&this_thread.clock_ns, work->end_ns);
    events_stamp(work);
    stream->completed++;
    pending--;
    stream->polls = 0;
    stream->first = work->next;
    free(work);
    if (!stream->first) {
        LIST_REMOVE(stream, busy_link);
        if (stream->destroyed)
            stream_recycle(stream);
    }
}

/* The stream with the oldest work that this one depends on. */
static CUstream first_in_line(CUstream stream)
{
    while (!reached(stream->first->wait))
        stream = stream->first->wait.stream;
    return stream;
}

bool work_is_running(CUstream stream)
{
    return stream->first && first_in_line(stream)->running;
}

/* Runs that work. False when another thread is running it. */
static bool step(CUstream stream)
{
    stream = first_in_line(stream);
    if (stream->running)
        return false;
    run_first(stream);
    return true;
}

void work_finish(struct mark mark)
{
    while (!reached(mark)) {
        if (!step(mark.stream))
            driver_await_progress();
    }
    advance(&this_thread.clock_ns, mark.ns);
}

/* The stream that became busy last goes first: the order least like the program's. */
void work_finish_context(CUcontext context)
{
    uint64_t newest = last_order;
    CUstream stream = LIST_FIRST(&context->busy);

    while (stream) {
        if (stream->first->order > newest) {
            stream = LIST_NEXT(stream, busy_link);
            continue;
        }
        work_finish((struct mark){stream, stream->completed + 1});
        stream = LIST_FIRST(&context->busy);
    }
}

/* With cost=published, whether the device's clock has come to the mark. */
static bool is_due(struct mark mark)
{
    return !settings.charge_costs || mark.ns <= clock_ns(CLOCK_MONOTONIC);
}

bool work_is_done(struct mark mark)
{
    if (!settings.charge_costs)
        return reached(mark);
    if (!is_due(mark))
        return false;
    /* The clock knows nothing of a host function, which may be waiting for this very thread. */
    while (!reached(mark) && first_in_line(mark.stream)->first->type != CU_GRAPH_NODE_TYPE_HOST &&
           step(mark.stream))
        ;
    return reached(mark);
}

bool work_poll(struct mark mark)
{
    if (work_is_done(mark))
        return true;
    if (!is_due(mark) || ++mark.stream->polls < POLLS_TO_FINISH)
        return false;
    while (!reached(mark) && step(mark.stream))
        ;
    return reached(mark);
}
