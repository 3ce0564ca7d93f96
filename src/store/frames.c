#include "store/frames.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

#include "store/names.h"

/* Matched against a module's name, up to its first dot. */
static const char *const library_modules[] = {
    "ld-*",
    "libc",
    "libc-2",
    "libc++*",
    "libdl",
    "libffi*",
    "libgcc_s",
    "libgomp*",
    "libiomp5",
    "libomp",
    "libpthread*",
    "libstdc++",
    "libgfortran*",
    "libcuda",
    "libcudart",
    "libcudart-*",
    "libcublas*",
    "libcudnn*",
    "libcufft*",
    "libcufile*",
    "libcupti",
    "libcurand*",
    "libcusolver*",
    "libcusparse*",
    "libcutensor*",
    "libnccl*",
    "libnpp*",
    "libnvidia-*",
    "libnvinfer*",
    "libnvjpeg*",
    "libnvrtc*",
    "libnvshmem*",
    "libacchost",
    "libgpuheap",
    "libaf",
    "libafcuda",
    "libc10*",
    "libtorch*",
    "libtensorflow*",
    "libonnxruntime*",
    "libcudf",
    "librmm",
    "libkokkos*",
    "libmpi",
    "libuc[mpst]",
    "libpython[23]",
    "python",
    "python[23]",
    SNAPSHOT_MODULE_NAME,
    NULL,
};

/* Where a module without source lines is taken for somebody else's. */
static const char *const library_folders[] = {
    "/lib/*", "/lib64/*", "/usr/lib/*", "/usr/lib64/*", "*/site-packages/*", "*/dist-packages/*",
    NULL,
};

static const char *const library_files[] = {
    "/usr/include/*",
    "*/include/c++/*",
    "*/include/cccl/*",
    "*/include/crt/*",
    "*/include/cub/*",
    "*/include/thrust/*",
    "*/include/cuda/std/*",
    "*/include/rmm/*",
    "*/include/ATen/*",
    "*/include/c10/*",
    "*/include/torch/*",
    "*/include/pybind11/*",
    "*/Kokkos_*.[ch]pp",
    "*/desul/*",
    "*/cuda_runtime.h",
    "*/gpuheap.h",
    "*.cudafe1.stub.c",
    "/usr/local/cuda*/include/*",
    "/opt/cuda*/include/*",
    "*/targets/*-linux/include/*",
    "*-packages/nvidia/*",
    "*/lib/gcc/*/include/*",
    "*/lib/clang/*/include/*",
    "*/nvtx3/*",
    /* Rust's library and the crates that Cargo fetched; Go's, and the glue that cgo writes. */
    "/rustc/*",
    "*/rustlib/src/*",
    "*/.cargo/registry/*",
    "*/pkg/mod/*@v*",
    "*cgo-gcc-prolog",
    "*_cgo_gotypes.go",
    NULL,
};

static const char *const library_functions[] = {
    "std::*",      "__gnu_cxx::*", "thrust::*", "cub::*",        "cuda::std::*",
    "cuda::mr::*", "cuda::__*",    "cudart::*", "__cudart*",     "libcudart_static_*",
    "rmm::*",      "cudf::*",      "raft::*",   "c10::*",        "at::*",
    "torch::*",    "xla::*",       "tsl::*",    "tensorflow::*", "stream_executor::*",
    "Kokkos::*",   "af::*",        "gpuheap_*", "pybind11::*",   "__libc_start_*",
    "_start",      "_gfortran_*",  "_cgo_*",    "*._Cfunc_*",    "runtime.*",
    NULL,
};

/* Python's own library, with its C modules, and the packages that allocate for their callers. */
static const char *const python_standard_files[] = {
    "*/lib/python3*", "*/lib64/python3*",       "*/Python3*/Lib/*",
    "<frozen *",      "*/python/gpuheap/_*.py", NULL,
};
static const char *const python_packages[] = {
    "arrayfire", "cuda",   "cudf", "cupy*",      "jax*",  "keras",  "numba*", "numpy", "gpuheap",
    "nvidia",    "pycuda", "rmm",  "tensorflow", "torch", "triton", "warp",   NULL,
};

/* Python code that is neither of those, and that the user did not write either. */
static const char *const installed_files[] = {
    "*/site-packages/*",
    "*/dist-packages/*",
    "*/torchinductor_*/*",
    "*/transformers_modules/*",
    "*/torch/hub/*",
    "<eval_with_key>*",
    NULL,
};

static const char *const cuda_entries[] = {
    "cudaMalloc",
    "cudaMallocHost",
    "cudaMallocManaged",
    "cudaMallocPitch",
    "cudaMalloc3D",
    "cudaMalloc3DArray",
    "cudaMallocArray",
    "cudaMallocMipmappedArray",
    "cudaMallocAsync*",
    "cudaMallocFromPoolAsync*",
    "cudaHostAlloc",
    "cudaFree",
    "cudaFreeHost",
    "cudaFreeArray",
    "cudaFreeMipmappedArray",
    "cudaFreeAsync*",
    "cudaDeviceReset",
    NULL,
};

/* The names of wrappers, in lower case and without underscores. Solver::allocate() and
 * alloc_model() are none: they tend to make many blocks, and their lines tell those apart. */
static const char *const wrapper_functions[] = {
    "*malloc",  "*mallocchecked", "*mallochost",      "*mallocmanaged",   "*calloc",
    "*realloc", "operator new*",  "operator delete*", "makedeviceunique", "makedeviceptr",
    NULL,
};
static const char *const wrapper_verbs[] = {"alloc", "allocate", "new", "free", "deallocate", NULL};
static const char *const wrapper_places[] = {
    "", "gpu", "cuda", "cu", "dev", "device", "pinned", "host", "managed", "safe", "checked", NULL,
};
static const char *const container_classes[] = {
    "*allocator", "*array", "*buf",     "*buffer",  "*deleter", "*mat",    "*matrix", "*mem",
    "*memory",    "*ptr",   "*pointer", "*storage", "*tensor",  "*vector", NULL,
};
static const char *const container_methods[] = {
    "*alloc",    "*allocate", "create",  "free",  "grow",   "init", "operator()",
    "operator=", "release",   "reserve", "reset", "resize", NULL,
};

static bool matches(const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++)
        if ((**patterns == '*' || **patterns == *text) && fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

bool frame_is_python(const struct frame *frame)
{
    return !strcmp(frame->module, PYTHON_MODULE_NAME);
}

char *frame_short_function(const struct frame *frame)
{
    if (frame_is_python(frame))
        return g_strdup(frame->function);

    return names_shorten(frame->function, names_language(frame->file));
}

bool frame_file_is_library(const char *file)
{
    return matches(library_files, file);
}

/* For a Python file, or a module of C that Python loads. */
static bool is_python_library(const char *path)
{
    const char *below = g_strrstr(path, "-packages/");

    if (!below)
        return matches(python_standard_files, path);
    below += strlen("-packages/");
    g_autofree char *package = g_strndup(below, strcspn(below, "/"));
    return matches(python_packages, package);
}

static bool is_library(const struct frame *frame, const char *function)
{
    if (frame_is_python(frame))
        return is_python_library(frame->file);

    const char *slash = strrchr(frame->module, '/'), *base = slash ? slash + 1 : frame->module;
    g_autofree char *module = g_strndup(base, strcspn(base, "."));

    return matches(library_modules, module) || matches(library_files, frame->file) ||
           matches(library_functions, function) || matches(cuda_entries, function) ||
           is_python_library(frame->module) ||
           (!*frame->file && matches(library_folders, frame->module));
}

/* Such as gpu_alloc or freeDevice. */
static bool is_verb_and_place(const char *name)
{
    for (const char *const *verb = wrapper_verbs; *verb; verb++) {
        size_t length = strlen(*verb);
        g_autofree char *head =
            g_str_has_suffix(name, *verb) ? g_strndup(name, strlen(name) - length) : NULL;

        if ((head && matches(wrapper_places, head)) ||
            (!strncmp(name, *verb, length) && matches(wrapper_places, name + length)))
            return true;
    }
    return false;
}

bool frame_is_wrapper(const struct frame *frame)
{
    g_autofree char *function = frame_short_function(frame);
    char *end = function, *name = function, *scope = "";

    for (const char *at = function; *at; at++) {
        if (*at == '.' || (*at == ':' && at[1] == ':')) {
            at += *at == ':';
            *end++ = '\0';
            scope = name;
            name = end;
        } else if (*at != '_' && *at != '~') {
            *end++ = g_ascii_tolower(*at);
        }
    }
    *end = '\0';
    if (matches(container_classes, scope) &&
        (!strcmp(name, scope) || matches(container_methods, name)))
        return true;
    return matches(wrapper_functions, name) ||
           (is_verb_and_place(name) &&
            (matches(wrapper_places, scope) || !matches(wrapper_verbs, name)));
}

/* A package's command, such as .venv/bin/vllm, is a stub that pip wrote. */
static bool is_installed(const struct frame *frame)
{
    const char *name = strrchr(frame->file, '/');

    return matches(installed_files, frame->file) ||
           (name && !strchr(name, '.') && name - frame->file >= 4 && !strncmp(name - 4, "/bin", 4));
}

bool frame_is_autograd_node(const struct frame *frame)
{
    return g_str_has_prefix(frame->function, "torch::autograd::") &&
           !g_str_has_prefix(frame->function, "torch::autograd::Function<") &&
           strstr(frame->function, "::apply(std::vector<");
}

void frame_classify(struct frame *frame)
{
    g_autofree char *function = frame_short_function(frame);

    frame->cuda_entry = matches(cuda_entries, function);
    frame->library = is_library(frame, function);
    frame->installed = !frame->library && frame_is_python(frame) && is_installed(frame);
    frame->wrapper = !frame->library && frame_is_wrapper(frame);
}
