/* What takes the simulated device's memory, and the copies between its shapes. */
#include "tests/unit/sim.h"

START_TEST(small_blocks_share_slabs)
{
    CUdeviceptr blocks[4];

    start("");
    for (int i = 0; i < 4; i++) {
        blocks[i] = allocate(690000);
        ck_assert_uint_eq(taken(), i < 3 ? 2 * MIB : 4 * MIB);
    }
    ck_assert_uint_eq(blocks[0] / (2 * MIB), blocks[2] / (2 * MIB));
    OK(cuMemFree(blocks[0]) || cuMemFree(blocks[1]));
    ck_assert_uint_eq(allocate(MIB), blocks[0]);
    OK(cuMemFree(blocks[3]));
    ck_assert_uint_eq(taken(), 2 * MIB);
}
END_TEST

START_TEST(contexts_and_modules_take_what_they_are_told_to)
{
    CUlibrary library;
    CUkernel kernel;
    CUcontext second;

    start("memory=500M,context=300M,module=10M");
    FAILS(cuCtxCreate_v4(&second, NULL, 0, 0), OUT_OF_MEMORY);
    OK(cuLibraryLoadData(&library, ".version 7.0\n.entry k()", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "k"));
    ck_assert_uint_eq(taken(), 300 * MIB);
    OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    ck_assert_uint_eq(taken(), 310 * MIB);
    OK(cuLibraryUnload(library));
    ck_assert_uint_eq(taken(), 300 * MIB);
}
END_TEST

START_TEST(a_stream_reuses_its_own_queued_frees_and_no_other_does)
{
    CUdeviceptr block;

    start("");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < 10; i++) {
        OK(cuMemAllocAsync(&block, 30 * MIB, stream));
        OK(cuMemsetD8Async(block, 1, 1, stream) || cuMemFreeAsync(block, stream));
    }
    ck_assert_uint_eq(taken(), 32 * MIB);
    OK(cuMemAllocAsync(&block, 30 * MIB, NULL));
    ck_assert_uint_eq(taken(), 64 * MIB);
    OK(cuCtxSynchronize());
    ck_assert_uint_eq(taken(), 32 * MIB);
}
END_TEST

START_TEST(a_pool_keeps_its_reserve_from_other_allocators)
{
    CUdeviceptr block;

    start("memory=64M");
    OK(cuMemAllocAsync(&block, 40 * MIB, NULL) || cuMemFreeAsync(block, NULL));
    FAILS(cuMemAlloc(&block, 2 * MIB), OUT_OF_MEMORY);
}
END_TEST

START_TEST(memory_on_the_host_takes_none_of_the_device)
{
    CUmemAllocationProp on_host = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                   .location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA};
    CUmemAccessDesc grant = {{.type = CU_MEM_LOCATION_TYPE_DEVICE},
                             CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr mapped, managed;
    int place, users[2];

    start("memory=2M");
    OK(cuMemCreate(&handle, 4 * MIB, &on_host, 0) ||
       cuMemAddressReserve(&mapped, 4 * MIB, 0, 0, 0));
    OK(cuMemMap(mapped, 4 * MIB, 0, handle, 0) || cuMemSetAccess(mapped, 4 * MIB, &grant, 1));
    OK(cuMemAllocManaged(&managed, 4 * MIB, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAdvise_v2(managed, 4 * MIB, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, on_host.location));
    OK(cuMemAdvise_v2(managed, 4 * MIB, CU_MEM_ADVISE_SET_ACCESSED_BY, grant.location));
    OK(cuMemRangeGetAttribute(&place, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, managed, 1));
    OK(cuMemRangeGetAttribute(users, 8, CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, managed, 1));
    ck_assert(place == CU_DEVICE_CPU && users[0] == 0 && users[1] == CU_DEVICE_INVALID);
    OK(cuMemsetD8(mapped, 5, 1) || cuMemcpy(managed, mapped, 1));
    ck_assert_int_eq(peek(managed), 5);
    ck_assert_uint_eq(taken(), 0);
    FAILS(cuMemAdvise_v2(mapped, 1, CU_MEM_ADVISE_SET_READ_MOSTLY, grant.location), INVALID_VALUE);
}
END_TEST

START_TEST(a_block_is_copied_through_an_array)
{
    char cube[2][3][4], corner[2][2][2];
    CUarray array;

    start("");
    for (size_t i = 0; i < sizeof(cube); i++)
        ((char *)cube)[i] = (char)i;
    OK(cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){4, 3, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    OK(cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                   .srcHost = cube,
                                   .srcPitch = 4,
                                   .srcHeight = 3,
                                   .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                   .dstArray = array,
                                   .WidthInBytes = 4,
                                   .Height = 3,
                                   .Depth = 2}));
    CUDA_MEMCPY3D out = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                         .srcArray = array,
                         .srcXInBytes = 2,
                         .srcY = 1,
                         .dstMemoryType = CU_MEMORYTYPE_HOST,
                         .dstHost = corner,
                         .dstPitch = 2,
                         .dstHeight = 2,
                         .WidthInBytes = 2,
                         .Height = 2,
                         .Depth = 2};
    OK(cuMemcpy3D(&out));
    ck_assert_mem_eq(corner, ((char[]){6, 7, 10, 11, 18, 19, 22, 23}), sizeof(corner));
    out.srcXInBytes = 3;
    FAILS(cuMemcpy3D(&out), INVALID_VALUE);
}
END_TEST

START_TEST(a_large_clear_ends_exactly_where_it_is_told_to)
{
    start("");
    CUdeviceptr block = allocate(4 * MIB);
    OK(cuMemsetD8(block, 1, 4 * MIB) || cuMemsetD8(block + 1, 0, 3 * MIB) || cuCtxSynchronize());
    ck_assert_int_eq(peek(block) + peek(block + 3 * MIB + 1), 2);
    ck_assert_int_eq(peek(block + 1) + peek(block + MIB) + peek(block + 3 * MIB), 0);
}
END_TEST

START_TEST(parameters_and_variables_are_read_from_ptx)
{
    static const size_t expected[][2] = {{0, 1}, {8, 8}, {16, 24}};
    size_t offset, size;
    CUmodule module;

    start("");
    CUfunction function =
        declare(".visible .const .align 4 .f32 table[6];\n.visible .entry k(\n.param .u8 a,\n"
                ".param .u64 .ptr .global .align 1 b,\n.param .align 8 .b8 c[24]\n)");
    for (size_t i = 0; i < SIM_COUNT(expected); i++) {
        OK(cuFuncGetParamInfo(function, i, &offset, &size));
        ck_assert(offset == expected[i][0] && size == expected[i][1]);
    }
    FAILS(cuFuncGetParamInfo(function, 3, &offset, &size), INVALID_VALUE);
    FAILS(cuKernelGetParamInfo((CUkernel)function, 0, &offset, &size), INVALID_HANDLE);
    OK(cuFuncGetModule(&module, function) || cuModuleGetGlobal(NULL, &size, module, "table"));
    ck_assert_uint_eq(size, 24);
}
END_TEST

static const struct {
    const char *list;
    int count, first_bus;
} visible[] = {{"2,0", 2, 3},   {"1,7,2", 1, 2}, {"GPU-53696d75-6c61-7465-6420-475055000002", 1, 3},
               {"GPU-5369", 0}, {"", 0},         {"-1", 0}};

START_TEST(the_environment_chooses_the_visible_devices)
{
    int count, bus;

    setenv("GPUHEAP_SIM", "devices=3", 1);
    setenv("CUDA_VISIBLE_DEVICES", visible[_i].list, 1);
    if (!visible[_i].count) {
        FAILS(cuInit(0), NO_DEVICE);
        return;
    }
    OK(cuInit(0) || cuDeviceGetCount(&count) ||
       cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0));
    ck_assert(count == visible[_i].count && bus == visible[_i].first_bus);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, small_blocks_share_slabs);
    tcase_add_test(tests, contexts_and_modules_take_what_they_are_told_to);
    tcase_add_test(tests, a_stream_reuses_its_own_queued_frees_and_no_other_does);
    tcase_add_test(tests, a_pool_keeps_its_reserve_from_other_allocators);
    tcase_add_test(tests, memory_on_the_host_takes_none_of_the_device);
    tcase_add_test(tests, a_block_is_copied_through_an_array);
    tcase_add_test(tests, a_large_clear_ends_exactly_where_it_is_told_to);
    tcase_add_test(tests, parameters_and_variables_are_read_from_ptx);
    tcase_add_loop_test(tests, the_environment_chooses_the_visible_devices, 0, SIM_COUNT(visible));
}
