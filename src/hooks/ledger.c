#include "hooks/ledger.h"

#include <stdlib.h>

#include "base/clock.h"
#include "driver/driver.h"
#include "hooks/capture.h"
#include "hooks/graph_memory.h"
#include "hooks/session.h"
#include "hooks/spill.h"
#include "pool/sizes.h"
#include "runtime/estimates.h"
#include "runtime/failure.h"
#include "runtime/limit/limit.h"
#include "runtime/reserves.h"
#include "runtime/teardown.h"

/* CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN, a part of a device, which CUDA 13.0 lacks. The first
 * byte of its id is the device. */
#define LOCATION_IN_DEVICE 6

/* One mapping of a range that is being unmapped. */
struct ledger_unmapping {
    struct ledger_unmapping *next;
    struct live_block mapping;
    struct release *hidden; /* the mapping's */
    struct ledger_release memory;
};

struct record_call ledger_begin(void)
{
    session_prepare();
    struct record_call call = record_call_begin();

    record_driver_enter(&call);
    return call;
}

/* The free and the driver_free of a block. */
static void describe_end(const struct live_block *block, enum event_reason reason,
                         struct event events[2])
{
    const struct event *alloc = &block->event;

    events[0] = events[1] = (struct event){.reason = reason,
                                           .memory = alloc->memory,
                                           .device = alloc->device,
                                           .address = alloc->address};
    events[0].kind = EVENT_FREE;
    events[0].bytes = alloc->bytes;
    events[0].ref = alloc->id;
    events[1].kind = EVENT_DRIVER_FREE;
    events[1].bytes = alloc->detail;
    events[1].ref = alloc->ref;
}

/* For a block that has been closed, and that no call of the program frees. */
static void record_end(const struct record_call *call, const struct live_block *block,
                       enum event_reason reason)
{
    struct event events[2];

    if (block->event.memory == MEMORY_SPILLED && !block->handle)
        spill_returned(block->event.bytes);
    if (block->pooled || block->handle || !block->event.id)
        return;
    describe_end(block, reason, events);
    record_emit(call, events[0]);
    record_emit(call, events[1]);
}

/* Says which device the memory is on, or that it is on the host after all. */
static struct event describe(const struct ledger_item *item)
{
    const struct driver *driver = driver_get();
    struct event event = {.memory = item->memory, .address = item->key, .bytes = item->bytes};
    CUmemorytype type = CU_MEMORYTYPE_DEVICE;

    driver->cuCtxGetDevice(&event.device);
    if (item->location && item->location->type == CU_MEM_LOCATION_TYPE_DEVICE)
        event.device = item->location->id;
    else if (item->location && item->location->type == LOCATION_IN_DEVICE)
        event.device = *(const unsigned char *)&item->location->id;
    else if (item->location)
        type = CU_MEMORYTYPE_HOST;
    if (item->memory == MEMORY_ASYNC && item->key &&
        !driver->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, item->key) &&
        type == CU_MEMORYTYPE_DEVICE)
        driver->cuPointerGetAttribute(&event.device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                      item->key);
    if (type == CU_MEMORYTYPE_HOST)
        event.memory = MEMORY_PINNED;
    return event;
}

/* Records the driver_alloc and the alloc of a block, whose event has its size as `detail`. */
static void open_block(const struct record_call *call, enum live_table table,
                       struct live_block *block)
{
    struct event reserved = block->event;
    struct live_block stale;

    teardown_await_frees();
    /* The driver gave these addresses again, so they were freed unseen, as by a graph's node. */
    while (live_close_within(table, block->address, block->size, &stale))
        record_end(call, &stale, REASON_NONE);
    reserved.kind = EVENT_DRIVER_ALLOC;
    reserved.bytes = block->event.detail;
    reserved.ref = reserved.detail = 0;
    block->event.kind = EVENT_ALLOC;
    block->event.stack = call->stack;
    block->event.ref = record_emit(call, reserved);
    block->event.id = record_emit(call, block->event);
    if (!live_open(table, block)) {
        /* Its free would go unseen, and leave a false leak. */
        record_end(call, block, REASON_NONE);
        record_count_lost();
    }
}

void ledger_open(const struct record_call *call, enum live_table table, CUcontext context,
                 struct event event)
{
    open_block(
        call, table,
        &(struct live_block){.address = event.address,
                             .size = table == LIVE_ALLOCATIONS && event.bytes ? event.bytes : 1,
                             .event = event,
                             .context = context});
}

void ledger_close(const struct record_call *call, uint64_t address)
{
    struct live_block block;

    if (live_lookup(LIVE_ALLOCATIONS, address, &block) && block.event.memory == MEMORY_GRAPH &&
        live_close(LIVE_ALLOCATIONS, address, &block))
        record_end(call, &block, REASON_NONE);
}

/* Records what the driver's pools reserve, now that this allocation may have changed that. */
static void note_reserves(const struct record_call *call, const struct ledger_item *item,
                          const struct event *alloc)
{
    uint64_t took_ns = clock_ns(CLOCK_MONOTONIC) - item->began_ns;
    CUmemoryPool pool = item->pool;

    estimates_allocations++;
    if (alloc->memory != MEMORY_ASYNC)
        reserves_refresh();
    else if (pool || !driver_get()->cuDeviceGetMemPool(&pool, alloc->device))
        reserves_note_growth(call, pool, alloc->device, took_ns);
}

static void record_allocation(const struct record_call *call, const struct ledger_item *item,
                              CUcontext context)
{
    bool outlives = item->memory == MEMORY_ASYNC || item->memory == MEMORY_VIRTUAL;
    enum live_table table = item->memory == MEMORY_ARRAY     ? LIVE_ARRAYS
                            : item->memory == MEMORY_VIRTUAL ? LIVE_HANDLES
                                                             : LIVE_ALLOCATIONS;
    struct event event = describe(item);

    /* The driver's own pool packs large blocks as tightly as small ones. */
    event.detail = event.memory == MEMORY_ASYNC        ? round_up(item->bytes, SMALL_STEP)
                   : event.memory == MEMORY_REGISTERED ? item->bytes
                                                       : driver_size(item->bytes);
    if (call->on)
        note_reserves(call, item, &event);
    ledger_open(call, table, outlives ? NULL : context, event);
}

void ledger_record_failure(const struct record_call *call, struct event event)
{
    event.kind = EVENT_OOM;
    if (call->on && (event_memory_on_device(event.memory) ||
                     (event.memory == MEMORY_MANAGED && limit_refused())))
        limit_driver()->cuMemGetInfo(&event.detail, &event.ref);
    failure_record(call, event);
}

void ledger_allocated(const struct record_call *call, CUresult result,
                      const struct ledger_item *item)
{
    struct pool *pool = heap_made;

    if (!pool || (!result && !item->key))
        return;
    /* A captured allocation is a node of a graph, and takes no memory yet. */
    if (item->stream && capture_active(item->stream)) {
        struct event node = describe(item);

        if (!result && node.memory == MEMORY_ASYNC)
            graph_memory_capture_alloc(call, item->stream, item->key, item->bytes, node.device);
        return;
    }
    CUcontext context = session_context();
    if (!result)
        record_allocation(call, item, context);
    else if (call->on)
        ledger_record_failure(call, describe(item));
    /* The driver's own pool serves most stream-ordered requests from what it has already. */
    if (!result && context && event_memory_on_device(item->memory) &&
        (item->memory != MEMORY_ASYNC || item->bytes >= LARGE_STEP * 16))
        pool_note_taken(pool, context, driver_size(item->bytes));
}

/* Drops a reference to the block at the release's key, and begins its free if that was the last. */
static void unreference(struct ledger_release *release)
{
    struct event events[2];

    live_lock();
    struct live_block *block = live_find(release->table, release->key);
    release->known = block && block->address == release->key && !block->pooled && !block->handle;
    release->last = release->known && !block->shares;
    if (release->known)
        release->block = *block;
    if (release->last)
        live_take_out(release->table, release->key);
    else if (release->known)
        block->shares--;
    live_unlock();
    if (!release->last)
        return;
    describe_end(&release->block, REASON_NONE, events);
    release->release = release_begin(&release->call, release->table, block, events,
                                     release->block.event.id ? 2 : 0);
}

static void finish_release(const struct ledger_release *release, CUresult result)
{
    /* The program did free what it gave up after the driver had shut down. */
    bool refused = result && result != CUDA_ERROR_DEINITIALIZED;

    if (release->last && !refused && release->block.event.memory == MEMORY_SPILLED)
        spill_returned(release->block.event.bytes);
    if (release->last && !release_end(release->release, refused)) {
        struct live_block block = release->block;

        open_block(&(struct record_call){.on = release->call.on, .stack = block.event.stack},
                   release->table, &block);
    } else if (release->known && !release->last && refused) {
        ledger_retain(release->key);
    }
}

struct ledger_release ledger_release(enum live_table table, uint64_t key)
{
    struct ledger_release release = {.table = table,
                                     .key = key,
                                     .memory = table == LIVE_ARRAYS    ? MEMORY_ARRAY
                                               : table == LIVE_HANDLES ? MEMORY_VIRTUAL
                                                                       : MEMORY_DEVICE};

    if (heap_made) {
        release.call = record_call_begin();
        record_driver_enter(&release.call);
        unreference(&release);
    }
    return release;
}

static void record_bad_free(const struct ledger_release *release)
{
    struct event event = {.memory = release->memory, .address = release->key};
    enum event_reason reason = REASON_UNKNOWN;
    struct live_block block;

    if (live_lookup(release->table, release->key, &block)) {
        /* A handle that was released stays known for as long as it is mapped. */
        reason = block.address != release->key    ? REASON_INTERIOR
                 : release->table == LIVE_HANDLES ? REASON_DOUBLE
                                                  : REASON_UNKNOWN;
        event.memory = block.event.memory;
        event.device = block.event.device;
    } else if (release_was_recent(release->table, release->key, &event)) {
        reason = REASON_DOUBLE;
    } else {
        driver_get()->cuCtxGetDevice(&event.device);
    }
    event.kind = EVENT_BAD_FREE;
    event.reason = reason;
    record_emit(&release->call, event);
}

CUresult ledger_released(const struct ledger_release *release, CUresult result)
{
    record_driver_leave(&release->call);
    finish_release(release, result);
    if (release->call.on && release->key && !release->last &&
        (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE ||
         result == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED))
        record_bad_free(release);
    return result;
}

/* Counts a reference to virtual memory, and copies its event if it is known. */
static void reference(uint64_t handle, struct event *event)
{
    live_lock();
    struct live_block *memory = live_find(LIVE_HANDLES, handle);
    if (memory) {
        memory->shares++;
        *event = memory->event;
    }
    live_unlock();
}

void ledger_retain(uint64_t handle)
{
    reference(handle, &(struct event){0});
}

void ledger_map(uint64_t address, uint64_t bytes, uint64_t handle)
{
    struct live_block mapping = {
        .address = address, .size = bytes, .handle = handle, .event.memory = MEMORY_VIRTUAL};

    if (!heap_made)
        return;
    reference(handle, &mapping.event);
    if (!live_open(LIVE_ALLOCATIONS, &mapping))
        record_count_lost();
}

/* Hides the mapping that starts at an address, and drops its reference. NULL if there is none. */
static struct ledger_unmapping *begin_unmapping(const struct record_call *call, uint64_t address)
{
    struct ledger_unmapping *part = malloc(sizeof(*part));

    live_lock();
    struct live_block *mapping = part ? live_find(LIVE_ALLOCATIONS, address) : NULL;
    mapping = mapping && mapping->handle ? live_take_out(LIVE_ALLOCATIONS, address) : NULL;
    live_unlock();
    if (!mapping) {
        free(part);
        return NULL;
    }
    *part = (struct ledger_unmapping){
        .mapping = *mapping,
        .memory = {.call = *call, .table = LIVE_HANDLES, .key = mapping->handle}};
    part->hidden = release_begin(call, LIVE_ALLOCATIONS, mapping, &part->mapping.event, 0);
    unreference(&part->memory);
    return part;
}

/* The range is a run of whole mappings, so each one's end is where the next starts. */
struct ledger_unmapping *ledger_unmap(uint64_t address, uint64_t bytes)
{
    struct ledger_unmapping *parts = NULL, *part;

    if (!heap_made)
        return NULL;
    struct record_call call = record_call_begin();
    for (uint64_t at = address; at - address < bytes && (part = begin_unmapping(&call, at));) {
        at += part->mapping.size;
        part->next = parts;
        parts = part;
    }
    return parts;
}

CUresult ledger_unmapped(struct ledger_unmapping *unmapping, CUresult result)
{
    for (struct ledger_unmapping *part; (part = unmapping); free(part)) {
        struct live_block memory;

        unmapping = part->next;
        finish_release(&part->memory, result);
        if (release_end(part->hidden, result && result != CUDA_ERROR_DEINITIALIZED))
            continue;
        if (live_lookup(LIVE_HANDLES, part->mapping.handle, &memory))
            part->mapping.event = memory.event;
        live_open(LIVE_ALLOCATIONS, &part->mapping);
    }
    return result;
}

/* The highest block of a context that starts at or below `*address`, to which it sets that. */
static bool next_in_context(enum live_table table, CUcontext context, uint64_t *address)
{
    live_lock();
    const struct live_block *block = live_below(table, *address);
    while (block && (block->context != context || block->pooled))
        block = block->address ? live_below(table, block->address - 1) : NULL;
    if (block)
        *address = block->address;
    live_unlock();
    return block;
}

void ledger_forget_context(CUcontext context)
{
    static const enum live_table tables[] = {LIVE_ALLOCATIONS, LIVE_ARRAYS};
    struct record_call call = record_call_begin();
    struct live_block block;

    for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++)
        for (uint64_t address = UINT64_MAX; next_in_context(tables[i], context, &address);)
            if (live_close(tables[i], address, &block))
                record_end(&call, &block, REASON_CONTEXT);
}

void ledger_note_bad_free(uint64_t address, enum event_memory memory)
{
    struct record_call call = record_call_begin();
    struct event event = {
        .kind = EVENT_BAD_FREE, .reason = REASON_UNKNOWN, .memory = memory, .address = address};

    if (call.on) {
        driver_get()->cuCtxGetDevice(&event.device);
        record_emit(&call, event);
    }
}
