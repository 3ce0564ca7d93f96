#include "runtime/reserves.h"

#include <stdlib.h>

#include "base/lock_order.h"
#include "base/map.h"
#include "driver/driver.h"
#include "runtime/heap.h"
#include "runtime/relaxed.h"
#include "runtime/teardown.h"

/* A pool that, as far as the trace knows, reserves something. */
struct reserve {
    CUmemoryPool pool; /* NULL for a device's graphs */
    int device;
    uint64_t bytes;
};

atomic_bool reserves_any;

/* Held from asking the driver until the answer is recorded, so that the latest event is the latest
 * answer. It is taken only while there is a trace or a pool: never in the child of a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map reserves;
static uint64_t trace_start; /* of the trace that knows them */

/* Handles are addresses, so they cannot be mistaken for ordinals. */
static uint64_t key_of(CUmemoryPool pool, int device)
{
    return pool ? (uintptr_t)pool : (uint64_t)device;
}

static uint64_t ask(const struct reserve *reserve)
{
    cuuint64_t bytes = 0;

    RELAX_CAPTURE_MODE;
    if (reserve->pool)
        driver_get()->cuMemPoolGetAttribute(reserve->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                                            &bytes);
    else
        driver_get()->cuDeviceGetGraphMemAttribute(reserve->device,
                                                   CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
    return bytes;
}

static void record(const struct record_call *call, struct reserve *reserve, uint64_t bytes,
                   uint64_t took_ns)
{
    cuuint64_t threshold = INT64_MAX;

    RELAX_CAPTURE_MODE;
    if (reserve->pool)
        driver_get()->cuMemPoolGetAttribute(reserve->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                            &threshold);
    reserve->bytes = bytes;
    record_emit(call, (struct event){.kind = EVENT_RESERVE,
                                     .memory = reserve->pool ? MEMORY_ASYNC : MEMORY_GRAPH,
                                     .device = reserve->device,
                                     .address = (uintptr_t)reserve->pool,
                                     .bytes = bytes,
                                     .ref = threshold < INT64_MAX ? threshold : INT64_MAX,
                                     .detail = took_ns});
}

static void update_all_but(const struct reserve *skipped)
{
    bool new_trace = trace_start != record_last_old_event();
    struct reserve *reserve;

    trace_start = record_last_old_event();
    for (size_t cursor = 0; (reserve = map_next(&reserves, &cursor));) {
        if (reserve == skipped)
            continue;
        uint64_t bytes = ask(reserve);
        if (bytes != reserve->bytes || new_trace)
            record(&(struct record_call){.on = true}, reserve, bytes, 0);
        if (!bytes) {
            free(map_remove(&reserves, key_of(reserve->pool, reserve->device)));
            cursor--;
        }
    }
    reserves_any = reserves.count != 0;
}

void reserves_ask_again(void)
{
    if (!record_active)
        return;
    mutex_take(&lock, LOCK_RESERVES);
    update_all_but(NULL);
    mutex_give(&lock, LOCK_RESERVES);
}

static struct reserve *find_or_add(CUmemoryPool pool, int device)
{
    struct reserve *reserve = map_get(&reserves, key_of(pool, device));

    if (reserve || !(reserve = malloc(sizeof(*reserve))))
        return reserve;
    *reserve = (struct reserve){pool, device};
    if (map_put(&reserves, key_of(pool, device), reserve))
        return reserve;
    free(reserve);
    return NULL;
}

void reserves_note_growth(const struct record_call *call, CUmemoryPool pool, int device,
                          uint64_t took_ns)
{
    if (!call->on)
        return;
    teardown_await_frees();
    mutex_take(&lock, LOCK_RESERVES);
    struct reserve *reserve = find_or_add(pool, device);
    uint64_t bytes = reserve ? ask(reserve) : 0;
    if (reserve && (bytes != reserve->bytes || trace_start != record_last_old_event())) {
        /* The driver may have taken the memory from its other pools. */
        update_all_but(reserve);
        record(call, reserve, bytes, bytes > reserve->bytes ? took_ns : 0);
    }
    reserves_any = reserves.count != 0; /* also for one of 0 bytes, which must be forgotten too */
    mutex_give(&lock, LOCK_RESERVES);
}

void reserves_forget(CUmemoryPool pool)
{
    if (!reserves_any || !heap_made || !pool)
        return;
    mutex_take(&lock, LOCK_RESERVES);
    struct reserve *reserve = map_remove(&reserves, key_of(pool, 0));
    if (reserve)
        record(&(struct record_call){.on = record_active}, reserve, 0, 0);
    free(reserve);
    mutex_give(&lock, LOCK_RESERVES);
}
