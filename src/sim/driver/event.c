/* Events. A record queues nothing: it notes how far each stream has to get. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "sim/driver/objects.h"

#define COST_RECORD 93
#define COST_TIMED_RECORD 2500
#define COST_QUERY 74
#define COST_CONTEXT_EVENT 1300 /* not published: as much as a wait for an idle context */

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    bool recorded;
    struct mark *marks;
    size_t count, capacity;
    uint64_t time_ns;
    bool awaits_time;
    LIST_ENTRY(CUevent_st) time_link;
    uint64_t capture; /* if recorded in one: its id, and the place in it */
    struct nodes captured;
    bool shared; /* with another process, which cannot run this one's work */
};

static void stop_awaiting_time(CUevent event)
{
    if (event->awaits_time)
        LIST_REMOVE(event, time_link);
    event->awaits_time = false;
}

void events_stamp(struct work *work)
{
    CUevent event;

    LIST_FOREACH(event, &work->events, time_link)
    {
        event->time_ns = clock_ns(CLOCK_MONOTONIC);
        event->awaits_time = false;
    }
}

static void destroy_if_of(void *object, void *context)
{
    CUevent event = object;

    if (event->context != context)
        return;
    stop_awaiting_time(event);
    handle_remove(HANDLE_EVENT, event);
    free(event->marks);
    free(event->captured.at);
    free(event);
}

void events_drop(CUcontext context)
{
    handle_each(HANDLE_EVENT, destroy_if_of, context);
}

static CUresult begin_record(CUevent event, CUcontext context, size_t marks)
{
    if (handle_check(HANDLE_EVENT, event) || event->context != context)
        return CUDA_ERROR_INVALID_HANDLE;
    stop_awaiting_time(event);
    if (marks > event->capacity) {
        free(event->marks);
        event->marks = zeroed(marks * sizeof(*event->marks));
        event->capacity = marks;
    }
    event->recorded = true;
    event->count = 0;
    event->capture = 0;
    bool timed = !(event->flags & CU_EVENT_DISABLE_TIMING);
    event->time_ns = timed ? clock_ns(CLOCK_MONOTONIC) : 0;
    charge(timed ? COST_TIMED_RECORD : COST_RECORD);
    return CUDA_SUCCESS;
}

/* Without the device's clock, an event takes its time from the first stream that it covers. */
static void add_mark(CUevent event, CUstream stream)
{
    event->marks[event->count++] = (struct mark){stream, stream->submitted, stream->end_ns};
    if (event->time_ns && settings.charge_costs) {
        if (stream->end_ns > event->time_ns)
            event->time_ns = stream->end_ns;
    } else if (event->time_ns && !event->awaits_time) {
        event->awaits_time = true;
        LIST_INSERT_HEAD(&stream->last->events, event, time_link);
    }
}

/* For the calls that ask about an event from the host. */
static CUresult check_observable(CUevent event)
{
    TRY(handle_check(HANDLE_EVENT, event));
    if (!event->capture)
        return event->context->fault;
    capture_refuse_id(event->capture, CUDA_ERROR_CAPTURED_EVENT);
    return CUDA_ERROR_CAPTURED_EVENT;
}

ENTRY(cuEventCreate, , 2000, NEEDS_CONTEXT | ALLOCATES, (CUevent * event, unsigned flags),
      (event, flags))
{
    REQUIRE(event && flags < 2 * CU_EVENT_INTERPROCESS);
    *event = handle_add(HANDLE_EVENT, zeroed(sizeof(**event)));
    (*event)->context = this_thread.context;
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

ENTRY(cuEventDestroy, _v2, 4000, NEEDS_INIT, (CUevent event), (event))
{
    TRY(handle_check(HANDLE_EVENT, event));
    destroy_if_of(event, event->context);
    return CUDA_SUCCESS;
}

CUresult event_record(CUevent event, CUstream stream)
{
    if (!stream->capture)
        work_begin(stream);
    TRY(begin_record(event, stream->context, 1));
    if (stream->capture) {
        event->capture = capture_id(stream);
        capture_note(stream, &event->captured);
    } else if (event->shared) {
        work_finish(work_end(stream));
    } else if (stream->first) {
        add_mark(event, stream);
    }
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuEventRecordWithFlags, , _ptsz, 11010, NEEDS_INIT,
             (CUevent event, CUstream stream, unsigned flags), (event, stream, flags))
{
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    TRY(stream_use(&stream));
    if (!flags)
        return event_record(event, stream);
    CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord = {event}};
    return stream->capture ? capture_add_node(stream, &node) : CUDA_ERROR_ILLEGAL_STATE;
}

STREAM_ENTRY(cuEventRecord, , _ptsz, 2000, NEEDS_INIT, (CUevent event, CUstream stream),
             (event, stream))
{
    return run_cuEventRecordWithFlags(event, stream, 0);
}

ENTRY(cuCtxRecordEvent, , 12050, NEEDS_INIT, (CUcontext context, CUevent event), (context, event))
{
    CUstream stream;
    size_t busy = 0;

    if (context_known(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    TRY(context_check(context));
    TRY(capture_check_context(context));
    for (CUcontext at = context; at; at = context_next_covered(context, at)) {
        LIST_FOREACH(stream, &at->busy, busy_link)
        busy++;
    }
    TRY(begin_record(event, context, busy));
    charge(COST_CONTEXT_EVENT);
    for (CUcontext at = context; at; at = context_next_covered(context, at)) {
        LIST_FOREACH(stream, &at->busy, busy_link)
        add_mark(event, stream);
    }
    return CUDA_SUCCESS;
}

/* These loops check the handle at each turn: the event may be destroyed while work runs. */
#define EACH_MARK(i, event) \
    for (size_t i = 0; !handle_check(HANDLE_EVENT, event) && (i) < (event)->count; (i)++)

ENTRY(cuEventQuery, , 2000, NEEDS_INIT | UNSAFE_IN_CAPTURE, (CUevent event), (event))
{
    bool done = true;

    TRY(check_observable(event));
    CUcontext context = event->context;
    charge(COST_QUERY);
    EACH_MARK(i, event)
    done &= work_poll(event->marks[i]);
    return done ? context->fault : CUDA_ERROR_NOT_READY;
}

ENTRY(cuEventSynchronize, , 2000, NEEDS_INIT | UNSAFE_IN_CAPTURE, (CUevent event), (event))
{
    TRY(check_observable(event));
    CUcontext context = event->context;
    EACH_MARK(i, event)
    work_finish(event->marks[i]);
    work_after_wait();
    return context->fault;
}

CUresult event_wait(CUevent event, CUstream stream)
{
    TRY(handle_check(HANDLE_EVENT, event));
    if (event->capture)
        return capture_join(stream, event->capture, &event->captured);
    if (event->recorded)
        TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION));
    charge(COST_RECORD);
    EACH_MARK(i, event)
    work_wait(stream, event->marks[i]);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamWaitEvent, , _ptsz, 3020, NEEDS_INIT,
             (CUstream stream, CUevent event, unsigned flags), (stream, event, flags))
{
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    TRY(stream_use(&stream));
    CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait = {event}};
    return flags && stream->capture ? capture_add_node(stream, &node) : event_wait(event, stream);
}

ENTRY(cuCtxWaitEvent, , 12050, NEEDS_INIT, (CUcontext context, CUevent event), (context, event))
{
    TRY(context_known(context));
    TRY(context_check(context));
    TRY(handle_check(HANDLE_EVENT, event));
    TRY(capture_check_context(context));
    TRY(capture_refuse_id(event->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    charge(COST_CONTEXT_EVENT);
    for (size_t i = 0; i < event->count; i++)
        work_add_barrier(context, event->marks[i]);
    return CUDA_SUCCESS;
}

static bool has_happened(CUevent event)
{
    bool done = true;

    EACH_MARK(i, event)
    done &= work_is_done(event->marks[i]);
    return done;
}

ENTRY(cuEventElapsedTime, _v2, 12080, NEEDS_INIT, (float *ms, CUevent start, CUevent end),
      (ms, start, end))
{
    TRY(check_observable(start));
    TRY(check_observable(end));
    if (!start->time_ns || !end->time_ns)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!has_happened(start) || !has_happened(end))
        return CUDA_ERROR_NOT_READY;
    TRY(handle_check(HANDLE_EVENT, start));
    TRY(handle_check(HANDLE_EVENT, end));
    return GIVE(ms, (float)(int64_t)(end->time_ns - start->time_ns) / (float)NS_PER_MS);
}

ENTRY(cuEventElapsedTime, , 2000, NEEDS_INIT, (float *ms, CUevent start, CUevent end),
      (ms, start, end))
{
    return run_cuEventElapsedTime_v2(ms, start, end);
}

#define SHARED_FLAGS (CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING)

/* A shared event's work is finished as it is recorded, so every process finds it complete. */
ENTRY(cuIpcGetEventHandle, , 4010, NEEDS_CONTEXT, (CUipcEventHandle * handle, CUevent event),
      (handle, event))
{
    TRY(handle_check(HANDLE_EVENT, event));
    if ((event->flags & SHARED_FLAGS) != SHARED_FLAGS)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(GIVE(handle, (CUipcEventHandle){SIM_DEVICE_NAME}));
    event->shared = true;
    return run_cuEventSynchronize(event);
}

ENTRY(cuIpcOpenEventHandle, , 4010, NEEDS_CONTEXT, (CUevent * event, CUipcEventHandle handle),
      (event, handle))
{
    if (strncmp(handle.reserved, SIM_DEVICE_NAME, sizeof(handle)) != 0)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(run_cuEventCreate(event, SHARED_FLAGS));
    (*event)->shared = true;
    return CUDA_SUCCESS;
}
