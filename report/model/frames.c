/* What a frame is called, and whose code it is. */
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "report/model/stacks.h"
#include "report/model/text.h"
#include "store/reader.h"

/* Matched against a module's name, up to its first dot. */
static const char *const library_modules[] = {
    "ld-*",         "libc",          "libc-2",         "libc++*",
    "libdl",        "libffi*",       "libgcc_s",       "libgomp*",
    "libiomp5",     "libomp",        "libpthread*",    "libstdc++",
    "libgfortran*", "libcuda",       "libcudart",      "libcudart-*",
    "libcublas*",   "libcudnn*",     "libcufft*",      "libcufile*",
    "libcupti",     "libcurand*",    "libcusolver*",   "libcusparse*",
    "libcutensor*", "libnccl*",      "libnpp*",        "libnvidia-*",
    "libnvinfer*",  "libnvjpeg*",    "libnvrtc*",      "libnvshmem*",
    "libacchost",   "libgpuheap",    "libaf",          "libafcuda",
    "libc10*",      "libtorch*",     "libtensorflow*", "libonnxruntime*",
    "libcudf",      "librmm",        "libkokkos*",     "libmpi",
    "libuc[mpst]",  "libpython[23]", "python",         "python[23]",
    NULL,
};

/* Where a module without source lines is taken for somebody else's. */
static const char *const library_folders[] = {
    "/lib/*", "/lib64/*", "/usr/lib/*", "/usr/lib64/*", "*/site-packages/*", "*/dist-packages/*",
    NULL,
};

static const char *const library_files[] = {
    "/usr/include/*",   "*/include/c++/*",    "*/include/cccl/*",     "*/include/crt/*",
    "*/include/cub/*",  "*/include/thrust/*", "*/include/cuda/std/*", "*/include/rmm/*",
    "*/include/ATen/*", "*/include/c10/*",    "*/include/torch/*",    "*/include/pybind11/*",
    "*/cuda_runtime.h", "*/gpuheap.h",        "*.cudafe1.stub.c",     NULL,
};

static const char *const library_functions[] = {
    "std::*",      "__gnu_cxx::*", "thrust::*", "cub::*",        "cuda::std::*",
    "cuda::mr::*", "cuda::__*",    "cudart::*", "__cudart*",     "libcudart_static_*",
    "rmm::*",      "cudf::*",      "raft::*",   "c10::*",        "at::*",
    "torch::*",    "xla::*",       "tsl::*",    "tensorflow::*", "stream_executor::*",
    "Kokkos::*",   "af::*",        "gpuheap_*", "pybind11::*",   "__libc_start_*",
    "_start",      NULL,
};

/* Python's own library, with its C modules, and the packages that allocate for their callers. Other
 * packages count as the user's: a line of a model says more than the script that started it. */
static const char *const python_standard_files[] = {"*/lib/python3*", "*/lib64/python3*",
                                                    "<frozen *", NULL};
static const char *const python_packages[] = {
    "arrayfire", "cuda",   "cudf", "cupy*",      "jax*",  "keras",  "numba*", "numpy",
    "nvidia",    "pycuda", "rmm",  "tensorflow", "torch", "triton", "warp",   NULL,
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

/* What follows the bracket at `at` and its partner. */
static const char *skip_brackets(const char *at)
{
    const char opening = *at;
    const char *closing = strchr("<>()[]{}", opening) + 1;
    int depth = 0;

    do {
        if (at[0] == '-' && at[1] == '>')
            at++;
        else
            depth += (*at == opening) - (*at == *closing);
        at++;
    } while (*at && depth > 0);
    return at;
}

/* The length of an operator's name at `at`, or 0. */
static size_t operator_length(const char *start, const char *at)
{
    size_t length = strlen("operator");

    if (!g_str_has_prefix(at, "operator") || (at > start && at[-1] != ':' && at[-1] != ' '))
        return 0;
    if (g_str_has_prefix(at + length, "()"))
        return length + 2;
    return length + (at[length] == ' ' ? strcspn(at + length, "(<")
                                       : strspn(at + length, "<>=!+-*/%&|^~[],"));
}

bool frame_is_python(const struct frame *frame)
{
    return !strcmp(frame->module, PYTHON_MODULE_NAME);
}

char *frame_short_function(const struct frame *frame)
{
    if (frame_is_python(frame))
        return g_strdup(frame->function);

    GString *name = g_string_new(NULL);
    bool past_parameters = false;

    for (const char *at = frame->function; *at;) {
        size_t length = operator_length(frame->function, at);

        if (length) {
            g_string_append_len(name, at, (gssize)length);
            at += length;
            at += g_str_has_prefix(at, " <");
        } else if (g_str_has_prefix(at, "(anonymous namespace)::")) {
            at += strlen("(anonymous namespace)::");
        } else if (g_str_has_prefix(at, "decltype (")) {
            at = skip_brackets(strchr(at, '('));
        } else if (strchr("<([{", *at)) {
            past_parameters |= *at == '(';
            if (g_str_has_prefix(at, "{lambda") || g_str_has_prefix(at, "<lambda"))
                g_string_append(name, "lambda");
            at = skip_brackets(at);
        } else if (*at == ' ') {
            /* It ends a return type, or starts a qualifier such as const. */
            if (!past_parameters)
                g_string_truncate(name, 0);
            at += past_parameters ? 1 + strcspn(at + 1, ":[") : 1;
        } else {
            g_string_append_c(name, *at++);
        }
    }
    if (!name->len)
        g_string_assign(name, frame->function);
    return g_string_free(name, FALSE);
}

char *frame_label(const struct frame *frame)
{
    g_autofree char *function = frame_short_function(frame);
    const char *file = text_base_name(frame->file);
    const char *module = text_base_name(frame->module);

    if (*file && frame->line)
        return g_strdup_printf("%s%s%s:%u", function, *function ? " at " : "", file, frame->line);
    if (*function && (*file || *module))
        return g_strdup_printf("%s in %s", function, *file ? file : module);
    if (*module)
        return g_strdup_printf("%s+0x%" PRIx64, module, frame->address);
    return g_strdup(*function ? function : "unknown code");
}

bool frame_is_cuda_entry(const struct frame *frame)
{
    g_autofree char *function = frame_short_function(frame);

    return matches(cuda_entries, function);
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

bool frame_is_library(const struct frame *frame)
{
    if (frame_is_python(frame))
        return is_python_library(frame->file);

    const char *base = text_base_name(frame->module);
    g_autofree char *module = g_strndup(base, strcspn(base, "."));
    g_autofree char *function = frame_short_function(frame);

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

bool frame_matches(const struct frame *frame, char *const *patterns, size_t count)
{
    g_autofree char *name = frame_short_function(frame);

    for (size_t i = 0; i < count; i++)
        if (g_pattern_match_simple(patterns[i], name) ||
            g_pattern_match_simple(patterns[i], frame->function))
            return true;
    return false;
}
