/* NVTX's memory extension, through which any cache can report its pieces: a heap is a range that
 * it cuts from, and a region is a piece. The handle of either is its address.
 *
 * Only regions of device memory are recorded. A region inside another, as when one cache draws on a
 * second, is left out, so that no byte counts twice. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#if __has_include(<nvtx3/nvToolsExtMem.h>)
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMem.h>

#include "base/guest.h"
#include "base/lock_order.h"
#include "base/map.h"
#include "hooks/frameworks/suballoc.h"
#include "record/live.h"

struct heap {
    struct heap *outer; /* another that starts at the same address, and was registered before */
    uint64_t bytes;
    bool is_layout; /* its regions describe one object, and are no allocations */
    bool is_nested; /* it lies in a recorded piece */
};

/* Guards both maps. Nothing is called under it but malloc() and free(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map heaps; /* struct heap, by address */
/* The addresses of regions that were left out and start where a recorded piece does. Unregistering
 * names no heap, so without this it would close that piece. */
static struct map shadows;

static const void *element(const void *array, size_t size, size_t index)
{
    return (const char *)array + index * size;
}

/* Finds the piece that holds an address, unless the allocation under it has been freed since. */
static bool find_piece(uint64_t address, struct live_block *piece)
{
    struct live_block parent;

    return live_lookup(LIVE_SUBALLOCATIONS, address, piece) &&
           live_lookup(LIVE_ALLOCATIONS, piece->address, &parent) &&
           parent.event.id == piece->event.ref;
}

static nvtxMemHeapHandle_t register_heap(nvtxDomainHandle_t domain, const nvtxMemHeapDesc_t *about)
{
    GUEST_ENTER(register_heap, (domain, about));
    const nvtxMemVirtualRangeDesc_t *range = about ? about->typeSpecificDesc : NULL;
    struct live_block piece;
    struct heap *heap;

    if (!range || about->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS ||
        about->typeSpecificDescSize < sizeof(*range) || !(heap = malloc(sizeof(*heap))))
        return NVTX_MEM_HEAP_HANDLE_NO_TOOL;
    uint64_t address = (uintptr_t)range->ptr;
    heap->bytes = range->size;
    heap->is_layout = about->usage == NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT;
    heap->is_nested = find_piece(address, &piece);

    mutex_take(&lock, LOCK_LEAF);
    heap->outer = map_get(&heaps, address);
    if (!map_put(&heaps, address, heap))
        free(heap);
    mutex_give(&lock, LOCK_LEAF);
    return (nvtxMemHeapHandle_t)(uintptr_t)address;
}

/* A copy of the latest heap with this handle that holds the address; zeroed if there is none, as
 * for the process-wide heap. */
static struct heap heap_of(nvtxMemHeapHandle_t handle, uint64_t address)
{
    mutex_take(&lock, LOCK_LEAF);
    const struct heap *known = map_get(&heaps, (uintptr_t)handle);
    while (known && address - (uintptr_t)handle >= known->bytes)
        known = known->outer;
    struct heap heap = known ? *known : (struct heap){0};
    mutex_give(&lock, LOCK_LEAF);
    return heap;
}

/* Closes what NVTX opened in a range, and leaves other frameworks' pieces. */
static void close_regions(uint64_t start, uint64_t last)
{
    for (;;) {
        live_lock();
        const struct live_block *below = live_below(LIVE_SUBALLOCATIONS, last);
        struct event opened = below ? below->event : (struct event){0};
        live_unlock();

        if (!opened.address || opened.address < start)
            return;
        if (opened.detail == FRAMEWORK_NVTX)
            suballoc_close(&(struct suballoc){FRAMEWORK_NVTX, opened.address});
        last = opened.address - 1;
    }
}

static void reset_heap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t handle)
{
    GUEST_ENTER(reset_heap, (domain, handle));
    uint64_t address = (uintptr_t)handle;
    struct heap heap = heap_of(handle, address);

    if (handle == NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE)
        close_regions(0, UINT64_MAX);
    else if (!heap.is_nested && heap.bytes)
        close_regions(address, address + heap.bytes - 1);
    mutex_take(&lock, LOCK_LEAF);
    map_remove(&shadows, address);
    mutex_give(&lock, LOCK_LEAF);
}

static void unregister_heap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t handle)
{
    GUEST_ENTER(unregister_heap, (domain, handle));
    if (handle == NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE)
        return;
    reset_heap(domain, handle);

    mutex_take(&lock, LOCK_LEAF);
    struct heap *heap = map_get(&heaps, (uintptr_t)handle);
    if (heap && heap->outer)
        map_put(&heaps, (uintptr_t)handle, heap->outer);
    else
        map_remove(&heaps, (uintptr_t)handle);
    mutex_give(&lock, LOCK_LEAF);
    free(heap);
}

static void open_region(uint64_t address, uint64_t bytes)
{
    struct live_block parent;

    if (!bytes || !live_lookup(LIVE_ALLOCATIONS, address, &parent) ||
        !event_memory_on_device(parent.event.memory))
        return;
    suballoc_close_within(address, bytes);
    suballoc_open(&(struct suballoc){FRAMEWORK_NVTX, address, bytes, parent.event.device});
}

static void register_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsRegisterBatch_t *batch)
{
    GUEST_ENTER(register_regions, (domain, batch));
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS ||
        !batch->regionDescElements ||
        batch->regionDescElementSize < sizeof(nvtxMemVirtualRangeDesc_t))
        return;
    for (size_t i = 0; i < batch->regionCount; i++) {
        const nvtxMemVirtualRangeDesc_t *range =
            element(batch->regionDescElements, batch->regionDescElementSize, i);
        uint64_t address = (uintptr_t)range->ptr;
        struct live_block outer;
        bool inside = find_piece(address, &outer);

        if (batch->regionHandleElementsOut)
            batch->regionHandleElementsOut[i] = (nvtxMemRegionHandle_t)(uintptr_t)address;
        if (!inside && !heap_of(batch->heap, address).is_layout) {
            open_region(address, range->size);
        } else if (inside && outer.address == address) {
            mutex_take(&lock, LOCK_LEAF);
            map_put(&shadows, address, &shadows);
            mutex_give(&lock, LOCK_LEAF);
        }
    }
}

/* Whether the address names a region that was recorded. `forget` is for one that now ends. */
static bool is_recorded(uint64_t address, bool forget)
{
    struct live_block piece;

    mutex_take(&lock, LOCK_LEAF);
    bool shadow = forget ? map_remove(&shadows, address) : map_get(&shadows, address);
    mutex_give(&lock, LOCK_LEAF);
    return !shadow && live_lookup(LIVE_SUBALLOCATIONS, address, &piece) &&
           piece.address == address && piece.event.detail == FRAMEWORK_NVTX;
}

/* A new size is recorded as a free and an allocation. */
static void resize_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsResizeBatch_t *batch)
{
    GUEST_ENTER(resize_regions, (domain, batch));
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS ||
        !batch->regionDescElements ||
        batch->regionDescElementSize < sizeof(nvtxMemVirtualRangeDesc_t))
        return;
    for (size_t i = 0; i < batch->regionDescCount; i++) {
        const nvtxMemVirtualRangeDesc_t *range =
            element(batch->regionDescElements, batch->regionDescElementSize, i);

        if (is_recorded((uintptr_t)range->ptr, false))
            open_region((uintptr_t)range->ptr, range->size);
    }
}

static void unregister_regions(nvtxDomainHandle_t domain,
                               const nvtxMemRegionsUnregisterBatch_t *batch)
{
    GUEST_ENTER(unregister_regions, (domain, batch));
    if (!batch || !batch->refElements || batch->refElementSize < sizeof(nvtxMemRegionRef_t))
        return;
    for (size_t i = 0; i < batch->refCount; i++) {
        const nvtxMemRegionRef_t *region = element(batch->refElements, batch->refElementSize, i);

        if (is_recorded((uintptr_t)region->pointer, true))
            suballoc_close(&(struct suballoc){FRAMEWORK_NVTX, (uintptr_t)region->pointer});
    }
}

static void forget_heaps_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    heaps = shadows = (struct map){0};
}

/* Each module's copy of NVTX calls this once for each extension that it uses. A slot that is left
 * empty does nothing. */
__attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module);

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    static atomic_flag first = ATOMIC_FLAG_INIT;

    if (module->moduleId != NVTX_EXT_MODULEID_MEM ||
        module->compatId >> 8 != NVTX_EXT_COMPATID_MEM >> 8 || !module->segmentsCount ||
        module->segments->slotCount <= NVTX3EXT_CBID_nvtxMemRegionsUnregister)
        return 1;
    if (!atomic_flag_test_and_set(&first))
        pthread_atfork(NULL, NULL, forget_heaps_in_child);

    intptr_t *slots = module->segments->functionSlots;
    slots[NVTX3EXT_CBID_nvtxMemHeapRegister] = (intptr_t)register_heap;
    slots[NVTX3EXT_CBID_nvtxMemHeapUnregister] = (intptr_t)unregister_heap;
    slots[NVTX3EXT_CBID_nvtxMemHeapReset] = (intptr_t)reset_heap;
    slots[NVTX3EXT_CBID_nvtxMemRegionsRegister] = (intptr_t)register_regions;
    slots[NVTX3EXT_CBID_nvtxMemRegionsResize] = (intptr_t)resize_regions;
    slots[NVTX3EXT_CBID_nvtxMemRegionsUnregister] = (intptr_t)unregister_regions;
    return 1;
}
#endif
