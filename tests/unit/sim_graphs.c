/* The simulated driver's graphs, and their memory. */
#include "tests/unit/sim.h"

static CUgraph new_graph(void)
{
    CUgraph graph;

    OK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUDA_MEMSET_NODE_PARAMS fill_of(CUdeviceptr byte, unsigned value)
{
    return (CUDA_MEMSET_NODE_PARAMS){byte, 0, value, 1, 1, 1};
}

static CUgraphNode add_fill(CUgraph graph, CUgraphNode after, CUdeviceptr byte, unsigned value)
{
    CUDA_MEMSET_NODE_PARAMS fill = fill_of(byte, value);
    CUgraphNode node;

    OK(cuGraphAddMemsetNode(&node, graph, &after, !!after, &fill, NULL));
    return node;
}

static CUgraphExec instantiate(CUgraph graph, unsigned long long flags)
{
    CUgraphExec instance;

    OK(cuGraphInstantiate(&instance, graph, flags));
    return instance;
}

static int after_launch(CUgraphExec instance, CUdeviceptr byte)
{
    OK(cuGraphLaunch(instance, NULL));
    OK(cuCtxSynchronize());
    return peek(byte);
}

static size_t graph_reserve(void)
{
    cuuint64_t bytes;

    OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes));
    return bytes;
}

START_TEST(nodes_run_by_their_edges_and_not_by_their_age)
{
    start("");
    CUdeviceptr byte = allocate(1);
    CUgraph graph = new_graph(), parent = new_graph();
    CUgraphNode older = add_fill(graph, NULL, byte, 1), newer = add_fill(graph, NULL, byte, 2),
                child;
    CUgraphExec instance;

    OK(cuGraphAddDependencies_v2(graph, &newer, &older, NULL, 1));
    OK(cuGraphAddChildGraphNode(&child, parent, NULL, 0, graph));
    OK(cuGraphAddDependencies_v2(graph, &older, &newer, NULL, 1));
    FAILS(cuGraphInstantiate(&instance, graph, 0), INVALID_VALUE);
    ck_assert_int_eq(after_launch(instantiate(parent, 0), byte), 1);
}
END_TEST

START_TEST(an_executable_changes_only_when_it_is_told_to)
{
    start("");
    CUdeviceptr byte = allocate(1);
    CUgraph graph = new_graph();
    CUgraphNode node = add_fill(graph, NULL, byte, 1);
    CUgraphExec instance = instantiate(graph, 0);
    CUDA_MEMSET_NODE_PARAMS two = fill_of(byte, 2), three = fill_of(byte, 3);
    CUgraphExecUpdateResultInfo outcome;

    OK(cuGraphMemsetNodeSetParams(node, &two));
    ck_assert_int_eq(after_launch(instance, byte), 1);
    OK(cuGraphExecUpdate(instance, graph, &outcome));
    ck_assert_int_eq(after_launch(instance, byte), 2);
    OK(cuGraphExecMemsetNodeSetParams(instance, node, &three, NULL));
    OK(cuGraphNodeSetEnabled(instance, node, 0));
    ck_assert_int_eq(after_launch(instance, byte), 2);
    OK(cuGraphNodeSetEnabled(instance, node, 1));
    ck_assert_int_eq(after_launch(instance, byte), 3);
    add_fill(graph, node, byte, 4);
    FAILS(cuGraphExecUpdate(instance, graph, &outcome), GRAPH_EXEC_UPDATE_FAILURE);
    ck_assert_int_eq(outcome.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
}
END_TEST

START_TEST(a_captured_launch_keeps_its_arguments)
{
    start("");
    CUstream stream = new_stream(0);
    CUdeviceptr block = allocate(8), argument = block;
    CUfunction function = declare(".entry k(.param .u64 p)");
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUgraphNode nodes[3], before;
    CUgraph graph;
    size_t count = 3;

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD8Async(block, 0, 8, stream));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&argument}, NULL));
    OK(cuStreamEndCapture(stream, &graph));
    argument = 0;
    OK(cuGraphGetNodes(graph, nodes, &count));
    ck_assert_uint_eq(count, 2);
    OK(cuGraphNodeGetDependencies_v2(nodes[1], &before, NULL, &(size_t){1}));
    ck_assert_ptr_eq(before, nodes[0]);
    FAILS(cuGraphKernelNodeGetParams(nodes[0], &kernel), INVALID_VALUE);
    OK(cuGraphKernelNodeGetParams(nodes[1], &kernel));
    ck_assert_ptr_eq(kernel.func, function);
    ck_assert_uint_eq(*(CUdeviceptr *)kernel.kernelParams[0], block);
}
END_TEST

START_TEST(memory_is_taken_at_the_launch_and_kept_until_a_trim)
{
    start("memory=1G");
    CUstream stream = new_stream(0);
    CUdeviceptr block;
    CUgraph graph;

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 2; i++) {
        OK(cuMemAllocAsync(&block, 600 * MIB, stream));
        OK(cuMemFreeAsync(block, stream));
    }
    OK(cuStreamEndCapture(stream, &graph));
    CUgraphExec instance = instantiate(graph, 0);
    CUdeviceptr rival = allocate(600 * MIB);
    FAILS(cuGraphLaunch(instance, stream), OUT_OF_MEMORY);
    OK(cuMemFree(rival));
    OK(cuGraphLaunch(instance, stream));
    OK(cuGraphExecDestroy(instance) || cuGraphDestroy(graph) || cuCtxSynchronize());
    ck_assert_uint_eq(graph_reserve(), 608 * MIB);
    ck_assert_uint_eq(taken(), 608 * MIB);
    OK(cuDeviceGraphMemTrim(0));
    ck_assert_uint_eq(taken(), 0);
}
END_TEST

START_TEST(an_allocation_that_is_not_freed_outlives_its_graph)
{
    CUDA_MEM_ALLOC_NODE_PARAMS wanted = {
        .poolProps = {CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = CU_MEM_LOCATION_TYPE_DEVICE},
        .bytesize = MIB};
    CUgraphNode node;
    CUgraphExec second;

    start("");
    CUgraph graph = new_graph();
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &wanted));
    add_fill(graph, node, wanted.dptr, 7);
    CUgraphExec instance =
        instantiate(graph, _i ? CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH : 0);
    FAILS(cuGraphInstantiate(&second, graph, 0), NOT_SUPPORTED);
    FAILS(cuMemFree(wanted.dptr), INVALID_VALUE);
    ck_assert_int_eq(after_launch(instance, wanted.dptr), 7);
    ck_assert_int_eq(cuGraphLaunch(instance, NULL), _i ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphExecDestroy(instance) || cuGraphDestroy(graph) || cuCtxSynchronize() ||
       cuDeviceGraphMemTrim(0));
    ck_assert_uint_eq(graph_reserve(), 32 * MIB);
    OK(cuMemFree(wanted.dptr) || cuDeviceGraphMemTrim(0));
    ck_assert_uint_eq(graph_reserve(), 0);
}
END_TEST

static void count_call(void *calls)
{
    ++*(int *)calls;
}

START_TEST(a_user_object_lives_as_long_as_an_executable)
{
    CUuserObject object;
    int calls = 0;

    start("");
    CUgraph graph = new_graph();
    OK(cuUserObjectCreate(&object, &calls, count_call, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    CUgraphExec instance = instantiate(graph, 0);
    OK(cuGraphDestroy(graph) || cuCtxSynchronize());
    ck_assert_int_eq(calls, 0);
    OK(cuGraphExecDestroy(instance) || cuCtxSynchronize());
    ck_assert_int_eq(calls, 1);
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_test(tests, nodes_run_by_their_edges_and_not_by_their_age);
    tcase_add_test(tests, an_executable_changes_only_when_it_is_told_to);
    tcase_add_test(tests, a_captured_launch_keeps_its_arguments);
    tcase_add_test(tests, memory_is_taken_at_the_launch_and_kept_until_a_trim);
    tcase_add_loop_test(tests, an_allocation_that_is_not_freed_outlives_its_graph, 0, 2);
    tcase_add_test(tests, a_user_object_lives_as_long_as_an_executable);
}
