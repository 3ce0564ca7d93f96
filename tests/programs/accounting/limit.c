/* Run these under --memory-limit 256M, on a larger device. */
#include <dlfcn.h>

#include "tests/programs/accounting/families.h"

#define LIMIT (256 * MIB)
#define PIECE (32 * MIB)
#define THREADS 6

/* What the process really holds, by NVML, which the limit does not deceive. */
static size_t really_held(void)
{
    static int (*list)(void *, unsigned *, void *);
    static void *device;
    struct {
        unsigned pid;
        unsigned long long bytes;
        unsigned instances[2];
    } processes[16];
    unsigned count = 16;

    if (!list) {
        void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
        EXPECT(nvml);
        OK(((int (*)(void))dlsym(nvml, "nvmlInit_v2"))());
        OK(((int (*)(unsigned, void **))dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2"))(0, &device));
        list = dlsym(nvml, "nvmlDeviceGetComputeRunningProcesses_v3");
    }
    OK(list(device, &count, processes));
    while (count && processes[count - 1].pid != (unsigned)getpid())
        count--;
    EXPECT(count);
    return processes[count - 1].bytes;
}

static void shown(void)
{
    struct cudaDeviceProp properties;
    size_t bytes, total;

    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cuDeviceTotalMem(&total, 0));
    EXPECT(properties.totalGlobalMem == LIMIT && total == LIMIT);
    char *block = allocate(100 * MIB);
    OK(cudaMemGetInfo(&bytes, &total));
    EXPECT(bytes == LIMIT - 100 * MIB && total == LIMIT);
    OK(cudaFree(block));
    OK(cudaFree(allocate(available())));
    EXPECT(available() == LIMIT);
}

/* Each family fills the limit exactly, and must first get back what the one before left behind: in
 * the cache, in a pool's reserve, or waiting on a stream. */
static void each_family(void)
{
    cudaStream_t stream = new_stream(0);
    cudaMemPool_t pool = pool_that_keeps();

    for (int turn = 0; turn <= FAMILIES; turn++) {
        struct piece pieces[LIMIT / PIECE + 1];
        size_t count = 0;
        int result;

        do {
            pieces[count] = (struct piece){turn % FAMILIES, PIECE, stream, .pool = pool};
            result = take(&pieces[count]);
            EXPECT(really_held() <= LIMIT);
        } while (!result && ++count <= LIMIT / PIECE);
        printf("family %d: %zu pieces\n", turn, count);
        EXPECT(result == cudaErrorMemoryAllocation && count == LIMIT / PIECE && !available());
        stall(stream);
        while (count--)
            give(&pieces[count]);
    }
}

/* The growth of a driver's pool shows only after the call, which is then undone. So with those
 * families, the limit is checked while no thread is allocating. */
static bool with_pools;
static pthread_rwlock_t allocating = PTHREAD_RWLOCK_INITIALIZER;

static enum family any_family(unsigned *state)
{
    static const enum family without_pools[] = {PLAIN, PITCHED, VIRTUAL, ARRAY, MANAGED};

    return with_pools ? (enum family)(rand_r(state) % FAMILIES) : without_pools[rand_r(state) % 5];
}

static int take_and_check(struct piece *piece)
{
    pthread_rwlock_rdlock(&allocating);
    int result = take(piece);
    pthread_rwlock_unlock(&allocating);

    (with_pools ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&allocating);
    EXPECT(really_held() <= LIMIT);
    pthread_rwlock_unlock(&allocating);
    return result;
}

static void *race(void *seed)
{
    unsigned state = (unsigned)(uintptr_t)seed, failures = 0;
    struct piece pieces[4] = {0};

    OK(cudaFree(NULL));
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    cudaMemPool_t pool = pool_that_keeps();
    for (int i = 0; i < 204; i++) {
        struct piece *piece = &pieces[i % 4];

        if (piece->bytes)
            give(piece);
        *piece = (struct piece){any_family(&state), (1 + rand_r(&state) % 50) * 2 * MIB, stream,
                                .pool = pool};
        int result = i < 200 ? take_and_check(piece) : cudaErrorMemoryAllocation;
        EXPECT(!result || result == cudaErrorMemoryAllocation);
        piece->bytes = result ? 0 : piece->bytes;
        failures += i < 200 && result;
    }
    EXPECT(failures);
    return NULL;
}

static void racing(void)
{
    pthread_t threads[THREADS];

    OK(cudaFree(NULL));
    really_held();
    for (uintptr_t i = 0; i < THREADS; i++)
        OK(pthread_create(&threads[i], NULL, race, (void *)i));
    for (int i = 0; i < THREADS; i++)
        OK(pthread_join(threads[i], NULL));
    /* Nothing is counted that has been freed. */
    allocate(LIMIT);
}

static void racing_with_pools(void)
{
    with_pools = true;
    racing();
}

static void destroyed(void)
{
    cudaStream_t stream = new_stream(0);
    struct piece piece = {OWN_POOL, 4 * PIECE, stream, .pool = pool_that_keeps()};

    OK(take(&piece));
    OK(cudaMemPoolDestroy(piece.pool));
    EXPECT(available() == LIMIT - 4 * PIECE);
    give(&piece);
    allocate(LIMIT);
    OK(cudaDeviceReset());
    allocate(LIMIT);
}

/* With the cache off, and on more streams than the limit has room to follow. */
static void plain_blocks_freed_on_streams(void)
{
    cudaStream_t stream = NULL;

    for (int i = 0; i < 100; i++) {
        char *block = allocate(2 * MIB);

        stream = new_stream(0);
        OK(cudaFreeAsync(block, stream));
    }
    OK(cudaDeviceSynchronize());
    EXPECT(available() == LIMIT);

    char *whole = allocate(LIMIT);
    stall(stream);
    OK(cudaFreeAsync(whole, stream));
    whole = allocate(LIMIT);
    EXPECT(really_held() == LIMIT && !available());

    OK(cudaFreeAsync(whole, stream));
    OK(cudaDeviceReset());
    allocate(LIMIT);
    EXPECT(!available());
}

static void second_handle(void)
{
    struct piece piece = {VIRTUAL, PIECE};
    CUmemGenericAllocationHandle handle;

    OK(cudaFree(NULL));
    OK(take(&piece));
    OK(cuMemRetainAllocationHandle(&handle, piece.pointer));
    EXPECT(cuMemMap((uintptr_t)piece.pointer, PIECE, 0, handle, 0));
    EXPECT(cuMemUnmap((uintptr_t)piece.pointer, PIECE / 2));
    give(&piece);
    EXPECT(available() == LIMIT - PIECE);
    OK(cuMemRelease(handle));
    EXPECT(available() == LIMIT);
}

/* On a device of 300M, of which each context takes 100M. */
static void refused_by_the_device(void)
{
    for (enum family family = 0; family < MANAGED; family++) {
        struct piece piece = {family, 7 * PIECE, .pool = pool_that_keeps()};

        EXPECT(take(&piece) == cudaErrorMemoryAllocation);
    }
    allocate(6 * PIECE);
}

static void per_device(void)
{
    void *more;

    need_two_devices();
    allocate(LIMIT);
    OK(cudaSetDevice(1));
    allocate(LIMIT);
    EXPECT(cudaMalloc(&more, 1) == cudaErrorMemoryAllocation);
}

static void too_much(void)
{
    void *more;

    allocate(200 * MIB);
    EXPECT(cudaMalloc(&more, 100 * MIB) == cudaErrorMemoryAllocation); /* over the limit */
    exit(1);
}

MAIN(CASE(shown, ""), CASE(each_family, ""), CASE(racing, ""), CASE(racing_with_pools, ""),
     CASE(destroyed, ""), CASE(plain_blocks_freed_on_streams, ""), CASE(second_handle, ""),
     CASE(refused_by_the_device, ""), CASE(per_device, ""), CASE(too_much, ""))
