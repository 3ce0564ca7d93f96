/* What every call passes through, the call counts, and the lookup of entry points. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/run_socket.h"
#include "sim/driver/objects.h"

_Thread_local struct thread this_thread;
struct sim_settings settings;
const struct sim_observer *_Atomic observer;

/* The linker gathers the rows that ENTRY() makes. */
extern struct entry_point *__start_sim_entries[], *__stop_sim_entries[];
#define FIRST_ROW __start_sim_entries
#define END_OF_ROWS __stop_sim_entries

#define MAX_ENTRIES 1024

static _Alignas(64) _Atomic uint64_t counts[THREAD_SHARDS][MAX_ENTRIES];
static struct option_error settings_error;
static _Atomic CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static bool forked;
static _Atomic uint64_t calls_towards_failure;

static void after_fork(void)
{
    driver_lock_reset();
    if (state == CUDA_SUCCESS) {
        forked = true;
        state = CUDA_ERROR_NOT_INITIALIZED;
    }
    memset(counts, 0, sizeof(counts));
}

/* A program may clear its environment before it loads the driver, but cannot change its machine. */
static const char *settings_at_start(void)
{
    static char *entry;
    static size_t capacity;
    FILE *file = fopen("/proc/self/environ", "re");
    bool found = false;

    while (file && !found && getdelim(&entry, &capacity, '\0', file) > 0)
        found = !strncmp(entry, "GPUHEAP_SIM=", strlen("GPUHEAP_SIM="));
    if (file)
        fclose(file);
    return found ? entry + strlen("GPUHEAP_SIM=") : NULL;
}

/* Runs again in cuInit(), as a program may set the variable itself. Otherwise nothing is written
 * then, so other threads can read the settings without a lock. */
static void load_settings(void)
{
    static const char *loaded = "";
    const char *text = getenv("GPUHEAP_SIM");

    if (text == loaded)
        return;
    loaded = text;
    if (sim_settings_parse(&settings, text ? text : settings_at_start(), &settings_error))
        settings_error.text[0] = '\0';
}

__attribute__((constructor)) static void start(void)
{
    for (struct entry_point **row = FIRST_ROW; row < END_OF_ROWS; row++)
        (*row)->number = (unsigned)(row - FIRST_ROW) % MAX_ENTRIES;
    load_settings();
    pthread_atfork(NULL, NULL, after_fork);
}

static void write_counts(FILE *file)
{
    for (struct entry_point **row = FIRST_ROW; row < END_OF_ROWS; row++) {
        struct entry_point **first = FIRST_ROW;
        while (strcmp((*first)->name, (*row)->name) != 0)
            first++;
        uint64_t calls = first == row ? gpuheap_sim_calls((*row)->name) : 0;
        if (calls)
            fprintf(file, "%s %" PRIu64 "\n", (*row)->name, calls);
    }
}

__attribute__((destructor)) static void stop(void)
{
    state = CUDA_ERROR_DEINITIALIZED;
    if (!settings.counts[0])
        return;
    FILE *file = fopen(settings.counts, "ae");
    if (file)
        write_counts(file);
    if (!file || fclose(file))
        message("simulator: cannot write %s: %m", settings.counts);
}

uint64_t gpuheap_sim_calls(const char *name)
{
    uint64_t calls = 0;

    for (struct entry_point **row = FIRST_ROW; row < END_OF_ROWS; row++) {
        if (name && strcmp((*row)->name, name) != 0)
            continue;
        for (int shard = 0; shard < THREAD_SHARDS; shard++)
            calls += counts[shard][(*row)->number];
    }
    return calls;
}

const struct sim_observer *_Atomic *gpuheap_sim_observer(void)
{
    return &observer;
}

void gpuheap_sim_observe(const struct sim_observer *new_observer)
{
    observer = new_observer;
}

void spend_until(uint64_t ns)
{
    while (settings.charge_costs && clock_ns(CLOCK_MONOTONIC) < ns)
        ;
}

static bool must_fail(const struct entry_point *entry)
{
    if (!settings.fail_at)
        return false;
    bool counted = settings.fail_name[0] ? !strcmp(settings.fail_name, entry->name)
                                         : entry->needs & NEEDS_INIT;
    return counted && ++calls_towards_failure == settings.fail_at;
}

CUresult entry_begin(struct thread *thread, struct entry_point *entry)
{
    thread->entry = entry;
    thread->clock_ns = thread->cost_ns = 0;
    thread->observer = observer;
    atomic_fetch_add_explicit(&counts[thread_shard(thread)][entry->number], 1,
                              memory_order_relaxed);
    if (thread->observer)
        thread->observer->call_begins(entry->symbol, &entry->observer_id);
    if (entry->needs & READS)
        driver_lock_to_read(thread);
    else if (!(entry->needs & NO_LOCK))
        driver_lock();
    if (settings.charge_costs && !(entry->needs & (NO_LOCK | READS)))
        thread->clock_ns = clock_ns(CLOCK_MONOTONIC);

    if (entry->needs & NEEDS_INIT)
        TRY(state);
    if ((uint64_t)entry->version > settings.driver)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (must_fail(entry))
        return entry->needs & ALLOCATES ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
    if ((entry->needs & NEEDS_CONTEXT) == NEEDS_CONTEXT)
        TRY(context_check(thread->context));
    return entry->needs & UNSAFE_IN_CAPTURE ? capture_check_unsafe() : CUDA_SUCCESS;
}

CUresult entry_end(struct thread *thread, const struct entry_point *entry, CUresult result)
{
    if (thread->reading)
        driver_unlock_reader(thread);
    else if (!(entry->needs & NO_LOCK))
        driver_unlock();
    if (settings.charge_costs && (thread->clock_ns || thread->cost_ns))
        spend_until((thread->clock_ns ? thread->clock_ns : clock_ns(CLOCK_MONOTONIC)) +
                    thread->cost_ns);
    if (thread->observer)
        thread->observer->call_ends((int)result);
    thread->entry = NULL;
    return result;
}

ENTRY(cuInit, , 2000, NEEDS_NOTHING, (unsigned flags), (flags))
{
    REQUIRE(!flags);
    if (state != CUDA_ERROR_NOT_INITIALIZED || forked)
        return state;
    load_settings();
    if (settings_error.text[0]) {
        MESSAGE_ONCE("GPUHEAP_SIM: %s", settings_error.text);
        return CUDA_ERROR_INVALID_VALUE;
    }
    TRY(devices_choose());
    if (!capacity_open())
        return CUDA_ERROR_OPERATING_SYSTEM;
    state = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

ENTRY(cuDriverGetVersion, , 2020, NO_LOCK, (int *version), (version))
{
    return GIVE(version, (int)settings.driver);
}

ENTRY(cuGetProcAddress, _v2, 12000, NO_LOCK,
      (const char *name, void **address, int version, cuuint64_t flags,
       CUdriverProcAddressQueryResult *status),
      (name, address, version, flags, status))
{
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct entry_point *best = NULL;

    REQUIRE(name && address && version <= (int)settings.driver &&
            flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    for (struct entry_point **row = FIRST_ROW; row < END_OF_ROWS; row++) {
        const struct entry_point *entry = *row;
        if (strcmp(entry->name, name) != 0 || entry->version > (int)settings.driver ||
            (entry->per_thread && !per_thread))
            continue;
        found = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entry->version <= version &&
            (!best || entry->version + entry->per_thread > best->version + best->per_thread))
            best = entry;
    }
    *address = best ? best->address : NULL;
    if (found == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)
        *address = missing_function(name, version);
    if (status)
        *status = *address ? CU_GET_PROC_ADDRESS_SUCCESS : found;
    return CUDA_SUCCESS;
}

/* Without a status to tell of it, a missing symbol is an error. */
ENTRY(cuGetProcAddress, , 11030, NO_LOCK,
      (const char *name, void **address, int version, cuuint64_t flags),
      (name, address, version, flags))
{
    TRY(run_cuGetProcAddress_v2(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

ENTRY(cuGetErrorName, , 6000, NO_LOCK, (CUresult result, const char **name), (result, name))
{
    REQUIRE(name);
    switch (result) {
#define X(code)        \
    case code:         \
        *name = #code; \
        return CUDA_SUCCESS;
#include "sim/driver_results.def"
#undef X
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

ENTRY(cuGetErrorString, , 6000, NO_LOCK, (CUresult result, const char **text), (result, text))
{
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY)
        return GIVE(text, result ? "out of memory" : "no error");
    return run_cuGetErrorName(result, text);
}

#if CUDA_VERSION >= 12090
/* The simulator logs nothing, so a callback is never due. */
ENTRY(cuLogsRegisterCallback, , 12090, NO_LOCK,
      (CUlogsCallback callback, void *data, CUlogsCallbackHandle *handle), (callback, data, handle))
{
    (void)data;
    REQUIRE(callback);
    if (handle)
        *handle = (CUlogsCallbackHandle)callback;
    return CUDA_SUCCESS;
}

ENTRY(cuLogsUnregisterCallback, , 12090, NO_LOCK, (CUlogsCallbackHandle handle), (handle))
{
    REQUIRE(handle);
    return CUDA_SUCCESS;
}
#endif

/* Only NVIDIA's own libraries ask, and they cannot go on without an answer. */
ENTRY(cuGetExportTable, , 3000, NO_LOCK, (const void **table, const CUuuid *id), (table, id))
{
    REQUIRE(table && id);
    *table = NULL;
    MESSAGE_ONCE("the simulated device cannot start NVIDIA's static runtime, which is part of "
                 "libraries such as cuFFT, "
                 "cuSOLVER and NCCL, and of a program built without nvcc -cudart shared");
    run_socket_send(RUN_OBSTACLE, "the program uses a library that has NVIDIA's runtime built in, "
                                  "which cannot start on the simulated device");
    return CUDA_ERROR_NOT_SUPPORTED;
}
