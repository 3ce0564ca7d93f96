/* Plain, pitched, managed and pinned memory. */
#include "sim/driver/objects.h"

#define COST_CALL 5000 /* besides that of mapping or unmapping */
#define COST_MANAGED 18000
#define COST_INFO 9000
#define COST_PIN 1000000
#define COST_PIN_PER_MIB 330000
#define PITCH_STEP 512
#define PINNED_FLAGS \
    (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)

static CUresult allocate(CUdeviceptr *address, enum family family, size_t bytes, unsigned flags)
{
    struct allocation *allocation;

    REQUIRE(address);
    TRY(allocation_new(&allocation, family, bytes, NULL));
    charge(family == FAMILY_PINNED    ? COST_PIN + bytes / MIB * COST_PIN_PER_MIB
           : family == FAMILY_MANAGED ? COST_MANAGED
                                      : COST_CALL);
    allocation->flags = flags;
    *address = allocation->address;
    return CUDA_SUCCESS;
}

/* Waits, then frees. The allocation is looked up again: its context may have died meanwhile. */
static CUresult free_after_wait(struct allocation *allocation)
{
    CUdeviceptr address = allocation->address;
    CUcontext context = allocation->context;
    uint64_t id = allocation->id;

    charge(allocation->family == FAMILY_PLAIN ? COST_CALL : COST_MANAGED);
    allocation->freeing = true;
    if (allocation_memory(allocation) == SIM_DEVICE)
        context_finish_with_peers(context);
    else
        context_finish_all();
    allocation = allocation_holding(address);
    if (allocation && allocation->id == id)
        allocation_release(allocation);
    return context->fault;
}

ENTRY(cuMemAlloc, _v2, 3020, ALLOCATOR, (CUdeviceptr * address, size_t bytes), (address, bytes))
{
    return allocate(address, FAMILY_PLAIN, bytes, 0);
}

ENTRY(cuMemAllocPitch, _v2, 3020, ALLOCATOR,
      (CUdeviceptr * address, size_t *pitch, size_t width, size_t height, unsigned element),
      (address, pitch, width, height, element))
{
    size_t bytes;

    REQUIRE(pitch && width <= INT32_MAX && (element == 4 || element == 8 || element == 16));
    if (__builtin_mul_overflow(round_up(width, PITCH_STEP), height, &bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(allocate(address, FAMILY_PLAIN, bytes, 0));
    *pitch = round_up(width, PITCH_STEP);
    return CUDA_SUCCESS;
}

ENTRY(cuMemAllocManaged, , 6000, ALLOCATOR, (CUdeviceptr * address, size_t bytes, unsigned flags),
      (address, bytes, flags))
{
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate(address, FAMILY_MANAGED, bytes, flags);
}

ENTRY(cuMemFree, _v2, 3020, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE, (CUdeviceptr address), (address))
{
    if (!address)
        return CUDA_SUCCESS;
    struct allocation *allocation = allocation_at(address);
    REQUIRE(allocation && allocation->family <= FAMILY_GRAPH);
    if (allocation->family == FAMILY_GRAPH)
        return graph_allocation_free(allocation);
    if (allocation->family != FAMILY_POOLED)
        return free_after_wait(allocation);
    allocation_release(allocation);
    return CUDA_SUCCESS;
}

ENTRY(cuMemGetInfo, _v2, 3020, NEEDS_CONTEXT | READS, (size_t * available, size_t *total),
      (available, total))
{
    charge(COST_INFO);
    if (available)
        *available = capacity_free(this_thread.context->device);
    if (total)
        *total = settings.memory;
    return CUDA_SUCCESS;
}

ENTRY(cuMemHostAlloc, , 2020, ALLOCATOR, (void **pointer, size_t bytes, unsigned flags),
      (pointer, bytes, flags))
{
    CUdeviceptr address = 0;

    REQUIRE(pointer && !(flags & ~PINNED_FLAGS));
    if (bytes)
        TRY(allocate(&address, FAMILY_PINNED, bytes, flags));
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

ENTRY(cuMemAllocHost, _v2, 3020, ALLOCATOR, (void **pointer, size_t bytes), (pointer, bytes))
{
    return run_cuMemHostAlloc(pointer, bytes, 0);
}

ENTRY(cuMemFreeHost, , 2000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE, (void *pointer), (pointer))
{
    if (!pointer)
        return CUDA_SUCCESS;
    struct allocation *allocation = allocation_at((uintptr_t)pointer);
    REQUIRE(allocation && allocation->family == FAMILY_PINNED);
    return free_after_wait(allocation);
}

ENTRY(cuMemHostRegister, _v2, 6050, ALLOCATOR, (void *pointer, size_t bytes, unsigned flags),
      (pointer, bytes, flags))
{
    REQUIRE(pointer && bytes && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
    struct allocation *allocation = allocation_adopt(FAMILY_REGISTERED, (uintptr_t)pointer, bytes);
    if (!allocation)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    allocation->flags = flags & CU_MEMHOSTREGISTER_PORTABLE;
    return CUDA_SUCCESS;
}

ENTRY(cuMemHostUnregister, , 4000, NEEDS_CONTEXT | UNSAFE_IN_CAPTURE, (void *pointer), (pointer))
{
    struct allocation *allocation = allocation_at((uintptr_t)pointer);

    if (!allocation || allocation->family != FAMILY_REGISTERED)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    return free_after_wait(allocation);
}

/* Under unified addressing all pinned memory is mapped, whether or not that was asked for. */
ENTRY(cuMemHostGetFlags, , 2030, NEEDS_CONTEXT | READS, (unsigned *flags, void *pointer),
      (flags, pointer))
{
    const struct allocation *allocation = allocation_holding((uintptr_t)pointer);

    REQUIRE(allocation_memory(allocation) == SIM_PINNED);
    return GIVE(flags, allocation->flags | CU_MEMHOSTALLOC_DEVICEMAP);
}

ENTRY(cuMemHostGetDevicePointer, _v2, 3020, NEEDS_CONTEXT | READS,
      (CUdeviceptr * address, void *pointer, unsigned flags), (address, pointer, flags))
{
    REQUIRE(!flags && allocation_memory(allocation_holding((uintptr_t)pointer)) == SIM_PINNED);
    return GIVE(address, (uintptr_t)pointer);
}

/* The 32-bit interface of before CUDA 3.2 can be looked up, but works in no current context. */
#define LEGACY_ENTRY(name, parameters, ...)                    \
    ENTRY(name, , 2000, NEEDS_INIT, parameters, (__VA_ARGS__)) \
    {                                                          \
        return refuse_legacy(0, __VA_ARGS__);                  \
    }

static CUresult refuse_legacy(int unused, ...)
{
    (void)unused;
    return CUDA_ERROR_INVALID_CONTEXT;
}

LEGACY_ENTRY(cuMemAlloc, (CUdeviceptr_v1 * address, unsigned bytes), address, bytes)
LEGACY_ENTRY(cuMemFree, (CUdeviceptr_v1 address), address)
LEGACY_ENTRY(cuMemGetInfo, (unsigned *available, unsigned *total), available, total)
LEGACY_ENTRY(cuMemAllocHost, (void **pointer, unsigned bytes), pointer, bytes)
LEGACY_ENTRY(cuMemAllocPitch,
             (CUdeviceptr_v1 * address, unsigned *pitch, unsigned width, unsigned height,
              unsigned element),
             address, pitch, width, height, element)
