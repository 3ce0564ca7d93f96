#include "hooks/frameworks/suballoc.h"

#include "hooks/frameworks/caching.h"
#include "record/live.h"
#include "record/python/collector.h"
#include "record/record.h"

static struct event event_of(enum event_kind kind, const struct suballoc *piece)
{
    return (struct event){.kind = kind,
                          .address = piece->address,
                          .bytes = piece->bytes,
                          .detail = piece->framework,
                          .device = piece->device,
                          .flags = piece->flags};
}

/* `opened` has an id of 0 if the piece is from before the recording began. */
static void emit_subfree(const struct record_call *call, const struct event *opened)
{
    struct event event = *opened;

    event.kind = EVENT_SUBFREE;
    event.ref = opened->id;
    event.reason = python_free_reason();
    event.flags = 0;
    record_emit(call, event);
}

void suballoc_open(const struct suballoc *piece)
{
    caching_yield_to_framework();
    struct record_call call = record_call_begin();
    if (!call.on)
        return;

    struct live_block parent, block = {.address = piece->address,
                                       .size = piece->bytes,
                                       .event = event_of(EVENT_SUBALLOC, piece)};
    if (live_lookup(LIVE_ALLOCATIONS, piece->address, &parent))
        block.event.ref = parent.event.id;
    python_note_running();
    block.event.id = record_emit(&call, block.event);
    if (!live_open(LIVE_SUBALLOCATIONS, &block))
        record_count_lost();
}

void suballoc_close(const struct suballoc *piece)
{
    struct record_call call = record_call_begin();
    struct live_block closed;

    if (!live_close(LIVE_SUBALLOCATIONS, piece->address, &closed))
        closed.event = event_of(EVENT_SUBALLOC, piece);
    if (call.on && closed.event.bytes)
        emit_subfree(&call, &closed.event);
}

void suballoc_close_within(uint64_t address, uint64_t bytes)
{
    struct live_block closed;

    if (!live_close_within(LIVE_SUBALLOCATIONS, address, bytes, &closed))
        return;
    struct record_call call = record_call_begin();
    do
        emit_subfree(&call, &closed.event);
    while (live_close_within(LIVE_SUBALLOCATIONS, address, bytes, &closed));
}

void suballoc_failed(const struct suballoc *request, uint64_t reserved)
{
    struct record_call call = record_call_begin();
    struct event event = event_of(EVENT_FRAMEWORK_OOM, request);

    event.ref = reserved;
    record_emit(&call, event);
}
