/* Memory that is recorded and never cached: managed, array, stream-ordered and virtual, and the
 * first pitched block of a width. This turns the driver's calls into events and blocks of the live
 * index. */
#ifndef GPUHEAP_HOOKS_LEDGER_H
#define GPUHEAP_HOOKS_LEDGER_H

#include <cuda.h>

#include "record/release.h"

struct ledger_item {
    uint64_t key; /* the pointer, array or handle */
    uint64_t bytes;
    enum event_memory memory;
    CUstream stream;               /* for stream-ordered memory */
    const CUmemLocation *location; /* for virtual memory */
    CUmemoryPool pool;             /* for stream-ordered memory, if the call names one */
    uint64_t began_ns;             /* of the driver's call, while recording */
};

/* Call before the driver allocates, and record_driver_leave() after. */
struct record_call ledger_begin(void);

/* Records an allocation, or that it ran out of memory. */
void ledger_allocated(const struct record_call *call, CUresult result,
                      const struct ledger_item *item);

/* Records a block that the caller has described, with its size as `detail`. `context`, unless NULL,
 * frees it by its end. */
void ledger_open(const struct record_call *call, enum live_table table, CUcontext context,
                 struct event event);

/* Records the end of the graph's block at an address, if there is one. */
void ledger_close(const struct record_call *call, uint64_t address);

/* Records an oom for the memory, device and bytes of `event`. */
void ledger_record_failure(const struct record_call *call, struct event event);

struct ledger_release {
    struct record_call call;
    enum live_table table;
    uint64_t key;
    enum event_memory memory; /* what the call frees, for a key that is unknown */
    bool known;               /* the key is that of `block` */
    bool last;                /* and this was its last reference, so that `release` is under way */
    struct live_block block;
    struct release *release;
};

/* These bracket the driver's free, which lets another thread be given the same key at once. The
 * second records a bad_free if the driver rejects the key, and returns its `result`. */
struct ledger_release ledger_release(enum live_table table, uint64_t key);
CUresult ledger_released(const struct ledger_release *release, CUresult result);

/* Virtual memory lives until its last handle is released and its last mapping is gone. */
void ledger_retain(uint64_t handle);
void ledger_map(uint64_t address, uint64_t bytes, uint64_t handle);

/* These bracket the driver's unmap. The second returns its `result`. */
struct ledger_unmapping *ledger_unmap(uint64_t address, uint64_t bytes);
CUresult ledger_unmapped(struct ledger_unmapping *unmapping, CUresult result);

void ledger_forget_context(CUcontext context);

/* A free of something that is no allocation of that kind. */
void ledger_note_bad_free(uint64_t address, enum event_memory memory);

#endif
