/* Every range of memory that the driver knows, and the host pages behind it. */
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/driver/objects.h"

#define SMALL_STEP 512
#define MAX_BYTES (UINT64_C(1) << 42)
#define KEEP_PAGES_UP_TO (64 << 10) /* smaller spans are reused with their old contents */
#define MAP_LAZY (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

struct spare {
    CUdeviceptr span;
    struct spare *next;
};

uint64_t kernels_run;

static void *by_address;
static LIST_HEAD(, allocation) allocations;
static uint64_t last_id;

/* Spans are powers of two and are never unmapped. So addresses come back, as on a real device, and
 * memory that nobody touches costs no system call. */
static struct spare *spares[64];

uint64_t allocation_rounded(uint64_t bytes)
{
    return round_up(bytes, bytes <= MIB ? SMALL_STEP : LARGE_STEP);
}

static int compare(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;

    if (a->address < b->address)
        return b->address - a->address < a->bytes ? 0 : -1;
    return a->address - b->address < b->bytes ? 0 : 1;
}

struct allocation *allocation_holding(CUdeviceptr address)
{
    struct allocation key;

    key.address = address;
    key.bytes = 1;
    struct allocation **found = tfind(&key, &by_address, compare);
    return found ? *found : NULL;
}

struct allocation *allocation_at(CUdeviceptr address)
{
    struct allocation *allocation = allocation_holding(address);

    return allocation && allocation->address == address && !allocation->freeing ? allocation : NULL;
}

bool allocation_is_shared(const struct allocation *allocation)
{
    return allocation->slab ? allocation->slab->shared_file : allocation->shared_file;
}

enum sim_memory allocation_memory(const struct allocation *allocation)
{
    if (!allocation)
        return SIM_PAGEABLE;
    if (allocation->on_host)
        return SIM_PINNED;
    switch (allocation->family) {
    case FAMILY_MANAGED:
        return SIM_MANAGED;
    case FAMILY_PINNED:
    case FAMILY_REGISTERED:
        return SIM_PINNED;
    case FAMILY_ARRAY:
        return SIM_ARRAY;
    case FAMILY_STATIC:
        return SIM_STATIC;
    default:
        return SIM_DEVICE;
    }
}

static void announce(const struct allocation *allocation, enum sim_activity_kind kind)
{
    struct sim_activity activity = {
        .kind = kind,
        .memory = allocation_memory(allocation),
        .device = (uint32_t)allocation->device,
        .context = allocation->context ? (uint32_t)allocation->context->id : 0,
        .address = allocation->address,
        .bytes = allocation->bytes,
        .stream_ordered = allocation->family == FAMILY_POOLED,
    };

    if (this_thread.observer && allocation->family < FAMILY_REGISTERED &&
        allocation->family != FAMILY_GRAPH)
        this_thread.observer->activity(&activity);
}

CUdeviceptr pages_map(uint64_t bytes, uint64_t alignment, int protection)
{
    uint64_t slack = alignment > HOST_PAGE ? alignment : 0;
    void *pages = mmap(NULL, bytes + slack, protection, MAP_LAZY, -1, 0);

    return pages == MAP_FAILED ? 0 : round_up((uintptr_t)pages, slack ? slack : 1);
}

void pages_reset(CUdeviceptr address, uint64_t bytes, int protection)
{
    if (mmap((void *)address, bytes, protection, MAP_LAZY | MAP_FIXED, -1, 0) == MAP_FAILED)
        abort(); /* the range would stay shared with whatever was there */
}

static bool take_span(struct allocation *allocation)
{
    /* Small device blocks get no more alignment than CUDA promises. */
    uint64_t offset =
        allocation->bytes < MIB && allocation->family != FAMILY_PINNED ? SMALL_STEP : 0;
    uint64_t needed = round_up(allocation_rounded(allocation->bytes) + offset, HOST_PAGE);
    int order = 64 - __builtin_clzll(needed - 1);
    struct spare *spare = spares[order];

    allocation->span_bytes = UINT64_C(1) << order;
    if (spare) {
        allocation->span = spare->span;
        spares[order] = spare->next;
        free(spare);
    } else {
        allocation->span = pages_map(allocation->span_bytes, needed > MIB ? LARGE_STEP : 1,
                                     PROT_READ | PROT_WRITE);
    }
    allocation->address = allocation->span + offset;
    return allocation->span;
}

static void return_span(const struct allocation *allocation)
{
    struct spare **list = &spares[__builtin_ctzll(allocation->span_bytes)];
    struct spare *spare = zeroed(sizeof(*spare));
    bool touched = allocation->written || allocation->kernels_before != kernels_run;

    if (allocation->shared_file || (touched && allocation->span_bytes > KEEP_PAGES_UP_TO))
        pages_reset(allocation->span, allocation->span_bytes, PROT_READ | PROT_WRITE);
    *spare = (struct spare){allocation->span, *list};
    *list = spare;
}

static struct allocation *describe(enum family family, uint64_t bytes)
{
    struct allocation *allocation = zeroed(sizeof(*allocation));

    allocation->family = family;
    allocation->bytes = bytes;
    allocation->id = ++last_id;
    allocation->kernels_before = kernels_run;
    allocation->written = family == FAMILY_PINNED || family == FAMILY_MANAGED;
    if (family != FAMILY_POOLED && family != FAMILY_GRAPH && family != FAMILY_MAPPED) {
        allocation->context =
            this_thread.context->parent ? this_thread.context->parent : this_thread.context;
        allocation->device = this_thread.context->device;
    }
    return allocation;
}

static bool enlist(struct allocation *allocation)
{
    struct allocation **found = tsearch(allocation, &by_address, compare);

    if (!found || *found != allocation)
        return false;
    LIST_INSERT_HEAD(&allocations, allocation, link);
    return true;
}

static void discard(struct allocation *allocation)
{
    if (allocation->slab) {
        slab_return(allocation);
    } else if (allocation->pool) {
        pool_return(allocation);
    } else if (allocation->taken) {
        capacity_return(allocation->device, allocation->taken);
        charge(cost_to_unmap(allocation->taken));
    }
    if (allocation->family == FAMILY_IMPORTED)
        munmap((void *)allocation->span, allocation->span_bytes);
    else if (allocation->span)
        return_span(allocation);
    if (allocation->shared_file)
        close(allocation->shared_file - 1);
    free(allocation);
}

static CUresult take_capacity(struct allocation *allocation, CUmemoryPool pool)
{
    uint64_t rounded = allocation_rounded(allocation->bytes);

    if (pool)
        return pool_take(pool, allocation);
    if (allocation->family == FAMILY_PINNED || allocation->family == FAMILY_MANAGED ||
        allocation->family == FAMILY_GRAPH)
        return CUDA_SUCCESS;
    if (allocation->family == FAMILY_PLAIN && rounded <= MIB)
        return slab_take(allocation) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    if (!pools_take_capacity(allocation->device, rounded))
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation->taken = rounded;
    charge(cost_to_map(rounded));
    return CUDA_SUCCESS;
}

CUresult allocation_new(struct allocation **result, enum family family, uint64_t bytes,
                        CUmemoryPool pool)
{
    REQUIRE(bytes);
    if (bytes > MAX_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct allocation *allocation = describe(family, bytes);
    if (take_capacity(allocation, pool) || (!allocation->slab && !take_span(allocation)) ||
        !enlist(allocation)) {
        discard(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    announce(allocation, SIM_ALLOCATE);
    *result = allocation;
    return CUDA_SUCCESS;
}

struct allocation *allocation_adopt(enum family family, CUdeviceptr address, uint64_t bytes)
{
    struct allocation *allocation = describe(family, bytes);

    allocation->address = address;
    if (enlist(allocation))
        return allocation;
    free(allocation);
    return NULL;
}

void allocation_release(struct allocation *allocation)
{
    announce(allocation, SIM_RELEASE);
    tdelete(allocation, &by_address, compare);
    LIST_REMOVE(allocation, link);
    discard(allocation);
}

void allocations_drop(CUcontext context)
{
    struct allocation *next = LIST_FIRST(&allocations);

    while (next) {
        struct allocation *allocation = next;
        next = LIST_NEXT(allocation, link);
        if (allocation->context == context)
            allocation_release(allocation);
    }
}

struct allocation *allocation_imported(const uint64_t exporter[2])
{
    struct allocation *allocation;

    LIST_FOREACH(allocation, &allocations, link)
    {
        if (allocation->context == this_thread.context && allocation->exporter[0] == exporter[0] &&
            allocation->exporter[1] == exporter[1])
            break;
    }
    return allocation;
}
