/* Stands in for a library that allocates for itself, and has a well-known name. */
#include <cuda.h>
#include <stdint.h>

void *ncclCommInitAll(size_t bytes);

void *ncclCommInitAll(size_t bytes)
{
    CUdeviceptr buffer = 0;

    cuMemAlloc(&buffer, bytes);
    return (void *)(uintptr_t)buffer;
}
