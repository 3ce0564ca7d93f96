/* The stand-in driver's objects, and what its files ask of each other. Everything here needs the
 * driver's lock. Whatever runs queued work lets go of the lock during host functions. */
#ifndef GPUHEAP_SIM_DRIVER_OBJECTS_H
#define GPUHEAP_SIM_DRIVER_OBJECTS_H

#include <sys/queue.h>

#include "base/map.h"
#include "sim/driver/entry.h"

#define MIB (UINT64_C(1) << 20)
#define LARGE_STEP (2 * MIB)
#define POOL_STEP (32 * MIB) /* by which the reserves of pools and graphs change */
#define HOST_PAGE UINT64_C(4096)

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

/* handle.c: every handle is checked before use. */
enum handle_kind {
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_LIBRARY,
    HANDLE_KERNEL,
    HANDLE_NODE,
    HANDLE_USER_OBJECT,
    HANDLE_GRAPH,
    HANDLE_GRAPH_EXEC,
    HANDLE_POOL,
    HANDLE_ARRAY,
    HANDLE_PHYSICAL,
    HANDLE_KINDS
};

/* Zeroed host memory. The simulator ends the process when there is none. */
void *zeroed(size_t bytes) __attribute__((returns_nonnull));

/* Moves `count` elements to a zeroed array with room for `room`, and frees the old one. */
void *grown(void *array, size_t count, size_t room, size_t size) __attribute__((returns_nonnull));
void table_put(struct map *map, uint64_t key, void *value);
void *handle_add(enum handle_kind kind, void *object);
void handle_remove(enum handle_kind kind, const void *object);
CUresult handle_check(enum handle_kind kind, const void *object);

/* Visits every object of a kind. The visitor may remove the one that it is given. */
void handle_each(enum handle_kind kind, void (*visit)(void *object, void *data), void *data);

/* device.c */
CUresult devices_choose(void);

/* The machine's number for a device, which CUDA_VISIBLE_DEVICES may have renumbered. */
int device_index(CUdevice device);
CUresult device_check(CUdevice device);
CUresult location_check(const CUmemLocation *location);
unsigned device_multiprocessors(CUdevice device);

/* capacity.c */
bool capacity_open(void);
uint64_t capacity_free(CUdevice device);
bool capacity_take(CUdevice device, uint64_t bytes);
void capacity_return(CUdevice device, uint64_t bytes);
void capacity_count_contexts(CUdevice device, int change);

/* work.c: a place in a stream's queue, reached when that much of its work is done. */
struct mark {
    CUstream stream;
    uint64_t count;
    uint64_t ns; /* when that will be, by the device's clock; 0 where it is not known */
};

/* context.c. Contexts and streams are recycled but never freed, so stale pointers can be read. The
 * atomic fields are read without the lock. */
struct CUctx_st {
    _Atomic uint64_t id; /* new after each reset */
    _Atomic CUdevice device;
    atomic_uint flags;
    atomic_bool known, alive;
    bool primary;
    CUcontext parent; /* a green context's primary one */
    int references, greens;
    _Atomic CUresult fault;
    struct mark *barrier; /* what cuCtxWaitEvent() has told all later work to wait for */
    size_t barrier_count;
    uint64_t barrier_version;
    struct slab *slabs; /* that have room, the oldest first */
    CUstream legacy;
    struct map per_thread; /* streams, by thread id */
    struct map peers;      /* the contexts that may use this one's memory, by id */
    LIST_HEAD(, CUstream_st) busy;
    size_t limits[CU_LIMIT_MAX];
    CUcontext next;
};

/* Whether it is a handle at all, and then whether it can be used. Neither needs the lock. */
CUresult context_known(CUcontext context);
CUresult context_check(CUcontext context);
void context_finish_all(void);
CUresult context_new_green(CUcontext *green, CUdevice device);
CUresult context_destroy_green(CUcontext green);

/* A wait for a primary context covers its green ones. Start with the context as `previous`. */
CUcontext context_next_covered(CUcontext context, CUcontext previous);

/* Runs the work of a context and of the peers that may use its memory. */
void context_finish_with_peers(CUcontext context);

/* work.c */
struct nodes {
    CUgraphNode *at;
    size_t count, capacity;
};

struct work {
    CUgraphNodeType type;               /* of the node that a capture makes of it */
    CUresult (*run)(struct work *work); /* NULL for a wait */
    size_t size;                        /* of the whole, which can be copied bytewise */
    struct mark wait;
    bool observed;
    struct sim_activity activity;
    uint64_t order, ticket;
    uint64_t duration_ns, end_ns;   /* by the device's clock, which runs only with cost=published */
    LIST_HEAD(, CUevent_st) events; /* which take their time from its end */
    struct work *next;
};

struct CUstream_st {
    CUcontext context;
    uint64_t id;
    unsigned flags;
    int priority;
    struct work *first, *last;
    uint64_t submitted, completed;
    uint64_t seen_of_legacy, seen_by_legacy; /* counts that were already waited for */
    uint64_t last_free;                      /* the count at its latest stream-ordered free */
    uint64_t last_host;                      /* and at its latest host function */
    uint64_t seen_barrier;
    uint64_t end_ns; /* of all its work */
    int polls;
    bool running, destroyed, watched;
    struct capture *capture;
    struct nodes captured; /* what its next captured node will depend on */
    LIST_ENTRY(CUstream_st) busy_link;
    CUstream next_spare;
};

void *work_new(size_t size, CUresult (*run)(struct work *work));

struct work *work_copy(const struct work *work);
bool work_is_all_done(void);

/* Queues or captures the work, and owns it even on failure. */
CUresult work_submit(CUstream stream, struct work *work);
void work_wait(CUstream stream, struct mark mark);

/* Applies the legacy stream's implicit ordering, and gives the end of the queue. */
struct mark work_end(CUstream stream);

/* Makes all later work of the context wait for the mark. */
void work_add_barrier(CUcontext context, struct mark mark);

/* Like work_end(), for a call that counts as work: barriers apply too. */
struct mark work_begin(CUstream stream);

/* Whether a thread is running the stream's first work, or what that waits for. */
bool work_is_running(CUstream stream);
void work_finish(struct mark mark);
void work_finish_context(CUcontext context);

/* Gives back what the driver keeps only until the program waits for the device. */
void work_after_wait(void);

/* Whether the mark is reached. It gets there once the device's clock has passed it. Without that
 * clock, polling repeatedly gets it there. */
bool work_is_done(struct mark mark);
bool work_poll(struct mark mark);

/* host.c */
struct work *host_work_new(CUhostFn function, void *data);
void host_work_describe(const struct work *work, CUDA_HOST_NODE_PARAMS_v2 *host);
void host_work_queued(CUstream stream, const struct work *work);

/* launch.c. `places` points at the node's own array of pointers to the arguments, or at NULL. */
CUresult launch_new(struct work **work, const CUDA_KERNEL_NODE_PARAMS_v3 *given, CUcontext context,
                    bool for_graph);
void launch_describe(struct work *work, CUDA_KERNEL_NODE_PARAMS_v3 *given, void ***places);

/* transfer.c */
CUresult copy_new(struct work **work, const CUDA_MEMCPY3D *copy, CUcontext context);
CUresult fill_new(struct work **work, const CUDA_MEMSET_NODE_PARAMS_v2 *fill, CUcontext context);
void copy_describe(const struct work *work, CUDA_MEMCPY3D *copy);
void fill_describe(const struct work *work, CUDA_MEMSET_NODE_PARAMS_v2 *fill);
CUresult copy_submit(const CUDA_MEMCPY3D *copy, CUstream stream, bool synchronous);
CUresult fill_submit(const CUDA_MEMSET_NODE_PARAMS_v2 *fill, CUstream stream, bool synchronous);
CUresult value_submit(CUstream stream, CUdeviceptr address, const void *value, size_t bytes);

/* stream.c */
CUstream stream_new(CUcontext context, unsigned flags);
void stream_retire(CUstream stream);
void stream_recycle(CUstream stream);
void streams_drop(CUcontext context);

/* Turns a handle, which may name a default stream, into a stream. The second also applies the
 * capture rules for giving it work. */
CUresult stream_find(CUstream *stream);
CUresult stream_use(CUstream *stream);

/* event.c */
CUresult event_record(CUevent event, CUstream stream);
CUresult event_wait(CUevent event, CUstream stream);
void events_stamp(struct work *work);
void events_drop(CUcontext context);

struct allocation;

/* capture.c. The checks invalidate the captures that they conflict with. */
CUresult capture_check_unsafe(void);
CUresult capture_check_context(CUcontext context);
CUresult capture_check_stream(CUstream stream);
CUresult capture_refuse(CUstream stream, CUresult result);
CUresult capture_add(CUstream stream, struct work *work);
uint64_t capture_id(CUstream stream);

CUresult capture_add_node(CUstream stream, CUgraphNodeParams *given);

/* Notes where a capturing stream is, and later makes another one go on from there. */
void capture_note(CUstream stream, struct nodes *nodes);
CUresult capture_join(CUstream stream, uint64_t id, const struct nodes *nodes);

/* Invalidates that capture and gives `result`, unless it has ended. */
CUresult capture_refuse_id(uint64_t id, CUresult result);

/* Ends, without a graph, the capture that a stream began; a stream that had joined one leaves it.
 */
void capture_abandon(CUstream stream);

/* allocation.c */
enum family {
    FAMILY_PLAIN,
    FAMILY_MANAGED,
    FAMILY_POOLED,
    FAMILY_GRAPH,
    FAMILY_PINNED,
    FAMILY_ARRAY,
    FAMILY_STATIC,
    FAMILY_REGISTERED, /* from here on, the memory is not the driver's own */
    FAMILY_MAPPED,
    FAMILY_IMPORTED
};

struct advice {
    bool read_mostly;
    CUmemLocation preferred, prefetched;
    bool accessed_by[1 + SIM_MAX_DEVICES]; /* the host first */
};

struct slab {
    CUdeviceptr pages;
    struct gap *gaps;
    uint64_t age;
    int shared_file; /* a descriptor plus one, once a block of it is exported */
    bool listed;
    struct slab *next;
};

struct allocation {
    CUdeviceptr address;
    uint64_t bytes;
    uint64_t taken; /* of the device's capacity, or of its pool */
    uint64_t id;
    enum family family;
    CUcontext context; /* NULL when it outlives contexts */
    CUdevice device;
    unsigned flags;
    CUdeviceptr span; /* the host pages under it, where they are the driver's own */
    uint64_t span_bytes;
    uint64_t kernels_before;
    bool written, freeing, on_host;
    bool live;                /* of a graph: launched, and not yet freed */
    uint64_t owner, freed_in; /* of a graph: the ids of those with its nodes */
    struct slab *slab;        /* of a small block, which has no span of its own */
    struct advice advice;
    atomic_bool sync_memops; /* a query can set it */
    int shared_file;         /* a descriptor plus one, once exported */
    int references;          /* of an import, or of a graph's allocation */
    uint64_t exporter[2];    /* of an import: the process, and its id there */
    CUmemoryPool pool;
    struct physical *physical;
    uint8_t access[SIM_MAX_DEVICES];
    LIST_ENTRY(allocation) link;
};

extern uint64_t kernels_run; /* by the host: they may have written anywhere */

uint64_t allocation_rounded(uint64_t bytes);
bool allocation_is_shared(const struct allocation *allocation);
enum sim_memory allocation_memory(const struct allocation *allocation);

/* Takes capacity as the family needs, and makes host pages. */
CUresult allocation_new(struct allocation **result, enum family family, uint64_t bytes,
                        CUmemoryPool pool);

/* For memory that exists already. NULL when it overlaps another allocation. */
struct allocation *allocation_adopt(enum family family, CUdeviceptr address, uint64_t bytes);
struct allocation *allocation_holding(CUdeviceptr address);

/* The allocation that starts here, unless its free has been asked for. */
struct allocation *allocation_at(CUdeviceptr address);
void allocation_release(struct allocation *allocation);
void allocations_drop(CUcontext context);

/* The current context's import of another process's allocation, or NULL. */
struct allocation *allocation_imported(const uint64_t exporter[2]);

/* Host pages that are backed only once touched. The first gives 0 on failure. */
CUdeviceptr pages_map(uint64_t bytes, uint64_t alignment, int protection);
void pages_reset(CUdeviceptr address, uint64_t bytes, int protection);

/* What it costs to give a device memory, and to take it back. */
static inline uint64_t cost_to_map(uint64_t bytes)
{
    return 165400 + bytes / MIB * 1200;
}

static inline uint64_t cost_to_unmap(uint64_t bytes)
{
    return 63000 + bytes / MIB * 370;
}

/* slab.c */
bool slab_take(struct allocation *allocation);
void slab_return(const struct allocation *allocation);

/* graph_memory.c and user_object.c. Collecting is due after a wait, and may let go of the lock. */
CUresult graph_allocation_free(struct allocation *allocation);
void graph_memory_collect(void);
void user_objects_collect(void);

/* pool.c */
CUresult pool_take(CUmemoryPool pool, struct allocation *allocation);
void pool_return(struct allocation *allocation);

/* At a wait, pools shrink to their release thresholds. */
void pools_release_surplus(void);

/* Like capacity_take(), but with pools=yield they give up what they can before it fails. */
bool pools_take_capacity(CUdevice device, uint64_t bytes);

/* virtual.c: the reservation around a mapped address. */
void virtual_reservation(CUdeviceptr address, CUdeviceptr *start, uint64_t *bytes);

/* array.c, module.c */
CUresult array_layout(CUarray array, CUdeviceptr *address, size_t *pitch, size_t *rows);
CUresult array_element_bytes(CUarray array, size_t *bytes);
void arrays_drop(CUcontext context);
void modules_drop(CUcontext context);

/* A function that says that it is not imitated; NULL if this version of CUDA has no such name. */
void *missing_function(const char *name, int version);

#endif
