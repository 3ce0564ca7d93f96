#include "store/nvml.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define PERIOD_NS NS_PER_SECOND
/* How long the end of the writer waits for a call of NVML's to return. */
#define STOP_PATIENCE_US G_USEC_PER_SEC
#define MAX_PROCESSES 256
/* The oldest rows go once there is more than one for each this many bytes of the trace's limit. */
#define TRACE_BYTES_PER_ROW 1024
#define MAX_ROWS 200000

/* From nvml.h, which is not part of every toolkit. */
#define NVML_NOT_AVAILABLE UINT64_MAX

struct nvml_process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

typedef int nvml_list(void *device, unsigned *count, struct nvml_process *processes);

/* A process that is in several lists has the same figure in each. */
static const char *const list_names[] = {"nvmlDeviceGetComputeRunningProcesses_v3",
                                         "nvmlDeviceGetGraphicsRunningProcesses_v3"};

struct row {
    int64_t time_ns, device, asked, pid, bytes;
};

struct device {
    void *handle;  /* NULL if NVML does not know it */
    GArray *last;  /* struct row: its latest reading */
    bool repeated; /* which was the same as the one before */
};

struct nvml_watch {
    /* The thread's own. */
    int (*find_device)(const char *uuid, void **device);
    nvml_list *lists[G_N_ELEMENTS(list_names)];
    struct device devices[SPOOL_WATCHED_DEVICES];
    uint32_t device_count;
    uint64_t start_monotonic_ns;

    GThread *thread;
    uint64_t max_rows;
    unsigned stored;

    /* Guards the rest. It is never held during a call of NVML's. */
    GMutex lock;
    GCond ended;
    struct spool_nvml *shared; /* NULL once the thread may no longer touch the spool */
    const char *state;
    GArray *rows;
    bool has_ended;
};

static void wake(_Atomic uint32_t *futex)
{
    syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* The value of the meta key `nvml`. */
static const char *load(struct nvml_watch *watch)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;

    if (!init)
        return "missing";
    watch->find_device = dlsym(library, "nvmlDeviceGetHandleByUUID");
    for (size_t i = 0; i < G_N_ELEMENTS(list_names); i++)
        watch->lists[i] = dlsym(library, list_names[i]);
    return watch->find_device && watch->lists[0] && init() == 0 ? "on" : "failed";
}

static void *find_device(const struct nvml_watch *watch, const uint8_t uuid[16])
{
    static const char *const prefixes[] = {"GPU", "MIG"};
    void *handle;

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        g_autoptr(GString) name = g_string_new(prefixes[i]);

        for (int at = 0; at < 16; at++)
            g_string_append_printf(
                name, at == 0 || (at >= 4 && at <= 10 && at % 2 == 0) ? "-%02x" : "%02x", uuid[at]);
        if (watch->find_device(name->str, &handle) == 0)
            return handle;
    }
    return NULL;
}

static bool has_process(const GArray *rows, unsigned pid)
{
    for (unsigned i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct row, i).pid == pid)
            return true;
    return false;
}

static GArray *read_device(const struct nvml_watch *watch, void *handle, struct row like)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    struct nvml_process processes[MAX_PROCESSES];

    for (size_t list = 0; list < G_N_ELEMENTS(list_names); list++) {
        unsigned count = MAX_PROCESSES;

        if (!watch->lists[list] || watch->lists[list](handle, &count, processes) != 0)
            continue;
        for (unsigned i = 0; i < MIN(count, MAX_PROCESSES); i++) {
            like.pid = processes[i].pid;
            like.bytes = (int64_t)processes[i].bytes;
            if (processes[i].bytes != NVML_NOT_AVAILABLE &&
                !(list && has_process(rows, processes[i].pid)))
                g_array_append_val(rows, like);
        }
    }
    return rows;
}

static bool same_figures(const GArray *left, const GArray *right)
{
    for (unsigned i = 0; left->len == right->len && i < left->len; i++) {
        const struct row *a = &g_array_index(left, struct row, i);
        const struct row *b = &g_array_index(right, struct row, i);

        if (a->pid != b->pid || a->bytes != b->bytes)
            return false;
    }
    return left->len == right->len;
}

/* A reading that nobody asked for may have met an allocation half way, so readers believe it only
 * if the next one agrees. Further ones that say the same are not kept. */
static void take_readings(struct nvml_watch *watch, const struct spool_nvml *request, bool asked)
{
    for (uint32_t i = 0; i < MIN(request->device_count, SPOOL_WATCHED_DEVICES); i++) {
        struct device *device = &watch->devices[i];
        struct row like = {.device = request->devices[i].ordinal, .asked = asked};

        if (i == watch->device_count) {
            device->handle = find_device(watch, request->devices[i].uuid);
            watch->device_count++;
        }
        if (!device->handle)
            continue;
        like.time_ns = (int64_t)(clock_ns(CLOCK_MONOTONIC) - watch->start_monotonic_ns);
        GArray *rows = read_device(watch, device->handle, like);
        bool same = device->last && same_figures(rows, device->last);

        g_mutex_lock(&watch->lock);
        if ((asked || !same || !device->repeated) && watch->rows->len < watch->max_rows)
            g_array_append_vals(watch->rows, rows->data, rows->len);
        g_mutex_unlock(&watch->lock);
        g_clear_pointer(&device->last, g_array_unref);
        device->last = rows;
        device->repeated = same;
    }
}

/* One round, from an answer to the next. False once the watch is to end. */
static bool serve(struct nvml_watch *watch, _Atomic uint32_t *asked, uint32_t *answered)
{
    struct timespec period = {.tv_sec = PERIOD_NS / NS_PER_SECOND};
    struct spool_nvml request;

    /* If the spool has been unmapped meanwhile, this fails and returns at once. */
    syscall(SYS_futex, asked, FUTEX_WAIT, *answered, &period, NULL, 0);
    g_mutex_lock(&watch->lock);
    bool running = watch->shared;
    if (running) {
        request.asked = watch->shared->asked;
        request.device_count = watch->shared->device_count;
        memcpy(request.devices, watch->shared->devices, sizeof(request.devices));
    }
    g_mutex_unlock(&watch->lock);
    if (!running)
        return false;
    take_readings(watch, &request, request.asked != *answered);
    *answered = request.asked;
    g_mutex_lock(&watch->lock);
    if (watch->shared) {
        watch->shared->answered = *answered;
        wake(&watch->shared->answered);
    }
    g_mutex_unlock(&watch->lock);
    return true;
}

static void *run(void *data)
{
    struct nvml_watch *watch = data;
    const char *state = load(watch);
    bool on = strcmp(state, "on") == 0;
    _Atomic uint32_t *asked = NULL;
    uint32_t answered = 0;

    g_mutex_lock(&watch->lock);
    watch->state = state;
    if (watch->shared) {
        asked = &watch->shared->asked;
        answered = watch->shared->answered;
        watch->shared->absent = !on;
        wake(&watch->shared->answered);
    }
    g_mutex_unlock(&watch->lock);
    while (on && asked && serve(watch, asked, &answered))
        continue;
    g_mutex_lock(&watch->lock);
    watch->has_ended = true;
    g_cond_signal(&watch->ended);
    g_mutex_unlock(&watch->lock);
    return NULL;
}

struct nvml_watch *nvml_watch_start(struct spool *spool)
{
    struct nvml_watch *watch = g_new0(struct nvml_watch, 1);
    uint64_t rows = spool->fixed.max_trace_bytes / TRACE_BYTES_PER_ROW;

    watch->shared = &spool->shared->nvml;
    watch->start_monotonic_ns = spool->fixed.start_monotonic_ns;
    watch->max_rows = rows ? MIN(rows, MAX_ROWS) : MAX_ROWS;
    watch->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_mutex_init(&watch->lock);
    g_cond_init(&watch->ended);
    watch->thread = g_thread_try_new("gpuheap-nvml", run, watch, NULL);
    if (!watch->thread) {
        watch->shared->absent = true;
        watch->state = "failed";
        watch->has_ended = true;
    }
    return watch;
}

void nvml_watch_stop(struct nvml_watch *watch)
{
    int64_t deadline = g_get_monotonic_time() + STOP_PATIENCE_US;

    if (!watch)
        return;
    g_mutex_lock(&watch->lock);
    /* Changing the futex keeps the thread from going to sleep on it just after this wake. */
    watch->shared->asked++;
    wake(&watch->shared->asked);
    watch->shared = NULL;
    while (!watch->has_ended && g_cond_wait_until(&watch->ended, &watch->lock, deadline))
        continue;
    bool has_ended = watch->has_ended;
    g_mutex_unlock(&watch->lock);
    /* NVML hangs on a device that is in trouble. The thread then keeps the watch. */
    if (!has_ended)
        return;
    if (watch->thread)
        g_thread_join(watch->thread);
    for (uint32_t i = 0; i < watch->device_count; i++)
        g_clear_pointer(&watch->devices[i].last, g_array_unref);
    g_array_unref(watch->rows);
    g_cond_clear(&watch->ended);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}

void nvml_watch_store(struct nvml_watch *watch, struct db *db)
{
    if (!watch)
        return;
    g_mutex_lock(&watch->lock);
    g_autoptr(GArray) rows = g_array_copy(watch->rows);
    const char *state = watch->state;
    g_mutex_unlock(&watch->lock);
    if (state)
        db_run(db, "set_property", "ss", "nvml", state);
    for (watch->stored = 0; watch->stored < rows->len; watch->stored++) {
        const struct row *row = &g_array_index(rows, struct row, watch->stored);

        DB_RUN(db, "add_nvml_reading", row->time_ns, row->device, row->asked, row->pid, row->bytes);
    }
    if (rows->len)
        DB_RUN(db, "remove_old_nvml_readings",
               sqlite3_last_insert_rowid(db->sqlite) - (int64_t)watch->max_rows);
}

void nvml_watch_committed(struct nvml_watch *watch)
{
    if (!watch)
        return;
    g_mutex_lock(&watch->lock);
    g_array_remove_range(watch->rows, 0, watch->stored);
    g_mutex_unlock(&watch->lock);
    watch->stored = 0;
}
