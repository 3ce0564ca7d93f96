/* The simulated driver's entry points, contexts and memory. */
#include <dlfcn.h>
#include <string.h>

#include "tests/unit/sim.h"

static size_t available(void)
{
    size_t bytes;

    OK(cuMemGetInfo(&bytes, NULL));
    return bytes;
}

static const struct {
    const char *name;
    int version, flags;
    const char *symbol;
} lookups[] = {
    {"cuMemAlloc", 3010, 0, "cuMemAlloc"},
    {"cuMemAlloc", 13000, 2, "cuMemAlloc_v2"},
    {"cuCtxSynchronize", 12090, 0, "cuCtxSynchronize"},
    {"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"},
    {"cuCtxCreate", 12000, 0, "cuCtxCreate_v3"},
    {"cuDevicePrimaryCtxReset", 7000, 0, "cuDevicePrimaryCtxReset"},
    {"cuMemFreeAsync", 11020, 1, "cuMemFreeAsync"},
    {"cuMemFreeAsync", 11020, 2, "cuMemFreeAsync_ptsz"},
    {"cuStreamBeginCapture", 10000, 2, "cuStreamBeginCapture_ptsz"},
    {"cuStreamBeginCapture", 12000, 2, "cuStreamBeginCapture_v2_ptsz"},
    {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
    {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
};

START_TEST(a_lookup_goes_by_version_and_stream_flag)
{
    void *address;

    OK(cuGetProcAddress(lookups[_i].name, &address, lookups[_i].version, lookups[_i].flags, NULL));
    ck_assert_ptr_nonnull(address);
    ck_assert_ptr_eq(address, dlsym(RTLD_DEFAULT, lookups[_i].symbol));
}
END_TEST

START_TEST(a_missing_function_is_a_null_pointer)
{
    CUdriverProcAddressQueryResult status;
    void *address = &address;

    start("driver=12040");
    OK(cuGetProcAddress("cuCtxRecordEvent", &address, 12040, 0, &status));
    ck_assert_ptr_null(address);
    ck_assert_int_eq(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    OK(cuGetProcAddress("cuMemAllocAsync", &address, 11000, 0, &status));
    ck_assert_int_eq(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    FAILS(cuGetProcAddress("cuInit", &address, 12050, 0, &status), INVALID_VALUE);
}
END_TEST

START_TEST(a_function_that_is_not_imitated_is_found_and_fails)
{
    CUresult (*function)(CUgraphNode, void *);

    start("");
    OK(cuGetProcAddress("cuGraphNodeSetParams", (void **)&function, 12000, 0, NULL));
    ck_assert_ptr_null(function);
    OK(cuGetProcAddress("cuDestroyExternalMemory", (void **)&function, 12000, 0, NULL));
    FAILS(function(NULL, NULL), NOT_SUPPORTED);
}
END_TEST

START_TEST(calls_need_a_device_and_a_context)
{
    CUdeviceptr address;

    FAILS(cuMemAlloc(&address, 1), NOT_INITIALIZED);
    setenv("GPUHEAP_SIM", "devices=0", 1);
    FAILS(cuInit(0), NO_DEVICE);
    start("");
    OK(cuCtxSetCurrent(NULL));
    FAILS(cuMemAlloc(&address, 1), INVALID_CONTEXT);
}
END_TEST

START_TEST(the_nth_call_fails_and_all_are_counted)
{
    CUdeviceptr address;

    start("fail=cuMemAlloc:2");
    OK(cuMemFree(allocate(1)));
    FAILS(cuMemAlloc(&address, 1), OUT_OF_MEMORY);
    allocate(1);
    ck_assert_uint_eq(gpuheap_sim_calls("cuMemAlloc"), 3);
    ck_assert_uint_eq(gpuheap_sim_calls("cuMemFree"), 1);
    ck_assert_uint_eq(gpuheap_sim_calls(NULL), 7);
}
END_TEST

START_TEST(capacity_goes_in_the_stated_steps)
{
    static const size_t steps[][2] = {
        {1, 2 * MIB}, {MIB, 2 * MIB}, {MIB + 1, 2 * MIB}, {2 * MIB + 1, 4 * MIB}};
    CUdeviceptr address;

    start("memory=4M");
    for (size_t i = 0; i < SIM_COUNT(steps); i++) {
        address = allocate(steps[i][0]);
        ck_assert_uint_eq(address % (steps[i][0] <= MIB ? 512 : 2 * MIB), 0);
        ck_assert_uint_eq(4 * MIB - available(), steps[i][1]);
        FAILS(cuMemAlloc(&(CUdeviceptr){0}, 4 * MIB), OUT_OF_MEMORY);
        FAILS(cuMemsetD8(address, 0, steps[i][0] + 1), INVALID_VALUE);
        OK(cuMemFree(address));
        FAILS(cuMemFree(address), INVALID_VALUE);
    }
}
END_TEST

START_TEST(a_reset_keeps_the_handle_and_the_pools_but_nothing_else)
{
    CUcontext context = start("memory=64M"), again;
    CUdeviceptr plain = allocate(2 * MIB), pooled;
    CUstream stream = new_stream(0);
    unsigned long long before, after;

    OK(cuMemAllocAsync(&pooled, 32 * MIB, stream));
    OK(cuCtxGetId(context, &before));
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    ck_assert_ptr_eq(again, context);
    OK(cuCtxGetId(context, &after));
    ck_assert_uint_ne(before, after);
    ck_assert_uint_eq(available(), 32 * MIB);
    FAILS(cuMemFree(plain), INVALID_VALUE);
    OK(cuMemFree(pooled));
}
END_TEST

START_TEST(a_pool_keeps_memory_until_a_wait_or_another_allocator_needs_it)
{
    CUdeviceptr address;

    start("pools=yield,memory=64M");
    OK(cuMemAllocAsync(&address, MIB, NULL));
    OK(cuMemFreeAsync(address, NULL));
    ck_assert_uint_eq(available(), 32 * MIB);
    OK(cuCtxSynchronize());
    ck_assert_uint_eq(available(), 64 * MIB);

    OK(cuMemAllocAsync(&address, 60 * MIB, NULL));
    OK(cuMemsetD8Async(address, 1, 1, NULL));
    OK(cuMemFreeAsync(address, NULL));
    allocate(64 * MIB);
}
END_TEST

START_TEST(virtual_memory_needs_access_and_follows_its_handle)
{
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUipcMemHandle exported;
    CUdeviceptr range;

    start("memory=8M");
    OK(cuMemAddressReserve(&range, 8 * MIB, 0, 0, 0));
    OK(cuMemCreate(&handle, 4 * MIB, &properties, 0));
    OK(cuMemMap(range, 4 * MIB, 0, handle, 0));
    FAILS(cuMemsetD8(range, 7, 1), INVALID_VALUE);
    OK(cuMemSetAccess(range, 4 * MIB, &access, 1));
    OK(cuMemsetD8(range, 7, 1));
    OK(cuCtxSynchronize());
    FAILS(cuIpcGetMemHandle(&exported, range), INVALID_VALUE);
    FAILS(cuMemUnmap(range, 2 * MIB), INVALID_VALUE);
    OK(cuMemUnmap(range, 4 * MIB));
    OK(cuMemMap(range + 4 * MIB, 4 * MIB, 0, handle, 0));
    OK(cuMemRelease(handle));
    ck_assert_int_eq(peek(range + 4 * MIB), 7);
    ck_assert_uint_eq(available(), 4 * MIB);

    OK(cuMemSetAccess(range + 4 * MIB, 4 * MIB, &access, 1));
    OK(cuMemsetD8(range + 4 * MIB, 8, 1));
    OK(cuMemUnmap(range + 4 * MIB, 4 * MIB));
    ck_assert_uint_eq(available(), 8 * MIB);
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
}
END_TEST

START_TEST(an_address_comes_back_with_a_new_identity)
{
    CUipcMemHandle handles[2], inner;
    unsigned long long ids[2];
    CUdeviceptr addresses[2];

    start("");
    for (int i = 0; i < 2; i++) {
        addresses[i] = allocate(4096);
        OK(cuPointerGetAttribute(&ids[i], CU_POINTER_ATTRIBUTE_BUFFER_ID, addresses[i]));
        OK(cuIpcGetMemHandle(&handles[i], addresses[i]));
        OK(cuIpcGetMemHandle(&inner, addresses[i] + 512));
        ck_assert_mem_eq(&inner, &handles[i], sizeof(inner));
        OK(cuMemFree(addresses[i]));
    }
    ck_assert_uint_eq(addresses[0], addresses[1]);
    ck_assert_uint_ne(ids[0], ids[1]);
    ck_assert_mem_ne(&handles[0], &handles[1], sizeof(inner));
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_lookup_goes_by_version_and_stream_flag, 0, SIM_COUNT(lookups));
    tcase_add_test(tests, a_missing_function_is_a_null_pointer);
    tcase_add_test(tests, a_function_that_is_not_imitated_is_found_and_fails);
    tcase_add_test(tests, calls_need_a_device_and_a_context);
    tcase_add_test(tests, the_nth_call_fails_and_all_are_counted);
    tcase_add_test(tests, capacity_goes_in_the_stated_steps);
    tcase_add_test(tests, a_reset_keeps_the_handle_and_the_pools_but_nothing_else);
    tcase_add_test(tests, a_pool_keeps_memory_until_a_wait_or_another_allocator_needs_it);
    tcase_add_test(tests, virtual_memory_needs_access_and_follows_its_handle);
    tcase_add_test(tests, an_address_comes_back_with_a_new_identity);
}
