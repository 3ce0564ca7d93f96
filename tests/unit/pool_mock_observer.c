/* The observer of the pool's tests: it checks each event, and keeps count of them in `mock`. */
#include <pthread.h>
#include <string.h>

#include "tests/unit/pool_mock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the counts */
static uint64_t last_event;

atomic_bool mock_observing = true;

static struct pool_call begin_call(void)
{
    return (struct pool_call){.stack = 1, .on = true};
}

static void enter_backend(struct pool_call *call)
{
    call->correlation = 1;
}

static void leave_backend(const struct pool_call *call)
{
    EXPECT(call->correlation);
}

/* An id carries the kind and a hash of the address, so a wrong `ref` is seen without a table. */
static uint64_t mark(enum event_kind kind, const struct event *event)
{
    return (event->address % 65521) << 8 | kind;
}

static uint64_t emit(const struct pool_call *call, const struct event *given)
{
    struct event event = *given;
    uint64_t named = event.ref & 0xffffff;

    if (!call->on)
        return 0;
    mock_run_once(&mock.during[CALL_EVENT]);
    pool_usage(pool, 0); /* it hangs if this thread holds the pool's lock */
    pthread_mutex_lock(&lock);
    if (event.kind == EVENT_FREE || event.kind == EVENT_LOCK || event.kind == EVENT_UNLOCK)
        EXPECT(named == mark(EVENT_ALLOC, &event));
    if (event.kind == EVENT_DRIVER_FREE || (event.kind == EVENT_ALLOC && event.ref))
        EXPECT(named == mark(EVENT_DRIVER_ALLOC, &event));
    mock.live_in_trace += event.kind == EVENT_ALLOC ? event.bytes : 0;
    mock.live_in_trace -= event.kind == EVENT_FREE ? event.bytes : 0;
    mock.reserved_in_trace += event.kind == EVENT_DRIVER_ALLOC ? event.bytes : 0;
    mock.reserved_in_trace -= event.kind == EVENT_DRIVER_FREE ? event.bytes : 0;
    event.id = ++last_event << 24 | mark(event.kind, &event);
    mock.events[event.kind]++;
    mock.last[event.kind] = event;
    pthread_mutex_unlock(&lock);
    return event.id;
}

static _Thread_local struct ending {
    struct pool_call call;
    struct event events[POOL_ENDING_EVENTS];
    size_t count;
} ending;

static void publish(struct ending *events)
{
    for (size_t i = 0; i < events->count; i++)
        emit(&events->call, &events->events[i]);
    events->count = 0;
}

static void *freeing(const struct pool_call *call, const struct event *events, size_t count)
{
    ending = (struct ending){.call = *call, .count = count};
    memcpy(ending.events, events, count * sizeof(*events));
    if (mock.publishes_early)
        publish(&ending);
    return &ending;
}

static bool freed(void *token, bool refused, uint64_t ns)
{
    (void)ns;
    if (!refused)
        publish(token);
    return !refused || !mock.publishes_early;
}

const struct pool_observer mock_observer = {&mock_observing, begin_call, emit, enter_backend,
                                            leave_backend,   freeing,    freed};
