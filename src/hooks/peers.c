#include "hooks/peers.h"

#include "driver/driver.h"
#include "hooks/primary.h"
#include "hooks/session.h"
#include "hooks/work.h"

void peers_note_access(CUcontext owner)
{
    struct pool *pool = session_pool();
    CUcontext current = primary_behind(session_context());

    owner = primary_behind(owner);
    if (pool && current)
        pool_add_peer(pool, owner, current);
    else if (pool)
        pool_bypass_context(pool, owner);
}

static CUcontext owner_of(struct pool *pool, const struct work_range *range)
{
    struct pool_block_info block;

    return range->address && range->space != SPACE_ARRAY &&
                   pool_find(pool, range->address, &block) && block.memory == MEMORY_DEVICE
               ? block.context
               : NULL;
}

/* A copy needs no peer access to cross from one context to another. */
static void note_copy(const struct work *copy, CUresult result)
{
    struct pool *pool = heap_made;
    CUcontext worker;

    if (result || !pool || !pool_has_many_contexts(pool))
        return;
    CUcontext owners[] = {owner_of(pool, &copy->to), owner_of(pool, &copy->from)};
    if (!owners[0] && !owners[1])
        return;
    if (driver_get()->cuStreamGetCtx(copy->stream, &worker))
        worker = session_context();
    worker = primary_behind(worker);
    for (size_t i = 0; i < 2; i++)
        if (owners[i] && worker && owners[i] != worker)
            pool_add_peer(pool, owners[i], worker);
}

void peers_start(void)
{
    static struct work_observer copies = {.kinds = 1U << WORK_COPY, .after = note_copy};

    work_subscribe(&copies);
}
