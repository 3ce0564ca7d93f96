/* What OpenCV does for a chain of operations on GpuMat: each result is a new pitched image. */
#include "base/clock.h"
#include "tests/bench/measure.h"

#define FRAMES 200
#define LEVELS 5
#define STAGES 5

/* Bytes a pixel: colour, grey, two gradients as floats, and a mask. */
static const size_t stages[STAGES] = {3, 1, 4, 4, 1};

/* Each stage's image lives until the next has been made from it, on every level of a pyramid. */
static void process_frame(void)
{
    void *previous = NULL;

    for (int level = 0; level < LEVELS; level++) {
        for (size_t stage = 0; stage < STAGES; stage++) {
            void *image;
            size_t pitch;

            CHECK(
                cudaMallocPitch(&image, &pitch, (1920u >> level) * stages[stage], 1080u >> level));
            if (previous)
                CHECK(cudaFree(previous));
            previous = image;
        }
    }
    CHECK(cudaFree(previous));
}

void case_pitched(const char *unused)
{
    const double images = FRAMES * LEVELS * STAGES;
    struct calls before = calls_so_far();
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

    (void)unused;
    for (int frame = 0; frame < FRAMES; frame++)
        process_frame();
    figure("ns", (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / images);
    figure_calls("ns", before, images);
}
