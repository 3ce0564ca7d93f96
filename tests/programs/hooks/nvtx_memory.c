/* A cache that reports its pieces through NVTX's memory extension. Each size is different. */
#include <cuda_runtime.h>
#include <stdlib.h>

#if __has_include(<nvtx3/nvToolsExtMem.h>)
#include <nvtx3/nvToolsExtMem.h>

#define SLAB_BYTES (1 << 20)

static nvtxDomainHandle_t domain;

static nvtxMemHeapHandle_t add_heap(const char *start, size_t bytes, uint32_t usage)
{
    nvtxMemVirtualRangeDesc_t range = {bytes, start};

    return nvtxMemHeapRegister(domain, &(nvtxMemHeapDesc_t){
                                           .extCompatID = NVTX_EXT_COMPATID_MEM,
                                           .structSize = sizeof(nvtxMemHeapDesc_t),
                                           .usage = usage,
                                           .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                           .typeSpecificDescSize = sizeof(range),
                                           .typeSpecificDesc = &range,
                                       });
}

static void add_regions(nvtxMemHeapHandle_t heap, const nvtxMemVirtualRangeDesc_t *ranges,
                        size_t count, nvtxMemRegionHandle_t *handles)
{
    nvtxMemRegionsRegister(domain, &(nvtxMemRegionsRegisterBatch_t){
                                       NVTX_EXT_COMPATID_MEM, sizeof(nvtxMemRegionsRegisterBatch_t),
                                       NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, count, sizeof(*ranges),
                                       ranges, handles});
}

static void add_region(nvtxMemHeapHandle_t heap, const char *start, size_t bytes)
{
    add_regions(heap, &(nvtxMemVirtualRangeDesc_t){bytes, start}, 1, NULL);
}

static void resize(const char *start, size_t bytes)
{
    nvtxMemVirtualRangeDesc_t range = {bytes, start};

    nvtxMemRegionsResize(domain, &(nvtxMemRegionsResizeBatch_t){
                                     NVTX_EXT_COMPATID_MEM, sizeof(nvtxMemRegionsResizeBatch_t),
                                     NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof(range), &range});
}

static void drop(uint32_t type, nvtxMemRegionRef_t region)
{
    nvtxMemRegionsUnregister(
        domain, &(nvtxMemRegionsUnregisterBatch_t){NVTX_EXT_COMPATID_MEM,
                                                   sizeof(nvtxMemRegionsUnregisterBatch_t), type, 1,
                                                   sizeof(region), &region});
}

static void drop_at(const char *start)
{
    drop(NVTX_MEM_REGION_REF_TYPE_POINTER, (nvtxMemRegionRef_t){.pointer = start});
}

int main(void)
{
    static char on_host[64];
    nvtxMemRegionHandle_t handles[2] = {0};
    char *slab;

    if (cudaMalloc((void **)&slab, SLAB_BYTES))
        return EXIT_FAILURE;
    domain = nvtxDomainCreateA("cache");
    nvtxMemHeapHandle_t heap = add_heap(slab, SLAB_BYTES, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR);
    add_regions(heap, (nvtxMemVirtualRangeDesc_t[]){{4000, slab}, {200, slab + 8192}}, 2, handles);
    drop(NVTX_MEM_REGION_REF_TYPE_HANDLE, (nvtxMemRegionRef_t){.handle = handles[1]});

    /* A second cache inside the first piece. Nothing of it counts. */
    nvtxMemHeapHandle_t inner = add_heap(slab, 4000, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR);
    add_region(inner, slab, 10);
    add_region(inner, slab + 512, 20);
    drop_at(slab);
    add_region(heap, slab + 8192, 300);
    nvtxMemHeapUnregister(domain, inner);

    resize(slab, 5000);
    drop_at(slab + 8192);
    drop_at(slab + 8192);
    add_region(NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE, on_host, sizeof(on_host));
    add_region(add_heap(slab + 65536, 100, NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT), slab + 65536, 30);
    nvtxMemHeapReset(domain, heap);

    add_region(NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE, slab + 1024, 600);
    nvtxMemHeapUnregister(domain, heap);
    return cudaFree(slab) ? EXIT_FAILURE : EXIT_SUCCESS;
}
#else
/* An older toolkit has no such extension. */
int main(void)
{
    return EXIT_FAILURE;
}
#endif
