/* Hooks of the calls after which a block can be used with no sign of it in a launch's arguments.
 * They serve --track-use alone. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_ESCAPES_H
#define GPUHEAP_HOOKS_ROWS_ESCAPES_H

#include "hooks/use/blocks.h"
#include "hooks/use/search.h"
#include "hooks/use/use.h"

/* clang-format off */
/* Forgotten first, since another thread may be given the same addresses at once. */
#define FREE_ADDRESSES(call, address) if (use_tracking) blocks_unreserve(address); WATCH(call, )
#define FREE_ADDRESSES_IS_VITAL false

/* The program need not ask for the variable's size, but we must know it. */
#define VARIABLE(call, ...)                                                                        \
    size_t size = 0;                                                                               \
    if (use_tracking && address && !bytes)                                                         \
        bytes = &size;                                                                             \
    NOTE(call, search_note_variable(address ? *address : 0, address ? *bytes : 0))
#define VARIABLE_IS_VITAL false

#define ESCAPE_HOOKS                                                                               \
    HOOK(TensorMapEncodeTiled, , 12000, 0,                                                         \
         (void *map, int type, cuuint32_t rank, void *address, const void *sizes,                  \
          const void *strides, const void *box, const void *steps, int interleave, int swizzle,    \
          int promotion, int filler),                                                              \
         (map, type, rank, address, sizes, strides, box, steps, interleave, swizzle, promotion,    \
          filler), NOTE, use_escape((uintptr_t)address, REASON_IN_TENSOR_MAP))                     \
    HOOK(TensorMapEncodeIm2col, , 12000, 0,                                                        \
         (void *map, int type, cuuint32_t rank, void *address, const void *sizes,                  \
          const void *strides, const int *lower, const int *upper, cuuint32_t channels,            \
          cuuint32_t pixels, const void *steps, int interleave, int swizzle, int promotion,        \
          int filler),                                                                             \
         (map, type, rank, address, sizes, strides, lower, upper, channels, pixels, steps,         \
          interleave, swizzle, promotion, filler),                                                 \
         NOTE, use_escape((uintptr_t)address, REASON_IN_TENSOR_MAP))                               \
    HOOK(TensorMapEncodeIm2colWide, , 12080, 0,                                                    \
         (void *map, int type, cuuint32_t rank, void *address, const void *sizes,                  \
          const void *strides, int lower, int upper, cuuint32_t channels, cuuint32_t pixels,       \
          const void *steps, int interleave, int mode, int swizzle, int promotion, int filler),    \
         (map, type, rank, address, sizes, strides, lower, upper, channels, pixels, steps,         \
          interleave, mode, swizzle, promotion, filler),                                           \
         NOTE, use_escape((uintptr_t)address, REASON_IN_TENSOR_MAP))                               \
    HOOK(TensorMapReplaceAddress, , 12000, 0, (void *map, void *address), (map, address),          \
         NOTE, use_escape((uintptr_t)address, REASON_IN_TENSOR_MAP))                               \
    HOOK(TexObjectCreate, , 5000, 0,                                                               \
         (CUtexObject *texture, const CUDA_RESOURCE_DESC *resource, const void *sampling,          \
          const void *view), (texture, resource, sampling, view),                                  \
         NOTE, use_escape_resource(resource))                                                      \
    HOOK(SurfObjectCreate, , 5000, 0, (CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource), \
         (surface, resource), NOTE, use_escape_resource(resource))                                 \
    HOOK(TexRefSetAddress, _v2, 3020, 0,                                                           \
         (size_t *offset, CUtexref texture, CUdeviceptr address, size_t bytes),                    \
         (offset, texture, address, bytes), NOTE, use_escape(address, REASON_IN_TEXTURE))          \
    HOOK(TexRefSetAddress2D, _v2, 3020, 4010,                                                      \
         (CUtexref texture, const void *shape, CUdeviceptr address, size_t pitch),                 \
         (texture, shape, address, pitch), NOTE, use_escape(address, REASON_IN_TEXTURE))           \
    HOOK(TexRefSetAddress2D, _v3, 4010, 0,                                                         \
         (CUtexref texture, const void *shape, CUdeviceptr address, size_t pitch),                 \
         (texture, shape, address, pitch), NOTE, use_escape(address, REASON_IN_TEXTURE))           \
    HOOK(TexRefSetArray, , 2000, 0, (CUtexref texture, CUarray array, unsigned flags),             \
         (texture, array, flags), NOTE, use_escape_array(array))                                   \
    HOOK(TexRefSetMipmappedArray, , 5000, 0,                                                       \
         (CUtexref texture, CUmipmappedArray array, unsigned flags), (texture, array, flags),      \
         NOTE, use_escape_array(array))                                                            \
    HOOK(SurfRefSetArray, , 3000, 0, (CUsurfref surface, CUarray array, unsigned flags),           \
         (surface, array, flags), NOTE, use_escape_array(array))                                   \
    HOOK(MipmappedArrayGetLevel, , 5000, 0,                                                        \
         (CUarray *part, CUmipmappedArray array, unsigned level), (part, array, level),            \
         NOTE, use_escape_array(array))                                                            \
    HOOK(ArrayGetPlane, , 11020, 0, (CUarray *part, CUarray array, unsigned plane),                \
         (part, array, plane), NOTE, use_escape_array(array))                                      \
    HOOK(MemGetAddressRange, _v2, 3020, 0,                                                         \
         (CUdeviceptr *start, size_t *bytes, CUdeviceptr address), (start, bytes, address),        \
         NOTE, use_share(address))                                                                 \
    HOOK(MemPoolExportPointer, , 11020, 0, (void *exported, CUdeviceptr address),                  \
         (exported, address), UNLESS_HANDLED, spill_refuse_sharing(&result, address),              \
         NOTE, use_share(address))                                                                 \
    HOOK(MemExportToShareableHandle, , 10020, 0,                                                   \
         (void *exported, CUmemGenericAllocationHandle handle, int type,                           \
          unsigned long long flags), (exported, handle, type, flags),                              \
         UNLESS_HANDLED, spill_refuse_export(&result, handle), NOTE, use_share_handle(handle))     \
    HOOK(MulticastBindMem, , 12010, 13010,                                                         \
         (CUmemGenericAllocationHandle group, size_t at, CUmemGenericAllocationHandle handle,      \
          size_t offset, size_t bytes, unsigned long long flags),                                  \
         (group, at, handle, offset, bytes, flags), NOTE, use_share_handle(handle))                \
    HOOK(MulticastBindAddr, , 12010, 13010,                                                        \
         (CUmemGenericAllocationHandle group, size_t at, CUdeviceptr address, size_t bytes,        \
          unsigned long long flags), (group, at, address, bytes, flags), NOTE, use_share(address)) \
    HOOK(MulticastBindMem, _v2, 13010, 0,                                                          \
         (CUmemGenericAllocationHandle group, CUdevice device, size_t at,                          \
          CUmemGenericAllocationHandle handle, size_t offset, size_t bytes,                        \
          unsigned long long flags), (group, device, at, handle, offset, bytes, flags),            \
         NOTE, use_share_handle(handle))                                                           \
    HOOK(MulticastBindAddr, _v2, 13010, 0,                                                         \
         (CUmemGenericAllocationHandle group, CUdevice device, size_t at, CUdeviceptr address,     \
          size_t bytes, unsigned long long flags), (group, device, at, address, bytes, flags),     \
         NOTE, use_share(address))                                                                 \
    HOOK(LogicalEndpointBindMem, , 13030, 0,                                                       \
         (cuuint32_t endpoint, CUdevice device, cuuint64_t at,                                     \
          CUmemGenericAllocationHandle handle, cuuint64_t offset, cuuint64_t bytes,                \
          unsigned long long flags), (endpoint, device, at, handle, offset, bytes, flags),         \
         NOTE, use_share_handle(handle))                                                           \
    HOOK(LogicalEndpointBindAddr, , 13030, 0,                                                      \
         (cuuint32_t endpoint, CUdevice device, cuuint64_t at, void *address, cuuint64_t bytes,    \
          unsigned long long flags), (endpoint, device, at, address, bytes, flags),                \
         NOTE, use_share((uintptr_t)address))                                                      \
    HOOK(MemAddressReserve, , 10020, 0,                                                            \
         (CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,                  \
          unsigned long long flags), (address, bytes, alignment, hint, flags),                     \
         NOTE, blocks_reserve(*address, bytes))                                                    \
    HOOK(MemAddressFree, , 10020, 0, (CUdeviceptr address, size_t bytes), (address, bytes),        \
         FREE_ADDRESSES, address)                                                                  \
    HOOK(ModuleGetGlobal, _v2, 3020, 0,                                                            \
         (CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name),                 \
         (address, bytes, module, name), AFTER, auto_free_note_variable(address), VARIABLE, )      \
    HOOK(LibraryGetManaged, , 12000, 0,                                                            \
         (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name),               \
         (address, bytes, library, name), VARIABLE, )
/* clang-format on */

#endif
