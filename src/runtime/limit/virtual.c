/* The limit on virtual memory, which lives until its last handle is released and its last mapping
 * is gone. */
#include <stdlib.h>

#include "runtime/limit/internal.h"

struct mapping {
    struct mapping *next; /* while its range is being unmapped */
    uint64_t address, bytes;
    uint64_t handle;
    struct charge *charge; /* NULL for memory that does not count, such as another process's */
};

static struct map mappings; /* by address; under the limit's lock */

CUresult limited_MemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                           const CUmemAllocationProp *kind, unsigned long long flags)
{
    if (!handle || !kind || kind->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        kind->location.id < 0 || kind->location.id >= LIMIT_DEVICES)
        return REAL(MemCreate)(handle, bytes, kind, flags);

    struct charge charge = {.bytes = bytes, .device = kind->location.id, .references = 1};
    if (!charge_admit(&charge))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = REAL(MemCreate)(handle, bytes, kind, flags);
    return charge_commit(CHARGE_HANDLES, result ? 0 : *handle, &charge, result);
}

/* Needs the lock. Once the driver has freed the memory, its handle may be another block's. */
static void unreference(uint64_t handle, struct charge *charge)
{
    if (!charge || --charge->references)
        return;
    if (map_get(&charge_tables[CHARGE_HANDLES], handle) == charge)
        map_remove(&charge_tables[CHARGE_HANDLES], handle);
    limit_adjust(charge->device, -(int64_t)charge->bytes);
    free(charge);
}

/* The driver's release does not wait for the device, so it may run under the lock. */
CUresult limited_MemRelease(CUmemGenericAllocationHandle handle)
{
    limit_lock();
    CUresult result = REAL(MemRelease)(handle);
    if (!result)
        unreference(handle, map_get(&charge_tables[CHARGE_HANDLES], handle));
    limit_unlock();
    return result;
}

/* Needs the lock. */
static struct charge *reference(uint64_t handle)
{
    struct charge *charge = map_get(&charge_tables[CHARGE_HANDLES], handle);

    if (charge)
        charge->references++;
    return charge;
}

CUresult limited_MemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    CUresult result = REAL(MemRetainAllocationHandle)(handle, address);

    if (!result) {
        limit_lock();
        reference(*handle);
        limit_unlock();
    }
    return result;
}

/* Needs the lock. Without host memory the reference stays for good, which errs on the safe side. */
static void add_mapping(struct mapping *mapping)
{
    if (!map_put(&mappings, mapping->address, mapping))
        free(mapping);
}

CUresult limited_MemMap(CUdeviceptr address, size_t bytes, size_t offset,
                        CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    CUresult result = REAL(MemMap)(address, bytes, offset, handle, flags);

    if (result)
        return result;
    struct mapping *mapping = malloc(sizeof(*mapping));
    limit_lock();
    struct charge *charge = reference(handle);
    if (mapping) {
        *mapping = (struct mapping){NULL, address, bytes, handle, charge};
        add_mapping(mapping);
    }
    limit_unlock();
    return CUDA_SUCCESS;
}

/* The range is a run of whole mappings, so each one's end is where the next starts. They leave the
 * table first: once the driver has unmapped them, another thread may map the same addresses. */
CUresult limited_MemUnmap(CUdeviceptr address, size_t bytes)
{
    struct mapping *taken = NULL, *mapping;

    limit_lock();
    for (uint64_t at = address; at - address < bytes && (mapping = map_remove(&mappings, at));) {
        at += mapping->bytes;
        mapping->next = taken;
        taken = mapping;
    }
    limit_unlock();

    CUresult result = REAL(MemUnmap)(address, bytes);

    limit_lock();
    while ((mapping = taken)) {
        taken = mapping->next;
        if (result) {
            add_mapping(mapping);
        } else {
            unreference(mapping->handle, mapping->charge);
            free(mapping);
        }
    }
    limit_unlock();
    return result;
}
