#include "array/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "device/text.h"
#include "driver/driver.h"
#include "driver/toolkit.h"

#define NVRTC_ENTRIES(X)         \
    X(nvrtcVersion)              \
    X(nvrtcGetErrorString)       \
    X(nvrtcGetNumSupportedArchs) \
    X(nvrtcGetSupportedArchs)    \
    X(nvrtcCreateProgram)        \
    X(nvrtcDestroyProgram)       \
    X(nvrtcCompileProgram)       \
    X(nvrtcGetProgramLogSize)    \
    X(nvrtcGetProgramLog)        \
    X(nvrtcGetCUBINSize)         \
    X(nvrtcGetCUBIN)             \
    X(nvrtcGetPTXSize)           \
    X(nvrtcGetPTX)

#define MAX_ARCHITECTURES 256

/* CUDA 13 dropped the devices before compute capability 7.5, which this one still compiles for. */
#define OLDER_MAJOR 12

struct nvrtc {
#define X(name) __typeof__(name) *(name);
    NVRTC_ENTRIES(X)
#undef X
    int major;
    char identity[128];
    int architectures[MAX_ARCHITECTURES]; /* rising */
    int architecture_count;
};

struct target {
    const struct nvrtc *nvrtc;
    char architecture[48];
    bool ptx;
};

/* Without contraction, a result does not depend on what was fused with what. */
#define FIXED_OPTIONS "--std=c++17", "--fmad=false"

/* NVRTC opens this library by its bare name, which finds it only on the loader's path or when it is
 * loaded already. If it is not beside NVRTC, that search is left to succeed or to complain. */
static void load_builtins(const char *nvrtc_path, int major, int minor)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%.*slibnvrtc-builtins.so.%d.%d",
             (int)(basename(nvrtc_path) - nvrtc_path), nvrtc_path, major, minor);
    if (!dlopen(path, RTLD_NOW | RTLD_LOCAL))
        dlerror();
}

/* The file's size and time tell apart the patch releases, which nvrtcVersion() does not. */
static gpuheap_status identify(struct nvrtc *nvrtc)
{
    struct stat file = {0};
    Dl_info library;
    int minor;

    if (nvrtc->nvrtcVersion(&nvrtc->major, &minor) ||
        nvrtc->nvrtcGetNumSupportedArchs(&nvrtc->architecture_count) ||
        nvrtc->architecture_count > MAX_ARCHITECTURES ||
        nvrtc->nvrtcGetSupportedArchs(nvrtc->architectures))
        return FAIL(COMPILER, "NVRTC does not give its version and architectures");
    if (dladdr((void *)nvrtc->nvrtcVersion, &library)) {
        stat(library.dli_fname, &file);
        load_builtins(library.dli_fname, nvrtc->major, minor);
    }
    snprintf(nvrtc->identity, sizeof(nvrtc->identity), "NVRTC %d.%d %lld %lld", nvrtc->major, minor,
             (long long)file.st_size, (long long)file.st_mtime);
    return GPUHEAP_OK;
}

static gpuheap_status resolve(struct nvrtc *nvrtc, void *library)
{
#define X(name)                                                     \
    nvrtc->name = (__typeof__(name) *)driver_dlsym(library, #name); \
    if (!nvrtc->name)                                               \
        return FAIL(COMPILER, "the NVRTC that was found is unusable: it has no %s", #name);
    NVRTC_ENTRIES(X)
#undef X
    return identify(nvrtc);
}

/* Gives NULL if there is none. Takes no lock, as it loads a library, and tries again the next time
 * after a failure. */
static gpuheap_status get_nvrtc(const struct nvrtc **nvrtc, bool older)
{
    static struct nvrtc *_Atomic loaded[2];
    void *library = NULL;

    if (!loaded[older])
        library = older ? driver_open_toolkit_version("nvrtc", OLDER_MAJOR)
                        : driver_open_toolkit_library("nvrtc");
    if (library) {
        struct nvrtc *made = calloc(1, sizeof(*made)), *none = NULL;
        gpuheap_status status = made ? resolve(made, library) : FAIL_HOST_MEMORY();

        if (status || !atomic_compare_exchange_strong(&loaded[older], &none, made))
            free(made);
        if (status)
            return status;
    }
    *nvrtc = loaded[older];
    return GPUHEAP_OK;
}

/* The newest architecture whose code the device runs, or 0. */
static int best_architecture(const struct nvrtc *nvrtc, int compute)
{
    int best = 0;

    for (int i = 0; i < nvrtc->architecture_count; i++)
        if (nvrtc->architectures[i] <= compute)
            best = nvrtc->architectures[i];
    return best;
}

static gpuheap_status choose_nvrtc(const struct nvrtc **nvrtc, int compute)
{
    TRY(get_nvrtc(nvrtc, false));
    if (!*nvrtc)
        return FAIL(COMPILER,
                    "cannot evaluate on a GPU without NVRTC: libnvrtc.so was not found on "
                    "the loader's path or under CUDA_HOME");

    int major = (*nvrtc)->major;
    if (best_architecture(*nvrtc, compute) || major <= OLDER_MAJOR)
        return GPUHEAP_OK;
    TRY(get_nvrtc(nvrtc, true));
    if (!*nvrtc)
        return FAIL(COMPILER,
                    "NVRTC %d is too new for compute capability %d.%d: that needs libnvrtc.so.%d, "
                    "on the loader's path or under CUDA_HOME",
                    major, compute / 10, compute % 10, OLDER_MAJOR);
    return GPUHEAP_OK;
}

static gpuheap_status choose_target(struct target *target, int compute)
{
    TRY(choose_nvrtc(&target->nvrtc, compute));

    int best = best_architecture(target->nvrtc, compute);
    if (!best)
        return FAIL(COMPILER, "NVRTC %d is too new for compute capability %d.%d",
                    target->nvrtc->major, compute / 10, compute % 10);
    target->ptx = best != compute;
    snprintf(target->architecture, sizeof(target->architecture), "--gpu-architecture=%s_%d",
             target->ptx ? "compute" : "sm", best);
    return GPUHEAP_OK;
}

gpuheap_status compiler_key(char **key, const char *source, int compute)
{
    struct target target;
    struct text text;

    TRY(choose_target(&target, compute));
    TRY(text_open(&text));

    const char *parts[] = {target.nvrtc->identity, target.architecture, FIXED_OPTIONS, source};
    for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
        fprintf(text.stream, "%s\n", parts[i]);
    TRY(text_close(&text));
    *key = text.bytes;
    return GPUHEAP_OK;
}

static gpuheap_status report(const struct nvrtc *nvrtc, nvrtcProgram program, nvrtcResult result)
{
    size_t size = 0;
    char *log = NULL;

    if (program && !nvrtc->nvrtcGetProgramLogSize(program, &size) && (log = calloc(size + 1, 1)))
        nvrtc->nvrtcGetProgramLog(program, log);
    error_set("NVRTC cannot compile the kernel: %s: %s", nvrtc->nvrtcGetErrorString(result),
              log ? log : "");
    free(log);
    return GPUHEAP_ERROR_COMPILER;
}

static nvrtcResult take_image(struct image *image, const struct target *target,
                              nvrtcProgram program)
{
    const struct nvrtc *nvrtc = target->nvrtc;
    nvrtcResult result =
        (target->ptx ? nvrtc->nvrtcGetPTXSize : nvrtc->nvrtcGetCUBINSize)(program, &image->size);

    if (result)
        return result;
    image->bytes = malloc(image->size);
    if (!image->bytes)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    result = (target->ptx ? nvrtc->nvrtcGetPTX : nvrtc->nvrtcGetCUBIN)(program, image->bytes);
    if (result)
        free(image->bytes);
    return result;
}

gpuheap_status compiler_compile(struct image *image, const char *source, int compute)
{
    nvrtcProgram program = NULL;
    struct target target;

    TRY(choose_target(&target, compute));

    const struct nvrtc *nvrtc = target.nvrtc;
    const char *options[] = {target.architecture, FIXED_OPTIONS};
    nvrtcResult result =
        nvrtc->nvrtcCreateProgram(&program, source, "gpuheap_eval.cu", 0, NULL, NULL);
    if (!result)
        result = nvrtc->nvrtcCompileProgram(program, sizeof(options) / sizeof(*options), options);
    if (!result)
        result = take_image(image, &target, program);

    gpuheap_status status = result ? report(nvrtc, program, result) : GPUHEAP_OK;
    if (program)
        nvrtc->nvrtcDestroyProgram(&program);
    return status;
}
