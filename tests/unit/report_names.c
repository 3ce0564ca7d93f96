/* Figures, names and the choice of a stack's site. */
#include "cli/input.h"
#include "report/model/stacks.h"
#include "report/model/text.h"
#include "store/names.h"
#include "tests/unit/unit.h"

#define APP "/home/user/app"

START_TEST(figures_have_three_digits)
{
    ck_assert_str_eq(text_bytes(1023).s, "1023 B");
    ck_assert_str_eq(text_bytes(1536).s, "1.50 KiB");
    ck_assert_str_eq(text_bytes(32000).s, "31.3 KiB");
    ck_assert_str_eq(text_bytes((1 << 20) - 1).s, "1.00 MiB");
    ck_assert_str_eq(text_bytes(UINT64_MAX).s, "16.0 EiB");
    ck_assert_str_eq(text_duration(999).s, "999 ns");
    ck_assert_str_eq(text_duration(999999).s, "1.00 ms");
    ck_assert_str_eq(text_duration(UINT64_C(9000000000000)).s, "2.50 h");
    ck_assert_str_eq(text_number(1234567).s, "1,234,567");
    ck_assert_str_eq(text_count(1, "block").s, "1 block");
    ck_assert_str_eq(text_percent(9999, 10000).s, ">99%");
    ck_assert_str_eq(text_percent(0, 0).s, "0%");
    ck_assert_str_eq(text_bytes_change(2048, 1024).s, "-1.00 KiB");
}
END_TEST

START_TEST(text_cannot_drive_a_terminal)
{
    g_autofree char *clean = text_clean("é\033[2J\n\xff\xc2\x9b");

    ck_assert_str_eq(clean, "é\uFFFD[2J\uFFFD\uFFFD\uFFFD");
}
END_TEST

START_TEST(durations_take_units)
{
    static const char *const bad[] = {"",      "s",   ".",    "1e3",       "-1",
                                      "1.2.3", "5 s", "0x10", "999999999d"};
    uint64_t ns;

    ck_assert(input_parse_duration("1.5", &ns) && ns == 1500000000);
    ck_assert(input_parse_duration("2m", &ns) && ns == 120000000000);
    ck_assert(input_parse_duration("250us", &ns) && ns == 250000);
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(!input_parse_duration(bad[i], &ns), "took '%s'", bad[i]);
}
END_TEST

static const char *const names[][2] = {
    {"main", "main"},
    {"Solver::step(int) const", "Solver::step"},
    {"void ns::run<std::pair<int, int> >(float*)", "ns::run"},
    {"unsigned long const* (anonymous namespace)::pick(void (*)(int))", "pick"},
    {"main::{lambda(int)#1}::operator()(int) const", "main::lambda::operator()"},
    {"f(int) const::{lambda()#2}::operator()() const", "f::lambda::operator()"},
    {"bool operator< <int>(A<int>, A<int>)", "operator<"},
    {"Matrix::operator+=(Matrix const&)", "Matrix::operator+="},
    {"operator new(unsigned long)", "operator new"},
    {"grow(int) [clone .constprop.0]", "grow"},
    {"name[abi:cxx11](int)", "name"},
    {"decltype ({parm#1}->go()) call<T>(T)", "call"},
    {"<<(", "<<("},
};

START_TEST(functions_lose_their_types)
{
    struct frame frame = {.function = names[_i][0], .module = ""};
    g_autofree char *name = frame_short_function(&frame);

    ck_assert_str_eq(name, names[_i][1]);
}
END_TEST

static const struct {
    const char *site;
    struct frame frames[5]; /* up to one without a module */
} stacks[] = {
    {"solve at solve.cu:7",
     {{"cudaMalloc", NULL, "/opt/cuda/libcudart.so.13"},
      {"cudaError cudaMalloc<float>(float**, unsigned long)", "/opt/cuda/cuda_runtime.h", APP},
      {"void* thrust::mr::allocate<float>(unsigned long)", "/third/alloc.h", APP},
      {"construct", "/opt/gcc/include/c++/12/bits/stl_construct.h", APP},
      {"solve(std::vector<int>)", "/src/solve.cu", APP, .line = 7}}},
    {"main at a.c:3",
     {{"inner_of_static_runtime", NULL, APP},
      {"cudaMalloc", NULL, APP},
      {"main", "a.c", APP, .line = 3}}},
    {"cudaMallocOrDie at u.c:9", {{"cudaMallocOrDie", "u.c", "/x/libcuda_utils.so", .line = 9}}},
    {"mine at m.cpp:2",
     {{"cublasCreate_v2", NULL, "/x/libcublas.so.13"},
      {"theirs", NULL, "/env/site-packages/a.so"},
      {"mine", "m.cpp", "/env/site-packages/b.so", .line = 2}}},
    {"at::native::conv in libtorch_cuda.so",
     {{"c10::cuda::CUDACachingAllocator::malloc()", NULL, "/x/libc10_cuda.so"},
      {"at::detail::empty_cuda()", NULL, "/x/libtorch_cuda.so"},
      {"at::native::conv()", NULL, "/x/libtorch_cuda.so"},
      {"_start", NULL, "/usr/bin/python3.11"}}},
    {"carve at c.c:4",
     {{"nvtxMemRegionsRegister", "/third/nvtx3/nvtxDetail/nvtxExtImplMem_v1.h", APP, .line = 140},
      {"carve", "c.c", APP, .line = 4}}},
    {"app+0x1a2b", {{NULL, NULL, APP, .address = 0x1a2b}}},
    {"unknown code", {{0}}},
};

START_TEST(the_site_is_the_users_innermost_frame)
{
    const struct frame *frames[G_N_ELEMENTS(stacks->frames)] = {0};
    g_autofree struct stack *stack = NULL;
    struct symbols symbols;
    uint32_t depth = 0;

    symbols_init(&symbols);
    for (; depth < G_N_ELEMENTS(frames) && stacks[_i].frames[depth].module; depth++)
        frames[depth] = symbols_frame(&symbols, stacks[_i].frames[depth]);
    stack = symbols_stack(&symbols, 1, frames, depth);
    ck_assert_str_eq(stack->site->label, stacks[_i].site);
    for (uint32_t i = 0; i < stack->site_depth; i++)
        ck_assert(stack->frames[i]->library);
    symbols_clear(&symbols);
}
END_TEST

static const struct {
    const char *function;
    bool wrapper;
} wrappers[] = {
    {"checked_malloc", true},
    {"util::safeCudaMalloc<int>(unsigned long)", true},
    {"gpuAlloc", true},
    {"Solver::alloc_device(int)", true},
    {"float* allocate<float>(int)", true},
    {"cuda::free(void*)", true},
    {"Managed::operator new[](unsigned long)", true},
    {"ns::DeviceBuffer<float>::DeviceBuffer(unsigned long)", true},
    {"gpu_vector<int>::~gpu_vector()", true},
    {"cv::cuda::GpuMat::create(int, int, int)", true},
    {"Tensor.__init__", true},
    {"Solver::allocate()", false},
    {"Solver::Solver()", false},
    {"alloc_model", false},
    {"Matrix::multiply(Matrix const&)", false},
    {"init", false},
    {"", false},
};

START_TEST(wrappers_are_known_by_name)
{
    struct frame frame = {.function = wrappers[_i].function, .module = ""};

    ck_assert_msg(frame_is_wrapper(&frame) == wrappers[_i].wrapper, "%s", frame.function);
}
END_TEST

static const struct {
    const char *symbol, *file, *shown;
    char *matches[4], *misses;
} languages[] = {
    {"grow.isra.0", "a.c", "grow", {"grow"}, "isra"},
    {"_ZN2ns4growEi.part.0.cold", "a.cpp", "ns::grow", {"ns::grow", "ns::grow(int)"}, "grow"},
    {"__gpu_mem_MOD_gpu_alloc",
     "a.F90",
     "gpu_mem::gpu_alloc",
     {"gpu_alloc", "GPU_Alloc", "gpu_mem::*", "__gpu_mem_MOD_gpu_alloc"},
     "alloc"},
    {"__gpu_mem_MOD_grow", "", "gpu_mem::grow", {"*_MOD_grow"}, "mem"},
    {"_QMgpu_memPgrow", "a.f90", "gpu_mem::grow", {"grow"}, "gpu_mem"},
    {"main.loadWeights", "main.go", "main.loadWeights", {"loadWeights", "main.load*"}, "main"},
    {"main.run.func1", "main.go", "main.run", {"run", "main.run.func1"}, "func1"},
    {"example.com/x/gpu.(*Pool[go.shape.int]).Get",
     "pool.go",
     "gpu.(*Pool).Get",
     {"Get", "Pool.Get", "(*Pool).Get", "gpu.Pool.Get"},
     "Pool"},
    {"_ZN3app4mesh4grow17h0123456789abcdefE.llvm.77",
     "mesh.rs",
     "app::mesh::grow",
     {"grow", "mesh::grow", "app::mesh::grow"},
     "mesh"},
    {"_ZN49_$LT$app..Buf$LT$T$GT$$u20$as$u20$core..Clone$GT$5clone17h0123456789abcdefE",
     "a.rs",
     "app::Buf::clone",
     {"Buf::clone"},
     "Clone::clone"},
    {"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
     "a.rs",
     "app::main::closure",
     {"main::*"},
     "main"},
    {"_RINvCs1234_3app4growfEB2_", "a.rs", "app::grow", {"grow"}, "f32"},
};

START_TEST(names_read_and_match_as_their_authors_wrote_them)
{
    g_autofree char *function = names_demangle(languages[_i].symbol);
    struct frame frame = {function, languages[_i].file, APP};
    g_autofree char *shown = frame_short_function(&frame);

    ck_assert_str_eq(shown, languages[_i].shown);
    for (size_t i = 0; i < G_N_ELEMENTS(languages->matches) && languages[_i].matches[i]; i++)
        ck_assert_msg(frame_matches(&frame, &languages[_i].matches[i], 1), "%s",
                      languages[_i].matches[i]);
    ck_assert(!frame_matches(&frame, &languages[_i].misses, 1));
}
END_TEST

void unit_suite(TCase *tests)
{
    tcase_add_loop_test(tests, names_read_and_match_as_their_authors_wrote_them, 0,
                        G_N_ELEMENTS(languages));
    tcase_add_test(tests, figures_have_three_digits);
    tcase_add_test(tests, text_cannot_drive_a_terminal);
    tcase_add_test(tests, durations_take_units);
    tcase_add_loop_test(tests, functions_lose_their_types, 0, G_N_ELEMENTS(names));
    tcase_add_loop_test(tests, wrappers_are_known_by_name, 0, G_N_ELEMENTS(wrappers));
    tcase_add_loop_test(tests, the_site_is_the_users_innermost_frame, 0, G_N_ELEMENTS(stacks));
}
