/* Reaches the driver in each way that a program can. Built with -DLINKED it also links to it. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <errno.h>

#include "tests/programs/behaviour/cases.h"

static void *driver;

static void open_driver(int flags)
{
    EXPECT((driver = dlopen("libcuda.so.1", RTLD_NOW | flags)));
}

static bool is_hook(const void *address)
{
    Dl_info info;

    return dladdr(address, &info) && strstr(info.dli_fname, "libgpuheap");
}

typedef void *finder(const char *symbol, const char *name, int version);

static void *by_handle(const char *symbol, const char *name, int version)
{
    (void)name, (void)version;
    return dlsym(driver, symbol);
}

static void *by_default(const char *symbol, const char *name, int version)
{
    (void)name, (void)version;
    return dlsym(RTLD_DEFAULT, symbol);
}

static void *ask(const char *name, int version, cuuint64_t flags)
{
    PFN_cuGetProcAddress_v12000 get = dlsym(driver, "cuGetProcAddress_v2");
    void *address;

    OK(get(name, &address, version, flags, NULL));
    return address;
}

static void *by_new_lookup(const char *symbol, const char *name, int version)
{
    PFN_cuGetProcAddress_v12000 get = ask("cuGetProcAddress", 12000, 0);
    void *address;

    (void)symbol;
    OK(get(name, &address, version, 0, NULL));
    return address;
}

static void *by_old_lookup(const char *symbol, const char *name, int version)
{
    PFN_cuGetProcAddress_v11030 get = ask("cuGetProcAddress", 11030, 0);
    void *address;

    (void)symbol;
    OK(get(name, &address, version, 0));
    return address;
}

#define FIND(name, suffix, version) ((PFN_##name##_v##version)find(#name #suffix, #name, version))

static void start(finder *find)
{
    CUcontext context;

    OK(FIND(cuInit, , 2000)(0));
    OK(FIND(cuDevicePrimaryCtxRetain, , 7000)(&context, 0));
    OK(FIND(cuCtxSetCurrent, , 4000)(context));
}

static void three_pairs(PFN_cuMemAlloc_v3020 take, PFN_cuMemFree_v3020 give)
{
    CUdeviceptr block;

    for (int round = 0; round < ROUNDS; round++) {
        OK(take(&block, BLOCK));
        OK(give(block));
    }
}

static void work(finder *find)
{
    start(find);
    three_pairs(FIND(cuMemAlloc, _v2, 3020), FIND(cuMemFree, _v2, 3020));
}

static void symbols(void)
{
    open_driver(RTLD_LOCAL);
    start(by_handle);
#ifdef LINKED
    three_pairs(cuMemAlloc, cuMemFree);
#endif
}

static void local_handle(void)
{
    open_driver(RTLD_LOCAL);
    work(by_handle);
}

static void global_scope(void)
{
    open_driver(RTLD_GLOBAL);
    work(by_default);
}

static void old_lookup(void)
{
    open_driver(RTLD_LOCAL);
    work(by_old_lookup);
}

static void new_lookup(void)
{
    open_driver(RTLD_LOCAL);
    work(by_new_lookup);
}

/* dlvsym() passes the hooks by, as a library loaded with RTLD_DEEPBIND does. */
static void allocated_unseen(void)
{
    void *(*plain_dlsym)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.34");
    finder *find = by_handle;

    skip_unless(plain_dlsym, "glibc 2.34");
    open_driver(RTLD_LOCAL);
    start(find);
    three_pairs(plain_dlsym(driver, "cuMemAlloc_v2"), FIND(cuMemFree, _v2, 3020));
}

static void odd_questions(void)
{
    open_driver(RTLD_LOCAL);
    PFN_cuGetProcAddress_v12000 get = dlsym(driver, "cuGetProcAddress_v2");
    const struct {
        const char *name;
        int version;
    } questions[] = {{"", 0},
                     {"cuNoSuchThing", 12000},
                     {"cuMemAlloc", 99000},
                     {"cuMemAllocAsync", 11000},
                     {"cuMemAlloc_v2", 12000},
                     {"cuDeviceGet", 2000}};

    for (size_t i = 0; i < sizeof(questions) / sizeof(*questions); i++) {
        CUdriverProcAddressQueryResult status = 77;
        void *address = NULL;

        SHOW(get(questions[i].name, &address, questions[i].version, 0, &status));
        printf("status %d, found %d\n", status, address != NULL);
        EXPECT(!is_hook(address));
    }
    SHOW(get(NULL, &driver, 12000, 0, NULL));
    SHOW(get("cuMemAlloc", NULL, 12000, 0, NULL));
}

static void errors_of_dlsym(void)
{
    open_driver(RTLD_LOCAL);
    void *other = dlopen("libm.so.6", RTLD_NOW);

    errno = EDOM;
    EXPECT(dlsym(driver, "cuMemAlloc_v2") && !dlerror() && errno == EDOM);
    EXPECT(dlsym(driver, "cuDeviceGet") && !dlerror());
    EXPECT(!dlsym(driver, "cudnnCreate") && strstr(dlerror(), "cudnnCreate"));
    EXPECT(!dlsym(other, "cuMemAlloc_v2") && strstr(dlerror(), "cuMemAlloc_v2"));
}

static void no_driver_yet(void)
{
    EXPECT(!dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") && strstr(dlerror(), "cuMemAlloc_v2"));
    EXPECT(!dlsym(dlopen(NULL, RTLD_NOW), "cuGetProcAddress_v2") && dlerror());
    EXPECT(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
}

static void show_hook(const char *name, int version, cuuint64_t flags)
{
    Dl_info info = {.dli_sname = "driver"};
    void *address = ask(name, version, flags);

    if (is_hook(address))
        dladdr(address, &info);
    printf("%s %d %d %s\n", name, version, (int)flags, info.dli_sname);
}

static void versions(void)
{
    open_driver(RTLD_LOCAL);
    show_hook("cuDevicePrimaryCtxReset", 7000, 0);
    show_hook("cuDevicePrimaryCtxReset", 13000, 0);
    show_hook("cuCtxSynchronize", 12090, 0);
    show_hook("cuCtxSynchronize", 13000, 0);
    show_hook("cuMemFreeAsync", 11020, 0);
    show_hook("cuMemFreeAsync", 11020, 1);
    show_hook("cuMemFreeAsync", 11020, 2);
    show_hook("cuMemFree", 12000, 2);
}

/* For a driver newer than the hooks' table. */
static void newer_version(void)
{
    open_driver(RTLD_LOCAL);
    start(by_handle);
    show_hook("cuMemFree", 14000, 0);
    three_pairs(ask("cuMemAlloc", 14000, 0), ask("cuMemFree", 14000, 0));
}

static void after_an_error(void)
{
    finder *find = by_handle;

    open_driver(RTLD_LOCAL);
    start(find);
    EXPECT(FIND(cuStreamQuery, , 2000)(NULL));
    three_pairs(FIND(cuMemAlloc, _v2, 3020), FIND(cuMemFree, _v2, 3020));
}

static void only_count_devices(void)
{
    finder *find = by_handle;
    int count;

    open_driver(RTLD_LOCAL);
    OK(FIND(cuInit, , 2000)(0));
    OK(FIND(cuDeviceGetCount, , 2000)(&count));
}

MAIN(CASE(symbols, ""), CASE(local_handle, ""), CASE(global_scope, ""), CASE(old_lookup, ""),
     CASE(new_lookup, ""), CASE(allocated_unseen, ""), CASE(odd_questions, ""),
     CASE(errors_of_dlsym, ""), CASE(no_driver_yet, ""), CASE(versions, ""),
     CASE(newer_version, ""), CASE(only_count_devices, ""), CASE(after_an_error, ""))
