/* Streams. */
#include "sim/driver/objects.h"

#define COST_IDLE_SYNC 1300
#define COST_QUERY 74
#define HIGHEST_PRIORITY (-5)

static CUstream spares;
static uint64_t last_stream_id;

/* A recycled stream keeps its counts, so the marks that events hold on it stay reached. */
CUstream stream_new(CUcontext context, unsigned flags)
{
    CUstream stream = spares ? spares : zeroed(sizeof(*stream));

    spares = stream->next_spare;
    *stream = (struct CUstream_st){.context = context,
                                   .id = ++last_stream_id,
                                   .flags = flags,
                                   .submitted = stream->submitted,
                                   .completed = stream->completed,
                                   .watched = stream->watched};
    return handle_add(HANDLE_STREAM, stream);
}

void stream_recycle(CUstream stream)
{
    stream->next_spare = spares;
    spares = stream;
}

/* Its pending work still runs. */
void stream_retire(CUstream stream)
{
    capture_abandon(stream);
    handle_remove(HANDLE_STREAM, stream);
    stream->destroyed = true;
    if (!stream->first)
        stream_recycle(stream);
}

static void retire_if_of(void *object, void *context)
{
    CUstream stream = object;

    if (stream->context == context)
        stream_retire(stream);
}

void streams_drop(CUcontext context)
{
    handle_each(HANDLE_STREAM, retire_if_of, context);
    map_clear(&context->per_thread);
}

static CUresult find_per_thread(CUstream *stream, CUcontext context)
{
    *stream = map_get(&context->per_thread, this_thread.number);
    if (*stream)
        return CUDA_SUCCESS;
    if (driver_lock_to_write())
        TRY(context_check(context));
    *stream = stream_new(context, 0);
    table_put(&context->per_thread, this_thread.number, *stream);
    return CUDA_SUCCESS;
}

CUresult stream_find(CUstream *stream)
{
    if (!*stream)
        *stream = this_thread.entry->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (*stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
        TRY(handle_check(HANDLE_STREAM, *stream));
        return context_check((*stream)->context);
    }
    CUcontext context = this_thread.context;
    TRY(context_check(context));
    return *stream == CU_STREAM_LEGACY ? GIVE(stream, context->legacy)
                                       : find_per_thread(stream, context);
}

CUresult stream_use(CUstream *stream)
{
    TRY(stream_find(stream));
    return capture_check_stream(*stream);
}

ENTRY(cuStreamCreateWithPriority, , 5050, NEEDS_CONTEXT | ALLOCATES,
      (CUstream * stream, unsigned flags, int priority), (stream, flags, priority))
{
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = stream_new(this_thread.context, flags);
    if (priority < 0)
        (*stream)->priority = priority < HIGHEST_PRIORITY ? HIGHEST_PRIORITY : priority;
    return CUDA_SUCCESS;
}

ENTRY(cuStreamCreate, , 2000, NEEDS_CONTEXT | ALLOCATES, (CUstream * stream, unsigned flags),
      (stream, flags))
{
    return run_cuStreamCreateWithPriority(stream, flags, 0);
}

ENTRY(cuCtxGetStreamPriorityRange, , 5050, NEEDS_CONTEXT, (int *least, int *greatest),
      (least, greatest))
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = HIGHEST_PRIORITY;
    return CUDA_SUCCESS;
}

ENTRY(cuStreamDestroy, _v2, 4000, NEEDS_INIT, (CUstream stream), (stream))
{
    TRY(handle_check(HANDLE_STREAM, stream));
    stream_retire(stream);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamGetCtx, , _ptsz, 9020, NEEDS_INIT | READS,
             (CUstream stream, CUcontext *context), (stream, context))
{
    TRY(stream_find(&stream));
    return GIVE(context, stream->context);
}

STREAM_ENTRY(cuStreamGetCtx, _v2, _ptsz, 12050, NEEDS_INIT | READS,
             (CUstream stream, CUcontext *context, CUgreenCtx *green), (stream, context, green))
{
    TRY(stream_find(&stream));
    CUcontext own = stream->context;
    if (green)
        *green = own->parent ? (CUgreenCtx)own : NULL;
    return GIVE(context, own->parent ? own->parent : own);
}

STREAM_ENTRY(cuStreamGetDevice, , _ptsz, 12080, NEEDS_INIT | READS,
             (CUstream stream, CUdevice *device), (stream, device))
{
    TRY(stream_find(&stream));
    return GIVE(device, stream->context->device);
}

STREAM_ENTRY(cuStreamGetFlags, , _ptsz, 5050, NEEDS_INIT | READS,
             (CUstream stream, unsigned *flags), (stream, flags))
{
    TRY(stream_find(&stream));
    return GIVE(flags, stream->flags);
}

STREAM_ENTRY(cuStreamGetPriority, , _ptsz, 5050, NEEDS_INIT | READS,
             (CUstream stream, int *priority), (stream, priority))
{
    TRY(stream_find(&stream));
    return GIVE(priority, stream->priority);
}

STREAM_ENTRY(cuStreamGetId, , _ptsz, 12000, NEEDS_INIT | READS,
             (CUstream stream, unsigned long long *id), (stream, id))
{
    TRY(stream_find(&stream));
    return GIVE(id, stream->id);
}

STREAM_ENTRY(cuStreamQuery, , _ptsz, 2000, NEEDS_INIT | UNSAFE_IN_CAPTURE, (CUstream stream),
             (stream))
{
    TRY(stream_use(&stream));
    TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    CUcontext context = stream->context;
    charge(COST_QUERY);
    return work_poll(work_end(stream)) ? context->fault : CUDA_ERROR_NOT_READY;
}

STREAM_ENTRY(cuStreamSynchronize, , _ptsz, 2000, NEEDS_INIT | UNSAFE_IN_CAPTURE, (CUstream stream),
             (stream))
{
    TRY(stream_use(&stream));
    TRY(capture_refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    CUcontext context = stream->context;
    charge(COST_IDLE_SYNC);
    work_finish(work_end(stream));
    work_after_wait();
    return context->fault;
}
