/* Virtual memory management. Physical memory is a shared host mapping, and cuMemMap() makes a
 * second view of it, so contents follow a handle from one address to another. */
#include <stdlib.h>
#include <sys/mman.h>

#include "sim/driver/objects.h"

#define COST_CREATE 71000
#define COST_MAP 3400
#define COST_SET_ACCESS 91000
#define COST_UNMAP 37000
#define COST_RELEASE 26000
#define COST_RELEASE_PER_MIB 370

struct physical {
    void *pages;
    uint64_t bytes;
    CUmemAllocationProp properties;
    int handles, mappings;
};

struct reservation {
    CUdeviceptr start;
    uint64_t bytes;
    LIST_ENTRY(reservation) link;
};

static LIST_HEAD(, reservation) reservations;

static struct reservation *reservation_holding(CUdeviceptr address)
{
    struct reservation *reservation;

    LIST_FOREACH(reservation, &reservations, link)
    {
        if (address - reservation->start < reservation->bytes)
            break;
    }
    return reservation;
}

void virtual_reservation(CUdeviceptr address, CUdeviceptr *start, uint64_t *bytes)
{
    const struct reservation *reservation = reservation_holding(address);

    *start = reservation->start;
    *bytes = reservation->bytes;
}

static bool is_on_host(const struct physical *physical)
{
    return physical->properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE;
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    return location_check(&properties->location);
}

/* The range must be made of whole mappings, without gaps. */
static CUresult check_mapped(CUdeviceptr address, size_t bytes)
{
    REQUIRE(bytes);
    while (bytes) {
        const struct allocation *mapping = allocation_at(address);
        REQUIRE(mapping && mapping->family == FAMILY_MAPPED && mapping->bytes <= bytes);
        address += mapping->bytes;
        bytes -= mapping->bytes;
    }
    return CUDA_SUCCESS;
}

static void free_if_unused(struct physical *physical)
{
    if (physical->handles || physical->mappings)
        return;
    if (!is_on_host(physical))
        capacity_return(physical->properties.location.id, physical->bytes);
    munmap(physical->pages, physical->bytes);
    free(physical);
}

ENTRY(cuMemGetAllocationGranularity, , 10020, NEEDS_INIT,
      (size_t * granularity, const CUmemAllocationProp *properties,
       CUmemAllocationGranularity_flags option),
      (granularity, properties, option))
{
    REQUIRE(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(check_properties(properties));
    return GIVE(granularity, LARGE_STEP);
}

ENTRY(cuMemAddressReserve, , 10020, NEEDS_INIT | ALLOCATES,
      (CUdeviceptr * address, size_t bytes, size_t alignment, CUdeviceptr hint,
       unsigned long long flags),
      (address, bytes, alignment, hint, flags))
{
    REQUIRE(address && bytes && !((bytes | hint) % LARGE_STEP) && !(alignment & (alignment - 1)) &&
            !flags && (bytes | alignment) <= INT64_MAX);
    *address = pages_map(bytes, alignment > LARGE_STEP ? alignment : LARGE_STEP, PROT_NONE);
    if (!*address)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct reservation *reservation = zeroed(sizeof(*reservation));
    *reservation = (struct reservation){*address, bytes};
    LIST_INSERT_HEAD(&reservations, reservation, link);
    return CUDA_SUCCESS;
}

ENTRY(cuMemAddressFree, , 10020, NEEDS_INIT, (CUdeviceptr address, size_t bytes), (address, bytes))
{
    struct reservation *reservation = reservation_holding(address);

    REQUIRE(reservation && reservation->start == address && reservation->bytes == bytes);
    for (uint64_t at = 0; at < bytes; at += LARGE_STEP)
        REQUIRE(!allocation_holding(address + at));
    munmap((void *)address, bytes);
    LIST_REMOVE(reservation, link);
    free(reservation);
    return CUDA_SUCCESS;
}

ENTRY(cuMemCreate, , 10020, NEEDS_INIT | ALLOCATES,
      (CUmemGenericAllocationHandle * handle, size_t bytes, const CUmemAllocationProp *properties,
       unsigned long long flags),
      (handle, bytes, properties, flags))
{
    REQUIRE(handle && bytes && !(bytes % LARGE_STEP) && !flags);
    TRY(check_properties(properties));
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
        !pools_take_capacity(properties->location.id, bytes)) {
        munmap(pages, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct physical *physical = handle_add(HANDLE_PHYSICAL, zeroed(sizeof(*physical)));
    *physical = (struct physical){pages, bytes, *properties, .handles = 1};
    *handle = (uintptr_t)physical;
    charge(COST_CREATE);
    return CUDA_SUCCESS;
}

ENTRY(cuMemRelease, , 10020, NEEDS_INIT, (CUmemGenericAllocationHandle handle), (handle))
{
    struct physical *physical = (struct physical *)handle;

    REQUIRE(!handle_check(HANDLE_PHYSICAL, physical));
    charge(COST_RELEASE + physical->bytes / MIB * COST_RELEASE_PER_MIB);
    if (!--physical->handles)
        handle_remove(HANDLE_PHYSICAL, physical);
    free_if_unused(physical);
    return CUDA_SUCCESS;
}

ENTRY(cuMemRetainAllocationHandle, , 11000, NEEDS_INIT,
      (CUmemGenericAllocationHandle * handle, void *address), (handle, address))
{
    const struct allocation *mapping = allocation_holding((uintptr_t)address);

    REQUIRE(handle && mapping && mapping->physical);
    mapping->physical->handles++;
    *handle = (uintptr_t)handle_add(HANDLE_PHYSICAL, mapping->physical);
    return CUDA_SUCCESS;
}

ENTRY(cuMemGetAllocationPropertiesFromHandle, , 10020, NEEDS_INIT,
      (CUmemAllocationProp * properties, CUmemGenericAllocationHandle handle), (properties, handle))
{
    const struct physical *physical = (struct physical *)handle;

    REQUIRE(!handle_check(HANDLE_PHYSICAL, physical));
    return GIVE(properties, physical->properties);
}

ENTRY(cuMemMap, , 10020, NEEDS_INIT | ALLOCATES,
      (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
       unsigned long long flags),
      (address, bytes, offset, handle, flags))
{
    struct physical *physical = (struct physical *)handle;
    const struct reservation *reservation = reservation_holding(address);

    REQUIRE(!handle_check(HANDLE_PHYSICAL, physical) && !flags && !(address % LARGE_STEP));
    REQUIRE(reservation && bytes <= reservation->start + reservation->bytes - address);
    if (offset || bytes != physical->bytes)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct allocation *mapping = allocation_adopt(FAMILY_MAPPED, address, bytes);
    REQUIRE(mapping);
    if (mremap(physical->pages, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)address) ==
        MAP_FAILED) {
        allocation_release(mapping);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    mapping->physical = physical;
    mapping->on_host = is_on_host(physical);
    mapping->device = mapping->on_host ? 0 : physical->properties.location.id;
    physical->mappings++;
    charge(COST_MAP);
    return CUDA_SUCCESS;
}

/* This waits for nothing: pending work on the range will fault. */
ENTRY(cuMemUnmap, , 10020, NEEDS_INIT, (CUdeviceptr address, size_t bytes), (address, bytes))
{
    TRY(check_mapped(address, bytes));
    pages_reset(address, bytes, PROT_NONE);
    for (CUdeviceptr end = address + bytes; address < end;) {
        struct allocation *mapping = allocation_at(address);
        address += mapping->bytes;
        mapping->physical->mappings--;
        free_if_unused(mapping->physical);
        allocation_release(mapping);
        charge(COST_UNMAP);
    }
    return CUDA_SUCCESS;
}

ENTRY(cuMemSetAccess, , 10020, NEEDS_INIT,
      (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants, size_t count),
      (address, bytes, grants, count))
{
    REQUIRE(grants && count);
    TRY(check_mapped(address, bytes));
    for (size_t i = 0; i < count; i++)
        TRY(location_check(&grants[i].location));
    for (CUdeviceptr end = address + bytes; address < end;) {
        struct allocation *mapping = allocation_at(address);
        for (size_t i = 0; i < count; i++) {
            if (grants[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE)
                mapping->access[grants[i].location.id] = (uint8_t)grants[i].flags;
            else
                REQUIRE(mapping->on_host);
        }
        address += mapping->bytes;
        charge(COST_SET_ACCESS);
    }
    return CUDA_SUCCESS;
}

ENTRY(cuMemGetAccess, , 10020, NEEDS_INIT,
      (unsigned long long *flags, const CUmemLocation *location, CUdeviceptr address),
      (flags, location, address))
{
    const struct allocation *mapping = allocation_holding(address);

    REQUIRE(location && location->type == CU_MEM_LOCATION_TYPE_DEVICE && mapping &&
            mapping->family == FAMILY_MAPPED);
    TRY(location_check(location));
    return GIVE(flags, mapping->access[location->id]);
}
