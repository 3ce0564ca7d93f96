/* Nanoseconds of processor time for a launch with eight pointers, among 10,000 live blocks. */
#include <time.h>

#include "tests/programs/use/kit.h"

#define BLOCKS 10000
#define ROUNDS 15

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Takes the launches of a round, and how many of the blocks they choose among. */
int main(int count, char **words)
{
    static CUdeviceptr blocks[BLOCKS];
    CUdeviceptr pointers[8];
    void *values[8];
    uint64_t random = 1;
    double best = 1e18;

    if (count != 3)
        return 2;
    long launches = strtol(words[1], NULL, 10), among = strtol(words[2], NULL, 10);
    kit_start();
    for (size_t i = 0; i < BLOCKS; i++)
        ALLOC(blocks[i], 4096 << i % 7);
    for (size_t i = 0; i < 8; i++)
        values[i] = &pointers[i];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();

        for (long launch = 0; launch < launches; launch++) {
            for (size_t i = 0; i < 8; i++) {
                random = random * 6364136223846793005 + 1442695040888963407;
                pointers[i] = blocks[((random >> 32) * among >> 32) * (BLOCKS / among)] + 256;
            }
            LAUNCH_ON(kit.stream, kit.many, values);
            if (launch % 256 == 255)
                CHECK(cuStreamSynchronize(kit.stream));
        }
        double each = (now() - start) / (double)launches;
        best = each < best ? each : best;
    }
    printf("%.1f\n", best);
    return 0;
}
