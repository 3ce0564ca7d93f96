/* The rules of `--free auto`: which work is visible, and which calls could show that a free has not
 * waited. runtime/owed_wait.h explains the scheme. When in doubt, a rule waits. */
#ifndef GPUHEAP_HOOKS_AUTO_FREE_H
#define GPUHEAP_HOOKS_AUTO_FREE_H

#include <cuda.h>
#include <stdatomic.h>

#include "hooks/lookup.h"
#include "runtime/owed_wait.h"

/* As the session starts. */
void auto_free_start(void);

extern atomic_bool auto_free_on; /* also when it only keeps the books */

void auto_free_look_for_dma(void);

/* Before a free of device memory, with no lock held. Returns its pool_release.owe_wait. */
static inline __typeof__(&owed_wait_decide) auto_free_prepare(void)
{
    if (!auto_free_on)
        return NULL;
    if (!owed_wait_is_fresh())
        auto_free_look_for_dma();
    return owed_wait_decide;
}

/* The program has the address of a variable in its device code, which may be a managed one. */
void auto_free_note_variable(const CUdeviceptr *address);

void auto_free_note_context_flags(unsigned flags);

enum auto_free_rule {
    AUTO_FREE_CARRY_ON,
    AUTO_FREE_PAY,     /* the call asks about earlier work, or takes away what that work may use */
    AUTO_FREE_GIVE_UP, /* after it, something that we cannot follow can see the device's work */
};

/* Every wrapper asks this about itself, so the compiler knows the answer. */
static inline __attribute__((always_inline)) enum auto_free_rule auto_free_rule(enum hook_id id)
{
    switch (id) {
    case HOOK_StreamQuery:
    case HOOK_StreamQuery_ptsz:
    case HOOK_EventQuery:
    case HOOK_EventElapsedTime:
    case HOOK_EventElapsedTime_v2:
    case HOOK_MemUnmap:
    case HOOK_MemSetAccess:
    case HOOK_MemPoolSetAccess:
    case HOOK_ArrayDestroy:
    case HOOK_MipmappedArrayDestroy:
    case HOOK_TexObjectDestroy:
    case HOOK_SurfObjectDestroy:
    case HOOK_ModuleUnload:
    case HOOK_LibraryUnload:
    case HOOK_CtxRecordEvent:
    case HOOK_CtxDestroy:
    case HOOK_CtxDestroy_v2:
    case HOOK_CtxDetach:
    case HOOK_DevicePrimaryCtxReset:
    case HOOK_DevicePrimaryCtxReset_v2:
    case HOOK_DevicePrimaryCtxRelease:
    case HOOK_DevicePrimaryCtxRelease_v2:
        return AUTO_FREE_PAY;
    case HOOK_IpcGetMemHandle:
    case HOOK_IpcOpenMemHandle:
    case HOOK_IpcOpenMemHandle_v2:
    case HOOK_IpcGetEventHandle:
    case HOOK_IpcOpenEventHandle:
    case HOOK_MemGetHandleForAddressRange:
    case HOOK_MemExportToShareableHandle:
    case HOOK_MemImportFromShareableHandle:
    case HOOK_MemPoolCreate: /* such a pool can be exported, or lie in the host's memory */
    case HOOK_MemPoolImportFromShareableHandle:
    case HOOK_MemGetMemPool:
    case HOOK_MemGetDefaultMemPool:
    case HOOK_MulticastCreate:
    case HOOK_ImportExternalMemory:
    case HOOK_ImportExternalSemaphore:
    case HOOK_GraphicsMapResources:
    case HOOK_GraphicsMapResources_ptsz:
    case HOOK_PointerSetAttribute: /* its one attribute is for RDMA */
    case HOOK_LibraryGetManaged:
    case HOOK_CtxEnablePeerAccess:
    case HOOK_CtxWaitEvent:
    case HOOK_GreenCtxCreate:
        return AUTO_FREE_GIVE_UP;
    default:
        return AUTO_FREE_CARRY_ON;
    }
}

/* For a wrapper, before its call. `reason` names that call. */
static inline __attribute__((always_inline)) void auto_free_before(enum hook_id id,
                                                                   const char *reason)
{
    if (auto_free_rule(id) == AUTO_FREE_PAY)
        owed_wait_pay();
    if (auto_free_rule(id) == AUTO_FREE_GIVE_UP)
        owed_wait_give_up(reason);
}

/* A body for the table: the program waits for all of a context's work. */
#define SYNCHRONIZE(call, context)             \
    uint64_t ticket = owed_wait_before_sync(); \
    THEN(call, owed_wait_after_sync((context) ? (context) : session_context(), ticket))
#define SYNCHRONIZE_IS_VITAL false

#endif
