#include "runtime/heap_nvtx.h"

#include <stdlib.h>

/* Older toolkits lack the memory extension. */
#if __has_include(<nvtx3/nvToolsExtMem.h>)

#include <dlfcn.h>
#include <stdatomic.h>

#include "driver/driver.h"

/* NVTX's own lookups must not pass through the hook. */
#define dlsym driver_dlsym
#include <nvtx3/nvToolsExtMem.h>

static _Atomic(nvtxDomainHandle_t) domain;

static void *add_heap(uint64_t address, uint64_t bytes)
{
    nvtxMemVirtualRangeDesc_t range = {bytes, (const void *)address};
    nvtxMemHeapDesc_t heap = {.extCompatID = NVTX_EXT_COMPATID_MEM,
                              .structSize = sizeof(heap),
                              .usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                              .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                              .typeSpecificDescSize = sizeof(range),
                              .typeSpecificDesc = &range};

    return nvtxMemHeapRegister(domain, &heap);
}

static void drop_heap(void *heap)
{
    nvtxMemHeapUnregister(domain, heap);
}

static void add_block(void *heap, uint64_t address, uint64_t bytes)
{
    nvtxMemVirtualRangeDesc_t range = {bytes, (const void *)address};
    nvtxMemRegionsRegisterBatch_t batch = {.extCompatID = NVTX_EXT_COMPATID_MEM,
                                           .structSize = sizeof(batch),
                                           .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                           .heap = heap,
                                           .regionCount = 1,
                                           .regionDescElementSize = sizeof(range),
                                           .regionDescElements = &range};

    nvtxMemRegionsRegister(domain, &batch);
}

static void drop_block(uint64_t address)
{
    nvtxMemRegionRef_t region = {.pointer = (const void *)address};
    nvtxMemRegionsUnregisterBatch_t batch = {.extCompatID = NVTX_EXT_COMPATID_MEM,
                                             .structSize = sizeof(batch),
                                             .refType = NVTX_MEM_REGION_REF_TYPE_POINTER,
                                             .refCount = 1,
                                             .refElementSize = sizeof(region),
                                             .refElements = &region};

    nvtxMemRegionsUnregister(domain, &batch);
}

const struct pool_annotator *heap_nvtx_annotator(void)
{
    static const struct pool_annotator annotator = {add_heap, drop_heap, add_block, drop_block};
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    void *tool = path && *path ? dlopen(path, RTLD_LAZY) : NULL;

    /* The variable often names gpuheap itself, which would take the pool for a framework's cache.
     */
    if (!tool || !driver_dlsym(tool, "InitializeInjectionNvtxExtension") ||
        driver_dlsym(tool, "gpuheap_version")) {
        if (path)
            dlerror();
        return NULL;
    }
    dlerror();
    /* Both load the tool at their first call, which must not be under the pool's lock. */
    domain = nvtxDomainCreateA("gpuheap");
    NVTX_EXT_MEM_VERSIONED_ID(nvtxExtMemInitOnce)();
    return &annotator;
}

#else

const struct pool_annotator *heap_nvtx_annotator(void)
{
    return NULL;
}

#endif
