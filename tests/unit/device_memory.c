#include <dlfcn.h>
#include <stdio.h>

#include "driver/driver.h"
#include "runtime/heap.h"
#include "tests/unit/device_support.h"

#define MIB ((size_t)1 << 20)

static void *allocate(size_t bytes)
{
    void *ptr;

    OK(gpuheap_alloc_device(&ptr, bytes));
    return ptr;
}

START_TEST(blocks_are_counted_cached_and_collected)
{
    size_t alloc_bytes, alloc_buffers, lock_bytes, lock_buffers;

    use_backend(_i);
    void *kept = allocate(2 * MIB), *freed = allocate(4 * MIB);
    OK(gpuheap_free_device(freed));
    OK(gpuheap_device_mem_info(&alloc_bytes, &alloc_buffers, &lock_bytes, &lock_buffers));
    ck_assert_uint_eq(alloc_bytes, 6 * MIB);
    ck_assert_uint_eq(alloc_buffers, 2);
    ck_assert_uint_eq(lock_bytes, 2 * MIB);
    ck_assert_uint_eq(lock_buffers, 1);

    ck_assert_ptr_eq(allocate(4 * MIB), freed);
    OK(gpuheap_free_device(freed));
    OK(gpuheap_device_gc());
    ck_assert_uint_eq(blocks_reserved(), 1);
    OK(gpuheap_free_device(kept));
}
END_TEST

START_TEST(caching_goes_on_past_a_thousand_blocks)
{
    use_simulator("");
    for (int i = 0; i < 1500; i++)
        allocate(512);
    OK(gpuheap_free_device(allocate(512)));

    uint64_t calls = driver_calls("cuMemAlloc");
    allocate(512);
    ck_assert_uint_gt(calls, 1500);
    ck_assert_uint_eq(driver_calls("cuMemAlloc"), calls);
}
END_TEST

START_TEST(nothing_is_null)
{
    void *ptrs[4] = {ptrs, ptrs, ptrs, ptrs};

    use_backend(_i);
    OK(gpuheap_alloc_device(&ptrs[0], 0));
    OK(gpuheap_alloc_device_async(&ptrs[1], 0, NULL));
    OK(gpuheap_alloc_pinned(&ptrs[2], 0));
    OK(gpuheap_alloc_host(&ptrs[3], 0));
    ck_assert(!ptrs[0] && !ptrs[1] && !ptrs[2] && !ptrs[3]);
    OK(gpuheap_free_device(NULL));
    OK(gpuheap_free_device_async(NULL, NULL));
    OK(gpuheap_free_pinned(NULL));
    OK(gpuheap_free_host(NULL));
    ck_assert_uint_eq(blocks_reserved(), 0);
}
END_TEST

START_TEST(bad_frees_and_sizes_change_nothing)
{
    void *pinned, *host, *result = &result;

    use_backend(_i);
    char *block = allocate(4096), *freed = allocate(4096);
    OK(gpuheap_alloc_pinned(&pinned, 100));
    OK(gpuheap_alloc_host(&host, 100));
    OK(gpuheap_free_device(freed));

    REFUSED(gpuheap_free_device(freed), POINTER, "freed already");
    REFUSED(gpuheap_free_device(block + 8), POINTER, "inside a block");
    REFUSED(gpuheap_free_device(host), POINTER, "no such block");
    REFUSED(gpuheap_free_device(pinned), POINTER, "is pinned");
    REFUSED(gpuheap_free_pinned(block), POINTER, "not pinned");
    REFUSED(gpuheap_free_host(pinned), POINTER, "not host memory");
    REFUSED(gpuheap_lock_pointer(freed), POINTER, "no such block");
    REFUSED(gpuheap_lock_pointer(block + 8), POINTER, "inside a block");
    REFUSED(gpuheap_unlock_pointer(host), POINTER, "no such block");
    REFUSED(gpuheap_alloc_device(&result, SIZE_MAX), OVERFLOW, "overflowed");
    REFUSED(gpuheap_alloc_host(&result, SIZE_MAX), OVERFLOW, "overflowed");
    ck_assert_uint_eq(blocks_in_use(), 1);
    ck_assert_ptr_eq(allocate(4096), freed);
    ck_assert_ptr_ne(allocate(4096), freed);

    REFUSED(gpuheap_alloc_device(&result, INT64_MAX), OUT_OF_MEMORY, "out of memory");
    ck_assert_ptr_eq(result, &result);
    OK(gpuheap_free_pinned(pinned));
    OK(gpuheap_free_host(host));
    REFUSED(gpuheap_free_pinned(pinned), POINTER, "cannot free");
    REFUSED(gpuheap_free_host(host), POINTER, "or is freed");
}
END_TEST

START_TEST(a_full_device_collects_and_tries_again)
{
    use_simulator("memory=1G");
    OK(gpuheap_free_device(allocate(400 * MIB)));
    ck_assert_uint_eq(blocks_reserved(), 1);
    allocate(800 * MIB);
    ck_assert_uint_eq(blocks_reserved(), 1);
}
END_TEST

START_TEST(a_block_is_freed_to_its_own_device)
{
    use_simulator("devices=2");
    void *first = allocate(MIB);
    OK(gpuheap_set_device(1));
    allocate(MIB);
    OK(gpuheap_free_device(first));
    OK(gpuheap_device_gc());
    ck_assert_uint_eq(blocks_in_use(), 1);
    OK(gpuheap_set_device(0));
    ck_assert_uint_eq(blocks_in_use(), 0);
    ck_assert_uint_eq(blocks_reserved(), 1);
}
END_TEST

static void print_blocks(void *title)
{
    OK(gpuheap_print_mem_info(title, GPUHEAP_CURRENT_DEVICE));
}

START_TEST(the_table_lists_each_block)
{
    char expected[256];

    use_backend(_i);
    void *ptr = allocate(1024);
    OK(gpuheap_lock_pointer(ptr));
    snprintf(expected, sizeof(expected),
             "Memory Info\npointer                       size  held  locked\n"
             "%-18p            1024  yes   yes\n",
             ptr);
    ck_assert_str_eq(printed_by(print_blocks, NULL), expected);
    ck_assert_mem_eq(printed_by(print_blocks, "100%s \033[2J"), "100%s ?[2J\n", 11);
}
END_TEST

/* The simulator runs the fill as late as it may: on top of the new owner's data, if it can. */
START_TEST(a_block_freed_on_a_stream_waits_for_that_stream)
{
    const float values[] = {1, 2};
    gpuheap_array *array;
    CUstream stream;
    void *ptr;

    use_simulator("");
    OK(gpuheap_set_device(0));

    const struct driver *driver = driver_get();
    ck_assert_int_eq(driver->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    OK(gpuheap_alloc_device_async(&ptr, sizeof(values), stream));
    driver->cuMemsetD8Async((CUdeviceptr)ptr, 0xff, sizeof(values), stream);
    OK(gpuheap_free_device_async(ptr, stream));
    OK(gpuheap_array_from_host(&array, F32S(SHAPE(2)), values));
    driver->cuStreamSynchronize(stream);
    EXPECT_FLOATS(array, 1, 2);
}
END_TEST

static CUstream new_stream(void)
{
    CUstream stream;

    ck_assert_int_eq(driver_get()->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    return stream;
}

START_TEST(a_locked_block_freed_on_a_stream_still_waits_for_the_library)
{
    void *ptr, *again;

    use_simulator("");
    OK(gpuheap_set_option("GPUHEAP_POOL", _i ? "arena" : "blocks"));
    gpuheap_array *array = counting(SHAPE(2));
    OK(gpuheap_get_device_ptr(&ptr, array));
    gpuheap_array *sum = binary(GPUHEAP_OP_ADD, array, array);
    OK(gpuheap_eval(&sum, 1));
    OK(gpuheap_array_release(array));

    CUstream stream = new_stream();
    OK(gpuheap_free_device_async(ptr, stream));
    OK(gpuheap_alloc_device_async(&again, 8, stream));
    ck_assert(_i || again == ptr); /* an arena has other room */
    driver_get()->cuMemsetD8Async((CUdeviceptr)again, 0, 8, stream);
    driver_get()->cuStreamSynchronize(stream);
    EXPECT_FLOATS(sum, 0, 2);
}
END_TEST

/* The owner's free is that of a hooked cudaFreeAsync(). */
START_TEST(a_locked_block_freed_to_the_library_still_waits_for_its_owners_stream)
{
    use_simulator("");
    void *ptr = allocate(8);
    CUstream stream = new_stream();
    struct pool_release release = {(uintptr_t)ptr, .order = POOL_ORDER_STREAM, .stream = stream};

    OK(gpuheap_lock_pointer(ptr));
    driver_get()->cuMemsetD8Async((CUdeviceptr)ptr, 0xff, 8, stream);
    ck_assert_int_eq(pool_free(heap_get(), &release), POOL_OK);
    OK(gpuheap_free_device(ptr));
    gpuheap_array *array = counting(SHAPE(2));
    ck_assert_ptr_eq(base_data(array), ptr);
    driver_get()->cuStreamSynchronize(stream);
    EXPECT_FLOATS(array, 0, 1);
}
END_TEST

START_TEST(pinned_memory_is_reused_after_pending_work)
{
    float *pinned, *again;
    gpuheap_stream stream;

    use_simulator("");
    gpuheap_array *array = counting(SHAPE(2));
    OK(gpuheap_get_stream(&stream, 0));
    OK(gpuheap_alloc_pinned((void **)&pinned, 8));
    pinned[0] = pinned[1] = 5;
    driver_get()->cuMemcpyHtoDAsync((CUdeviceptr)base_data(array), pinned, 8, stream);
    OK(gpuheap_free_pinned(pinned));
    OK(gpuheap_alloc_pinned((void **)&again, 8));
    ck_assert_ptr_eq(again, pinned);
    again[0] = 9;
    EXPECT_FLOATS(array, 5, 5);
}
END_TEST

START_TEST(a_free_is_the_first_to_notice_a_reset)
{
    use_simulator("");
    void *stale = allocate(8), *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    ck_assert_int_eq(((int (*)(int))dlsym(driver, "cuDevicePrimaryCtxReset_v2"))(0), 0);
    REFUSED(gpuheap_free_device(stale), POINTER, "no such block");
}
END_TEST

START_TEST(the_peak_and_the_hits_can_be_read)
{
    gpuheap_mem_stats stats;

    use_backend(_i);
    void *kept = allocate(1024);
    for (int i = 0; i < 4; i++)
        OK(gpuheap_free_device(allocate(4096)));
    OK(gpuheap_free_device(kept));
    OK(gpuheap_device_gc());
    OK(gpuheap_device_mem_stats(&stats, GPUHEAP_CURRENT_DEVICE));
    ck_assert(stats.peak_used_bytes == 5120 && stats.peak_reserved_bytes == 5120);
    ck_assert(stats.hits == 3 && stats.misses == 2);
    ck_assert_int_eq(gpuheap_device_mem_stats(&stats, 9), GPUHEAP_ERROR_DEVICE);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, the_peak_and_the_hits_can_be_read, 0, BACKENDS);
    tcase_add_loop_test(tests, blocks_are_counted_cached_and_collected, 0, BACKENDS);
    tcase_add_test(tests, caching_goes_on_past_a_thousand_blocks);
    tcase_add_loop_test(tests, nothing_is_null, 0, BACKENDS);
    tcase_add_loop_test(tests, bad_frees_and_sizes_change_nothing, 0, BACKENDS);
    tcase_add_test(tests, a_full_device_collects_and_tries_again);
    tcase_add_test(tests, a_free_is_the_first_to_notice_a_reset);
    tcase_add_test(tests, a_block_is_freed_to_its_own_device);
    tcase_add_loop_test(tests, the_table_lists_each_block, 0, BACKENDS);
    tcase_add_test(tests, a_block_freed_on_a_stream_waits_for_that_stream);
    tcase_add_loop_test(tests, a_locked_block_freed_on_a_stream_still_waits_for_the_library, 0, 2);
    tcase_add_test(tests, a_locked_block_freed_to_the_library_still_waits_for_its_owners_stream);
    tcase_add_test(tests, pinned_memory_is_reused_after_pending_work);
}
