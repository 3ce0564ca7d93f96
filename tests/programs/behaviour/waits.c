/* Calls that must not wait for the device, beside work that waits for what the host does next, as
 * a collective's kernel does. And frees that must still wait, whatever goes on elsewhere. */
#include <cuda.h>
#include <stdatomic.h>

#include "tests/programs/behaviour/cases.h"

#define PATIENCE_MS 20000 /* only a wrong wait lasts this long */

static atomic_bool started, released, gave_up, freed;

static void wait_for_the_host(void *unused)
{
    (void)unused;
    started = true;
    for (int ms = 0; !released && ms < PATIENCE_MS; ms++)
        usleep(1000);
    gave_up = !released;
}

static cudaStream_t held_stream(void)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);

    OK(cudaLaunchHostFunc(stream, wait_for_the_host, NULL));
    return stream;
}

static void release_device_0(void)
{
    released = true;
    OK(cudaSetDevice(0));
    OK(cudaDeviceSynchronize());
    EXPECT(!gave_up);
}

/* Leaves enough in any cache that it would want to shrink before it gave out the size returned. */
static size_t tempt_to_trim(void)
{
    churn();
    size_t room = available();
    OK(cudaFree(allocate(room / 100 * 30)));
    return room / 100 * 68;
}

static void allocation(void)
{
    size_t bytes = tempt_to_trim();

    held_stream();
    allocate(bytes);
    release_device_0();
}

static void async_allocation(void)
{
    size_t bytes = tempt_to_trim();
    void *block;

    OK(cudaMallocAsync(&block, bytes, held_stream()));
    release_device_0();
}

static void async_free(void)
{
    churn();
    char *block = allocate(available() / 100 * 97);
    OK(cudaFreeAsync(block, held_stream()));
    release_device_0();
}

static void *free_on_device_0(void *block)
{
    OK(cudaSetDevice(0));
    OK(cudaFree(block));
    freed = true;
    return NULL;
}

/* Returns on device 1, once another thread's free of a block of device 0 is waiting. */
static pthread_t start_waiting_free(size_t bytes)
{
    pthread_t thread;

    need_two_devices();
    OK(cudaSetDevice(1));
    churn();
    OK(cudaSetDevice(0));
    char *block = allocate(bytes);
    held_stream();
    EXPECT(!pthread_create(&thread, NULL, free_on_device_0, block));
    while (!started && !freed)
        usleep(100);
    OK(cudaSetDevice(1));
    return thread;
}

static cudaStream_t begin_capture(void)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    return stream;
}

static void end_capture(cudaStream_t stream)
{
    cudaGraph_t graph;

    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphDestroy(graph));
}

/* What the free gives back is needed before the capture ends. */
static void capture_beside_a_waiting_free(void)
{
    size_t bytes = available() / 10 * 6;
    pthread_t thread = start_waiting_free(bytes);
    cudaStream_t stream = begin_capture();

    release_device_0();
    EXPECT(!pthread_join(thread, NULL));
    allocate(bytes);
    end_capture(stream);
}

static void reset_beside_a_waiting_free(void)
{
    pthread_t thread = start_waiting_free(BLOCK);

    OK(cudaDeviceReset());
    release_device_0();
    EXPECT(!pthread_join(thread, NULL));
}

static char *pinned_byte(void)
{
    void *pinned;

    OK(cudaHostAlloc(&pinned, 1, cudaHostAllocPortable));
    *(char *)pinned = 0;
    return pinned;
}

/* Queues a copy that is yet to bring 42 from the block. */
static char *block_read_late(char *host, cudaStream_t stream, char *block)
{
    stall(stream);
    OK(cudaMemsetAsync(block, 42, 1, stream));
    OK(cudaMemcpyAsync(host, block, 1, cudaMemcpyDeviceToHost, stream));
    return block;
}

static void free_after(void (*between)(void))
{
    need_two_devices();
    churn();
    char *host = pinned_byte(), *block = allocate(BLOCK);
    between();
    OK(cudaSetDevice(0));
    OK(cudaFree(block_read_late(host, new_stream(cudaStreamNonBlocking), block)));
    EXPECT(*host == 42);
}

static void capture_on_device_1(void)
{
    OK(cudaSetDevice(1));
    begin_capture();
}

static void destroy_a_capturing_stream(void)
{
    OK(cudaStreamDestroy(begin_capture()));
}

static void free_beside_a_capture(void)
{
    free_after(churn);
    free_after(capture_on_device_1);
}

static void free_after_an_abandoned_capture(void)
{
    free_after(destroy_a_capturing_stream);
}

static void free_after_a_reset_in_a_capture(void)
{
    begin_capture();
    OK(cudaDeviceReset());
    free_after(churn);
}

static void try_to_free(void *block)
{
    if (!cuMemFree(*(CUdeviceptr *)block))
        *(void **)block = NULL;
}

/* The driver may refuse that free, but later ones must still wait for its device. */
static void pinned_after_a_free_in_a_callback(void)
{
    need_two_devices();
    char *host = pinned_byte();
    OK(cudaSetDevice(1));
    churn();
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    char *block = allocate(BLOCK), *source = allocate(BLOCK);
    OK(cudaLaunchHostFunc(stream, try_to_free, &block));
    while (cudaStreamQuery(stream) == cudaErrorNotReady)
        usleep(100);
    SHOW(cudaFree(block));

    block_read_late(host, stream, source);
    OK(cudaFreeHost(host));
    OK(cudaSetDevice(0));
    host = pinned_byte();
    OK(cudaStreamSynchronize(stream));
    EXPECT(*host == 0);
}

MAIN(CASE(allocation, FILLS), CASE(async_allocation, FILLS), CASE(async_free, FILLS),
     CASE(capture_beside_a_waiting_free, FILLS), CASE(reset_beside_a_waiting_free, ""),
     CASE(free_beside_a_capture, SYNC_ONLY), CASE(free_after_an_abandoned_capture, SYNC_ONLY),
     CASE(free_after_a_reset_in_a_capture, SYNC_ONLY), CASE(pinned_after_a_free_in_a_callback, ""))
