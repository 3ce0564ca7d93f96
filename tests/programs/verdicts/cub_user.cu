// Gives every block back to CUB's cache, which a global does not empty, and leaks one of its own.
#include <cub/util_allocator.cuh>

static cub::CachingDeviceAllocator cache(/* skip_cleanup */ true);

int main()
{
    void *scratch, *lost;

    for (int i = 0; i < 10; i++)
        if (cache.DeviceAllocate(&scratch, 1 << 18) || cache.DeviceFree(scratch))
            return 1;
    return cudaMalloc(&lost, 100); // its own
}
