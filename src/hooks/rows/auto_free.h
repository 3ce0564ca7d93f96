/* Hooks of the calls that matter only to `--free auto`. auto_free.h has the rule for each, and
 * table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_AUTO_FREE_H
#define GPUHEAP_HOOKS_ROWS_AUTO_FREE_H

/* clang-format off */
#define AUTO_FREE_HOOKS                                                                            \
    STREAM_HOOK(StreamQuery, , _ptsz, 2000, 0, (CUstream stream), (stream), WATCH, )               \
    HOOK(EventQuery, , 2000, 0, (CUevent event), (event), WATCH, )                                 \
    HOOK(EventElapsedTime, , 2000, 12080, (float *ms, CUevent start, CUevent end),                 \
         (ms, start, end), WATCH, )                                                                \
    HOOK(EventElapsedTime, _v2, 12080, 0, (float *ms, CUevent start, CUevent end),                 \
         (ms, start, end), WATCH, )                                                                \
    HOOK(CtxRecordEvent, , 12050, 0, (CUcontext context, CUevent event), (context, event), WATCH, )\
    HOOK(CtxWaitEvent, , 12050, 0, (CUcontext context, CUevent event), (context, event), WATCH, )  \
    HOOK(CtxSetFlags, , 12010, 0, (unsigned flags), (flags),                                       \
         THEN, auto_free_note_context_flags(flags))                                                \
    HOOK(MemSetAccess, , 10020, 0,                                                                 \
         (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count),         \
         (address, bytes, access, count), WATCH, )                                                 \
    HOOK(MemPoolSetAccess, , 11020, 0,                                                             \
         (CUmemoryPool pool, const CUmemAccessDesc *access, size_t count), (pool, access, count),  \
         WATCH, )                                                                                  \
    HOOK(TexObjectDestroy, , 5000, 0, (CUtexObject texture), (texture), WATCH, )                   \
    HOOK(SurfObjectDestroy, , 5000, 0, (CUsurfObject surface), (surface), WATCH, )                 \
    HOOK(IpcOpenMemHandle, , 4010, 11000,                                                          \
         (CUdeviceptr *pointer, CUipcMemHandle handle, unsigned flags), (pointer, handle, flags),  \
         WATCH, )                                                                                  \
    HOOK(IpcOpenMemHandle, _v2, 11000, 0,                                                          \
         (CUdeviceptr *pointer, CUipcMemHandle handle, unsigned flags), (pointer, handle, flags),  \
         WATCH, )                                                                                  \
    HOOK(IpcGetEventHandle, , 4010, 0, (CUipcEventHandle *handle, CUevent event), (handle, event), \
         WATCH, )                                                                                  \
    HOOK(IpcOpenEventHandle, , 4010, 0, (CUevent *event, CUipcEventHandle handle), (event, handle),\
         WATCH, )                                                                                  \
    HOOK(MemImportFromShareableHandle, , 10020, 0,                                                 \
         (CUmemGenericAllocationHandle *handle, void *shared, CUmemAllocationHandleType type),     \
         (handle, shared, type), WATCH, )                                                          \
    HOOK(MemPoolImportFromShareableHandle, , 11020, 0,                                             \
         (CUmemoryPool *pool, void *shared, CUmemAllocationHandleType type,                        \
          unsigned long long flags), (pool, shared, type, flags), WATCH, )                         \
    HOOK(MemGetMemPool, , 13000, 0, (CUmemoryPool *pool, CUmemLocation *place, int type),          \
         (pool, place, type), WATCH, )                                                             \
    HOOK(MemGetDefaultMemPool, , 13000, 0, (CUmemoryPool *pool, CUmemLocation *place, int type),   \
         (pool, place, type), WATCH, )                                                             \
    HOOK(MulticastCreate, , 12010, 0, (CUmemGenericAllocationHandle *handle, const void *settings),\
         (handle, settings), WATCH, )                                                              \
    HOOK(ImportExternalMemory, , 10000, 0, (CUexternalMemory *memory, const void *source),         \
         (memory, source), WATCH, )                                                                \
    HOOK(ImportExternalSemaphore, , 10000, 0, (CUexternalSemaphore *semaphore, const void *source),\
         (semaphore, source), WATCH, )                                                             \
    HOOK(LibraryGetGlobal, , 12000, 0,                                                             \
         (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name),               \
         (address, bytes, library, name), THEN, auto_free_note_variable(address))
/* clang-format on */

#endif
