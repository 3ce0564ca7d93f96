/* How much of each device is taken, by this process and by those that share it. */
#include <pthread.h>

#include "base/message.h"
#include "sim/driver/objects.h"
#include "sim/usage.h"

static struct usage usage;
static struct usage_row unpublished, *own = &unpublished;

/* A child would otherwise hold the lock on its parent's row after the parent has died. */
static void leave_in_child(void)
{
    own = &unpublished;
    usage_close(&usage);
}

/* Unless devices are shared, the row serves NVML alone, and the driver can do without it. */
bool capacity_open(void)
{
    struct usage_row *row = usage_open(&usage, &settings) ? usage_join(&usage) : NULL;

    if (row) {
        own = row;
        pthread_atfork(NULL, NULL, leave_in_child);
        return true;
    }
    if (settings.share[0])
        message("simulator: cannot share the devices through %s: %m", settings.share);
    usage_close(&usage);
    return !settings.share[0];
}

uint64_t capacity_free(CUdevice device)
{
    int index = device_index(device);
    uint64_t total = own->bytes[index];

    for (int row = 0; settings.share[0] && row < usage.table->count; row++) {
        uint64_t bytes = usage.table->rows[row].bytes[index];
        if (bytes && usage_is_held(&usage, row))
            total += bytes;
    }
    return total < settings.memory ? settings.memory - total : 0;
}

bool capacity_take(CUdevice device, uint64_t bytes)
{
    if (settings.share[0])
        usage_lock(&usage);
    bool fits = bytes <= capacity_free(device);
    if (fits)
        own->bytes[device_index(device)] += bytes;
    if (settings.share[0])
        usage_unlock(&usage);
    return fits;
}

void capacity_return(CUdevice device, uint64_t bytes)
{
    own->bytes[device_index(device)] -= bytes;
}

void capacity_count_contexts(CUdevice device, int change)
{
    own->contexts[device_index(device)] += change;
}
