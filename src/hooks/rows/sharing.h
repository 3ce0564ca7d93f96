/* Hooks of the calls that open memory to other contexts, processes and devices. table.h explains a
 * row. */
#ifndef GPUHEAP_HOOKS_ROWS_SHARING_H
#define GPUHEAP_HOOKS_ROWS_SHARING_H

#include "hooks/use/use.h"

/* clang-format off */
#define SHARING_HOOKS                                                                              \
    HOOK(IpcGetMemHandle, , 4010, 0, (CUipcMemHandle *handle, CUdeviceptr pointer),                \
         (handle, pointer), NOTE_AND, use_share(pointer),                                          \
         SERVE, spill_refuse_sharing(&result, pointer) || cached_share(&result, pointer))          \
    HOOK(MemGetHandleForAddressRange, , 11070, 0,                                                  \
         (void *handle, CUdeviceptr pointer, size_t bytes, int type, unsigned long long flags),    \
         (handle, pointer, bytes, type, flags), NOTE_AND, use_share(pointer),                      \
         SERVE, spill_refuse_sharing(&result, pointer) || cached_share(&result, pointer))          \
    HOOK(PointerSetAttribute, , 6000, 0,                                                           \
         (const void *value, CUpointer_attribute attribute, CUdeviceptr pointer),                  \
         (value, attribute, pointer), NOTE_AND, use_share(pointer),                                \
         THEN, cached_note_attribute(attribute, pointer))                                          \
    HOOK(PointerGetAttribute, , 4000, 0,                                                           \
         (void *value, CUpointer_attribute attribute, CUdeviceptr pointer),                        \
         (value, attribute, pointer),                                                              \
         NOTE_AND, if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS) use_share(pointer),           \
         THEN, if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS)                                   \
                   cached_note_attribute(attribute, pointer))                                      \
    HOOK(CtxEnablePeerAccess, , 4000, 0, (CUcontext owner, unsigned flags), (owner, flags),        \
         THEN, peers_note_access(owner))
/* clang-format on */

#endif
