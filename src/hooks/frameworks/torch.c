/* PyTorch's tensors. Its CUDA allocator, in libc10_cuda, reports each block and each failure to two
 * functions of libc10, whether or not a profiler runs. The loader binds those calls to ours, which
 * record and pass them on. The calling thread holds the lock of PyTorch's allocator. */
#include <errno.h>
#include <stddef.h>

#include "base/guest.h"
#include "hooks/frameworks/original.h"
#include "hooks/frameworks/suballoc.h"

#define C10 "libc10.so"
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define GRAD_MODE_IS_ENABLED "_ZN3c108GradMode10is_enabledEv"
#define C10_CUDA 1

struct c10_device {
    int8_t type, index;
};

/* `bytes` is the size of the block, and negative when it is freed. */
__attribute__((visibility("default"))) void
torch_report_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                   struct c10_device device) __asm__(REPORT_USAGE);

/* For a failure that becomes an exception, after the allocator has emptied its cache and retried.
 */
__attribute__((visibility("default"))) void
torch_report_failure(int64_t bytes, size_t allocated, size_t reserved,
                     struct c10_device device) __asm__(REPORT_FAILURE);

/* Whether autograd records the calling thread's operations: not under no_grad or inference_mode. */
static bool in_grad_mode(const void *caller)
{
    static struct original original = {C10, GRAD_MODE_IS_ENABLED};
    bool (*is_enabled)(void) = (bool (*)(void))original_find(&original, caller);

    return is_enabled && is_enabled();
}

static void record_usage(void *address, int64_t bytes, int device, const void *caller)
{
    GUEST_ENTER(record_usage, (address, bytes, device, caller));
    struct suballoc piece = {FRAMEWORK_PYTORCH, (uintptr_t)address,
                             bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes, device};
    int saved_errno = errno;

    if (bytes < 0) {
        suballoc_close(&piece);
    } else {
        piece.flags = in_grad_mode(caller) ? EVENT_GRAD_MODE : 0;
        suballoc_open(&piece);
    }
    errno = saved_errno;
}

static void record_failure(int64_t bytes, size_t reserved, int device)
{
    GUEST_ENTER(record_failure, (bytes, reserved, device));
    suballoc_failed(&(struct suballoc){FRAMEWORK_PYTORCH, 0, (uint64_t)bytes, device}, reserved);
}

void torch_report_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                        struct c10_device device)
{
    static struct original original = {C10, REPORT_USAGE};
    const void *caller = __builtin_return_address(0);
    __typeof__(torch_report_usage) *next = (__typeof__(next))original_find(&original, caller);

    if (device.type == C10_CUDA && bytes)
        record_usage(address, bytes, device.index, caller);
    if (next)
        next(address, bytes, allocated, reserved, device);
}

void torch_report_failure(int64_t bytes, size_t allocated, size_t reserved,
                          struct c10_device device)
{
    static struct original original = {C10, REPORT_FAILURE};
    __typeof__(torch_report_failure) *next =
        (__typeof__(next))original_find(&original, __builtin_return_address(0));

    if (device.type == C10_CUDA)
        record_failure(bytes, reserved, device.index);
    if (next)
        next(bytes, allocated, reserved, device);
}
