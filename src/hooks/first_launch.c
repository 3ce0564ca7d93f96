#include "hooks/first_launch.h"

#include "hooks/work.h"
#include "record/record.h"
#include "runtime/estimates.h"

#define SLOT_BITS 12

/* The latest kernel in each slot, without a lock. Two that share a slot are measured again and
 * again, which is harmless: measuring has an allowance of time. */
static CUfunction _Atomic launched[1 << SLOT_BITS];
static _Thread_local struct estimate under_way;

static void before(const struct work *work)
{
    CUfunction _Atomic *slot =
        &launched[(uintptr_t)work->function * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];

    if (atomic_load_explicit(slot, memory_order_relaxed) == work->function)
        return;
    atomic_store_explicit(slot, work->function, memory_order_relaxed);
    under_way = estimate_begin(ESTIMATE_GROWS);
}

static void after(const struct work *work, CUresult result)
{
    (void)work;
    if (under_way.on)
        estimate_end(&under_way, result);
    under_way.on = false;
}

void first_launch_start(void)
{
    static struct work_observer launches = {1U << WORK_KERNEL, before, after};

    if (record_active)
        work_subscribe(&launches);
}
