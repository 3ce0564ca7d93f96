/* Hooks of the calls that make and end contexts. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_CONTEXTS_H
#define GPUHEAP_HOOKS_ROWS_CONTEXTS_H

/* clang-format off */
#define CONTEXT_HOOKS                                                                              \
    HOOK(CtxCreate, _v2, 3020, 11040, (CUcontext *context, unsigned flags, CUdevice device),       \
         (context, flags, device), CREATE, context_note(*context))                                 \
    HOOK(CtxCreate, _v3, 11040, 12050,                                                             \
         (CUcontext *context, void *affinity, int count, unsigned flags, CUdevice device),         \
         (context, affinity, count, flags, device), CREATE, context_note(*context))                \
    HOOK(CtxCreate, _v4, 12050, 0,                                                                 \
         (CUcontext *context, void *settings, unsigned flags, CUdevice device),                    \
         (context, settings, flags, device), CREATE, context_note(*context))                       \
    HOOK(DevicePrimaryCtxRetain, , 7000, 0, (CUcontext *context, CUdevice device),                 \
         (context, device), RETAIN, device, context, )                                             \
    HOOK(CtxSetCurrent, , 4000, 0, (CUcontext context), (context),                                 \
         THEN, context_note_current(context))                                                      \
    HOOK(CtxFromGreenCtx, , 12040, 0, (CUcontext *context, void *green), (context, green),         \
         CREATE, context_note_green(*context))                                                     \
    HOOK(CtxDestroy, , 2000, 4000, (CUcontext context), (context), END, context, ENDING_SURELY, 0) \
    HOOK(CtxDestroy, _v2, 4000, 0, (CUcontext context), (context), END, context, ENDING_SURELY, 0) \
    HOOK(CtxDetach, , 2000, 0, (CUcontext context), (context), END, context, ENDING_IF_POPPED, 0)  \
    HOOK(DevicePrimaryCtxReset, , 7000, 11000, (CUdevice device), (device),                        \
         LET_GO, device, PRIMARY_RESET, )                                                          \
    HOOK(DevicePrimaryCtxReset, _v2, 11000, 0, (CUdevice device), (device),                        \
         LET_GO, device, PRIMARY_RESET, )                                                          \
    HOOK(DevicePrimaryCtxRelease, , 7000, 11000, (CUdevice device), (device),                      \
         LET_GO, device, PRIMARY_RELEASE, )                                                        \
    HOOK(DevicePrimaryCtxRelease, _v2, 11000, 0, (CUdevice device), (device),                      \
         LET_GO, device, PRIMARY_RELEASE, )                                                        \
    HOOK(GreenCtxCreate, , 12040, 0,                                                               \
         (void **green, void *resources, CUdevice device, unsigned flags),                         \
         (green, resources, device, flags),                                                        \
         RETAIN, device, NULL, primary_add_green(*green, device))                                  \
    HOOK(GreenCtxDestroy, , 12040, 0, (void *green), (green),                                      \
         LET_GO, primary_device_of_green(green), PRIMARY_RELEASE, primary_drop_green(green))       \
    HOOK(CtxSetLimit, , 3010, 0, (CUlimit limit, size_t value), (limit, value), MEASURE, EITHER)
/* clang-format on */

#endif
