#include "report/model/libraries.h"

#include <string.h>

#include "base/frameworks.h"
#include "report/model/table.h"
#include "report/model/text.h"

/* By how its file's name starts or, where it is linked into another, its functions' names. */
static const struct {
    const char *name, *module, *function;
} known[] = {
    {"NCCL", "libnccl", "nccl"},
    {"cuBLAS", "libcublas", "cublas"},
    {"cuDNN", "libcudnn", "cudnn"},
    {"cuFFT", "libcufft", "cufft"},
    {"cuSPARSE", "libcusparse", "cusparse"},
    {"cuSOLVER", "libcusolver", "cusolver"},
    {"cuRAND", "libcurand", "curand"},
    {"cuTENSOR", "libcutensor", "cutensor"},
    {"NVSHMEM", "libnvshmem", "nvshmem"},
    {"TensorRT", "libnvinfer"},
    {"UCX", "libuct"},
};

/* These only pass another's request on. */
static const char *const carriers[] = {"libcuda.", "libcudart", "libgpuheap", "libafcuda",
                                       "libffi",   "libc.",     "libstdc++"};

static const char *known_library(const struct frame *frame)
{
    const char *module = text_base_name(frame->module);

    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_str_has_prefix(module, known[i].module) ||
            (known[i].function && !frame->line &&
             g_str_has_prefix(frame->function, known[i].function)))
            return known[i].name;
    return NULL;
}

static bool is_carrier(const char *module)
{
    for (size_t i = 0; i < G_N_ELEMENTS(carriers); i++)
        if (g_str_has_prefix(module, carriers[i]))
            return true;
    return !*module;
}

/* A well-known library anywhere on the stack, else the one that called CUDA, else NULL. */
static const char *library_of(const struct usage *usage)
{
    const struct stack *stack = usage->stack;
    const char *name = usage->cache ? usage->cache->name : NULL;

    for (uint32_t i = 0; !name && i < stack->depth; i++)
        name = known_library(stack->frames[i]);
    for (uint32_t i = 0; !name && i < stack->depth; i++) {
        const char *module = text_base_name(stack->frames[i]->module);

        if (!is_carrier(module))
            return g_str_has_prefix(module, "lib") && strstr(module, ".so") ? module : NULL;
    }
    return name;
}

unsigned libraries_find(struct libraries *libraries, const struct usage *usage)
{
    unsigned place = GPOINTER_TO_UINT(map_get(&libraries->of_usage, (uintptr_t)usage));
    unsigned index = libraries->last;

    if (place)
        return place - 1;
    const char *name = library_of(usage);
    while (index && g_strcmp0(libraries->names[index], name) != 0)
        index--;
    if (name && !index && libraries->last + 1 < LIBRARIES_KEPT)
        libraries->names[index = ++libraries->last] = name;
    table_put(&libraries->of_usage, (uintptr_t)usage, GUINT_TO_POINTER(index + 1));
    return index;
}

void libraries_clear(struct libraries *libraries)
{
    map_clear(&libraries->of_usage);
}
