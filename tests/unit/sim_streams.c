/* When the simulated driver runs work, and its rules for capture. */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>

#include "tests/unit/sim.h"

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* A byte that the stream will set to 1. */
static CUdeviceptr pending_on(CUstream stream)
{
    CUdeviceptr byte = allocate(1);

    OK(cuMemsetD8Async(byte, 1, 1, stream));
    return byte;
}

static CUevent new_event(void)
{
    CUevent event;

    OK(cuEventCreate(&event, 0));
    return event;
}

START_TEST(the_legacy_stream_waits_only_for_blocking_streams)
{
    start("");
    CUdeviceptr blocking = pending_on(new_stream(0));
    CUdeviceptr per_thread = pending_on(CU_STREAM_PER_THREAD);
    CUdeviceptr apart = pending_on(new_stream(CU_STREAM_NON_BLOCKING));
    ck_assert_int_eq(peek(blocking) + peek(per_thread), 0);
    OK(cuStreamSynchronize(NULL));
    ck_assert_int_eq(peek(blocking) + peek(per_thread), 2);
    ck_assert_int_eq(peek(apart), 0);

    CUdeviceptr legacy = pending_on(NULL);
    CUstream follower = new_stream(0);
    pending_on(follower);
    OK(cuStreamSynchronize(follower));
    ck_assert_int_eq(peek(legacy), 1);
    ck_assert_int_eq(peek(apart), 0);
    OK(cuMemFree(blocking));
    ck_assert_int_eq(peek(apart), 1);
}
END_TEST

START_TEST(an_event_covers_what_came_before_it_and_no_more)
{
    CUcontext context = start("");
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING),
             second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    CUdeviceptr before[] = {pending_on(first), pending_on(second)};
    int queries = 1;

    OK(_i ? cuCtxRecordEvent(context, event) : cuEventRecord(event, first));
    CUdeviceptr after = pending_on(first);
    while (cuEventQuery(event) == CUDA_ERROR_NOT_READY)
        ck_assert_int_lt(++queries, 10);
    ck_assert_int_gt(queries, 1);
    ck_assert_int_eq(peek(before[0]), 1);
    ck_assert_int_eq(peek(before[1]), _i);
    ck_assert_int_eq(peek(after), 0);
}
END_TEST

START_TEST(an_event_belongs_to_its_context)
{
    CUcontext other;

    start("devices=2");
    CUevent event = new_event();
    CUdeviceptr byte = pending_on(NULL);
    OK(cuEventRecord(event, NULL));
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxSetCurrent(other));
    FAILS(cuEventRecord(event, NULL), INVALID_HANDLE);
    FAILS(cuCtxRecordEvent(other, event), INVALID_HANDLE);
    OK(cuCtxSynchronize());
    ck_assert_int_eq(peek(byte), 0);
    OK(cuStreamWaitEvent(NULL, event, 0));
    OK(cuCtxSynchronize());
    ck_assert_int_eq(peek(byte), 1);
}
END_TEST

START_TEST(work_and_events_without_a_wait_take_bounded_memory)
{
    start("");
    CUstream stream = new_stream(0);
    CUevent event = new_event();
    CUdeviceptr byte = allocate(1);
    size_t before = mallinfo2().uordblks;
    int failures = 0;

    for (int i = 0; i < 100000; i++)
        failures += cuMemsetD8Async(byte, 1, 1, stream) || cuEventRecord(event, NULL);
    ck_assert_int_eq(failures, 0);
    ck_assert_uint_lt(mallinfo2().uordblks, before + 2 * MIB);
}
END_TEST

START_TEST(a_copy_reads_pageable_memory_at_once_and_pinned_memory_late)
{
    char pageable = 1, *pinned;

    start("");
    CUdeviceptr target = allocate(2);
    OK(cuMemHostAlloc((void **)&pinned, 1, 0));
    *pinned = 1;
    OK(cuMemcpyHtoDAsync(target, &pageable, 1, NULL));
    OK(cuMemcpyHtoDAsync(target + 1, pinned, 1, NULL));
    pageable = *pinned = 2;
    OK(cuMemcpyDtoHAsync(&pageable, target, 1, NULL));
    ck_assert_int_eq(pageable, 1);
    ck_assert_int_eq(peek(target + 1), 2);
}
END_TEST

static sem_t entered, released;

static void block_in_stream(void *result)
{
    *(CUresult *)result = cuCtxSynchronize();
    sem_post(&entered);
    sem_wait(&released);
}

static void *allocate_meanwhile(void *context)
{
    sem_wait(&entered);
    OK(cuCtxSetCurrent(context));
    allocate(1);
    FAILS(cuStreamQuery(NULL), NOT_READY);
    sem_post(&released);
    return NULL;
}

START_TEST(a_host_function_may_block_but_may_not_call_the_driver)
{
    CUresult inside = CUDA_SUCCESS;
    pthread_t thread;

    OK(sem_init(&entered, 0, 0) || sem_init(&released, 0, 0));
    OK(pthread_create(&thread, NULL, allocate_meanwhile, start("")));
    OK(cuLaunchHostFunc(NULL, block_in_stream, &inside));
    OK(cuCtxSynchronize());
    OK(pthread_join(thread, NULL));
    FAILS(inside, NOT_PERMITTED);
}
END_TEST

static void *try_to_allocate(void *context)
{
    CUdeviceptr address;

    OK(cuCtxSetCurrent(context));
    return cuMemAlloc(&address, 1) ? NULL : context;
}

/* Modes are global, thread-local and relaxed; then the same from another thread. */
START_TEST(a_capture_forbids_allocation_by_its_mode)
{
    static const bool allowed[] = {false, false, true, false, true, true};
    void *context = start(""), *worked;
    CUstream stream = new_stream(0);
    pthread_t thread;
    CUgraph graph;

    OK(cuStreamBeginCapture(stream, (CUstreamCaptureMode)(_i % 3)));
    if (_i < 3)
        worked = try_to_allocate(context);
    else
        OK(pthread_create(&thread, NULL, try_to_allocate, context) ||
           pthread_join(thread, &worked));
    ck_assert_int_eq(worked != NULL, allowed[_i]);
    ck_assert_int_eq(cuStreamEndCapture(stream, &graph),
                     allowed[_i] ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}
END_TEST

START_TEST(some_calls_break_even_a_relaxed_capture)
{
    CUcontext context = start("");
    CUstream stream = new_stream(0);
    CUevent event = new_event();
    CUgraph graph;

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    if (_i == 0)
        FAILS(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
    else if (_i == 1)
        FAILS(cuCtxRecordEvent(context, event), STREAM_CAPTURE_UNSUPPORTED);
    else if (_i == 2)
        FAILS(cuStreamQuery(stream), STREAM_CAPTURE_UNSUPPORTED);
    else if (_i == 3)
        FAILS(cuEventRecord(event, NULL), STREAM_CAPTURE_IMPLICIT);
    else
        FAILS(cuEventRecord(event, stream) + cuEventQuery(event), CAPTURED_EVENT);
    FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
    OK(cuCtxSynchronize());
}
END_TEST

START_TEST(a_graph_runs_its_branches_only_when_launched)
{
    start("");
    CUstream origin = new_stream(0), branch = new_stream(0);
    CUevent event = new_event();
    CUgraph graph;
    CUgraphExec exec;

    OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuEventRecord(event, origin) || cuStreamWaitEvent(branch, event, 0));
    CUdeviceptr byte = pending_on(branch);
    if (_i) {
        FAILS(cuStreamEndCapture(origin, &graph), STREAM_CAPTURE_UNJOINED);
        return;
    }
    OK(cuEventRecord(event, branch) || cuStreamWaitEvent(origin, event, 0));
    OK(cuStreamEndCapture(origin, &graph));
    OK(cuGraphInstantiate(&exec, graph, 0) || cuGraphDestroy(graph) || cuCtxSynchronize());
    ck_assert_int_eq(peek(byte), 0);
    OK(cuGraphLaunch(exec, origin) || cuGraphExecDestroy(exec) || cuCtxSynchronize());
    ck_assert_int_eq(peek(byte), 1);
}
END_TEST

static void post(void *semaphore)
{
    sem_post(semaphore);
}

START_TEST(a_host_function_runs_although_nothing_waits_for_its_stream)
{
    start("");
    CUdeviceptr byte = pending_on(NULL);
    OK(sem_init(&entered, 0, 0) || cuLaunchHostFunc(NULL, post, &entered) || sem_wait(&entered));
    ck_assert_int_eq(peek(byte), 1);
}
END_TEST

START_TEST(a_context_wait_holds_back_later_work_only)
{
    CUcontext context = start("");
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING),
             second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    CUdeviceptr awaited = pending_on(first);

    OK(cuEventRecord(event, first));
    pending_on(second);
    OK(cuCtxWaitEvent(context, event) || cuStreamSynchronize(second));
    ck_assert_int_eq(peek(awaited), 0);
    CUstream newer = new_stream(CU_STREAM_NON_BLOCKING);
    pending_on(newer);
    OK(cuStreamSynchronize(newer));
    ck_assert_int_eq(peek(awaited), 1);
}
END_TEST

/* Kernels of four seconds: a launch that waited for one would pass the test's time limit. */
START_TEST(the_device_works_by_its_own_clock)
{
    start(_i ? "cost=published,kernel_ns=4000000000" : "cost=published,kernel_ns=5000000");
    CUfunction function = declare(".entry k()");
    CUevent before = new_event(), after = new_event();
    float ms;

    OK(cuEventRecord(before, NULL));
    for (int i = 0; i < (_i ? 1000 : 4); i++)
        OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    OK(cuEventRecord(after, NULL));
    for (int i = 0; _i && i < 100; i++)
        FAILS(cuEventQuery(after), NOT_READY);
    if (_i)
        return;
    OK(cuEventSynchronize(after) || cuEventElapsedTime(&ms, before, after));
    ck_assert_float_ge(ms, 20);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, a_host_function_runs_although_nothing_waits_for_its_stream);
    tcase_add_test(tests, a_context_wait_holds_back_later_work_only);
    tcase_add_loop_test(tests, the_device_works_by_its_own_clock, 0, 2);
    tcase_add_test(tests, the_legacy_stream_waits_only_for_blocking_streams);
    tcase_add_loop_test(tests, an_event_covers_what_came_before_it_and_no_more, 0, 2);
    tcase_add_test(tests, an_event_belongs_to_its_context);
    tcase_add_test(tests, work_and_events_without_a_wait_take_bounded_memory);
    tcase_add_test(tests, a_copy_reads_pageable_memory_at_once_and_pinned_memory_late);
    tcase_add_test(tests, a_host_function_may_block_but_may_not_call_the_driver);
    tcase_add_loop_test(tests, a_capture_forbids_allocation_by_its_mode, 0, 6);
    tcase_add_loop_test(tests, some_calls_break_even_a_relaxed_capture, 0, 5);
    tcase_add_loop_test(tests, a_graph_runs_its_branches_only_when_launched, 0, 2);
}
