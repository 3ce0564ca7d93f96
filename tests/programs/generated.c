/* Usage: generated FIRST-SEED COUNT
 * Runs one random CUDA program for each seed, each in a process of its own, and prints all that its
 * host can see. A program is free of races only because cudaFree waits for the device: it hardly
 * waits in any other way. So its output must be the same under any allocator that keeps that wait.
 */
#include <nvrtc.h>
#include <stdint.h>
#include <sys/wait.h>

#include "tests/programs/behaviour/cases.h"

#define STEPS 250
#define BYTES 256
#define STREAMS 5
#define BUFFERS 10
#define EVENTS 3
#define IDLE (-1)

/* Each program has some of these. */
enum feature {
    STREAMS_TOO = 1,
    PINNED = 2,
    MANAGED = 4,
    REGISTERED = 8,
    KERNELS = 16,
    HOST_FUNCTIONS = 32,
    QUERIES = 64,
    OTHER_FAMILIES = 128,
    CAPTURES = 256,
    SECOND_DEVICE = 512,
};

/* `busy` is the one stream whose queued work may still touch it, or IDLE. */
struct buffer {
    unsigned char *at;
    enum feature kind; /* 0 for cudaMalloc's */
    int busy;
};

static const char kernel_source[] =
    "extern \"C\" __global__ void mix(unsigned char *to, unsigned char *from) {\n"
    "    to[threadIdx.x] = to[threadIdx.x] * 3 + from[threadIdx.x] + 1;\n"
    "}\n";

static char *kernel_image;
static CUfunction kernel;
static uint64_t random_state;
static unsigned features;
static int step;
static cudaStream_t streams[STREAMS];
static bool stream_busy[STREAMS];
static struct buffer buffers[BUFFERS], counter = {.busy = IDLE};
static unsigned calls;
static struct {
    cudaEvent_t handle;
    int busy;
} events[EVENTS];

static unsigned below(unsigned bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random_state >> 33) % bound;
}

static bool has(enum feature feature)
{
    return features & feature;
}

/* The other streams come into use only after a while. */
static int any_stream(void)
{
    return has(STREAMS_TOO) && step > STEPS / 5 ? (int)below(STREAMS) : 0;
}

/* Moves all that is busy on stream `from`, or with IDLE on any, to `to`. */
static void hand_over(int from, int to)
{
    for (int i = 0; i <= BUFFERS + EVENTS; i++) {
        int *busy = i < BUFFERS            ? &buffers[i].busy
                    : i < BUFFERS + EVENTS ? &events[i - BUFFERS].busy
                                           : &counter.busy;
        if (*busy != IDLE && (from == IDLE || *busy == from))
            *busy = to;
    }
    for (int i = 0; to == IDLE && i < STREAMS; i++)
        stream_busy[i] &= from != IDLE && from != i;
}

/* A buffer that the stream, or with IDLE the host, may use now; or NULL. */
static struct buffer *take(int stream)
{
    struct buffer *buffer = &buffers[below(BUFFERS)];

    if (!buffer->at || (buffer->busy != IDLE && buffer->busy != stream))
        return NULL;
    buffer->busy = stream;
    if (stream != IDLE)
        stream_busy[stream] = true;
    return buffer;
}

static void show(const char *what, const unsigned char *bytes)
{
    printf("%d %s %d %d\n", step, what, bytes[0], bytes[BYTES - 1]);
}

static void show_device(const char *what, const void *block)
{
    unsigned char bytes[BYTES];

    OK(cudaMemcpy(bytes, block, BYTES, cudaMemcpyDeviceToHost));
    show(what, bytes);
}

static void free_as_a_wait(void)
{
    OK(cudaFree(allocate(BYTES)));
    hand_over(IDLE, IDLE);
}

static void allocate_or_free(void)
{
    struct buffer *buffer = &buffers[below(BUFFERS)];
    int stream = any_stream();

    if (buffer->at && !buffer->kind) {
        OK(cudaFree(buffer->at));
        buffer->at = NULL;
        hand_over(IDLE, IDLE);
    } else if (!buffer->at) {
        *buffer = (struct buffer){(unsigned char *)allocate(BYTES), 0, stream};
        stream_busy[stream] = true;
        OK(cudaMemsetAsync(buffer->at, (int)below(256), BYTES, streams[stream]));
    }
}

static void fill(void)
{
    int stream = any_stream();
    struct buffer *to = take(stream);

    if (to)
        OK(cudaMemsetAsync(to->at, (int)below(256), BYTES, streams[stream]));
}

static void copy(void)
{
    int stream = any_stream();
    struct buffer *to = take(stream), *from = take(stream);

    if (to && from && to != from)
        OK(cudaMemcpyAsync(to->at, from->at, BYTES, cudaMemcpyDefault, streams[stream]));
}

static void launch(void)
{
    int stream = any_stream();
    struct buffer *to = take(stream), *from = take(stream);

    if (to && from && has(KERNELS))
        OK(cuLaunchKernel(kernel, 1, 1, 1, BYTES, 1, 1, 0, streams[stream],
                          (void *[]){&to->at, &from->at}, NULL));
}

static void look(void)
{
    struct buffer *buffer = take(IDLE);

    if (buffer && buffer->kind) {
        show("host", buffer->at);
        memset(buffer->at, (int)below(256), BYTES);
    } else if (buffer && !below(3)) {
        show_device("device", buffer->at);
    }
}

static void count_call(void *unused)
{
    (void)unused;
    calls++;
}

static void host_function(void)
{
    if (!has(HOST_FUNCTIONS) || counter.busy != IDLE)
        return;
    printf("%d calls %u\n", step, calls);
    counter.busy = any_stream();
    stream_busy[counter.busy] = true;
    OK(cudaLaunchHostFunc(streams[counter.busy], count_call, NULL));
}

static void record_and_follow(void)
{
    int from = any_stream(), to = any_stream();
    unsigned event = below(EVENTS);

    OK(cudaEventRecord(events[event].handle, streams[from]));
    events[event].busy = from;
    stream_busy[from] = true;
    if (below(2)) {
        OK(cudaStreamWaitEvent(streams[to], events[event].handle, 0));
        stream_busy[to] = true;
        hand_over(from, to);
    }
}

/* The legacy stream and the two blocking ones wait for each other. */
static bool must_be_idle(int stream)
{
    return !stream_busy[stream] &&
           (stream > 2 || !(stream_busy[0] || stream_busy[1] || stream_busy[2]));
}

static void query(void)
{
    int stream = any_stream();
    unsigned first = below(EVENTS), second = below(EVENTS), which = below(3);
    float ms;

    if (!has(QUERIES))
        return;
    if (which == 0 && must_be_idle(stream))
        printf("%d stream %d\n", step, cudaStreamQuery(streams[stream]));
    if (which == 1 && events[first].busy == IDLE)
        printf("%d event %d\n", step, cudaEventQuery(events[first].handle));
    if (which == 2 && events[first].busy == IDLE && events[second].busy == IDLE)
        printf("%d elapsed %d\n", step,
               cudaEventElapsedTime(&ms, events[first].handle, events[second].handle));
}

static void wait_for_a_stream(void)
{
    int stream = any_stream();

    if (below(4))
        return;
    OK(cudaStreamSynchronize(streams[stream]));
    hand_over(stream, IDLE);
}

/* Queues work that uses `scratch`, which may go once this returns. */
static void use_scratch(void *scratch)
{
    int stream = any_stream();
    struct buffer *to = take(stream);

    OK(cudaMemsetAsync(scratch, (int)below(256), BYTES, streams[stream]));
    if (to)
        OK(cudaMemcpyAsync(to->at, scratch, BYTES, cudaMemcpyDefault, streams[stream]));
    free_as_a_wait();
}

/* Neither of these two ways to release memory waits for anything. */
static void use_ordered_memory(void)
{
    void *block;

    OK(cudaMallocAsync(&block, BYTES, 0));
    free_as_a_wait();
    use_scratch(block);
    OK(cudaFree(block));
}

static void use_virtual_memory(void)
{
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr at;
    size_t bytes;

    OK(cuMemGetAllocationGranularity(&bytes, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemCreate(&handle, bytes, &kind, 0));
    OK(cuMemAddressReserve(&at, bytes, 0, 0, 0));
    OK(cuMemMap(at, bytes, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(cuMemSetAccess(at, bytes, &access, 1));
    use_scratch((void *)at);
    OK(cuMemUnmap(at, bytes));
    OK(cuMemAddressFree(at, bytes));
}

static void use_another_family(void)
{
    if (has(OTHER_FAMILIES) && !below(3))
        (below(2) ? use_ordered_memory : use_virtual_memory)();
}

static void capture_and_launch(void)
{
    int stream = STREAMS - 1;
    struct buffer *to = has(CAPTURES) && has(STREAMS_TOO) && !below(3) ? take(stream) : NULL;
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    if (!to)
        return;
    OK(cudaStreamBeginCapture(streams[stream], cudaStreamCaptureModeGlobal));
    OK(cudaMemsetAsync(to->at, (int)below(256), BYTES, streams[stream]));
    OK(cudaStreamEndCapture(streams[stream], &graph));
    OK(cudaGraphInstantiate(&ready, graph, 0));
    OK(cudaGraphLaunch(ready, streams[stream]));
}

static void read_from_another_device(void)
{
    struct buffer *from = has(SECOND_DEVICE) && step > STEPS / 2 ? take(IDLE) : NULL;

    if (!from)
        return;
    OK(cudaSetDevice(1));
    char *there = allocate(BYTES);
    OK(cudaMemcpyAsync(there, from->at, BYTES, cudaMemcpyDefault, 0));
    show_device("peer", there);
    OK(cudaSetDevice(0));
}

static void add_host_buffer(struct buffer *buffer, enum feature kind)
{
    void *at = NULL;

    if (!has(kind))
        return;
    if (kind == PINNED) {
        OK(cudaHostAlloc(&at, BYTES, cudaHostAllocPortable));
    } else if (kind == MANAGED) {
        OK(cudaMallocManaged(&at, BYTES, cudaMemAttachGlobal));
    } else {
        EXPECT((at = aligned_alloc(4096, 4096)));
        OK(cudaHostRegister(at, 4096, cudaHostRegisterPortable));
    }
    *buffer = (struct buffer){memset(at, 0, BYTES), kind, IDLE};
}

static void prepare(unsigned seed)
{
    int devices;
    CUmodule module;

    random_state = seed;
    below(1);
    features = below(1024) & (below(1024) | STREAMS_TOO | KERNELS | QUERIES);
    OK(cudaGetDeviceCount(&devices));
    features &= devices > 1 ? ~0U : ~(unsigned)SECOND_DEVICE;
    printf("seed %u, features %u\n", seed, features);

    OK(cudaFree(NULL));
    OK(cuModuleLoadData(&module, kernel_image));
    OK(cuModuleGetFunction(&kernel, module, "mix"));
    streams[1] = cudaStreamPerThread;
    streams[2] = new_stream(cudaStreamDefault);
    for (int i = 3; i < STREAMS; i++)
        streams[i] = new_stream(cudaStreamNonBlocking);
    for (int i = 0; i < EVENTS; i++) {
        OK(cudaEventCreate(&events[i].handle));
        OK(cudaEventRecord(events[i].handle, 0));
    }
    for (int i = 0; i < BUFFERS; i++)
        buffers[i].busy = IDLE;
    add_host_buffer(&buffers[0], PINNED);
    add_host_buffer(&buffers[1], MANAGED);
    add_host_buffer(&buffers[2], REGISTERED);
    stream_busy[0] = true;
}

static void run_program(unsigned seed)
{
    static void (*const steps[])(void) = {
        allocate_or_free,
        allocate_or_free,
        allocate_or_free,
        free_as_a_wait,
        fill,
        copy,
        copy,
        launch,
        look,
        look,
        look,
        host_function,
        record_and_follow,
        query,
        wait_for_a_stream,
        use_another_family,
        capture_and_launch,
        read_from_another_device,
    };

    prepare(seed);
    for (step = 0; step < STEPS; step++)
        steps[below(sizeof(steps) / sizeof(*steps))]();
    free_as_a_wait();
    for (int i = 0; i < BUFFERS; i++)
        if (buffers[i].at)
            show_device("end", buffers[i].at);
    OK(cudaDeviceSynchronize());
}

static void compile_kernel(void)
{
    nvrtcProgram program;
    size_t bytes;

    OK(nvrtcCreateProgram(&program, kernel_source, "mix.cu", 0, NULL, NULL));
    OK(nvrtcCompileProgram(program, 0, NULL));
    OK(nvrtcGetPTXSize(program, &bytes));
    EXPECT((kernel_image = malloc(bytes)));
    OK(nvrtcGetPTX(program, kernel_image));
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);
    unsigned first = (unsigned)strtoul(argv[1], NULL, 10);
    unsigned end = first + (unsigned)strtoul(argv[2], NULL, 10);

    compile_kernel();
    for (unsigned seed = first; seed < end; seed++) {
        int status;

        if (!fork()) {
            run_program(seed);
            return 0;
        }
        if (wait(&status) < 0 || status)
            return 1;
    }
    return 0;
}
