/* Run these with --spill on a device, or under a limit, of 64M. */
#include "tests/programs/accounting/families.h"

#define DEVICE (64 * MIB)
#define PIECE (32 * MIB)

static bool is_managed(const void *pointer)
{
    struct cudaPointerAttributes attributes;

    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type == cudaMemoryTypeManaged;
}

/* Half as much again as the device has, with data that moves through every piece. */
static void overflow(enum family family)
{
    cudaStream_t stream = new_stream(0);
    struct piece pieces[3];

    for (int i = 0; i < 3; i++) {
        pieces[i] = (struct piece){family, PIECE, stream};
        OK(take(&pieces[i]));
        OK(cudaMemsetAsync(pieces[i].pointer, 1 + i, PIECE, stream));
    }
    OK(cudaMemcpyAsync(pieces[0].pointer, pieces[2].pointer, MIB, cudaMemcpyDeviceToDevice,
                       stream));
    OK(cudaMemcpyAsync(pieces[2].pointer, pieces[1].pointer, MIB, cudaMemcpyDeviceToDevice,
                       stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(device_holds(pieces[0].pointer, 3, MIB) && device_holds(pieces[1].pointer, 2, PIECE));
    EXPECT(device_holds(pieces[2].pointer, 2, MIB));
    EXPECT(device_holds((char *)pieces[2].pointer + MIB, 3, PIECE - MIB));
    for (int i = 0; i < 3; i++)
        give(&pieces[i]);
    OK(cudaStreamSynchronize(stream));
}

static void plain(void)
{
    overflow(PLAIN);
}

static void others(void)
{
    overflow(PITCHED);
    overflow(ORDERED);
    overflow(VIRTUAL);
}

static void returns_to_the_device(void)
{
    char *whole = allocate(DEVICE), *spilled = allocate(PIECE);
    int location = 0, device = -1;

    EXPECT(!is_managed(whole) && is_managed(spilled));
    OK(cuMemRangeGetAttribute(&location, sizeof(location),
                              CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, (uintptr_t)spilled,
                              PIECE));
    OK(cuMemRangeGetAttribute(&device, sizeof(device), CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY,
                              (uintptr_t)spilled, PIECE));
    EXPECT(location == CU_DEVICE_CPU && device == 0);
    OK(cudaFree(spilled));
    OK(cudaFree(whole));
    EXPECT(!is_managed(allocate(PIECE)));
}

/* With --spill 32M. */
static void past_the_cap(void)
{
    void *more;

    for (int round = 0; round < 2; round++) {
        allocate(DEVICE);
        OK(cudaFree(allocate(PIECE)));
        allocate(PIECE);
        EXPECT(cudaMalloc(&more, 2 * MIB) == cudaErrorMemoryAllocation);
        OK(cudaDeviceReset());
    }
}

/* With --spill 32M. */
static void each_family_past_the_cap(void)
{
    const enum family families[] = {PLAIN, PITCHED, ORDERED, VIRTUAL};

    allocate(DEVICE);
    for (size_t i = 0; i < sizeof(families) / sizeof(*families); i++)
        EXPECT(take(&(struct piece){families[i], PIECE + 2 * MIB}) == cudaErrorMemoryAllocation);
}

/* With --spill 32M and --fill poison, on a driver that refuses the first managed block. */
static void refused_once(void)
{
    void *more;

    allocate(DEVICE);
    EXPECT(cudaMalloc(&more, PIECE) == cudaErrorMemoryAllocation);
    EXPECT(device_holds(allocate(PIECE), 0xff, PIECE));
}

static void past_the_host(void)
{
    size_t host = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    void *more;

    EXPECT(cudaMalloc(&more, host) == cudaErrorMemoryAllocation);
}

static void shared(void)
{
    cudaIpcMemHandle_t handle;

    OK(cudaIpcGetMemHandle(&handle, allocate(DEVICE)));
    EXPECT(cudaIpcGetMemHandle(&handle, allocate(PIECE)) == cudaErrorNotSupported);
}

MAIN(CASE(plain, ""), CASE(others, ""), CASE(returns_to_the_device, ""), CASE(past_the_cap, ""),
     CASE(each_family_past_the_cap, ""), CASE(refused_once, ""), CASE(past_the_host, ""),
     CASE(shared, ""))
