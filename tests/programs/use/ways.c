/* Every way to use a block, and every way for its address to escape.
 *
 * Each block is known by its size, which holds the line that made it. For each, the program prints
 * that size, what the trace should say of it, and the line of its last use. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "tests/programs/use/kit.h"

#define SIZE (4 * MIB + (size_t)__LINE__ * 512)

#define EXPECT(bytes, word) printf("%zu %s %d\n", (size_t)(bytes), #word, __LINE__)

/* Runs the statements with a new block `x`. */
#define WITH(word, ...)     \
    do {                    \
        CUdeviceptr x;      \
        ALLOC(x, SIZE);     \
        EXPECT(SIZE, word); \
        __VA_ARGS__;        \
        FREE(x);            \
    } while (0)
#define USED(call) WITH(last_use, CHECK(call))

static CUdeviceptr other;
static char host[1 << 17];

static CUarray array_of(size_t bytes)
{
    CUarray array;

    CHECK(cuArrayCreate(&array,
                        &(CUDA_ARRAY_DESCRIPTOR){512, bytes / 512, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    return array;
}

/* clang-format off */
static void copies(void)
{
    CUstream s = kit.stream;
    CUDA_MEMCPY2D flat = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = host, .srcPitch = 64,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstPitch = 512, .dstY = 9,
                          .WidthInBytes = 64, .Height = 4};
    CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcPitch = 512, .srcHeight = 8,
                         .srcZ = 2, .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = host,
                         .dstPitch = 64, .dstHeight = 4, .WidthInBytes = 64, .Height = 4, .Depth = 2};

    WITH(never_used, (void)x);
    USED(cuMemcpyHtoD(x, host, 64));
    USED(cuMemcpyHtoDAsync(x + MIB, host, 64, s));
    USED(cuMemcpyDtoH(host, x + 1, 64));
    USED(cuMemcpyDtoHAsync(host, x, 64, s));
    USED(cuMemcpyDtoD(x, other, 64));
    USED(cuMemcpyDtoDAsync(other, x, 64, s));
    USED(cuMemcpy(x, (uintptr_t)host, 64));
    USED(cuMemcpyAsync((uintptr_t)host, x, 64, s));
    USED(cuMemcpyPeer(x, kit.context, other, kit.context, 64));
    USED(cuMemcpyPeerAsync(other, kit.context, x, kit.context, 64, s));
    WITH(last_use, flat.dstDevice = x; CHECK(cuMemcpy2D(&flat)));
    WITH(last_use, flat.dstDevice = x; CHECK(cuMemcpy2DAsync(&flat, s)));
    WITH(last_use, box.srcDevice = x; CHECK(cuMemcpy3D(&box)));
    WITH(last_use, box.srcDevice = x; CHECK(cuMemcpy3DAsync(&box, s)));
    USED(cuMemsetD8(x + 3, 0, 1));
    USED(cuMemsetD16Async(x, 0, 8, s));
    USED(cuMemsetD32(x, 0, 8));
    USED(cuMemsetD2D8(x, 512, 0, 8, 8));
    USED(cuMemsetD2D32Async(x, 512, 0, 8, 8, s));
    USED(cuStreamWriteValue32(s, x, 1, 0));
#if CUDA_VERSION >= 13000
    CUmemcpyAttributes order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    WITH(last_use, CHECK(cuMemcpyBatchAsync((CUdeviceptr[]){other, x}, (CUdeviceptr[]){other + 64, other + 128}, (size_t[]){8, 8}, 2, &order, (size_t[]){0}, 1, s)));
#endif
    WITH(never_used, (void)cuMemcpyHtoD(x, host, 100 * MIB));
}

static void launches(void)
{
    struct record record = {{0}};
    struct { int n; CUdeviceptr a, b; } packed = {1, other};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof(packed)}, CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, kit.stream};
    CUlibrary library;
    CUkernel kernel;

    CHECK(cuLibraryLoadData(&library, kit_code, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "pair"));
    for (int i = 0; i < 127; i++)
        record.words[i] = other + i;

    WITH(last_use, LAUNCH(x, other));
    WITH(last_use, LAUNCH(other, x + MIB + 1));
    WITH(last_use, LAUNCH(other, x + SIZE));
    WITH(never_used, LAUNCH(other, x + SIZE + 8); LAUNCH_ON(NULL, kit.none, NULL));
    WITH(last_use, record.words[127] = x; LAUNCH_ON(NULL, kit.record, ((void *[]){"c", &record})));
    WITH(last_use, packed.b = x; CHECK(cuLaunchKernel(kit.pair, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra)));
    WITH(last_use, LAUNCH_ON(NULL, (CUfunction)kernel, PAIR(0, x)));
    USED(cuLaunchKernelEx(&config, kit.pair, PAIR(x, 0), NULL));
    USED(cuLaunchCooperativeKernel(kit.pair, 1, 1, 1, 1, 1, 1, 0, NULL, PAIR(x, 0)));
}

static void families(void)
{
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle handles[3];
    CUdeviceptr x;
    size_t pitch;
    CUarray a;

    CHECK(cuMemAllocPitch(&x, &pitch, 512, SIZE / 512, 4)); EXPECT(SIZE, last_use); LAUNCH(x, x);
    FREE(x);
    CHECK(cuMemAllocAsync(&x, SIZE, kit.stream)); EXPECT(SIZE, last_use); LAUNCH_ON(kit.stream, kit.pair, PAIR(x, x));
    CHECK(cuMemFreeAsync(x, kit.stream));
    CHECK(cuMemAllocAsync(&x, SIZE, kit.stream)); EXPECT(SIZE, never_used);
    CHECK(cuMemFreeAsync(x, kit.stream));
    a = array_of(SIZE); EXPECT(SIZE, last_use); CHECK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = host, .srcPitch = 64, .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = a, .WidthInBytes = 64, .Height = 1}));
    CHECK(cuArrayDestroy(a));
    a = array_of(SIZE); EXPECT(SIZE, never_used);
    CHECK(cuArrayDestroy(a));

    /* A pointer to the start of a reservation reaches all that is mapped in it, past any hole. */
    CHECK(cuMemAddressReserve(&x, 64 * MIB, 0, 0, 0));
    for (size_t i = 0; i < 3; i++)
        CHECK(cuMemCreate(&handles[i], (6 + 2 * i) * MIB, &kind, 0));
    CHECK(cuMemMap(x, 6 * MIB, 0, handles[0], 0));
    CHECK(cuMemMap(x + 32 * MIB, 8 * MIB, 0, handles[1], 0));
    EXPECT(10 * MIB, never_used);
    EXPECT(6 * MIB, last_use); EXPECT(8 * MIB, last_use); LAUNCH(x, x);
    CHECK(cuCtxSynchronize());
    CHECK(cuMemUnmap(x, 6 * MIB));
    CHECK(cuMemUnmap(x + 32 * MIB, 8 * MIB));
    for (size_t i = 0; i < 3; i++)
        CHECK(cuMemRelease(handles[i]));
}

#define KERNEL_NODE(x) \
    (&(CUDA_KERNEL_NODE_PARAMS){kit.pair, 1, 1, 1, 1, 1, 1, 0, PAIR(x, other)})

static CUgraph captured(CUdeviceptr x)
{
    CUgraph graph;

    CHECK(cuStreamBeginCapture(kit.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    LAUNCH_ON(kit.stream, kit.pair, PAIR(x, other));
    CHECK(cuStreamEndCapture(kit.stream, &graph));
    return graph;
}

static CUgraphExec instantiated(CUgraph graph)
{
    CUgraphExec ready;

    CHECK(cuGraphInstantiate(&ready, graph, 0));
    return ready;
}

#define REPLAY(ready) CHECK(cuGraphLaunch(ready, kit.stream))

/* A copy node reads its source when the graph is launched. */
static void copy_node(void)
{
    CUgraphExec ready;
    CUgraph graph;
    CUdeviceptr *table;
    CHECK(cuMemAllocHost((void **)&table, 64));
    memset(table, 0, 64);
    CHECK(cuStreamBeginCapture(kit.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    CHECK(cuMemcpyHtoDAsync(other, table, 64, kit.stream));
    CHECK(cuStreamEndCapture(kit.stream, &graph));
    ready = instantiated(graph);
    WITH(in_memory, table[5] = x; REPLAY(ready));
    CHECK(cuMemFreeHost(table));
}

static void graphs(void)
{
    CUgraphExecUpdateResultInfo outcome;
    CUgraphExec ready;
    CUgraphNode node;
    CUgraph graph;
    CUdeviceptr x, y;

    ALLOC(x, SIZE); size_t x_size = SIZE;
    ALLOC(y, SIZE); size_t y_size = SIZE;
    ready = instantiated(captured(x));
    REPLAY(ready);
    REPLAY(ready); EXPECT(x_size, last_use);
    CHECK(cuGraphExecUpdate(ready, captured(y), &outcome));
    REPLAY(ready); EXPECT(y_size, last_use);
    CHECK(cuGraphExecDestroy(ready));
    FREE(x);
    FREE(y);

    ALLOC(x, SIZE); x_size = SIZE;
    ALLOC(y, SIZE); y_size = SIZE;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode(&node, graph, NULL, 0, KERNEL_NODE(x)));
    ready = instantiated(graph);
    REPLAY(ready); EXPECT(x_size, last_use);
    CHECK(cuGraphExecKernelNodeSetParams(ready, node, KERNEL_NODE(y)));
    REPLAY(ready); EXPECT(y_size, last_use);
    FREE(x);
    FREE(y);

    ALLOC(x, SIZE); x_size = SIZE;
    ALLOC(y, SIZE); y_size = SIZE;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddChildGraphNode(&node, graph, NULL, 0, captured(x)));
    CHECK(cuGraphAddMemsetNode(&node, graph, NULL, 0, &(CUDA_MEMSET_NODE_PARAMS){y, 0, 0, 1, 8, 1}, kit.context));
    ready = instantiated(graph);
    REPLAY(ready); EXPECT(x_size, last_use); EXPECT(y_size, last_use);
    FREE(x);
    FREE(y);

    copy_node();
}

static void tables(void)
{
    CUdeviceptr symbol, managed, *pinned, *inner, *large = (CUdeviceptr *)calloc(1, MIB);

    CHECK(cuModuleGetGlobal(&symbol, NULL, kit.module, "constants"));
    WITH(in_memory, CHECK(cuMemcpyHtoD(other, (CUdeviceptr[]){0, x + 4096}, 16)));
    WITH(in_memory, CHECK(cuMemcpyAsync(other, (uintptr_t)&x, 8, kit.stream)));
    WITH(in_memory, CHECK(cuMemcpyHtoD(symbol, &x, 8)));
    WITH(in_memory, CHECK(cuStreamWriteValue64(kit.stream, other, x, 0)));
    WITH(in_memory, large[0] = other; large[MIB / 8 - 1] = x; CHECK(cuMemcpyHtoD(other, large, MIB)));
    WITH(in_memory, memset(large, 0, MIB); memcpy((char *)large + 4, &x, 8); CHECK(cuMemcpyHtoD(other + 4, large, 12)));
    free(large);

    CHECK(cuMemAllocHost((void **)&pinned, 256));
    CHECK(cuMemAllocHost((void **)&inner, 256));
    CHECK(cuMemAllocManaged(&managed, 256, CU_MEM_ATTACH_GLOBAL));
    memset(pinned, 0, 256);
    memset(inner, 0, 256);
    memset((void *)managed, 0, 256);
    WITH(in_memory, pinned[9] = x; LAUNCH((uintptr_t)pinned, other));
    WITH(in_memory, ((CUdeviceptr *)managed)[3] = x; LAUNCH(managed, other));
    pinned[9] = (uintptr_t)inner;
    ((CUdeviceptr *)managed)[3] = 0;
    WITH(in_memory, inner[1] = x; LAUNCH((uintptr_t)pinned, other));
    CHECK(cuMemFreeHost(inner));
    CHECK(cuMemFreeHost(pinned));
    FREE(managed);
    WITH(never_used, LAUNCH_ON(NULL, kit.none, NULL));
}

static void objects(void)
{
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_LINEAR, .res.linear = {0, CU_AD_FORMAT_FLOAT, 1, 4096}};
    CUDA_TEXTURE_DESC sampling = {0};
    CUtexObject texture;
    CUipcMemHandle handle;
    _Alignas(128) CUtensorMap map;

    WITH(in_texture, resource.res.linear.devPtr = x; CHECK(cuTexObjectCreate(&texture, &resource, &sampling, NULL)));
    CUarray a = array_of(SIZE); EXPECT(SIZE, in_texture);
    resource = (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_ARRAY, .res.array = {a}};
    CHECK(cuTexObjectCreate(&texture, &resource, &sampling, NULL));
    CHECK(cuArrayDestroy(a));
    WITH(in_tensor_map, CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, (void *)x, (cuuint64_t[]){64, 64}, (cuuint64_t[]){256}, (cuuint32_t[]){8, 8}, (cuuint32_t[]){1, 1}, 0, 0, 0, 0)));
    WITH(shared, CHECK(cuIpcGetMemHandle(&handle, x)));
    WITH(shared, CHECK(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, x)));
}

/* A block that only a launch past the hooks uses, and a peak that it seems to be no part of. */
static void missed(void)
{
    void *(*plain_dlsym)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");
    __typeof__(cuLaunchKernel) *launch = plain_dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");

    WITH(never_used, LAUNCH(other, other); CHECK(launch(kit.pair, 1, 1, 1, 1, 1, 1, 0, NULL, PAIR(x, x), NULL)));
}

/* Each block that escaped would look unused, and is held at the peak. */
static void escaped_at_peak(void)
{
    CUdeviceptr matrices[4];
    CUipcMemHandle handle;

    for (int i = 0; i < 4; i++)
        ALLOC(matrices[i], 32 * MIB);
    CHECK(cuMemcpyHtoD(other, matrices, 3 * sizeof(*matrices)));
    CHECK(cuIpcGetMemHandle(&handle, matrices[3]));
    LAUNCH(other, other);
    for (int i = 0; i < 4; i++) {
        FREE(matrices[i]);
    }
}

/* The driver holds the pages of registered memory, so the program may protect or unmap them. */
static void unreadable(void)
{
    CUdeviceptr *table = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(cuMemHostRegister(table, 8192, CU_MEMHOSTREGISTER_DEVICEMAP));
    mprotect((char *)table + 4096, 4096, PROT_NONE);
    WITH(in_memory, table[0] = x; LAUNCH((uintptr_t)table, other));
    munmap(table, 8192);
    WITH(last_use, LAUNCH((uintptr_t)table, x));
}

int main(int count, char **words)
{
    static const struct { const char *name; void (*run)(void); } cases[] = {
        {"copies", copies}, {"launches", launches}, {"families", families}, {"graphs", graphs},
        {"tables", tables}, {"objects", objects}, {"missed", missed},
        {"escaped_at_peak", escaped_at_peak}, {"unreadable", unreadable}};

    kit_start();
    ALLOC(other, MIB);
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        if (count > 1 && !strcmp(words[1], cases[i].name))
            cases[i].run();
    FREE(other);
    return 0;
}
/* clang-format on */
