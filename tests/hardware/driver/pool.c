/* What the pool believes of the driver. */
#include "tests/hardware/driver/probe.h"

/* Widths rise, so a pitch may change only once the last one is too small. */
static void pitch_depends_on_the_width_alone(void)
{
    start();
    for (unsigned element = 4; element <= 16; element *= 2) {
        size_t last = 0;

        for (size_t width = 1; width < 40000; width += 1 + width / 8) {
            CUdeviceptr low, tall;
            size_t pitch, of_tall;

            OK(cuMemAllocPitch(&low, &pitch, width, 1, element));
            OK(cuMemAllocPitch(&tall, &of_tall, width, 600, element));
            EXPECT(pitch == of_tall && (width > last || pitch == last));
            EXPECT(tall % 512 == 0);
            last = pitch;
            OK(cuMemFree(low));
            OK(cuMemFree(tall));
        }
    }
    printf("a pitch serves every height, and every width up to itself\tyes\n");
}

static void a_slab_goes_with_its_last_block(void)
{
    char *blocks[64];

    start();
    size_t before = available();
    for (int i = 0; i < 64; i++)
        blocks[i] = allocate(MIB / 2);
    for (int i = 0; i < 64; i++)
        if (i % 4)
            OK(cudaFree(blocks[i]));
    printf("kept by every fourth of 64 blocks of 512 KiB\t%s\n", size_name(before - available()));
    for (int i = 0; i < 64; i += 4)
        OK(cudaFree(blocks[i]));
    printf("kept once all are freed\t%s\n", size_name(before - available()));
    EXPECT(available() + 2 * MIB >= before);
}

static void a_relaxed_capture_survives_a_free(void)
{
    char *block = allocate(4 * MIB);
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    cudaGraph_t graph;

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    OK(cudaFree(block));
    OK(cudaStreamEndCapture(stream, &graph));
    printf("a relaxed capture survives a free\tyes\n");
}

#if CUDA_VERSION >= 12050
/* The pool trims, and empties its cache for a capture, only on a context that this finds idle. */
static void an_idle_context_says_so_soon(void)
{
    CUcontext context = start();
    CUevent event;
    int at_once = 0;

    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int i = 0; i < 100; i++) {
        OK(cuCtxSynchronize());
        OK(cuCtxRecordEvent(context, event));
        usleep(50);
        at_once += !cuEventQuery(event);
    }
    printf("an idle context's event is complete within 50 us\t%d of 100 times\n", at_once);
    EXPECT(at_once > 50);
}
#else
static void an_idle_context_says_so_soon(void)
{
    skip_unless(false, "it needs CUDA 12.5");
}
#endif

MAIN(CASE(pitch_depends_on_the_width_alone, ""), CASE(a_slab_goes_with_its_last_block, ""),
     CASE(a_relaxed_capture_survives_a_free, ""), CASE(an_idle_context_says_so_soon, ""))
