// Nothing leaks, and yet it peaks at 9 GiB where 3 would do. `gpuheap run --track-use` says how.
#include "common.h"

constexpr size_t GiB = 1024 * MiB;

__global__ void reduce(float *mean, const float *samples, size_t count)
{
    float sum = 0;

    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        sum += samples[i];
    atomicAdd(mean, sum / count);
}

int main()
{
    float *spare, *samples, *field, *total, mean = 0;

    CHECK(cudaMalloc(&spare, 4 * GiB)); // fault: left over from an older algorithm
    CHECK(cudaMalloc(&samples, 2 * GiB));
    CHECK(cudaMalloc(&total, sizeof(float)));
    CHECK(cudaMemset(samples, 0, MiB));
    CHECK(cudaMemset(total, 0, sizeof(float)));
    reduce<<<1, 256>>>(total, samples, MiB / sizeof(float));
    CHECK(cudaMemcpy(&mean, total, sizeof(float), cudaMemcpyDeviceToHost));
    CHECK(cudaFree(total));

    CHECK(cudaMalloc(&field, 3 * GiB));
    for (int step = 0; step < 100; step++)
        blend(field, field + GiB / sizeof(float), GiB);
    std::printf("mean %g\n", mean);

    CHECK(cudaFree(field));
    CHECK(cudaFree(samples));
    CHECK(cudaFree(spare));
}
