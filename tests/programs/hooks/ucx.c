/* Usage: ucx FOLDER
 * Has the UCX in that folder watch CUDA's memory, between two rounds of three allocations and
 * frees. Prints how many of each UCX saw. */
#include <dlfcn.h>

#include "tests/programs/behaviour/cases.h"

/* From ucm/api/ucm.h. */
#define UCM_EVENT_MEM_TYPE_ALLOC (1 << 20)
#define UCM_EVENT_MEM_TYPE_FREE (1 << 21)
typedef void handler(int type, void *event, void *data);

static int allocations, frees;

static void count(int type, void *event, void *data)
{
    (void)event, (void)data;
    *(type == UCM_EVENT_MEM_TYPE_ALLOC ? &allocations : &frees) += 1;
}

static void *load(const char *folder, const char *name)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    expect(library, library ? "" : dlerror(), __LINE__);
    return library;
}

static void three_pairs(size_t bytes)
{
    for (int i = 0; i < 3; i++) {
        CUdeviceptr block;

        OK(cuMemAlloc(&block, bytes));
        OK(cuMemsetD8(block, 1, bytes));
        OK(cuMemFree(block));
    }
}

int main(int argc, char **argv)
{
    CUcontext context;

    EXPECT(argc == 2);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    three_pairs(MIB);

    void *ucm = load(argv[1], "libucm.so.0");
    load(argv[1], "libucs.so.0"); /* it reads the UCX_MEM_ variables */
    load(argv[1], "ucx/libucm_cuda.so.0");
    int (*watch)(int, int, handler *, void *) = dlsym(ucm, "ucm_set_event_handler");
    OK(watch(UCM_EVENT_MEM_TYPE_ALLOC | UCM_EVENT_MEM_TYPE_FREE, 0, count, NULL));
    three_pairs(8 * MIB);
    printf("%d %d\n", allocations, frees);
    return 0;
}
