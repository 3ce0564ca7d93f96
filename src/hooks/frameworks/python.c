/* What the Python package calls, through ctypes: see python/gpuheap/_library.py. These are not
 * part of the C API, and may change with the package. */
#include "base/guest.h"
#include "base/paths.h"
#include "driver/driver.h"
#include "hooks/frameworks/suballoc.h"
#include "record/live.h"
#include "record/ranges.h"
#include "record/record.h"

#pragma GCC visibility push(default)
bool gpuheap_python_wants_trace(void);

/* The path of the command, or else of the open trace. False if there is none. */
bool gpuheap_python_path(char path[PATH_MAX], bool of_command);

uint64_t gpuheap_python_phase_start(const char *name);
void gpuheap_python_phase_end(uint64_t id);
void gpuheap_python_step(void);

/* A block of CuPy's pool. `bytes` is negative for a free, and `address` is 0 for a failure. */
void gpuheap_python_cupy(uint64_t address, int64_t bytes, int device);
#pragma GCC visibility pop

bool gpuheap_python_wants_trace(void)
{
    return record_active || record_wanted(options_of_process());
}

bool gpuheap_python_path(char path[PATH_MAX], bool of_command)
{
    GUEST_ENTER(gpuheap_python_path, (path, of_command));
    return of_command ? paths_command(path) : record_trace_path(path);
}

uint64_t gpuheap_python_phase_start(const char *name)
{
    GUEST_ENTER(gpuheap_python_phase_start, (name));
    return ranges_start(NULL, name);
}

void gpuheap_python_phase_end(uint64_t id)
{
    GUEST_ENTER(gpuheap_python_phase_end, (id));
    if (id)
        ranges_end(id);
}

void gpuheap_python_step(void)
{
    GUEST_ENTER(gpuheap_python_step, ());
    struct record_call call = record_call_begin();
    struct event event = {.kind = EVENT_STEP};

    if (call.on && driver_get())
        driver_get()->cuCtxGetDevice(&event.device);
    record_emit(&call, event);
}

void gpuheap_python_cupy(uint64_t address, int64_t bytes, int device)
{
    GUEST_ENTER(gpuheap_python_cupy, (address, bytes, device));
    struct suballoc piece = {FRAMEWORK_CUPY, address, bytes > 0 ? (uint64_t)bytes : 0, device};
    struct live_block parent;

    if (bytes < 0) {
        suballoc_close(&piece);
    } else if (bytes && !address) {
        suballoc_failed(&piece, 0);
    } else if (bytes && live_lookup(LIVE_ALLOCATIONS, address, &parent) &&
               event_memory_on_device(parent.event.memory)) {
        /* An array that died on a thread without the hook is still open. */
        suballoc_close_within(address, piece.bytes);
        suballoc_open(&piece);
    }
}
