/* Contexts: primary and created ones, each thread's stack of them, and peer access. */
#include "sim/driver/objects.h"

#define COST_IDLE_SYNC 1300

static _Atomic(CUcontext) contexts; /* the dead too; it only grows, and at its head */
static CUcontext primaries[SIM_MAX_DEVICES];
static uint64_t last_id;

CUresult context_check(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->alive ? context->fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_known(CUcontext context)
{
    for (CUcontext at = contexts; at; at = at->next) {
        if (at == context && at->known)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_CONTEXT;
}

/* NULL stands for the current context. A fault does not count here. */
static CUresult find_alive(CUcontext *context)
{
    if (*context)
        TRY(context_known(*context));
    else
        *context = this_thread.context;
    return *context && (*context)->alive ? CUDA_SUCCESS : context_check(*context);
}

/* Like the real driver, this gives out the handle of a destroyed context again. */
static CUcontext context_new(CUdevice device, bool primary)
{
    CUcontext context = contexts;

    while (context && (context->alive || context->primary))
        context = context->next;
    if (!context) {
        context = zeroed(sizeof(*context));
        context->next = contexts;
        contexts = context;
    }
    context->device = device;
    context->primary = primary;
    context->parent = NULL;
    context->flags = 0;
    context->fault = CUDA_SUCCESS;
    context->known = true;
    return context;
}

/* A green context shares the memory of its primary one. */
static CUresult bring_to_life(CUcontext context)
{
    if (!context->parent && !capacity_take(context->device, settings.context))
        return CUDA_ERROR_OUT_OF_MEMORY;
    capacity_count_contexts(context->device, 1);
    context->id = ++last_id;
    context->alive = true;
    context->legacy = stream_new(context, 0);
    context->limits[CU_LIMIT_STACK_SIZE] = 1024;
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = MIB;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB;
    return CUDA_SUCCESS;
}

static void tear_down(CUcontext context)
{
    context_finish_with_peers(context);
    if (!context->alive)
        return;
    context->alive = false;
    events_drop(context);
    streams_drop(context);
    modules_drop(context);
    arrays_drop(context);
    allocations_drop(context);
    map_clear(&context->peers);
    context->barrier_count = 0;
    capacity_count_contexts(context->device, -1);
    capacity_return(context->device, context->parent ? 0 : settings.context);
}

void context_finish_all(void)
{
    for (CUcontext context = contexts; context; context = context->next)
        work_finish_context(context);
}

CUcontext context_next_covered(CUcontext context, CUcontext previous)
{
    CUcontext green = !context->greens ? NULL : previous == context ? contexts : previous->next;

    while (green && green->parent != context)
        green = green->next;
    return green;
}

static void finish_with_greens(CUcontext context)
{
    for (CUcontext at = context; at; at = context_next_covered(context, at))
        work_finish_context(at);
}

void context_finish_with_peers(CUcontext context)
{
    finish_with_greens(context);
    for (CUcontext peer = contexts; peer && context->peers.count; peer = peer->next) {
        if (map_get(&context->peers, peer->id))
            work_finish_context(peer);
    }
}

static CUresult find_primary(CUcontext *context, CUdevice device)
{
    TRY(device_check(device));
    if (!primaries[device])
        primaries[device] = context_new(device, true);
    *context = primaries[device];
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRetain, , 7000, NEEDS_INIT | ALLOCATES,
      (CUcontext * result, CUdevice device), (result, device))
{
    REQUIRE(result);
    TRY(find_primary(result, device));
    if (!(*result)->alive)
        TRY(bring_to_life(*result));
    (*result)->references++;
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRelease, _v2, 11000, NEEDS_INIT, (CUdevice device), (device))
{
    CUcontext context;

    TRY(find_primary(&context, device));
    if (!context->references)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!--context->references)
        tear_down(context);
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRelease, , 7000, NEEDS_INIT, (CUdevice device), (device))
{
    return run_cuDevicePrimaryCtxRelease_v2(device);
}

CUresult context_new_green(CUcontext *green, CUdevice device)
{
    CUcontext primary;

    TRY(run_cuDevicePrimaryCtxRetain(&primary, device));
    *green = context_new(device, false);
    (*green)->parent = primary;
    primary->greens++;
    return bring_to_life(*green);
}

CUresult context_destroy_green(CUcontext green)
{
    tear_down(green);
    green->known = false;
    green->parent->greens--;
    green->parent = NULL;
    return run_cuDevicePrimaryCtxRelease_v2(green->device);
}

ENTRY(cuDevicePrimaryCtxReset, _v2, 11000, NEEDS_INIT, (CUdevice device), (device))
{
    CUcontext context;

    TRY(find_primary(&context, device));
    tear_down(context);
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxReset, , 7000, NEEDS_INIT, (CUdevice device), (device))
{
    return run_cuDevicePrimaryCtxReset_v2(device);
}

ENTRY(cuDevicePrimaryCtxGetState, , 7000, NEEDS_INIT,
      (CUdevice device, unsigned *flags, int *active), (device, flags, active))
{
    CUcontext context;

    TRY(find_primary(&context, device));
    TRY(GIVE(flags, context->flags));
    return GIVE(active, context->alive);
}

ENTRY(cuDevicePrimaryCtxSetFlags, _v2, 11000, NEEDS_INIT, (CUdevice device, unsigned flags),
      (device, flags))
{
    CUcontext context;

    TRY(find_primary(&context, device));
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    context->flags = flags;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxPushCurrent, _v2, 4000, NEEDS_INIT | NO_LOCK, (CUcontext context), (context))
{
    REQUIRE(context);
    TRY(context_known(context));
    if (this_thread.depth == CONTEXT_STACK_DEPTH)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (this_thread.context)
        this_thread.below[this_thread.depth++] = this_thread.context;
    this_thread.context = context;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxPopCurrent, _v2, 4000, NEEDS_INIT | NO_LOCK, (CUcontext * context), (context))
{
    if (!this_thread.context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = this_thread.context;
    this_thread.context = this_thread.depth ? this_thread.below[--this_thread.depth] : NULL;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxSetCurrent, , 4000, NEEDS_INIT | NO_LOCK, (CUcontext context), (context))
{
    if (!context)
        return this_thread.context ? run_cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
    TRY(context_known(context));
    this_thread.context = context;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxGetCurrent, , 4000, NEEDS_INIT | NO_LOCK, (CUcontext * context), (context))
{
    return GIVE(context, this_thread.context);
}

ENTRY(cuCtxCreate, _v2, 3020, NEEDS_INIT | ALLOCATES,
      (CUcontext * result, unsigned flags, CUdevice device), (result, flags, device))
{
    TRY(device_check(device));
    REQUIRE(result && !(flags & ~CU_CTX_FLAGS_MASK));
    *result = context_new(device, false);
    (*result)->flags = flags;
    (*result)->references = 1;
    if (bring_to_life(*result)) {
        (*result)->known = false;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return run_cuCtxPushCurrent_v2(*result);
}

ENTRY(cuCtxCreate, _v3, 11040, NEEDS_INIT | ALLOCATES,
      (CUcontext * result, CUexecAffinityParam *affinity, int count, unsigned flags,
       CUdevice device),
      (result, affinity, count, flags, device))
{
    if (affinity && count)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    return run_cuCtxCreate_v2(result, flags, device);
}

ENTRY(cuCtxCreate, _v4, 12050, NEEDS_INIT | ALLOCATES,
      (CUcontext * result, CUctxCreateParams *parameters, unsigned flags, CUdevice device),
      (result, parameters, flags, device))
{
    if (parameters && (parameters->numExecAffinityParams || parameters->cigParams))
        return CUDA_ERROR_NOT_SUPPORTED;
    return run_cuCtxCreate_v2(result, flags, device);
}

ENTRY(cuCtxDestroy, _v2, 4000, NEEDS_INIT, (CUcontext context), (context))
{
    REQUIRE(context);
    if (context_known(context) || context->primary || context->parent)
        return CUDA_ERROR_INVALID_CONTEXT;
    tear_down(context);
    context->known = false;
    return this_thread.context == context ? run_cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
}

ENTRY(cuCtxDestroy, , 2000, NEEDS_INIT, (CUcontext context), (context))
{
    return run_cuCtxDestroy_v2(context);
}

ENTRY(cuCtxAttach, , 2000, NEEDS_CONTEXT, (CUcontext * context, unsigned flags), (context, flags))
{
    REQUIRE(context && !flags);
    *context = this_thread.context;
    (*context)->references++;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxDetach, , 2000, NEEDS_INIT, (CUcontext context), (context))
{
    if (context_known(context) || context != this_thread.context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context->references <= 1)
        return run_cuCtxDestroy_v2(context);
    context->references--;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxGetDevice, _v2, 13000, NEEDS_INIT | NO_LOCK, (CUdevice * device, CUcontext context),
      (device, context))
{
    TRY(find_alive(&context));
    return GIVE(device, context->device);
}

ENTRY(cuCtxGetDevice, , 2000, NEEDS_INIT | NO_LOCK, (CUdevice * device), (device))
{
    return run_cuCtxGetDevice_v2(device, NULL);
}

ENTRY(cuCtxGetId, , 12000, NEEDS_INIT | NO_LOCK, (CUcontext context, unsigned long long *id),
      (context, id))
{
    TRY(find_alive(&context));
    return GIVE(id, context->id);
}

ENTRY(cuCtxGetFlags, , 7000, NEEDS_CONTEXT | NO_LOCK, (unsigned *flags), (flags))
{
    return GIVE(flags, this_thread.context->flags);
}

ENTRY(cuCtxSetFlags, , 12010, NEEDS_CONTEXT, (unsigned flags), (flags))
{
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    this_thread.context->flags = flags;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxGetApiVersion, , 3020, NEEDS_INIT | NO_LOCK, (CUcontext context, unsigned *version),
      (context, version))
{
    TRY(find_alive(&context));
    return GIVE(version, 3020);
}

ENTRY(cuCtxGetLimit, , 3010, NEEDS_CONTEXT, (size_t * value, CUlimit limit), (value, limit))
{
    REQUIRE(limit < CU_LIMIT_MAX);
    return GIVE(value, this_thread.context->limits[limit]);
}

ENTRY(cuCtxSetLimit, , 3010, NEEDS_CONTEXT, (CUlimit limit, size_t value), (limit, value))
{
    REQUIRE(limit < CU_LIMIT_MAX);
    this_thread.context->limits[limit] = value;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxSynchronize, _v2, 13000, NEEDS_INIT | UNSAFE_IN_CAPTURE, (CUcontext context), (context))
{
    TRY(find_alive(&context));
    TRY(capture_check_context(context));
    charge(COST_IDLE_SYNC);
    if (!settings.skip_context_wait)
        finish_with_greens(context);
    work_after_wait();
    return context->fault;
}

ENTRY(cuCtxSynchronize, , 2000, NEEDS_INIT | UNSAFE_IN_CAPTURE, (void), ())
{
    return run_cuCtxSynchronize_v2(NULL);
}

ENTRY(cuCtxEnablePeerAccess, , 4000, NEEDS_CONTEXT, (CUcontext peer, unsigned flags), (peer, flags))
{
    CUcontext context = this_thread.context;

    REQUIRE(!flags);
    TRY(context_known(peer));
    TRY(context_check(peer));
    if (peer->device == context->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (map_get(&peer->peers, context->id))
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    table_put(&peer->peers, context->id, context);
    return CUDA_SUCCESS;
}

ENTRY(cuCtxDisablePeerAccess, , 4000, NEEDS_CONTEXT, (CUcontext peer), (peer))
{
    TRY(context_known(peer));
    work_finish_context(this_thread.context);
    return map_remove(&peer->peers, this_thread.context->id) ? CUDA_SUCCESS
                                                             : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}
