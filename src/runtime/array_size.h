/* The bytes of a CUDA array's elements. The driver's padding is not public, and is left out. */
#ifndef GPUHEAP_RUNTIME_ARRAY_SIZE_H
#define GPUHEAP_RUNTIME_ARRAY_SIZE_H

#include <cuda.h>
#include <stdint.h>

uint64_t array_size(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);
uint64_t array_size_2d(const CUDA_ARRAY_DESCRIPTOR *shape);

#endif
