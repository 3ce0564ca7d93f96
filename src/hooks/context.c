#include "hooks/context.h"

#include "driver/driver.h"
#include "hooks/arguments.h"
#include "hooks/capture.h"
#include "hooks/ledger.h"
#include "hooks/session.h"
#include "runtime/estimates.h"
#include "runtime/limit/limit.h"
#include "runtime/owed_wait.h"
#include "runtime/reserves.h"
#include "runtime/teardown.h"

void context_note_current(CUcontext context)
{
    struct pool *pool = heap_made;

    if (pool && context && pool_add_context(pool, context) == POOL_NO_HOST_MEMORY)
        session_stop_caching("%s", "the host is out of memory");
}

void context_note(CUcontext context)
{
    struct pool *pool = session_pool();

    context_note_current(context);
    estimates_add_context(context);
    if (pool)
        pool_keep_headroom(pool, context);
}

/* Its memory belongs to the primary context, whose work a wait on this one does not cover. */
void context_note_green(CUcontext context)
{
    struct pool *pool = session_pool();

    if (pool)
        pool_add_green_context(pool, context);
}

bool context_primary_is_active(CUdevice device)
{
    unsigned flags;
    int active;

    return !driver_get()->cuDevicePrimaryCtxGetState(device, &flags, &active) && active;
}

struct context_end context_end(CUcontext context, enum context_ending ending, CUdevice device)
{
    struct context_end end = {context ? heap_made : NULL, context, ending, device};

    if (end.pool) {
        record_flush_activity();
        record_ask_for_nvml();
        end.paused = pool_begin_teardown(end.pool, context);
        end.teardown = teardown_begin(context);
    }
    return end;
}

/* In doubt it has: forgetting a live context's blocks only costs memory. */
static bool has_ended(const struct context_end *end)
{
    switch (end->ending) {
    case ENDING_IF_POPPED:
        return session_context() != end->context;
    case ENDING_IF_INACTIVE:
        return !context_primary_is_active(end->device);
    default:
        return true;
    }
}

CUresult context_ended(const struct context_end *end, CUresult result)
{
    if (!end->pool)
        return result;
    if (!result && has_ended(end)) {
        pool_forget_context(end->pool, end->context);
        owed_wait_forget_context(end->context);
        ledger_forget_context(end->context);
        capture_forget_context(end->context);
        arguments_forget();
        limit_forget_context(end->context);
        estimates_drop_context(end->context);
        reserves_refresh();
    }
    teardown_end(end->teardown);
    pool_end_teardown(end->pool, end->paused);
    return result;
}
