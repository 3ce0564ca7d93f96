/* `gpuheap info`: what the library would find on this machine, looked up in the same way. */
#include "config.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "base/paths.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "driver/driver.h"
#include "driver/toolkit.h"
#include "report/model/text.h"

#define LABEL "%-11s"

static const char *file_of(const void *symbol)
{
    Dl_info info;

    return dladdr(symbol, &info) ? info.dli_fname : "an unknown file";
}

static void print_device(const struct driver *driver, int ordinal)
{
    g_autofree char *label = g_strdup_printf("device %d", ordinal);
    char name[256] = "";
    size_t bytes = 0;
    int major = 0, minor = 0;
    CUdevice device;
    CUresult result = driver->cuDeviceGet(&device, ordinal);

    if (result) {
        printf(LABEL "%s\n", label, driver_result_name(result));
        return;
    }
    driver->cuDeviceGetName(name, sizeof(name) - 1, device);
    driver->cuDeviceTotalMem(&bytes, device);
    driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    printf(LABEL "%s, %s, compute capability %d.%d\n", label, name, text_bytes(bytes).s, major,
           minor);
}

static void print_driver(void)
{
    const struct driver *driver = driver_get();
    int version = 0, count = 0;

    if (!driver) {
        printf(LABEL "not found (%s)\n", "driver", driver_failure());
        printf(LABEL "none; --simulate gives a simulated one\n", "devices");
        return;
    }
    driver->cuDriverGetVersion(&version);
    printf(LABEL "CUDA %d.%d, %s\n", "driver", version / 1000, version % 1000 / 10,
           file_of(driver->cuInit));
    CUresult result = driver->cuInit(0);
    if (!result)
        result = driver->cuDeviceGetCount(&count);
    if (!count)
        printf(LABEL "none (%s)\n", "devices", driver_result_name(result));
    for (int ordinal = 0; ordinal < count; ordinal++)
        print_device(driver, ordinal);
}

static void *toolkit_symbol(const char *library, const char *symbol)
{
    void *handle = driver_open_toolkit_library(library);

    return handle ? dlsym(handle, symbol) : NULL;
}

static void print_cupti(void)
{
    int (*get_version)(uint32_t *) = toolkit_symbol("cupti", "cuptiGetVersion");
    uint32_t version;

    if (get_version && !get_version(&version))
        printf(LABEL "API version %u, %s\n", "CUPTI", version, file_of(get_version));
    else
        printf(LABEL "not found; traces will lack the driver's own records\n", "CUPTI");
}

static void print_nvrtc(void)
{
    int (*get_version)(int *, int *) = toolkit_symbol("nvrtc", "nvrtcVersion");
    int major, minor;

    if (get_version && !get_version(&major, &minor))
        printf(LABEL "%d.%d, %s\n", "NVRTC", major, minor, file_of(get_version));
    else
        printf(LABEL "not found; only array expressions on a GPU need it\n", "NVRTC");
}

static void print_libunwind(void)
{
    void *handle = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    void *symbol = handle ? dlsym(handle, "unw_backtrace") : NULL;

    printf(LABEL "%s\n", "libunwind",
           symbol ? file_of(symbol) : "not found; stacks will come from the slower backtrace()");
}

/* The loader reads its path only when a program starts. */
static int start_again_on_simulator(void)
{
    if (environment_use_simulator() && execl("/proc/self/exe", "gpuheap", "info", NULL))
        message("cannot start again on the simulated device: %s", strerror(errno));
    return EXIT_FAILURE;
}

static bool take_simulate(G_GNUC_UNUSED const GOptionEntry *entry, const char *value,
                          void *simulate)
{
    *(bool *)simulate = true;
    return environment_set_simulator(value);
}

int cmd_info(int argc, char **argv)
{
    bool simulate = false;
    const struct syntax syntax = {
        .name = "info",
        .operands = "",
        .summary =
            "Show the devices, and whether the driver, CUPTI, NVRTC and libunwind were found.",
        .options =
            (const GOptionEntry[]){{"simulate", 0, G_OPTION_FLAG_OPTIONAL_ARG,
                                    G_OPTION_ARG_CALLBACK, NULL,
                                    "Show what 'gpuheap run --simulate' would find", "SETTINGS"},
                                   {0}},
        .take = take_simulate,
        .data = &simulate,
    };
    g_auto(GStrv) operands = arguments_parse(&syntax, argc, argv);
    char library[PATH_MAX];

    if (!operands)
        return EXIT_USAGE;
    if (*operands)
        return input_misuse("info", "info does not take '%s'", *operands);
    if (simulate)
        return start_again_on_simulator();
    printf(LABEL "%s, %s\n", "gpuheap", PACKAGE_VERSION,
           paths_library(library) ? library : "but libgpuheap.so was not found");
    print_driver();
    print_cupti();
    print_nvrtc();
    print_libunwind();
    return EXIT_SUCCESS;
}
