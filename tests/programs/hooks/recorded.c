/* Memory that gpuheap records without caching. The tests know each allocation by its size. */
#include <pthread.h>

#include "tests/programs/behaviour/driver.h"

static CUarray new_array(CUDA_ARRAY3D_DESCRIPTOR shape)
{
    CUarray array;

    OK(cuArray3DCreate(&array, &shape));
    return array;
}

static void each_kind(void)
{
    CUDA_ARRAY_DESCRIPTOR flat = {100, 10, CU_AD_FORMAT_FLOAT, 2};
    CUarray array;
    void *block;
    size_t pitch;

    OK(cudaSetDevice(1));
    OK(cudaMallocManaged(&block, 1001, cudaMemAttachGlobal));
    OK(cudaFree(block));
    OK(cudaMallocPitch(&block, &pitch, 1000, 3));
    printf("%zu\n", pitch);
    OK(cudaFree(block));
    OK(cudaMallocAsync(&block, MIB + 1, 0));
    OK(cudaFreeAsync(block, 0));
    OK(cuArrayCreate(&array, &flat));
    OK(cuArrayDestroy(array));
    new_array((CUDA_ARRAY3D_DESCRIPTOR){10, 10, 7, CU_AD_FORMAT_HALF, 1});
    map_virtual(2 * MIB);
}

/* The free of the small block marks a moment at which the virtual memory must still be live. */
static void mapping_outlives_handle(void)
{
    char *marker = allocate(1);
    void *mapped = map_virtual(2 * MIB);

    OK(cudaFree(marker));
    OK(cuMemUnmap((CUdeviceptr)mapped, 2 * MIB));
}

static void reset(void)
{
    void *block;

    allocate(1000);
    OK(cudaMallocManaged(&block, 1001, cudaMemAttachGlobal));
    new_array((CUDA_ARRAY3D_DESCRIPTOR){1002, 0, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1});
    OK(cudaMallocAsync(&block, 1003, 0));
    map_virtual(2 * MIB);
    OK(cudaDeviceReset());
}

static void too_much(void)
{
    void *block;

    EXPECT(cudaMallocAsync(&block, 2048 * MIB, 0) == cudaErrorMemoryAllocation);
}

static void captured(void)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    cudaGraph_t graph;
    void *block;

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&block, 1003, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    allocate(1000);
}

static void bad_frees(void)
{
    char *block = allocate(BLOCK), *gone = allocate(BLOCK);
    void *pinned;

    OK(cudaMallocHost(&pinned, 4096));
    OK(cudaFree(gone));
    EXPECT(cudaFree(gone) == cudaErrorInvalidValue);
    EXPECT(cudaFree(block + 256) == cudaErrorInvalidValue);
    EXPECT(cudaFree(&pinned) == cudaErrorInvalidValue);
    EXPECT(cudaFree(pinned) == cudaErrorInvalidValue);
    EXPECT(cudaFreeHost(block) == cudaErrorInvalidValue);
    check_usable(block, BLOCK);
    OK(cudaFree(block));
    OK(cudaFreeHost(pinned));
}

static void second_releases(void)
{
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    void *block;
    size_t pitch;

    OK(cudaMallocManaged(&block, 1001, cudaMemAttachGlobal));
    EXPECT(cudaFree((char *)block + 8));
    EXPECT(!cudaFree(block) && cudaFree(block));
    OK(cudaMallocPitch(&block, &pitch, 1000, 3));
    EXPECT(!cudaFree(block) && cudaFree(block));
    OK(cudaMallocAsync(&block, 1003, 0));
    EXPECT(!cudaFreeAsync(block, 0) && !cudaDeviceSynchronize() && cudaFreeAsync(block, 0));
    OK(cudaMallocHost(&block, 1004));
    EXPECT(!cudaFreeHost(block) && cudaFreeHost(block));
    CUarray array = new_array((CUDA_ARRAY3D_DESCRIPTOR){1002, 0, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1});
    EXPECT(!cuArrayDestroy(array) && cuArrayDestroy(array));
    OK(cuMemCreate(&handle, 2 * MIB, &kind, 0));
    EXPECT(!cuMemRelease(handle) && cuMemRelease(handle));
}

/* Prints the pitch of each width, four times over, in no order. */
static void pitches(void)
{
    for (int round = 0; round < 4; round++) {
        for (size_t step = 0; step < 40; step++) {
            size_t width = 1 + 97 * ((step + 1) * 17 % 40), pitch;
            void *image;

            OK(cudaMallocPitch(&image, &pitch, width, 30));
            OK(cudaMemset2D(image, pitch, 1, pitch, 30));
            printf("%zu %zu\n", pitch, (size_t)image % 512);
            OK(cudaFree(image));
        }
    }
    CUdeviceptr image;
    size_t pitch;
    printf("%d\n", cuMemAllocPitch(&image, &pitch, 98, 30, 3));
    printf("%d\n", cuMemAllocPitch(&image, &pitch, 98, 0, 4));
    printf("%d\n", cuMemAllocPitch(&image, &pitch, 98, SIZE_MAX / 16, 4));
}

/* The last blocks to be freed lie one in each slab. The driver alone packs the next ones tightly.
 */
static void scattered_slabs(void)
{
    static char *blocks[200][32];

    for (int slab = 0; slab < 200; slab++)
        for (int i = 0; i < 32; i++)
            blocks[slab][i] = allocate(MIB / 16);
    for (int i = 0; i < 32; i++)
        for (int slab = 0; slab < 200; slab++)
            OK(cudaFree(blocks[slab][i]));
    for (int i = 0; i < 200; i++)
        allocate(MIB / 16);
    allocate(944 * MIB);
}

/* No two of these blocks fit the device together. */
static void *take_turns(void *family)
{
    for (int i = 0; i < 1500; i++) {
        void *block;
        size_t pitch;

        if (!(family == NULL           ? cudaMalloc(&block, 700 * MIB)
              : *(char *)family == 'p' ? cudaMallocPitch(&block, &pitch, MIB, 700)
                                       : cudaMallocAsync(&block, 700 * MIB, 0)))
            OK(cudaFree(block));
    }
    return NULL;
}

static void racing_frees(void)
{
    char *families[] = {NULL, NULL, "pitched", "pitched", "async", "async"};
    pthread_t threads[6];

    for (int i = 0; i < 6; i++)
        EXPECT(!pthread_create(&threads[i], NULL, take_turns, families[i]));
    for (int i = 0; i < 6; i++)
        pthread_join(threads[i], NULL);
}

MAIN(CASE(each_kind, ""), CASE(mapping_outlives_handle, ""), CASE(reset, ""), CASE(too_much, ""),
     CASE(captured, ""), CASE(bad_frees, ""), CASE(second_releases, ""), CASE(racing_frees, ""),
     CASE(pitches, ""), CASE(scattered_slabs, ""))
