/* Arrays on memory that the user brings, as `base_data` or from an allocator. */
#include <sys/mman.h>

#include "driver/driver.h"
#include "tests/unit/device_support.h"

enum way {
    AS_BASE_DATA,
    FROM_ALLOCATOR,
    WAYS
};

static int outstanding;

static void *hand_out(size_t bytes, void *memory)
{
    (void)bytes;
    outstanding++;
    return memory;
}

static void take_back(void *ptr, void *memory)
{
    ck_assert_ptr_eq(ptr, memory);
    outstanding--;
}

static gpuheap_status make(gpuheap_array **array, enum way way, void *memory, size_t bytes)
{
    gpuheap_storage storage = {.base_data = way == AS_BASE_DATA ? memory : NULL,
                               .allocator = &(gpuheap_allocator){hand_out, take_back, memory}};

    return gpuheap_array_create(array, F32S(SHAPE(bytes / 4), .nbytes = bytes), &storage);
}

/* Makes an array and releases it. Whatever the status, an allocator must have its memory back. */
static gpuheap_status try_on(enum way way, void *memory, size_t bytes)
{
    gpuheap_array *array;
    gpuheap_status status = make(&array, way, memory, bytes);

    if (!status)
        OK(gpuheap_array_release(array));
    ck_assert_int_eq(outstanding, 0);
    return status;
}

static char *from_driver(size_t bytes)
{
    CUdeviceptr ptr;

    ck_assert_int_eq(driver_get()->cuMemAlloc(&ptr, bytes), CUDA_SUCCESS);
    return (char *)ptr;
}

START_TEST(a_block_of_the_pool_must_be_live_large_enough_and_here)
{
    char *block;

    use_simulator("devices=2");
    OK(gpuheap_alloc_device((void **)&block, 40));
    OK(try_on(_i, block, 40));
    REFUSED(try_on(_i, block, 44), LAYOUT, "needs 44 bytes, and the buffer has 40");
    REFUSED(try_on(_i, block + 8, 36), LAYOUT, "the buffer has 32");
    OK(gpuheap_set_device(1));
    REFUSED(try_on(_i, block, 40), DEVICE, "not on the current device, 1");
    OK(gpuheap_free_device(block));
    REFUSED(try_on(_i, block, 40), POINTER, "has been freed");
}
END_TEST

START_TEST(other_memory_must_be_within_the_devices_reach)
{
    CUdeviceptr managed;
    float on_stack[4];
    void *pinned;

    use_simulator("devices=2");
    OK(gpuheap_set_device(0));
    char *block = from_driver(4096);
    __typeof__(cuMemAllocManaged) *manage =
        driver_dlsym(load_stand_in("libcuda.so.1"), "cuMemAllocManaged");
    ck_assert_int_eq(manage(&managed, 16, CU_MEM_ATTACH_GLOBAL), CUDA_SUCCESS);
    ck_assert_int_eq(driver_get()->cuMemHostAlloc(&pinned, 16, 0), CUDA_SUCCESS);
    OK(try_on(_i, block, 4096));
    REFUSED(try_on(_i, on_stack, 16), POINTER, "not memory that device 0 can reach");
    REFUSED(try_on(_i, block, 4100), LAYOUT, "does not have 4100 bytes");

    OK(gpuheap_set_device(1));
    OK(try_on(_i, (void *)managed, 16));
    OK(try_on(_i, pinned, 16));
    REFUSED(try_on(_i, block, 16), DEVICE, "not on the current device, 1");
    ck_assert_int_eq(driver_get()->cuMemFree((CUdeviceptr)block), CUDA_SUCCESS);
    REFUSED(try_on(_i, block, 16), POINTER, "not memory that device 1 can reach");
}
END_TEST

static CUresult has_every_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)attribute, (void)device;
    *value = 1;
    return CUDA_SUCCESS;
}

/* Freed device memory leaves addresses that are reserved and cannot be read, as these are. */
START_TEST(a_device_with_pageable_access_reaches_what_the_host_does)
{
    void *unreadable = mmap(NULL, 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    float on_stack[4] = {0};

    use_simulator("");
    OK(gpuheap_set_device(0));
    ((struct driver *)driver_get())->cuDeviceGetAttribute = has_every_attribute;
    OK(try_on(_i, on_stack, 16));
    REFUSED(try_on(_i, unreadable, 16), POINTER, "not memory that device 0 can reach");
}
END_TEST

static bool moves(gpuheap_array *array)
{
    void *before = base_data(array), *after;

    OK(gpuheap_get_device_ptr(&after, array));
    return after != before;
}

START_TEST(an_array_moves_only_if_another_overlaps_it)
{
    gpuheap_array *low, *high, *middle;
    char *memory;

    use_simulator("");
    OK(gpuheap_alloc_device((void **)&memory, 32));
    if (_i / WAYS)
        memory = from_driver(32);
    OK(make(&low, _i % WAYS, memory, 16));
    OK(make(&high, AS_BASE_DATA, memory + 16, 16));
    ck_assert(!moves(low) && !moves(high));

    OK(make(&middle, AS_BASE_DATA, memory + 12, 8));
    gpuheap_array *pending = binary(GPUHEAP_OP_ADD, middle, middle);
    OK(gpuheap_array_release(middle));
    ck_assert(moves(low));
    OK(gpuheap_array_release(pending));
    ck_assert(!moves(high));
}
END_TEST

START_TEST(an_arrays_own_block_is_shared_by_wrapping_it)
{
    gpuheap_array *wrapper;

    use_backend(ON_CPU);
    gpuheap_array *owner = counting(SHAPE(4));
    OK(make(&wrapper, AS_BASE_DATA, base_data(owner), 16));
    ck_assert(moves(_i ? owner : wrapper));
    ck_assert(!moves(_i ? wrapper : owner));
    EXPECT_FLOATS(owner, 0, 1, 2, 3);
    EXPECT_FLOATS(wrapper, 0, 1, 2, 3);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_block_of_the_pool_must_be_live_large_enough_and_here, 0, WAYS);
    tcase_add_loop_test(tests, other_memory_must_be_within_the_devices_reach, 0, WAYS);
    tcase_add_loop_test(tests, a_device_with_pageable_access_reaches_what_the_host_does, 0, WAYS);
    tcase_add_loop_test(tests, an_array_moves_only_if_another_overlaps_it, 0, 2 * WAYS);
    tcase_add_loop_test(tests, an_arrays_own_block_is_shared_by_wrapping_it, 0, 2);
}
