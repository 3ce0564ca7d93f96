/* The device, and what its new blocks are like. */
#include "tests/hardware/driver/probe.h"

static void machine(void)
{
    struct cudaDeviceProp properties;
    int count, version;

    OK(cudaGetDeviceCount(&count));
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaDriverGetVersion(&version));
    printf("device 0 of %d\t%s, %s, CUDA %d.%d\n", count, properties.name,
           size_name(properties.totalGlobalMem), version / 1000, version % 1000 / 10);
}

static void memory_by_size(void)
{
    static const size_t asked[] = {MIB - 512, MIB, MIB + 512, 3 * MIB};

    for (size_t i = 0; i < sizeof(asked) / sizeof(*asked); i++) {
        size_t before = available();

        for (int block = 0; block < 32; block++)
            allocate(asked[i]);
        printf("memory that a block of %zu B takes\t%s\n", asked[i],
               size_name((before - available()) / 32));
    }
}

/* Counts the pages of 2 MiB that a run of small blocks starts in. */
static void packing(void)
{
    static const size_t asked[] = {512, 100000, 690000, 720896};

    for (size_t i = 0; i < sizeof(asked) / sizeof(*asked); i++) {
        uintptr_t last = 0, closest = UINTPTR_MAX;
        int pages = 0;

        for (int block = 0; block < 60; block++) {
            uintptr_t address = (uintptr_t)allocate(asked[i]);
            uintptr_t distance = address > last ? address - last : last - address;

            pages += address / (2 * MIB) != last / (2 * MIB);
            closest = distance < closest ? distance : closest;
            last = address;
        }
        printf("60 blocks of %zu B\t%zu B apart, in %d pages of 2 MiB\n", asked[i], closest, pages);
    }
}

static void fresh_blocks(void)
{
    for (const size_t *size = sizes; *size; size++) {
        size_t bytes = *size;
        size_t looked_at = bytes < BLOCK ? bytes : BLOCK;
        uintptr_t bits = 2 * MIB;
        char *blocks[8];
        int zeroed = 0;
        if (!fits(8 * bytes))
            continue;
        for (int pass = 0; pass < 2; pass++) {
            zeroed = 0;
            for (int i = 0; i < 8; i++) {
                blocks[i] = allocate(bytes);
                bits |= (uintptr_t)blocks[i];
                zeroed += device_holds(blocks[i], 0, looked_at);
                check_usable(blocks[i], looked_at);
            }
            for (int i = 0; i < 8; i++)
                OK(cudaFree(blocks[i]));
        }
        printf("new blocks of %s, after dirty ones\t%d of 8 zeroed; ", size_name(bytes), zeroed);
        printf("aligned to %s\n", size_name(bits & -bits));
    }
}

static void context_across_a_reset(void)
{
    unsigned long long before, after;
    CUcontext context = start();

    OK(cuCtxGetId(context, &before));
    OK(cudaDeviceReset());
    printf("primary context after a reset\thandle %s; ", start() == context ? "same" : "new");
    OK(cuCtxGetId(NULL, &after));
    printf("id %s\n", before == after ? "SAME" : "new");
}

MAIN(CASE(machine, ""), CASE(memory_by_size, ""), CASE(packing, ""), CASE(fresh_blocks, ""),
     CASE(context_across_a_reset, ""))
