#include "runtime/failure.h"

#include "runtime/limit/limit.h"
#include "runtime/reserves.h"

uint64_t failure_record(const struct record_call *call, struct event oom)
{
    if (!call->on)
        return 0;
    /* A device that is smaller than the limit would have refused too. */
    bool device_is_smaller =
        event_memory_on_device(oom.memory) && oom.ref && oom.ref < limit_bytes();
    if (event_memory_class(oom.memory) != MEMORY_PINNED && limit_refused() && !device_is_smaller)
        oom.reason = REASON_LIMIT;
    reserves_refresh();
    if (event_memory_on_device(oom.memory) && !oom.reason)
        record_ask_for_nvml();
    return record_emit(call, oom);
}
