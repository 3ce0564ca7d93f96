/* What the files of the limit share. */
#ifndef GPUHEAP_RUNTIME_LIMIT_INTERNAL_H
#define GPUHEAP_RUNTIME_LIMIT_INTERNAL_H

#include "base/map.h"
#include "runtime/limit/limit.h"

#define LIMIT_DEVICES 256

/* The entry points that the limit stands in for: the name after "cu", and the parameters. */
/* clang-format off */
#define LIMIT_ENTRIES(X)                                                                           \
    X(MemGetInfo_v2, (size_t *available, size_t *total))                                           \
    X(DeviceTotalMem_v2, (size_t *total, CUdevice device))                                         \
    X(MemAlloc_v2, (CUdeviceptr *pointer, size_t bytes))                                           \
    X(MemAllocManaged, (CUdeviceptr *pointer, size_t bytes, unsigned flags))                       \
    X(MemAllocPitch_v2,                                                                            \
      (CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height, unsigned element))        \
    X(MemFree_v2, (CUdeviceptr pointer))                                                           \
    X(ArrayCreate_v2, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape))                        \
    X(Array3DCreate_v2, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape))                    \
    X(MipmappedArrayCreate,                                                                        \
      (CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels))            \
    X(ArrayDestroy, (CUarray array))                                                               \
    X(MipmappedArrayDestroy, (CUmipmappedArray array))                                             \
    X(MemCreate, (CUmemGenericAllocationHandle *handle, size_t bytes,                              \
                  const CUmemAllocationProp *kind, unsigned long long flags))                      \
    X(MemRelease, (CUmemGenericAllocationHandle handle))                                           \
    X(MemRetainAllocationHandle, (CUmemGenericAllocationHandle *handle, void *address))            \
    X(MemMap, (CUdeviceptr address, size_t bytes, size_t offset,                                   \
               CUmemGenericAllocationHandle handle, unsigned long long flags))                     \
    X(MemUnmap, (CUdeviceptr address, size_t bytes))                                               \
    X(MemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties))                       \
    X(MemPoolDestroy, (CUmemoryPool pool))                                                         \
    X(MemAllocAsync, (CUdeviceptr *pointer, size_t bytes, CUstream stream))                        \
    X(MemAllocAsync_ptsz, (CUdeviceptr *pointer, size_t bytes, CUstream stream))                   \
    X(MemAllocFromPoolAsync,                                                                       \
      (CUdeviceptr *pointer, size_t bytes, CUmemoryPool pool, CUstream stream))                    \
    X(MemAllocFromPoolAsync_ptsz,                                                                  \
      (CUdeviceptr *pointer, size_t bytes, CUmemoryPool pool, CUstream stream))                    \
    X(MemFreeAsync, (CUdeviceptr pointer, CUstream stream))                                        \
    X(MemFreeAsync_ptsz, (CUdeviceptr pointer, CUstream stream))
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): a parameter list comes in its own. */
#define X(name, parameters) CUresult limited_##name parameters;
LIMIT_ENTRIES(X)
#undef X
/* NOLINTEND(bugprone-macro-parentheses) */

enum limit_entry {
#define X(name, parameters) LIMIT_##name,
    LIMIT_ENTRIES(X)
#undef X
    LIMIT_ENTRY_COUNT
};

/* What each stands in for. limit_wrap() sets it before the stand-in can be called. */
extern void *_Atomic limit_reals[LIMIT_ENTRY_COUNT];
#define REAL(name) ((__typeof__(limited_##name) *)limit_reals[LIMIT_##name])

/* charges.c: what the process holds. */

/* Memory that counts towards the limit. */
struct charge {
    uint64_t bytes;
    int device;
    CUcontext context;   /* whose end frees it, or NULL */
    CUmemoryPool pool;   /* if set, the pool's reserve counts in place of `bytes` */
    unsigned references; /* virtual memory has one for each handle and each mapping */
};

/* A pointer, an array and a handle can have the same value, so each has a table. */
enum charge_table {
    CHARGE_POINTERS,
    CHARGE_ARRAYS,
    CHARGE_HANDLES,
    CHARGE_TABLES
};

/* One mutex guards all of the limit's state. Its holder may ask the driver for figures, trim a pool
 * or allocate from one, but never waits for the device: the work that it waited for could depend on
 * another thread's allocation. */
void limit_lock(void);
void limit_unlock(void);

/* These need the lock. */
extern struct map charge_tables[CHARGE_TABLES];
uint64_t limit_held(int device);
bool limit_fits(int device, uint64_t more); /* trims the driver's pools if that is what it takes */
void limit_adjust(int device, int64_t bytes);
bool charge_put(enum charge_table table, uint64_t key, struct charge charge);

/* The rest take the lock themselves. */

/* Notes for limit_refused() whether the limit admitted an allocation, and returns that. */
bool limit_answer(bool admitted);

/* Counts the charge before the driver allocates, so that racing threads cannot pass the limit
 * together. False if it does not fit. */
bool charge_admit(const struct charge *charge);

/* After the driver's answer: files the charge under `key`, or takes it back. Returns `result`. */
CUresult charge_commit(enum charge_table table, uint64_t key, const struct charge *charge,
                       CUresult result);

/* These bracket the driver's free, which lets another thread be given the same key at once. The
 * memory counts until the second, which returns its `result`. The charge is NULL if unknown. */
struct charge *charge_take(enum charge_table table, uint64_t key);
CUresult charge_release(enum charge_table table, uint64_t key, struct charge *charge,
                        CUresult result);

/* stream_pools.c: the driver's own pools, and the one behind graphs. These need the lock. */
uint64_t stream_pools_reserved(int device);
void stream_pools_trim(int device);

/* queued_frees.c: frees that a stream has not reached yet. */

/* A free has been queued. `charge`, unless NULL, counts until the stream gets there. */
void queued_frees_add(CUstream stream, const struct charge *charge);

/* Waits for those of a device, without the lock. False if there were none. */
bool queued_frees_wait(int device);

/* These need the lock. */
void queued_frees_collect(int device);
void queued_frees_forget_context(CUcontext context);

#endif
