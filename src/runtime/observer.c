#include "runtime/observer.h"

#include "base/guest.h"
#include "record/release.h"
#include "runtime/estimates.h"
#include "runtime/failure.h"
#include "runtime/reserves.h"
#include "runtime/teardown.h"

_Static_assert(POOL_ENDING_EVENTS <= RELEASE_MAX_EVENTS, "a release must hold a block's events");

static struct record_call as_record(const struct pool_call *call)
{
    return (struct record_call){
        .correlation = call->correlation, .stack = call->stack, .on = call->on};
}

static struct pool_call begin(void)
{
    GUEST_ENTER(begin, ()); /* the device API comes here without a wrapper */
    struct record_call call = record_call_begin();

    return (struct pool_call){.stack = call.stack, .on = call.on};
}

/* The block that a free closes, now out of the index; or NULL. After a context's end, another may
 * be at its address already. */
static struct live_block *take_out(const struct event *event)
{
    live_lock();
    struct live_block *block = live_find(LIVE_ALLOCATIONS, event->address);
    block = block && block->pooled && block->event.id == event->ref
                ? live_take_out(LIVE_ALLOCATIONS, block->address)
                : NULL;
    live_unlock();
    return block;
}

static uint64_t emit(const struct pool_call *pool_call, const struct event *event)
{
    struct record_call call = as_record(pool_call);

    if (event->kind == EVENT_OOM)
        return failure_record(&call, *event);
    if (event->kind == EVENT_FREE) {
        live_drop(LIVE_ALLOCATIONS, take_out(event));
    } else if (event->kind == EVENT_DRIVER_ALLOC) {
        teardown_await_frees();
        reserves_refresh();
        estimates_allocations++;
    }

    uint64_t id = record_emit(&call, *event);
    if (id && event->kind == EVENT_ALLOC) {
        struct live_block block = {
            .address = event->address, .size = event->bytes, .event = *event, .pooled = true};

        block.event.id = id;
        block.event.stack = call.stack;
        live_open(LIVE_ALLOCATIONS, &block);
    }
    return id;
}

static void enter_backend(struct pool_call *pool_call)
{
    struct record_call call = as_record(pool_call);

    record_driver_enter(&call);
    pool_call->correlation = call.correlation;
}

static void leave_backend(const struct pool_call *pool_call)
{
    struct record_call call = as_record(pool_call);

    record_driver_leave(&call);
}

static void *freeing(const struct pool_call *pool_call, const struct event *events, size_t count)
{
    struct record_call call = as_record(pool_call);
    struct live_block *block = NULL;

    for (size_t i = 0; i < count; i++)
        if (events[i].kind == EVENT_FREE)
            block = take_out(&events[i]);
    return release_begin(&call, LIVE_ALLOCATIONS, block, events, count);
}

static bool freed(void *release, bool refused, uint64_t ns)
{
    return release_end_timed(release, refused, ns);
}

const struct pool_observer recording_observer = {
    .active = &record_active,
    .begin = begin,
    .event = emit,
    .enter_backend = enter_backend,
    .leave_backend = leave_backend,
    .freeing = freeing,
    .freed = freed,
};
