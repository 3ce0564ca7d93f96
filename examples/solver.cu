// Heat spreading through a square plate. Each implicit time step solves (I - RATE * L) u' = u by
// Jacobi iteration. Like much CUDA code, it allocates temporaries where it needs them, and it has
// one leak.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include <cuda_runtime.h>

#define CHECK(call)                                                                              \
    do {                                                                                         \
        cudaError_t status = (call);                                                             \
        if (status != cudaSuccess) {                                                             \
            std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
            std::exit(EXIT_FAILURE);                                                             \
        }                                                                                        \
    } while (0)

constexpr int SIDE = 1024, CELLS = SIDE * SIDE, THREADS = 256, BLOCKS = CELLS / THREADS;
constexpr size_t FIELD_BYTES = CELLS * sizeof(float);
constexpr int STEPS = 400, ITERATIONS = 30, STEPS_PER_CHECK = 10;
constexpr float RATE = 0.5f;

__device__ int cell()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void heat_centre(float *u)
{
    int x = cell() % SIDE - SIDE / 2, y = cell() / SIDE - SIDE / 2;

    u[cell()] = x * x + y * y < SIDE * SIDE / 64 ? 100.0f : 0.0f;
}

__global__ void copy(float *to, const float *from)
{
    to[cell()] = from[cell()];
}

// r = b - (I - RATE * L) u, with the edges held at zero.
__global__ void residual(float *r, const float *u, const float *b)
{
    int i = cell(), x = i % SIDE, y = i / SIDE;
    float neighbours = (x > 0 ? u[i - 1] : 0) + (x < SIDE - 1 ? u[i + 1] : 0) +
                       (y > 0 ? u[i - SIDE] : 0) + (y < SIDE - 1 ? u[i + SIDE] : 0);

    r[i] = b[i] - (1 + 4 * RATE) * u[i] + RATE * neighbours;
}

__global__ void relax(float *u, const float *r)
{
    u[cell()] += r[cell()] / (1 + 4 * RATE);
}

__global__ void add_squares(float *sum, const float *v)
{
    if (v[cell()] != 0)
        atomicAdd(sum, v[cell()] * v[cell()]);
}

float norm(const float *v)
{
    float *sum, result;

    CHECK(cudaMalloc(&sum, sizeof(float)));
    CHECK(cudaMemset(sum, 0, sizeof(float)));
    add_squares<<<BLOCKS, THREADS>>>(sum, v);
    CHECK(cudaMemcpy(&result, sum, sizeof(float), cudaMemcpyDeviceToHost));
    CHECK(cudaFree(sum));
    return std::sqrt(result);
}

void jacobi_iteration(float *u, const float *b)
{
    float *r;

    CHECK(cudaMalloc(&r, FIELD_BYTES));
    residual<<<BLOCKS, THREADS>>>(r, u, b);
    relax<<<BLOCKS, THREADS>>>(u, r);
    CHECK(cudaFree(r));
}

float residual_norm(const float *u, const float *b)
{
    float *r;

    CHECK(cudaMalloc(&r, FIELD_BYTES)); // the leak: nothing frees this
    residual<<<BLOCKS, THREADS>>>(r, u, b);
    return norm(r);
}

// Returns the norm of the residual if asked to check it, else 0.
float time_step(float *u, bool check)
{
    float *before;

    CHECK(cudaMalloc(&before, FIELD_BYTES));
    copy<<<BLOCKS, THREADS>>>(before, u);
    for (int i = 0; i < ITERATIONS; i++)
        jacobi_iteration(u, before);
    CHECK(cudaGetLastError());
    float error = check ? residual_norm(u, before) : 0;
    CHECK(cudaFree(before));
    return error;
}

double total_heat(const float *u)
{
    std::vector<float> cells(CELLS);

    CHECK(cudaMemcpy(cells.data(), u, FIELD_BYTES, cudaMemcpyDeviceToHost));
    return std::accumulate(cells.begin(), cells.end(), 0.0);
}

int main()
{
    float *u, worst = 0;

    CHECK(cudaMalloc(&u, FIELD_BYTES));
    CHECK(cudaMemset(u, 0, FIELD_BYTES));
    heat_centre<<<BLOCKS, THREADS>>>(u);
    float initial = norm(u);

    auto start = std::chrono::steady_clock::now();
    for (int step = 1; step <= STEPS; step++)
        worst = std::fmax(worst, time_step(u, step % STEPS_PER_CHECK == 0));
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

    std::printf("%d steps in %.0f ms; ", STEPS, time.count());
    if (initial > 0)
        std::printf("total heat %.6f, largest relative residual %.1e\n", total_heat(u),
                    worst / initial);
    else
        std::printf("no solution, because this device did not run the kernels\n");
    CHECK(cudaFree(u));
}
