#include "tests/unit/pool_mock.h"

#include <pthread.h>
#include <string.h>

#include "base/lock_order.h"
#include "pool/sizes.h"

#define SLOTS 4096
#define SLOT_SHIFT 44
#define ALL_STREAMS (CONTEXTS * STREAMS)
#define GRANULE (2 * MIB)

struct range {
    uint64_t address, bytes; /* 0 bytes in a free slot */
};

struct allocation {
    struct range range;
    struct mock_context *context;
    uint64_t *counted_in;
};

struct chunk {
    struct range mapping;
    uint64_t bytes;
    int device;
    unsigned granted;
};

struct work {
    struct range range;
    int stream;
    uint64_t ticket;
};

struct fence {
    struct mock_context *context; /* NULL in a free slot */
    uint64_t tickets[ALL_STREAMS];
};

struct mock mock;
struct options settings;
struct pool *pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct allocation allocations[SLOTS];
    struct chunk chunks[SLOTS];
    struct work work[SLOTS];
    struct fence fences[SLOTS];
    size_t allocation_count, chunk_count, work_count, fence_count;
    uint64_t last_reservation;
} state;

static struct mock_stream *stream_at(int index)
{
    return STREAM(index / STREAMS, index % STREAMS);
}

static int index_of(const struct mock_stream *stream)
{
    int index = 0;

    while (stream_at(index) != stream)
        EXPECT(++index < ALL_STREAMS);
    return index;
}

static uint64_t overlap(struct range a, struct range b)
{
    uint64_t start = a.address > b.address ? a.address : b.address;
    uint64_t end_a = a.address + a.bytes, end_b = b.address + b.bytes;
    uint64_t end = end_a < end_b ? end_a : end_b;

    return end > start ? end - start : 0;
}

static void finish_up_to(struct mock_stream *stream, uint64_t ticket)
{
    if (stream->done >= ticket)
        return;
    stream->done = ticket;
    for (int i = 0; ticket == stream->queued && i < ALL_STREAMS; i++)
        finish_up_to(stream_at(i), stream->after[i]);
}

static void finish_context(struct mock_context *context)
{
    for (int i = 0; i < STREAMS; i++)
        finish_up_to(&context->streams[i], context->streams[i].queued);
}

static bool is_safe(struct range range, const struct mock_stream *user)
{
    for (size_t i = 0; i < state.work_count;) {
        struct work *work = &state.work[i];
        const struct mock_stream *stream = stream_at(work->stream);

        if (work->ticket <= stream->done)
            *work = state.work[--state.work_count];
        else if (overlap(range, work->range) && stream != user &&
                 !(user && user->after[work->stream] >= work->ticket))
            return false;
        else
            i++;
    }
    return true;
}

static int leave(int status)
{
    pthread_mutex_unlock(&lock);
    return status;
}

void mock_run_once(void (**place)(void))
{
    void (*during)(void) = *place;

    if (during) {
        *place = NULL;
        during();
    }
}

/* Takes the lock, and returns the failure that this call is to report. */
static int enter(enum mock_call call)
{
    mock_run_once(&mock.during[call]);
    DEBUG_ASSERT(!locks_held);
    pthread_mutex_lock(&lock);
    mock.calls[call]++;
    mock.all_calls++;
    return mock.countdown && !--mock.countdown ? mock.failure : POOL_OK;
}

#define ENTER(call)            \
    int failure = enter(call); \
    if (failure)               \
    return leave(failure)

static int device_of(void *context, int *device)
{
    ENTER(CALL_OTHER);
    *device = ((struct mock_context *)context)->device;
    return leave(POOL_OK);
}

static int memory_info(void *context, uint64_t *free_bytes, uint64_t *total_bytes)
{
    ENTER(CALL_INFO);
    *total_bytes = mock.capacity;
    *free_bytes = mock.capacity - mock.used[((struct mock_context *)context)->device];
    return leave(POOL_OK);
}

/* The lowest free slot, so that addresses come back as they do from a driver. */
#define TAKE_SLOT(index, count, in_use)                 \
    for ((index) = 0; (index) < (count) && (in_use);) { \
        (index)++;                                      \
    }                                                   \
    (count) += (index) == (count);                      \
    EXPECT((count) < SLOTS)

static int allocate(void *handle, enum event_memory memory, unsigned flags, uint64_t bytes,
                    uint64_t *address)
{
    struct mock_context *context = handle;
    uint64_t *used = memory == MEMORY_PINNED ? &mock.pinned : &mock.used[context->device];
    size_t slot;

    (void)flags;
    ENTER(CALL_ALLOC);
    if (bytes > mock.capacity || driver_size(bytes) > mock.capacity - *used)
        return leave(POOL_OUT_OF_MEMORY);
    TAKE_SLOT(slot, state.allocation_count, state.allocations[slot].range.bytes);
    *used += driver_size(bytes);
    *address = mock.next_address ? mock.next_address : (uint64_t)(slot + 1) << SLOT_SHIFT;
    mock.next_address = 0;
    state.allocations[slot] = (struct allocation){{*address, bytes}, context, used};
    return leave(POOL_OK);
}

static void drop_allocation(struct allocation *allocation)
{
    *allocation->counted_in -= driver_size(allocation->range.bytes);
    *allocation = (struct allocation){0};
}

/* Even when it fails, so that the test can tell the pool's leaks from the back end's. */
int mock_free(uint64_t address, void *stream)
{
    int failure = enter(CALL_FREE);
    struct allocation *allocation = state.allocations;

    (void)stream;
    while (allocation->range.address != address)
        EXPECT(++allocation < state.allocations + state.allocation_count);
    mock.unwaited_frees += !is_safe(allocation->range, NULL);
    for (int i = 0; !is_safe(allocation->range, NULL); i++)
        finish_context(CONTEXT(i));
    drop_allocation(allocation);
    return leave(failure);
}

static int deallocate(void *context, enum event_memory memory, uint64_t address, uint64_t bytes)
{
    (void)memory, (void)bytes;
    EXPECT(context);
    return mock_free(address, NULL);
}

static int fill(void *context, uint64_t address, uint64_t bytes, unsigned char value)
{
    (void)context;
    ENTER(CALL_FILL);
    EXPECT(is_safe((struct range){address, bytes}, NULL));
    mock.filled_with = value;
    return leave(POOL_OK);
}

static int wait_for(void *context)
{
    int failure = enter(CALL_WAIT);

    finish_context(context); /* a fault ends the work too */
    return leave(failure);
}

static int stream_query(void *context, void *handle)
{
    const struct mock_stream *stream = handle;

    (void)context;
    ENTER(CALL_OTHER);
    return leave(stream->done == stream->queued ? POOL_OK : POOL_NOT_READY);
}

static int context_query(void *handle)
{
    const struct mock_context *context = handle;

    ENTER(CALL_OTHER);
    for (int i = 0; i < STREAMS; i++)
        if (context->streams[i].done != context->streams[i].queued)
            return leave(POOL_NOT_READY);
    return leave(POOL_OK);
}

static int fence_stream(void *handle, void *stream, void **result)
{
    struct mock_context *context = handle;
    size_t slot;
    int failure = enter(CALL_FENCE);
    struct fence *old = *result;

    if (old) {
        EXPECT(old->context == context);
        old->context = NULL;
        mock.fences--;
        mock.reused_fences++;
    }
    *result = NULL;
    if (failure)
        return leave(failure);
    TAKE_SLOT(slot, state.fence_count, state.fences[slot].context);
    struct fence *fence = *result = &state.fences[slot];
    *fence = (struct fence){context};
    for (struct mock_stream *at = context->streams; at < context->streams + STREAMS; at++) {
        if (stream && stream != at)
            continue;
        for (int i = 0; i < ALL_STREAMS; i++) {
            uint64_t ticket = stream_at(i) == at ? at->queued : at->after[i];
            fence->tickets[i] = ticket > fence->tickets[i] ? ticket : fence->tickets[i];
        }
    }
    mock.fences++;
    return leave(POOL_OK);
}

static int fence_context(void *context, void **fence)
{
    return fence_stream(context, NULL, fence);
}

static int fence_query(void *context, void *handle)
{
    const struct fence *fence = handle;

    ENTER(CALL_OTHER);
    EXPECT(fence->context == context);
    for (int i = 0; i < ALL_STREAMS; i++)
        if (stream_at(i)->done < fence->tickets[i])
            return leave(POOL_NOT_READY);
    return leave(POOL_OK);
}

static int fence_order(void *context, void *handle, void *stream_handle)
{
    const struct fence *fence = handle;
    struct mock_stream *stream = stream_handle;

    ENTER(CALL_OTHER);
    EXPECT(fence->context == context);
    for (int i = 0; i < ALL_STREAMS; i++)
        if (stream->after[i] < fence->tickets[i])
            stream->after[i] = fence->tickets[i];
    stream->queued++;
    return leave(POOL_OK);
}

static void fence_drop(void *context, void *handle)
{
    struct fence *fence = handle;

    enter(CALL_OTHER);
    EXPECT(fence->context == context);
    fence->context = NULL;
    mock.fences--;
    leave(POOL_OK);
}

static int granularity(int device, uint64_t *bytes)
{
    (void)device;
    ENTER(CALL_OTHER);
    *bytes = GRANULE;
    return leave(mock.no_virtual_memory ? FAULT : POOL_OK);
}

static int reserve(uint64_t bytes, uint64_t *address)
{
    ENTER(CALL_OTHER);
    EXPECT(bytes % GRANULE == 0 && bytes < UINT64_C(1) << SLOT_SHIFT);
    *address = (SLOTS + ++state.last_reservation) << SLOT_SHIFT;
    mock.reservations++;
    return leave(POOL_OK);
}

static int unreserve(uint64_t address, uint64_t bytes)
{
    int failure = enter(CALL_OTHER);

    for (size_t i = 0; i < state.chunk_count; i++)
        EXPECT(!overlap(state.chunks[i].mapping, (struct range){address, bytes}));
    mock.reservations--;
    return leave(failure);
}

static int create(int device, uint64_t bytes, uint64_t *chunk)
{
    size_t slot;

    ENTER(CALL_CREATE);
    EXPECT(bytes && bytes % GRANULE == 0);
    if (bytes > mock.capacity - mock.used[device])
        return leave(POOL_OUT_OF_MEMORY);
    TAKE_SLOT(slot, state.chunk_count, state.chunks[slot].bytes);
    mock.used[device] += bytes;
    state.chunks[slot] = (struct chunk){.bytes = bytes, .device = device};
    *chunk = slot;
    return leave(POOL_OK);
}

static int release(uint64_t handle, uint64_t bytes)
{
    int failure = enter(CALL_RELEASE);
    struct chunk *chunk = &state.chunks[handle];

    EXPECT(chunk->bytes == bytes && !chunk->mapping.bytes);
    mock.used[chunk->device] -= bytes;
    chunk->bytes = 0;
    return leave(failure);
}

static int map(uint64_t address, uint64_t bytes, uint64_t handle)
{
    struct chunk *chunk = &state.chunks[handle];

    ENTER(CALL_MAP);
    EXPECT(chunk->bytes == bytes && !chunk->mapping.bytes && address % GRANULE == 0);
    for (size_t i = 0; i < state.chunk_count; i++)
        EXPECT(!overlap(state.chunks[i].mapping, (struct range){address, bytes}));
    chunk->mapping = (struct range){address, bytes};
    chunk->granted = 0;
    return leave(POOL_OK);
}

/* The bytes of the range that lie in chunks, after a change to each of those. */
static uint64_t change_chunks(struct range range, unsigned grant, bool unmap)
{
    uint64_t covered = 0;

    for (struct chunk *chunk = state.chunks; chunk < state.chunks + state.chunk_count; chunk++) {
        uint64_t shared = overlap(chunk->mapping, range);

        if (!shared)
            continue;
        EXPECT(shared == chunk->bytes);
        covered += shared;
        chunk->granted |= grant;
        if (unmap)
            chunk->mapping = (struct range){0};
    }
    return covered;
}

static int unmap(uint64_t address, uint64_t bytes)
{
    int failure = enter(CALL_UNMAP);

    EXPECT(is_safe((struct range){address, bytes}, NULL));
    EXPECT(change_chunks((struct range){address, bytes}, 0, true) == bytes);
    return leave(failure);
}

static int grant(uint64_t address, uint64_t bytes, int device)
{
    ENTER(CALL_OTHER);
    EXPECT(change_chunks((struct range){address, bytes}, 1U << device, false) == bytes);
    return leave(POOL_OK);
}

static uint64_t now(void)
{
    return mock.now_ns;
}

static const struct pool_mapper mapper = {granularity, reserve, unreserve, create,
                                          release,     map,     unmap,     grant};

static struct pool_backend backend = {
    .device_of = device_of,
    .memory_info = memory_info,
    .alloc = allocate,
    .free = deallocate,
    .fill = fill,
    .wait = wait_for,
    .wait_relaxed = wait_for,
    .context_query = context_query,
    .stream_query = stream_query,
    .fence_stream = fence_stream,
    .fence_context = fence_context,
    .fence_query = fence_query,
    .fence_order = fence_order,
    .fence_drop = fence_drop,
    .host_bytes = 16 * GIB,
    .mapper = &mapper,
    .now = now,
};

void mock_queue_work(struct mock_stream *stream, uint64_t address, uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    is_safe((struct range){0}, NULL); /* drops finished work */
    EXPECT(state.work_count < SLOTS);
    state.work[state.work_count++] =
        (struct work){{address, bytes}, index_of(stream), ++stream->queued};
    leave(POOL_OK);
}

void mock_finish_work(struct mock_stream *stream)
{
    pthread_mutex_lock(&lock);
    finish_up_to(stream, stream->queued);
    leave(POOL_OK);
}

uint64_t mock_busy_block(int stream, uint64_t bytes)
{
    uint64_t address = ALLOC(bytes);

    mock_queue_work(STREAM(0, stream), address, bytes);
    return address;
}

bool mock_is_safe(uint64_t address, uint64_t bytes, const struct mock_stream *stream)
{
    pthread_mutex_lock(&lock);
    return leave(is_safe((struct range){address, bytes}, stream));
}

bool mock_can_reach(int device, uint64_t address, uint64_t bytes)
{
    struct range range = {address, bytes};
    uint64_t covered = 0;

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < state.allocation_count; i++)
        covered += overlap(state.allocations[i].range, range);
    for (size_t i = 0; i < state.chunk_count; i++)
        if (state.chunks[i].granted & 1U << device)
            covered += overlap(state.chunks[i].mapping, range);
    return leave(covered == bytes);
}

void mock_reset(struct mock_context *context)
{
    pthread_mutex_lock(&lock);
    finish_context(context);
    for (size_t i = 0; i < state.allocation_count; i++)
        if (state.allocations[i].context == context)
            drop_allocation(&state.allocations[i]);
    for (size_t i = 0; i < state.fence_count; i++) {
        if (state.fences[i].context == context) {
            state.fences[i].context = NULL;
            mock.fences--;
        }
    }
    leave(POOL_OK);
}

void mock_start(enum pool_mode mode, uint64_t capacity)
{
    state.allocation_count = state.chunk_count = state.work_count = state.fence_count = 0;
    mock = (struct mock){.contexts[1].device = 1, .capacity = capacity, .failure = FAULT};
    backend.packs_slabs = false;
    options_init(&settings);
    settings.pool = mode;
    EXPECT((pool = pool_new(&backend, &mock_observer, &settings)));
    for (int i = 0; i < CONTEXTS; i++)
        EXPECT(!pool_set_library_stream(pool, CONTEXT(i), STREAM(i, 0)));
}

void mock_pack_slabs(void)
{
    backend.packs_slabs = true;
}

void mock_check(void)
{
    const char *fault = pool_check(pool);

    if (fault)
        ck_abort_msg("%s", fault);
}

void mock_finish(void)
{
    mock_check();
    mock_gc(-1);
    EXPECT(mock.used[0] + mock.used[1] + mock.pinned + mock.fences == 0);
    EXPECT(mock.live_in_trace == 0 && mock.reserved_in_trace == 0);
    EXPECT(mock.events[EVENT_LOCK] == mock.events[EVENT_UNLOCK]);
    for (int i = 0; i < CONTEXTS; i++)
        pool_forget_context(pool, CONTEXT(i));
    EXPECT(mock.reservations == 0);
    pool_destroy(pool);
}

int mock_alloc(struct pool_request request, uint64_t *address)
{
    request.context = request.context ? request.context : CONTEXT(0);
    return pool_alloc(pool, &request, address);
}

uint64_t mock_must_alloc(struct pool_request request)
{
    uint64_t address;

    EXPECT(mock_alloc(request, &address) == POOL_OK);
    return address;
}

uint64_t mock_gc(int device)
{
    uint64_t released;

    EXPECT(pool_gc(pool, device, REASON_EXPLICIT, &released) == POOL_OK);
    return released;
}
