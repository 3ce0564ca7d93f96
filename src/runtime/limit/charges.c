/* What the process holds on each device, as far as the limit counts it. */
#include <stdlib.h>

#include "base/lock_order.h"
#include "base/message.h"
#include "runtime/limit/internal.h"

struct map charge_tables[CHARGE_TABLES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t charged[LIMIT_DEVICES]; /* but for the reserves of the driver's pools */
static _Thread_local bool refused;

/* The thread that held the lock is gone, and may have left the tables half changed. CUDA does not
 * work in the child, so its calls have only to reach the driver and fail there. */
static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    for (size_t i = 0; i < CHARGE_TABLES; i++)
        charge_tables[i] = (struct map){0};
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

void limit_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_forks);
    mutex_take(&lock, LOCK_LIMIT);
}

void limit_unlock(void)
{
    mutex_give(&lock, LOCK_LIMIT);
}

void limit_adjust(int device, int64_t bytes)
{
    charged[device] += (uint64_t)bytes;
}

uint64_t limit_held(int device)
{
    queued_frees_collect(device);
    return charged[device] + stream_pools_reserved(device);
}

bool limit_fits(int device, uint64_t more)
{
    if (more > limit_bytes())
        return false;
    if (limit_held(device) + more <= limit_bytes())
        return true;
    stream_pools_trim(device);
    return limit_held(device) + more <= limit_bytes();
}

bool limit_answer(bool admitted)
{
    refused = !admitted;
    return admitted;
}

bool limit_refused(void)
{
    return refused;
}

static bool try_to_admit(const struct charge *charge)
{
    limit_lock();
    bool fits = limit_fits(charge->device, charge->bytes);
    if (fits)
        charged[charge->device] += charge->bytes;
    limit_unlock();
    return fits;
}

bool charge_admit(const struct charge *charge)
{
    return limit_answer(try_to_admit(charge) ||
                        (charge->bytes <= limit_bytes() && queued_frees_wait(charge->device) &&
                         try_to_admit(charge)));
}

static void drop(struct charge *charge)
{
    if (!charge->pool)
        charged[charge->device] -= charge->bytes;
    free(charge);
}

bool charge_put(enum charge_table table, uint64_t key, struct charge charge)
{
    struct charge *copy = malloc(sizeof(*copy)), *stale = map_get(&charge_tables[table], key);

    if (!copy || !map_put(&charge_tables[table], key, copy)) {
        MESSAGE_ONCE("the host is out of memory, so some blocks will count towards --memory-limit "
                     "even after their free");
        free(copy);
        return false;
    }
    *copy = charge;
    /* The driver gave this key again, so it was freed unseen. Mappings may still name a handle. */
    if (stale && table != CHARGE_HANDLES)
        drop(stale);
    return true;
}

CUresult charge_commit(enum charge_table table, uint64_t key, const struct charge *charge,
                       CUresult result)
{
    limit_lock();
    if (result)
        charged[charge->device] -= charge->bytes;
    else
        charge_put(table, key, *charge);
    limit_unlock();
    return result;
}

struct charge *charge_take(enum charge_table table, uint64_t key)
{
    limit_lock();
    struct charge *charge = map_remove(&charge_tables[table], key);
    limit_unlock();
    return charge;
}

CUresult charge_release(enum charge_table table, uint64_t key, struct charge *charge,
                        CUresult result)
{
    if (!charge)
        return result;
    limit_lock();
    if (!result || !map_put(&charge_tables[table], key, charge))
        drop(charge);
    limit_unlock();
    return result;
}

void limit_forget_context(CUcontext context)
{
    if (!limit_bytes())
        return;
    limit_lock();
    for (struct map *table = charge_tables; table < charge_tables + CHARGE_TABLES; table++) {
        size_t cursor = 0;

        for (struct charge *charge; (charge = map_next(table, &cursor));)
            if (charge->context == context)
                drop(map_remove(table, table->slots[--cursor].key));
    }
    queued_frees_forget_context(context);
    limit_unlock();
}

CUresult limited_DeviceTotalMem_v2(size_t *total, CUdevice device)
{
    CUresult result = REAL(DeviceTotalMem_v2)(total, device);

    if (!result && *total > limit_bytes())
        *total = limit_bytes();
    return result;
}

CUresult limited_MemGetInfo_v2(size_t *available, size_t *total)
{
    CUresult result = REAL(MemGetInfo_v2)(available, total);
    CUdevice device;

    if (result || driver_get()->cuCtxGetDevice(&device) || device >= LIMIT_DEVICES)
        return result;
    limit_lock();
    uint64_t held = limit_held(device), room = held < limit_bytes() ? limit_bytes() - held : 0;
    limit_unlock();
    if (available && *available > room)
        *available = room;
    if (total && *total > limit_bytes())
        *total = limit_bytes();
    return CUDA_SUCCESS;
}
