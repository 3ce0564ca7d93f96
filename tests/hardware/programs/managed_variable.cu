// The host reads a __managed__ variable, and only a free lies between that and the kernel.
#include "tests/programs/behaviour/cases.h"

__managed__ int answer;

__global__ void answer_slowly()
{
    for (long long start = clock64(); clock64() - start < 100000000;)
        ;
    answer = 42;
}

int main()
{
    char *block = allocate(BLOCK);

    answer_slowly<<<1, 1>>>();
    OK(cudaFree(block));
    printf("%d\n", answer);
}
