/* Finding the driver, choosing a context, and the last error. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "sim/runtime/runtime.h"
#include "sim/settings.h"

struct driver sim_driver, sim_per_thread_driver;

static const struct sim_observer *_Atomic no_observer;
const struct sim_observer *_Atomic *sim_runtime_observer = &no_observer;

static int load_result;
static atomic_bool initialised;
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(CUcontext) primaries[SIM_MAX_DEVICES];
static atomic_bool retained[SIM_MAX_DEVICES];
static atomic_int devices_seen;
static _Thread_local int chosen_device;
static _Thread_local cudaError_t last_error;

static void *look_up(PFN_cuGetProcAddress_v12000 get, const char *name, int version,
                     cuuint64_t flags)
{
    void *address = NULL;

    return get(name, &address, version, flags, NULL) ? NULL : address;
}

static void fill_table(struct driver *table, PFN_cuGetProcAddress_v12000 get, cuuint64_t flags)
{
#define X(name, version) table->name = look_up(get, "cu" #name, version, flags);
    DRIVER_FUNCTIONS(X)
#undef X
    table->CtxSynchronizeOne = look_up(get, "cuCtxSynchronize", 13000, flags);
    table->StreamGetCaptureEdges = look_up(get, "cuStreamGetCaptureInfo", 12030, flags);
}

/* The first lookups are the odd ones that NVIDIA's runtime makes: an empty name, then itself. */
static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    PFN_cuGetProcAddress_v12000 get = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;

    if (get) {
        look_up(get, "", 0, 0);
        look_up(get, "cuGetProcAddress", 11030, 0);
        get = look_up(get, "cuGetProcAddress", 12000, 0);
    }
    if (!get) {
        load_result = cudaErrorInsufficientDriver;
        return;
    }
    __typeof__(gpuheap_sim_observer) *find_observer = dlsym(library, "gpuheap_sim_observer");
    if (find_observer)
        sim_runtime_observer = find_observer();
    fill_table(&sim_driver, get, CU_GET_PROC_ADDRESS_DEFAULT);
    fill_table(&sim_per_thread_driver, get, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
}

int sim_runtime_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return load_result;
}

int sim_runtime_init(void)
{
    if (initialised)
        return cudaSuccess;
    TRY(sim_runtime_load());
    TRY(sim_driver.Init(0));
    initialised = true;
    return cudaSuccess;
}

int sim_runtime_primary(CUcontext *context, int device)
{
    int result = cudaSuccess;

    if (device < 0 || device >= SIM_MAX_DEVICES)
        return cudaErrorInvalidDevice;
    if (!retained[device]) {
        pthread_mutex_lock(&primaries_lock);
        if (!retained[device] && !(result = sim_driver.DevicePrimaryCtxRetain(context, device))) {
            primaries[device] = *context;
            retained[device] = true;
            if (device >= devices_seen)
                devices_seen = device + 1;
        }
        pthread_mutex_unlock(&primaries_lock);
    }
    *context = primaries[device];
    return result;
}

/* The device whose primary context this is, or -1. */
static int device_of_primary(CUcontext context)
{
    int device = devices_seen - 1;

    while (device >= 0 && primaries[device] != context)
        device--;
    return device;
}

static int make_current(int device)
{
    CUcontext context;

    TRY(sim_runtime_primary(&context, device));
    TRY(sim_driver.CtxSetCurrent(context));
    chosen_device = device;
    return cudaSuccess;
}

/* A context that is current is used as it is. A primary one is revived after cudaDeviceReset(). */
int sim_runtime_bind(void)
{
    CUcontext context;

    TRY(sim_runtime_init());
    TRY(sim_driver.CtxGetCurrent(&context));
    if (!context)
        return make_current(chosen_device);
    int device = device_of_primary(context);
    return device < 0 ? cudaSuccess : sim_runtime_primary(&context, device);
}

API(cudaSetDevice, init, (int device), (device))
{
    return make_current(device);
}

API(cudaGetDevice, init, (int *device), (device))
{
    CUcontext context;

    REQUIRE(device);
    TRY(cu->CtxGetCurrent(&context));
    *device = context ? device_of_primary(context) : chosen_device;
    return *device < 0 ? (int)cu->CtxGetDevice(device) : cudaSuccess;
}

/* The context is retained first so that it is known, and revived, even where only the driver API
 * had made it current. */
static int reset(void)
{
    CUcontext context;
    int device;

    TRY(sim_runtime_init());
    TRY(run_cudaGetDevice(&sim_driver, &device));
    TRY(sim_runtime_primary(&context, device));
    TRY(sim_driver.DevicePrimaryCtxReset(device));
    if (atomic_exchange(&retained[device], false))
        TRY(sim_driver.DevicePrimaryCtxRelease(device));
    return cudaSuccess;
}

cudaError_t cudaDeviceReset(void)
{
    return sim_runtime_result(reset());
}

static int synchronize(void)
{
    CUcontext context;

    TRY(sim_runtime_bind());
    if (!sim_driver.CtxSynchronizeOne)
        return sim_driver.CtxSynchronize();
    TRY(sim_driver.CtxGetCurrent(&context));
    return sim_driver.CtxSynchronizeOne(context);
}

cudaError_t cudaDeviceSynchronize(void)
{
    return sim_runtime_result(synchronize());
}

cudaError_t sim_runtime_result(int result)
{
    if (result && result != cudaErrorNotReady)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;

    if (error != cudaErrorIllegalAddress && error != cudaErrorLaunchFailure)
        last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    switch (error) {
#define X(code) \
    case code:  \
        return #code;
#include "sim/runtime_results.def"
#undef X
    default:
        return "unrecognized error code";
    }
}

const char *cudaGetErrorString(cudaError_t error)
{
    if (error == cudaSuccess || error == cudaErrorMemoryAllocation)
        return error ? "out of memory" : "no error";
    return cudaGetErrorName(error);
}

STREAM_API(cudaGetDriverEntryPointByVersion, _ptsz,
           (const char *name, void **address, unsigned version, unsigned long long flags,
            enum cudaDriverEntryPointQueryResult *status),
           (name, address, version, flags, status))
{
    if (flags == cudaEnableDefault && cu == &sim_per_thread_driver)
        flags = cudaEnablePerThreadDefaultStream;
    return cu->GetProcAddress(name, address, (int)version, flags,
                              (CUdriverProcAddressQueryResult *)status);
}
